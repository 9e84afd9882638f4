package ops

import (
	"cmp"
	"math"

	"github.com/argali-ml/argali/engine"
)

// Quantization describes the integers that [FakeQuantize] imitates.
type Quantization struct {
	// Bits is from 2 to 16. The default is 8.
	Bits int
	// NarrowRange leaves out the lowest integer, so that the others can lie evenly around zero.
	NarrowRange bool

	_ [0]func()
}

// FakeQuantize rounds x to the values that integers would stand for, between low and high. As in
// TensorFlow Lite, the range is first nudged so that zero is one of them. The bounds broadcast, so a
// vector gives each channel its own. Where both are 0 the result is 0; otherwise low must be below high.
//
// The gradient goes to x within the nudged range, and outside it to the bound that x has passed.
func FakeQuantize[A, B Operand](x Tensor, low A, high B, q Quantization) Tensor {
	bits := cmp.Or(q.Bits, 8)
	if bits < 2 || bits > 16 {
		return engine.Errorf("FakeQuantize: Bits must be from 2 to 16, not %d", bits)
	}
	first, last := 0.0, float64(int(1)<<bits-1)
	if q.NarrowRange {
		first = 1
	}
	from, to := Cast(tensorOf(low, engine.Float32), engine.Float32), Cast(tensorOf(high, engine.Float32), engine.Float32)
	if _, err := nodesOf([]Tensor{x, from, to}); err != nil {
		return engine.Errorf("FakeQuantize: %w", err)
	}
	unset := LogicalAnd(Equal(from, 0), Equal(to, 0))
	width := Where(unset, 1.0, Subtract(to, from))
	// A check that the result depends on, since no other is made.
	unsound := Sum(Where(LogicalAnd(Greater(width, 0), LessEqual(width, math.MaxFloat32)), 0.0, 1.0))
	width = Add(width, CheckRange(unsound, 1, "the number of FakeQuantize's ranges that are empty, reversed or infinite"))

	scale, inverse := Divide(width, last-first), Divide(last-first, width)
	zero := roundHalfUp(Clip(Subtract(first, Divide(from, scale)), first, last))
	lowest, highest := Multiply(Subtract(first, zero), scale), Multiply(Subtract(last, zero), scale)
	steps := Multiply(Subtract(Minimum(Maximum(x, lowest), highest), lowest), inverse)
	rounded := Where(unset, 0.0, Multiply(Floor(Add(Subtract(steps, Subtract(zero, first)), 0.5)), scale))

	route := Where(unset, x, Where(Less(x, lowest), from, Where(Greater(x, highest), to, x)))
	// An unset range passes an infinite x on, and that less itself is NaN.
	route = Where(LessEqual(Abs(route), math.MaxFloat32), route, 0.0)
	return Add(StopGradient(rounded), Subtract(route, StopGradient(route)))
}

// roundHalfUp is exact, which the floor of x + 0.5 is not just below a half.
func roundHalfUp(x Tensor) Tensor {
	whole := Floor(x)
	return Add(whole, GreaterEqual(Subtract(x, whole), 0.5))
}
