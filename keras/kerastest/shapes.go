package kerastest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

func (s *subject) checkShapes() error {
	var rows [][]int
	for _, y := range s.model.Outputs() {
		rows = append(rows, y.Shape()[min(1, y.Rank()):])
	}
	if s.Shapes != nil && !slices.EqualFunc(rows, s.Shapes, slices.Equal) {
		return fmt.Errorf("rows of the outputs have shapes %v, not %v", rows, s.Shapes)
	}
	for _, mode := range modes {
		run, err := s.trace(mode.training, false, s.outputs)
		if err != nil {
			return under(mode.name, err)
		}
		for _, size := range [][2]int{{usualRows, usualLength}, {1, usualLength}, {4, usualLength + 2}} {
			batch := s.draw(size[0], size[1])
			outputs, err := run(batch)
			if err == nil {
				err = s.checkOutputs(outputs)
			}
			if err != nil {
				return fmt.Errorf("%s, on %v: %w", mode.name, batch[0].Type(), err)
			}
		}
	}
	return nil
}

func (s *subject) checkOutputs(outputs []*prim.Array) error {
	inferred := s.model.Outputs()
	if len(outputs) != len(inferred) {
		return fmt.Errorf("there are %d outputs, but %d were inferred", len(outputs), len(inferred))
	}
	for i, a := range outputs {
		if a.DType() != inferred[i].DType() || !a.Shape().Fits(inferred[i].Shape()) {
			return fmt.Errorf("output %d is %v, but %v was inferred", i, a.Type(), inferred[i])
		}
		if a.DType() == keras.Float32 && slices.ContainsFunc(a.Floats(), func(v float32) bool { return math.IsNaN(float64(v - v)) }) {
			return fmt.Errorf("output %d is not finite; Case.Value can keep the inputs within the layer's domain", i)
		}
	}
	return nil
}

// checkUnknownDimensions hides one axis of all inputs at a time.
func (s *subject) checkUnknownDimensions() error {
	batch := s.draw(usualRows, usualLength)
	want, err := s.predict(false, batch)
	if err != nil {
		return err
	}
	widest := slices.MaxFunc(s.Inputs, func(a, b keras.InputOptions) int { return cmp.Compare(len(a.Shape), len(b.Shape)) })
	for axis := range widest.Shape {
		options := slices.Clone(s.Inputs)
		for i, o := range options {
			if axis < len(o.Shape) {
				options[i].Shape = prim.Shape(o.Shape).With(axis, keras.None)
			}
		}
		other, err := newSubject(s.Case, options)
		if _, panicked := errors.AsType[*guard.PanicError](err); err != nil && !panicked {
			continue // a layer may need to know the length
		}
		if err == nil {
			err = s.checkSame(other, batch, want)
		}
		if err != nil {
			return fmt.Errorf("with axis %d unknown: %w", axis+1, err)
		}
	}
	return nil
}

// checkSame gives another subject the weights of s, and needs it to compute want.
func (s *subject) checkSame(other *subject, batch, want []*prim.Array) error {
	weights, err := s.weights()
	if err == nil {
		err = other.setWeights(weights)
	}
	if err != nil {
		return err
	}
	got, err := other.predict(false, batch)
	if err != nil {
		return err
	}
	return cmp.Or(other.checkOutputs(got), compare("output", got, want))
}
