package objective

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/ops"
)

// gauge is one metric of one output.
type gauge struct {
	name     string
	output   int
	weighted bool
	metric   engine.Metric
	sums     tally
}

const maxGauges = 10_000

func (o *Objective) addGauge(output int, given engine.Metric, weighted bool) error {
	metric, err := resolve(given, "metric")
	if err != nil {
		return err
	}
	prefix := ""
	if len(o.outputs) > 1 {
		prefix = o.outputs[output].Name + "_"
	}
	stem := prefix + nameOf(given)
	if weighted && o.hasName(stem) {
		stem = prefix + "weighted_" + nameOf(given)
	}
	if len(o.gauges) == maxGauges {
		return fmt.Errorf("there are more than %d metrics, counting each once for each output", maxGauges)
	}
	if o.numbers == nil {
		o.numbers = map[string]int{}
	}
	name := stem
	for o.hasName(name) {
		o.numbers[stem]++
		name = fmt.Sprintf("%s_%d", stem, o.numbers[stem])
	}
	o.numbers[name] = 0
	o.gauges = append(o.gauges, &gauge{name: name, output: output, weighted: weighted, metric: metric})
	if err := rehearse(metric, o.outputs[output].Type, metric.Measure); err != nil {
		return fmt.Errorf("metric %s: %w", name, err)
	}
	return nil
}

func (o *Objective) hasName(name string) bool {
	_, taken := o.numbers[name]
	return taken || slices.ContainsFunc(o.trackers, func(t *tracker) bool { return t.name == name })
}

func (g *gauge) update(c *engine.Call, o *engine.Outcome) error {
	err := guard.Run(func() error {
		if _, ok := g.metric.(engine.Summarizer); ok {
			return g.sums.add(c, g.name, g.metric.Measure(o).Unpack()...)
		}
		values, err := valuesOf(o, g.metric.Measure)
		if err != nil {
			return err
		}
		if values.Rank() == 0 {
			values = ops.BroadcastTo(values, o.Predictions.Dim(0))
		}
		return g.sums.add(c, g.name, MeanTerms(values, product(o.Weights, values.Mask())).Unpack()...)
	})
	if err != nil {
		return fmt.Errorf("metric %s: %w", g.name, err)
	}
	return nil
}

// MeanTerms returns the dividend and the divisor that a batch adds to a mean. As in Keras, a row counts
// once however many steps it has.
func MeanTerms(values, weights engine.Tensor) engine.Tensor {
	if values.Err() != nil {
		return values
	}
	sum := func(x engine.Tensor) engine.Tensor {
		x = ops.Sum(weigh(ops.Cast(x, engine.Float32), weights))
		for axis := 1; axis < values.Rank(); axis++ {
			if values.Dim(axis) != 1 {
				x = ops.Divide(x, ops.Maximum(ops.Size(values, axis), 1))
			}
		}
		return x
	}
	if weights.IsZero() {
		return engine.Tuple(sum(values), ops.Size(values, 0))
	}
	return engine.Tuple(sum(values), sum(ops.Ones(values.Shape()...)))
}

func (g *gauge) summarize(totals [][]float64) []float64 {
	if summarizer, ok := g.metric.(engine.Summarizer); ok {
		return summarizer.Summarize(&engine.Totals{Sums: totals})
	}
	return meanOf(totals)
}
