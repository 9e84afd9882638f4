package kerastest

import (
	"errors"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

func (s *subject) hasInputWithSteps() bool {
	return slices.ContainsFunc(s.model.Inputs(), func(x keras.Tensor) bool { return hasSteps(x.Shape()) })
}

// takesMasks reports whether the case asks for masked inputs.
func (s *subject) takesMasks() bool {
	return (s.Mask == KeepsMask || s.Mask == DropsMask || s.IgnoresMaskedSteps) && s.hasInputWithSteps()
}

func (s *subject) checkMasks() error {
	if s.Mask == 0 && !s.IgnoresMaskedSteps {
		return nil
	}
	if (s.Mask == KeepsMask || s.IgnoresMaskedSteps) && !s.hasInputWithSteps() {
		return errors.New("the case needs an input with steps and features, to be masked")
	}
	for _, mode := range modes {
		if err := s.checkMasksIn(mode.training); err != nil {
			return under(mode.name, err)
		}
	}
	return nil
}

func (s *subject) checkMasksIn(training bool) error {
	var hasMask bool
	run, err := s.trace(training, s.takesMasks(), func(c *keras.Call, inputs keras.Tensors) keras.Tensors {
		outputs := s.outputs(c, inputs)
		hasMask = !outputs[0].Mask().IsZero()
		for i, y := range outputs {
			outputs[i] = hideMasked(y)
		}
		return outputs
	})
	switch {
	case err != nil:
		return err
	case s.Mask == DropsMask && hasMask:
		return errors.New("the first output has a mask; return it WithoutMask")
	case s.Mask != DropsMask && s.Mask != 0 && !hasMask:
		return errors.New("the first output has no mask")
	}
	batch := s.draw(usualRows, usualLength)
	want, err := run(batch)
	if err != nil || !s.IgnoresMaskedSteps {
		return err
	}
	s.redrawMaskedSteps(batch)
	got, err := run(batch)
	if err != nil {
		return err
	}
	return under("with other values at the masked steps", compare("output", got, want))
}

// hideMasked makes the masked steps of y 0.
func hideMasked(y keras.Tensor) keras.Tensor {
	mask := y.Mask()
	if mask.IsZero() || y.DType() == keras.String {
		return y
	}
	if mask.Rank() > y.Rank() || !prim.Shape(mask.Shape()).Fits(y.Shape()[:mask.Rank()]) {
		return engine.Errorf("the mask, %v, does not fit the output, %v", mask, y)
	}
	for range y.Rank() - mask.Rank() {
		mask = ops.ExpandDims(mask, -1)
	}
	return ops.Where(mask, y, 0)
}

func (s *subject) redrawMaskedSteps(batch []*prim.Array) {
	for input, a := range batch {
		shape := a.Shape()
		if !hasSteps(shape) {
			continue
		}
		steps, features := shape[1], shape[2:].Size()
		for at := range a.Size() {
			if step := at / features; !stepKept(step/steps, step%steps, steps) {
				s.redraw(input, a, at)
			}
		}
	}
}
