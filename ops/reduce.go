package ops

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
)

// KeepDims goes among the axes of a reduction, and leaves the reduced axes in place with a length of 1:
//
//	ops.Mean(x, -1, ops.KeepDims)
const KeepDims = math.MinInt32

// reduce gives fold the axes in ascending order, all of them if none is named. fold keeps them.
func reduce(class string, x Tensor, axes []int, fold func(x Tensor, axes []int) Tensor) Tensor {
	keep := slices.Contains(axes, KeepDims)
	axes = slices.DeleteFunc(slices.Clone(axes), func(axis int) bool { return axis == KeepDims })
	axisField := codec.F("axis", codec.Value{})
	if len(axes) > 0 {
		axisField = intsField("axis", axes)
	}
	return lift(class, x, func(x Tensor) Tensor {
		sorted, err := positive(x.Rank(), axes...)
		if err != nil {
			return engine.Errorf("%s: %w", class, err)
		}
		if len(axes) == 0 {
			sorted = allAxes(x.Rank())
		}
		slices.Sort(sorted)
		if keep || len(sorted) == 0 {
			return fold(x, sorted)
		}
		return Squeeze(fold(x, sorted), sorted...)
	}, axisField, codec.F("keepdims", codec.Boolean(keep)))
}

func allAxes(rank int) []int {
	axes := make([]int, rank)
	for axis := range axes {
		axes[axis] = axis
	}
	return axes
}

func folding(f prim.Func, least engine.DType) func(Tensor, []int) Tensor {
	return func(x Tensor, axes []int) Tensor {
		return apply(prim.Reduce{Func: f, Axes: axes}, promote(least, x)...)
	}
}

// Sum adds along the given axes, or all. Bools and bytes are added as int32.
func Sum(x Tensor, axes ...int) Tensor {
	return reduce("Sum", x, axes, folding(prim.Add, engine.Int32))
}

// Max returns the greatest element along the given axes, or all. Equal ones share the gradient.
func Max(x Tensor, axes ...int) Tensor {
	return reduce("Max", x, axes, folding(prim.Max, engine.Uint8))
}

// Min returns the least element along the given axes, or all. Equal ones share the gradient.
func Min(x Tensor, axes ...int) Tensor {
	return reduce("Min", x, axes, folding(prim.Min, engine.Uint8))
}

// Mean averages along the given axes, or all.
func Mean(x Tensor, axes ...int) Tensor { return reduce("Mean", x, axes, mean) }

func mean(x Tensor, axes []int) Tensor {
	return Divide(folding(prim.Add, engine.Float32)(x, axes), Size(x, axes...))
}

// Var returns the variance of the population along the given axes, or all.
func Var(x Tensor, axes ...int) Tensor {
	return reduce("Var", x, axes, func(x Tensor, axes []int) Tensor { return mean(Square(Subtract(x, mean(x, axes))), axes) })
}

// Any returns whether any element along the given axes, or all, is true or not 0.
func Any(x Tensor, axes ...int) Tensor { return reduce("Any", x, axes, anyOf) }

// All returns whether all elements along the given axes, or all, are true or not 0.
func All(x Tensor, axes ...int) Tensor {
	return reduce("All", x, axes, func(x Tensor, axes []int) Tensor { return LogicalNot(anyOf(LogicalNot(x), axes)) })
}

func anyOf(x Tensor, axes []int) Tensor {
	return Greater(folding(prim.Add, engine.Float32)(Cast(x, engine.Bool), axes), 0)
}

// Argmax returns the int32 place of the first greatest element along an axis.
func Argmax(x Tensor, axis int) Tensor {
	return alongAxis("Argmax", x, axis, func(x Tensor, axis int) Tensor {
		return apply(prim.ArgMax{}, promote(engine.Uint8, moveAxis(x, axis, x.Rank()-1))...)
	})
}

// Softmax turns the scores along an axis into probabilities.
func Softmax(x Tensor, axis int) Tensor { return normalize(prim.Softmax{}, x, axis) }

// LogSoftmax is the logarithm of [Softmax], computed without underflow.
func LogSoftmax(x Tensor, axis int) Tensor { return normalize(prim.Softmax{Log: true}, x, axis) }

func normalize(op prim.Softmax, x Tensor, axis int) Tensor {
	return alongAxis(op.Name(), x, axis, func(x Tensor, axis int) Tensor {
		last := x.Rank() - 1
		return moveAxis(apply(op, Cast(moveAxis(x, axis, last), engine.Float32)), last, axis)
	})
}
