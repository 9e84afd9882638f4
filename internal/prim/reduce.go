package prim

import (
	"fmt"
	"slices"
)

// Reduce folds the given axes, which become 1, with Add, Max or Min. The axes ascend.
// Over no elements it gives 0, the lowest value and the highest value.
type Reduce struct {
	Func Func
	Axes []int
}

func (op Reduce) Name() string { return "Reduce" + op.Func.Name() }

func (op Reduce) Infer(in []Type) (Type, error) {
	shape := slices.Clone(in[0].Shape)
	for i, axis := range op.Axes {
		if err := needAxis(shape, axis); err != nil {
			return Type{}, err
		}
		if i > 0 && axis <= op.Axes[i-1] {
			return Type{}, fmt.Errorf("axis %d is named twice", axis)
		}
		shape[axis] = 1
	}
	return Type{in[0].DType, shape}, needNumber(in[0])
}

// ArgMax drops the last axis and gives the int32 place of its first greatest element.
// A NaN counts as the greatest.
type ArgMax struct{}

func (ArgMax) Name() string { return "ArgMax" }

func (ArgMax) Infer(in []Type) (Type, error) {
	shape := in[0].Shape
	if len(shape) == 0 || shape[len(shape)-1] == 0 {
		return Type{}, fmt.Errorf("shape %v has nothing to choose from", shape)
	}
	return Type{Int32, shape[:len(shape)-1]}, needNumber(in[0])
}

// Softmax normalizes the last axis, and with Log gives the logarithm of that.
type Softmax struct{ Log bool }

func (op Softmax) Name() string {
	if op.Log {
		return "LogSoftmax"
	}
	return "Softmax"
}

func (Softmax) Infer(in []Type) (Type, error) {
	if err := needAxis(in[0].Shape, 0); err != nil {
		return Type{}, err
	}
	return in[0], needFloats(in[0])
}
