package keras

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/prim"
)

// Adapter is a layer that learns from data before training, such as a Normalization or a TextVectorization.
// A model refuses to run or to be saved until all of its adapters are adapted.
type Adapter interface {
	Layer
	// Adapt reads batches once, and learns from the only column that holds neither targets nor weights.
	// It must not be called while a model that holds the layer is running.
	Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error
	// Adapted reports whether the layer has what it needs: from Adapt, from its arguments or from a file.
	Adapted() bool
}

// Adapt has a layer learn from the values that x takes on batches. x is an [Input], or what layers make of
// inputs, and is usually what the layer is then applied to:
//
//	review := keras.InputWith(keras.InputOptions{Name: "review", DType: keras.String})
//	err := keras.Adapt(ctx, words, review, train)
//	ids := review.Apply(words)
//
// Weights that x depends on are drawn now, unless they have been, from the seed of the last [Model.SetSeed] on them.
func Adapt(ctx context.Context, layer Adapter, x Tensor, batches data.Dataset[data.Batch]) error {
	if internals.IsNil(layer) {
		return errors.New("a nil layer cannot be adapted")
	}
	if x.Err() != nil {
		return x.Err()
	}
	before, err := NewModel(sourcesOf(x), Tensors{x})
	if err != nil {
		return err
	}
	j, err := before.newJob(predicting, distribute.Strategy{}, nil)
	if err != nil {
		return err
	}
	err = layer.Adapt(ctx, data.Map(batches, func(batch data.Batch) (data.Batch, error) {
		if isEmpty(batch) {
			return batch, nil
		}
		// A column of its own name could be taken for a target.
		column := data.Column{Name: onlyInput}
		err := j.run(batch, func(outputs []*prim.Array) error {
			column.Values = (*Array)(outputs[0].Clone())
			return nil
		})
		return data.Batch{Columns: []data.Column{column}}, err
	}))
	if err != nil {
		return fmt.Errorf("%q: %w", before.outputs[0].name, err)
	}
	internals.Revise(layer)
	return nil
}

// sourcesOf returns the inputs that x depends on.
func sourcesOf(x Tensor) (inputs Tensors) {
	seen := map[*node]bool{}
	for pending := (Tensors{x}); len(pending) > 0; pending = pending[1:] {
		n := outletOf(pending[0]).node
		if n == nil || seen[n] {
			continue
		}
		if seen[n] = true; len(n.Inputs) == 0 {
			inputs = append(inputs, pending[0])
		}
		pending = append(slices.Clip(pending), n.Operands()...)
	}
	return inputs
}

// checkAdapted refuses a model with a layer that has yet to learn from data.
func (m *Model) checkAdapted() error {
	var problems []error
	internals.Walk(m, func(layer Layer) {
		if adapter, ok := layer.(Adapter); ok && !adapter.Adapted() {
			problems = append(problems, fmt.Errorf("%s has never been adapted; call its Adapt with the training data, "+
				"or give what it would learn as arguments", internals.Describe(layer)))
		}
	})
	return errors.Join(problems...)
}
