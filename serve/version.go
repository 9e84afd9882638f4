package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// version is a model that is ready to serve. It never changes.
type version struct {
	number          int64
	predictor       *keras.ArrayPredictor
	inputs, outputs []keras.Port
	byName          map[string]int // of the inputs
	names           string         // of the inputs, for messages
	quotedOutputs   [][]byte
}

func (h *Handler) install(model *keras.Model, number int64) error {
	predictor, err := keras.NewArrayPredictor(model, h.options.Predictor)
	if err != nil {
		return err
	}
	v := &version{number: number, predictor: predictor, inputs: predictor.Inputs(), outputs: predictor.Outputs(), byName: map[string]int{}}
	var names []string
	for i, in := range v.inputs {
		v.byName[in.Name], names = i, append(names, in.Name)
	}
	v.names = fmt.Sprintf("%q", names)
	for _, out := range v.outputs {
		v.quotedOutputs = append(v.quotedOutputs, quote(out.Name))
	}
	if err := guard.Run(func() error { return v.try(h.options.MaxBodyBytes) }); err != nil {
		return err
	}
	h.current.Store(v)
	h.stale.Store(false)
	return nil
}

// try computes a row of zeros, if the shapes are known, so that a model which can answer nothing replaces
// none that works. That the model refuses zeros is no fault.
func (v *version) try(maxBodyBytes int64) error {
	var row []*keras.Array
	var values int64
	for _, in := range v.inputs {
		shape := prim.Shape(in.Shape).With(0, 1)
		if slices.Contains(shape, keras.None) {
			return nil
		}
		// A value takes a digit and a comma at least.
		if values += int64(shape.Size()); 2*values > maxBodyBytes {
			return fmt.Errorf("one row of the model's inputs has at least %d values, which no body of %d bytes can hold", values, maxBodyBytes)
		}
		row = append(row, (*keras.Array)(prim.NewArray(in.DType, shape)))
	}
	_, err := v.predictor.Predict(context.Background(), row...)
	if _, badInput := errors.AsType[*keras.InputError](err); badInput {
		return nil
	}
	return err
}
