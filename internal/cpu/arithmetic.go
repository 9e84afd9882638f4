package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// Fused kernels are written in these, on pieces that stay in the first-level cache. An operand of
// one element stands for all.

var (
	addMap, subMap, mulMap, divMap = vector.MapOf(prim.Add), vector.MapOf(prim.Sub), vector.MapOf(prim.Mul), vector.MapOf(prim.Div)
	sigmoidMap, tanhMap, sqrtMap   = vector.MapOf(prim.Sigmoid), vector.MapOf(prim.Tanh), vector.MapOf(prim.Sqrt)
	timesPlus, choose              = vector.MulAdd(), vector.MapOf(prim.Select)

	zero, one = []float32{0}, []float32{1}
)

func plus(dst, a, b []float32)  { addMap(dst, a, b, nil) }
func minus(dst, a, b []float32) { subMap(dst, a, b, nil) }
func times(dst, a, b []float32) { mulMap(dst, a, b, nil) }
func sigmoid(dst, a []float32)  { sigmoidMap(dst, a, nil, nil) }
func tanh(dst, a []float32)     { tanhMap(dst, a, nil, nil) }

// carver cuts scratch memory into pieces that start on cache lines.
type carver []float32

func (c *carver) take(floats int) []float32 {
	piece := (*c)[:floats]
	*c = (*c)[wholeLines(floats):]
	return piece
}

// carved returns the memory that pieces of the given sizes take.
func carved(sizes ...int) (floats int) {
	for _, size := range sizes {
		floats += wholeLines(size)
	}
	return floats
}

// window returns so many floats of an array from start on, or nil if there is no array.
func window(optional *prim.Array, start, floats int) []float32 {
	if optional == nil {
		return nil
	}
	return optional.Floats()[start:][:floats]
}
