package ops

import (
	"math"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// An unknown dimension is an enormous negative int, so most of what Go computes from one is a number that nobody
// would write. This file knows those numbers. One that is only a little off is refused when its graph is bound.

// miscomputed reports whether a Go number looks like a product or a quotient with an unknown dimension.
func miscomputed[T engine.Element | float64 | int](value T) bool {
	switch n := any(value).(type) {
	case int:
		size := math.Abs(float64(n))
		return size >= 1<<33 && size < math.MaxInt && !prim.IsSymbol(n)
	case float64:
		if prim.IsSymbol(n) {
			return n != math.Trunc(n)
		}
		// Bounds such as -1e15 and -1e-12 lie in the same ranges, but have few digits or come from a float32.
		const slack, fewDigits = 12, 10
		distance := math.Abs(math.Log2(-n)) - math.Log2(-float64(prim.Symbol(0)))
		return math.Abs(distance) < slack && float64(float32(n)) != n &&
			strings.IndexByte(strconv.FormatFloat(-n, 'e', -1, 64), 'e') > fewDigits
	}
	return false
}

func refuseMiscomputed(value any) Tensor {
	return engine.Errorf("%v looks like Go arithmetic on an unknown dimension; compute with ops on ops.Size, "+
		"or, if the number is meant, pass ops.Scalar of an int64 or a float32", value)
}

// checkFactors refuses to multiply or divide by NaN, which is the root or the logarithm of an unknown dimension.
func checkFactors[A, B Operand](a A, b B) Tensor {
	for _, operand := range []any{a, b} {
		if n, ok := operand.(float64); ok && math.IsNaN(n) {
			return refuseMiscomputed(n)
		}
	}
	return Tensor{}
}
