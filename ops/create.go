package ops

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/hostop"
	"github.com/argali-ml/argali/internal/prim"
)

// Constant returns a tensor that holds a copy of a.
func Constant(a *engine.Array) Tensor {
	if (*prim.Array)(a).Missing() {
		return engine.Errorf("Constant: the array is nil, or NewArray did not make it")
	}
	return apply(prim.Constant{Value: (*prim.Array)(a).Clone()})
}

// Scalar returns a constant of rank 0. A float64 becomes float32, and an int int64. Either may be a
// dimension of a tensor, known or not, but not what Go has computed from an unknown one: see [Operand].
func Scalar[T engine.Element | float64 | int](value T) Tensor {
	if miscomputed(value) {
		return refuseMiscomputed(value)
	}
	switch n := any(value).(type) {
	case int:
		if prim.IsSymbol(n) {
			return apply(prim.Size{Dims: prim.Shape{n}})
		}
	case float64:
		if prim.IsSymbol(n) {
			return Cast(Scalar(int(n)), engine.Float32)
		}
	case float32:
		if prim.IsSymbol(float64(n)) {
			return engine.Errorf("an unknown dimension was converted to float32, which cannot hold it; use ops.Size")
		}
	}
	a, err := engine.NewArray([]T{value})
	if err != nil {
		return engine.Errorf("Scalar: %w", err)
	}
	return apply(prim.Constant{Value: (*prim.Array)(a).Reshaped(nil)})
}

// Vector is [Scalar] for a constant of rank 1. So Vector(x.Shape()...) is the shape of x, known or not.
func Vector[T engine.Element | float64 | int](values ...T) Tensor {
	if at := slices.IndexFunc(values, miscomputed); at >= 0 {
		return refuseMiscomputed(values[at])
	}
	if slices.ContainsFunc(values, isUnknownDimension) {
		scalars := make([]Tensor, len(values))
		for i, value := range values {
			scalars[i] = Scalar(value)
		}
		return Stack(0, scalars...)
	}
	a, err := engine.NewArray(values)
	if err != nil {
		return engine.Errorf("Vector: %w", err)
	}
	return Constant(a)
}

func isUnknownDimension[T engine.Element | float64 | int](value T) bool {
	switch n := any(value).(type) {
	case int:
		return prim.IsSymbol(n)
	case float64:
		return prim.IsSymbol(n)
	case float32:
		return prim.IsSymbol(float64(n))
	}
	return false
}

// Zeros returns float32 zeros. Dimensions may come from the Shape of a tensor, known or not.
func Zeros(shape ...int) Tensor { return BroadcastTo(Scalar(0.0), shape...) }

// Ones returns float32 ones. Dimensions may come from the Shape of a tensor, known or not.
func Ones(shape ...int) Tensor { return BroadcastTo(Scalar(1.0), shape...) }

// Fill repeats a scalar to fill a shape, which is a vector of integers. Unlike those of [Constant], both
// may be computed, and a gradient flows into the value. A computed shape is read on the processor, and
// what follows is planned anew for each that comes; for one that is a tensor's, [BroadcastTo] is cheaper.
func Fill(shape, value Tensor) Tensor {
	nodes, err := nodesOf([]Tensor{shape, value})
	switch {
	case err != nil:
		return engine.Errorf("Fill: %w", err)
	case value.Rank() != 0:
		return engine.Errorf("Fill: the value must be a scalar, not %v", value)
	}
	everywhere := apply(hostop.Extent{}, shape)
	constant, known := nodes[0].Op.(prim.Constant)
	if !known || everywhere.Err() != nil {
		return apply(prim.Select, everywhere, value, value)
	}
	dims, err := hostop.Dimensions(constant.Value)
	if err != nil {
		return engine.Errorf("Fill: %w", err)
	}
	return BroadcastTo(value, dims...)
}

// ZerosLike returns zeros of x's shape and dtype.
func ZerosLike(x Tensor) Tensor {
	return lift("ZerosLike", x, func(x Tensor) Tensor { return Cast(Zeros(x.Shape()...), x.DType()) })
}

// OnesLike returns ones of x's shape and dtype.
func OnesLike(x Tensor) Tensor {
	return lift("OnesLike", x, func(x Tensor) Tensor { return Cast(Ones(x.Shape()...), x.DType()) })
}

// Arange returns the int32 numbers from 0 to n-1. n may be a dimension that is not known yet.
func Arange(n int) Tensor { return apply(prim.Iota{Length: n}) }

// Size returns the product of the given dimensions of x, or of all, as an int64 scalar.
func Size(x Tensor, axes ...int) Tensor {
	if _, err := internals.Node(x); err != nil {
		return engine.Errorf("%w", err)
	}
	dims, err := positive(x.Rank(), axes...)
	if err != nil {
		return engine.Errorf("Size: %w", err)
	}
	for i, axis := range dims {
		dims[i] = x.Dim(axis)
	}
	if len(axes) == 0 {
		dims = x.Shape()
	}
	return apply(prim.Size{Dims: dims})
}

// OneHot adds a last axis that is 1 at each label and 0 elsewhere. A label that is not one of the
// classes gives only zeros; [CheckRange] makes it an error.
func OneHot(labels Tensor, classes int) Tensor {
	return lift("OneHot", labels, func(labels Tensor) Tensor {
		return Cast(Equal(ExpandDims(labels, -1), Arange(classes)), engine.Float32)
	}, codec.F("num_classes", codec.Int(classes)))
}

// RandomUniform draws float32 values between 0 and 1, exclusive, anew in each step. They depend on
// the given seed or, if that is nil, on the model's. A row gets the same values however its batch is
// split over devices.
func RandomUniform(c *engine.Call, seed *int64, shape ...int) Tensor {
	if c == nil {
		return engine.Errorf("random numbers need the layer's Call")
	}
	return internals.Uniform(c, seed, shape)
}

// RandomNormal is [RandomUniform] for the standard normal distribution.
func RandomNormal(c *engine.Call, seed *int64, shape ...int) Tensor {
	radius := Sqrt(Multiply(Log(RandomUniform(c, seed, shape...)), -2))
	return Multiply(radius, Cos(Multiply(RandomUniform(c, seed, shape...), 2*math.Pi)))
}
