package estimator

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

const rateTag = "learning_rate"

// probe computes a model function's own summaries, with a second model over the same layers. A nil one has none.
type probe struct {
	model *keras.Model
	// tags has those of the scalars, and then those of the histograms.
	tags    []string
	scalars int
}

func newProbe(spec Spec) (*probe, error) {
	if len(spec.Scalars)+len(spec.Histograms) == 0 {
		return nil, nil
	}
	p := &probe{scalars: len(spec.Scalars)}
	var outputs keras.Tensors
	for _, summaries := range []map[string]keras.Tensor{spec.Scalars, spec.Histograms} {
		for _, tag := range slices.Sorted(maps.Keys(summaries)) {
			x := summaries[tag]
			switch {
			case x.Err() != nil:
				return nil, fmt.Errorf("the summary %q: %w", tag, x.Err())
			case originOf(x) == nil || x.DType() == keras.String || tag == "" || slices.Contains(p.tags, tag):
				return nil, fmt.Errorf("the summary %q needs a tag of its own, and a tensor of numbers from the model's wiring", tag)
			}
			p.tags, outputs = append(p.tags, tag), append(outputs, ops.Reshape(ops.Cast(x, keras.Float32), -1))
		}
	}
	inputs := backstage.SourcesOf(outputs[0])
	for _, output := range outputs[1:] {
		for _, input := range backstage.SourcesOf(output) {
			if !slices.ContainsFunc(inputs, func(t keras.Tensor) bool { return originOf(t) == originOf(input) }) {
				inputs = append(inputs, input)
			}
		}
	}
	var err error
	if p.model, err = keras.NewModel(inputs, outputs); err != nil {
		return nil, fmt.Errorf("the summaries: %w", err)
	}
	trained := keras.WeightsOf(spec.Model)
	for _, v := range keras.WeightsOf(p.model) {
		if !slices.Contains(trained, v) {
			return nil, fmt.Errorf("a summary depends on %s, which is no weight of the model", v.Path())
		}
	}
	internals.Walk(p.model, func(layer engine.Layer) {
		if len(internals.Transients(layer)) > 0 {
			err = fmt.Errorf("a summary depends on %s, whose state computing it would move on", internals.Describe(layer))
		}
	})
	return p, err
}

// check refuses a tag that the estimator itself writes.
func (p *probe) check(logs []string) error {
	if p == nil {
		return nil
	}
	for _, tag := range p.tags {
		if slices.Contains(logs, tag) || tag == rateTag || tag == speedTag {
			return fmt.Errorf("the summary %q has the tag of one of the estimator's own; choose another", tag)
		}
	}
	return nil
}

func (p *probe) measure(ctx context.Context, batch data.Batch, threads int) (values []tfevents.Value, err error) {
	if p == nil {
		return nil, nil
	}
	o := keras.PredictOptions{Strategy: distribute.Strategy{}.WithThreads(threads), Progress: io.Discard}
	outputs, err := p.model.Predict(ctx, data.FromSlice([]data.Batch{batch}), o)
	if err != nil {
		return nil, fmt.Errorf("the summaries: %w", err)
	}
	for i, tag := range p.tags {
		flat := (*prim.Array)(outputs[i])
		if i >= p.scalars {
			values = append(values, tfevents.Histogram(tag, flat))
			continue
		}
		sum := 0.0
		for _, x := range flat.Floats() {
			sum += float64(x)
		}
		values = append(values, tfevents.Scalar(tag, sum/float64(flat.Size())))
	}
	return values, nil
}
