package ops

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

// Normalize divides x by its Euclidean length along the given axes, or all, or by epsilon where
// that is greater. The gradient is finite at 0 too. TensorFlow's l2_normalize is this with an epsilon of
// 1e-6, since its own bounds the square of the length.
func Normalize(x Tensor, epsilon float64, axes ...int) Tensor {
	if !(epsilon >= 0) {
		return engine.Errorf("Normalize: epsilon must be at least 0, not %v", epsilon)
	}
	axisField := codec.F("axis", codec.Value{})
	if len(axes) > 0 {
		axisField = intsField("axis", axes)
	}
	kept := append(slices.Clone(axes), KeepDims)
	return lift("Normalize", x, func(x Tensor) Tensor {
		squares := Sum(Square(Cast(x, engine.Float32)), kept...)
		short := LessEqual(squares, epsilon*epsilon)
		return Multiply(x, Where(short, 1/epsilon, Rsqrt(Where(short, 1.0, squares))))
	}, axisField, codec.F("order", codec.Int(2)), codec.F("epsilon", codec.Float(epsilon)))
}
