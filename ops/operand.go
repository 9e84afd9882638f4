package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/prim"
)

// Operand is a tensor or a Go number. An int may be a dimension of a tensor, known or not.
//
// Go cannot compute with an unknown dimension; see [engine.Tensor.Shape]. So ops refuse the numbers that such
// arithmetic leaves: an int beyond ±2³³, a factor that is NaN, and a negative float64 of ten digits or more whose
// size is near 1e14 or 1e-14. If such a number is meant, pass the [Scalar] of an int64 or a float32.
type Operand interface {
	Tensor | float64 | float32 | int
}

// tensorOf returns x as a tensor. An int takes the dtype that it is to be combined with, if it fits.
func tensorOf[T Operand](x T, beside engine.DType) Tensor {
	switch x := any(x).(type) {
	case float64:
		return Scalar(x)
	case float32:
		return Scalar(x)
	case int:
		switch {
		case miscomputed(x):
			return refuseMiscomputed(x)
		case prim.IsSymbol(x) && beside != engine.Int64:
			return Cast(Scalar(x), engine.Int32)
		case beside == engine.Float32:
			return Scalar(float32(x))
		case beside == engine.Uint64 && x >= 0:
			return Scalar(uint64(x))
		case beside == engine.Uint32 && x >= 0 && int64(x) <= math.MaxUint32:
			return Scalar(uint32(x))
		case beside == engine.Int64 || x < math.MinInt32 || x > math.MaxInt32:
			return Scalar(int64(x))
		case beside == engine.Uint8 && x >= 0 && x <= math.MaxUint8:
			return Scalar(uint8(x))
		}
		return Scalar(int32(x))
	}
	return any(x).(Tensor)
}

func pair[A, B Operand](a A, b B) []Tensor {
	x, y := tensorOf(a, engine.Int32), tensorOf(b, engine.Int32)
	return []Tensor{tensorOf(a, y.DType()), tensorOf(b, x.DType())}
}

var widths = []engine.DType{engine.Bool, engine.Uint8, engine.Int32, engine.Int64, engine.Float32}

// promote casts tensors to the widest of their dtypes and the given one. Strings and bit patterns stay as they are.
func promote(least engine.DType, tensors ...Tensor) []Tensor {
	for _, t := range tensors {
		if slices.Index(widths, t.DType()) > slices.Index(widths, least) {
			least = t.DType()
		}
	}
	promoted := slices.Clone(tensors)
	for i, t := range promoted {
		if slices.Contains(widths, t.DType()) {
			promoted[i] = Cast(t, least)
		}
	}
	return promoted
}

func apply(op prim.Op, operands ...Tensor) Tensor { return internals.Apply(op, operands...) }

// lift computes f(x), or records it as Keras's op of that class if x belongs to a model's wiring.
func lift(class string, x Tensor, f func(x Tensor) Tensor, config ...codec.Field) Tensor {
	return operation.Apply(operation.Form{Class: class, Config: config}, []Tensor{x}, func(in []Tensor) Tensor { return f(in[0]) })
}

func liftPair[A, B Operand](class string, a A, b B, f func(a, b Tensor) Tensor, config ...codec.Field) Tensor {
	return operation.Apply(operation.Form{Class: class, Config: config}, pair(a, b), func(in []Tensor) Tensor { return f(in[0], in[1]) })
}

func intsField(key string, values []int) codec.Field {
	items := make([]codec.Value, len(values))
	for i, n := range values {
		items[i] = codec.Int(n)
	}
	return codec.F(key, codec.ListOf(items...))
}

// positive returns axes counted from the front, for a tensor of the given rank.
func positive(rank int, axes ...int) ([]int, error) {
	counted := make([]int, len(axes))
	for i, axis := range axes {
		if axis < -rank || axis >= rank {
			return nil, fmt.Errorf("there is no axis %d among %d axes", axis, rank)
		}
		if counted[i] = (axis + rank) % rank; slices.Contains(counted[:i], counted[i]) {
			return nil, fmt.Errorf("axis %d is named twice", axis)
		}
	}
	return counted, nil
}

// alongAxis is lift for an op that has one axis, which f gets counted from the front.
func alongAxis(class string, x Tensor, axis int, f func(x Tensor, axis int) Tensor, config ...codec.Field) Tensor {
	return lift(class, x, func(x Tensor) Tensor {
		axes, err := positive(x.Rank(), axis)
		if err != nil {
			return engine.Errorf("%s: %w", class, err)
		}
		return f(x, axes[0])
	}, append(config, codec.F("axis", codec.Int(axis)))...)
}
