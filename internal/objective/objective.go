// Package objective drives a compiled model's losses and metrics: it weighs and reduces their values,
// keeps their running totals in variables, and names them as Keras does.
package objective

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

var internals = enginedoor.Open()

// Output says how one output of a model is judged.
type Output struct {
	Name                     string
	Type                     prim.Type
	Loss                     engine.Loss // nil for none
	LossWeight               float64
	Metrics, WeightedMetrics []engine.Metric
}

// Objective is the losses and metrics of a model. Its methods may be traced many times, and all the
// traces share their variables. It serves one goroutine at a time.
type Objective struct {
	outputs  []Output
	criteria []criterion // one an output
	gauges   []*gauge
	// numbers has the name of each gauge, and the last number that was put after it.
	numbers  map[string]int
	trackers []*tracker // the total loss, each output's if there are several, then those of Track
}

// Batch has a tensor for each output, or the zero Tensor. Targets and weights are in the data's dtype.
type Batch struct {
	Predictions, Targets, Weights []engine.Tensor
	ClassWeight                   map[int]float64
}

// Result is an entry of the logs.
type Result struct {
	Name   string
	Values []float64
	Scalar bool
}

// New checks losses and metrics against the outputs, as far as can be done without data.
func New(outputs []Output) (*Objective, error) {
	o := &Objective{outputs: slices.Clone(outputs), trackers: []*tracker{{name: "loss"}}}
	var problems []error
	var scored []int
	for i, out := range outputs {
		criterion, err := newCriterion(out)
		o.criteria, problems = append(o.criteria, criterion), append(problems, o.locate(i, err))
		if out.Loss != nil {
			scored = append(scored, i)
		}
	}
	for _, i := range scored {
		if len(scored) > 1 {
			o.criteria[i].tracker = &tracker{name: outputs[i].Name + "_loss"}
			o.trackers = append(o.trackers, o.criteria[i].tracker)
		}
	}
	for _, weighted := range []bool{false, true} {
		for i, out := range outputs {
			metrics := out.Metrics
			if weighted {
				metrics = out.WeightedMetrics
			}
			for _, metric := range metrics {
				problems = append(problems, o.locate(i, o.addGauge(i, metric, weighted)))
			}
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return o, nil
}

// locate adds the output's name to an error.
func (o *Objective) locate(output int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("output %q: %w", o.outputs[output].Name, err)
}

// Outputs returns what the objective was made from.
func (o *Objective) Outputs() []Output { return slices.Clone(o.outputs) }

// NeedsTarget reports whether an output has a loss or a metric.
func (o *Objective) NeedsTarget(output int) bool {
	out := o.outputs[output]
	return out.Loss != nil || len(out.Metrics)+len(out.WeightedMetrics) > 0
}

// Loss returns the weighted sum of the outputs' losses over the whole batch, without penalties, and
// tracks each of them if there are several.
func (o *Objective) Loss(c *engine.Call, b Batch) (engine.Tensor, error) {
	var total engine.Tensor
	for i, out := range o.outputs {
		if out.Loss == nil {
			continue
		}
		outcome, err := o.outcome(b, i, true)
		if err != nil {
			return engine.Tensor{}, o.locate(i, err)
		}
		loss, err := o.criteria[i].judge(c, outcome)
		if err != nil {
			return engine.Tensor{}, o.locate(i, err)
		}
		if out.LossWeight != 1 {
			loss = ops.Multiply(loss, out.LossWeight)
		}
		if !total.IsZero() {
			loss = ops.Add(total, loss)
		}
		total = loss
	}
	if total.IsZero() {
		total = ops.Scalar(0.0)
	}
	return total, total.Err()
}

// Update adds a batch to the metrics.
func (o *Objective) Update(c *engine.Call, b Batch) error {
	for _, g := range o.gauges {
		outcome, err := o.outcome(b, g.output, g.weighted)
		if err == nil {
			err = g.update(c, outcome)
		}
		if err != nil {
			return o.locate(g.output, err)
		}
	}
	return nil
}

// Track adds a scalar to a running mean, in which it counts for this replica's rows.
func (o *Objective) Track(c *engine.Call, name string, value, rows engine.Tensor) error {
	at := slices.IndexFunc(o.trackers, func(t *tracker) bool { return t.name == name })
	switch {
	case at >= 0:
	case name == "" || o.hasName(name):
		return fmt.Errorf("a value cannot be tracked as %q: the name is empty, or is that of a metric", name)
	default:
		at, o.trackers = len(o.trackers), append(o.trackers, &tracker{name: name})
	}
	return o.trackers[at].add(c, value, rows)
}

// Snapshot is a copy of an objective's running sums. The zero value is that of no batches.
type Snapshot map[*engine.Variable]*engine.Array

// Snapshot copies the running sums, so that another run can use their variables for a while.
func (o *Objective) Snapshot() (Snapshot, error) {
	var sums tally
	for _, t := range o.trackers {
		sums = append(sums, t.sums...)
	}
	for _, g := range o.gauges {
		sums = append(sums, g.sums...)
	}
	snapshot := Snapshot{}
	for _, sum := range sums {
		for _, v := range sum.variables() {
			var err error
			if snapshot[v], err = v.Value(); err != nil {
				return nil, err
			}
		}
	}
	return snapshot, nil
}

// Restore sets the running sums to what they were at a Snapshot.
func (o *Objective) Restore(snapshot Snapshot) error {
	err := o.Reset()
	for v, value := range snapshot {
		err = errors.Join(err, v.SetValue(value))
	}
	return err
}

// Reset forgets all batches.
func (o *Objective) Reset() error {
	var err error
	for _, t := range o.trackers {
		err = errors.Join(err, t.sums.reset())
	}
	for _, g := range o.gauges {
		err = errors.Join(err, g.sums.reset())
	}
	return err
}

// Results returns the loss, the metrics and the other tracked values, as far as they have been traced.
// One of those others is left out if it has seen no rows since the last Reset.
func (o *Objective) Results() ([]Result, error) {
	var results []Result
	var err error
	report := func(name string, sums tally, summarize func([][]float64) []float64) {
		if sums == nil || err != nil {
			return
		}
		err = guard.Run(func() error {
			totals, err := sums.read()
			if err != nil {
				return err
			}
			if values := summarize(totals); len(values) > 0 {
				results = append(results, Result{Name: name, Values: values, Scalar: len(values) == 1})
			}
			return nil
		})
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}
	report("loss", o.trackers[0].sums, meanOf)
	for _, g := range o.gauges {
		report(g.name, g.sums, g.summarize)
	}
	for _, t := range o.trackers[1:] {
		report(t.name, t.sums, func(totals [][]float64) []float64 {
			if totals[1][0] == 0 {
				return nil
			}
			return meanOf(totals)
		})
	}
	return results, err
}
