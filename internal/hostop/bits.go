// Package hostop holds the ops on numbers that are too rare for a kernel on every device. They are Go
// code, and run on the processor.
package hostop

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// Bitcast reads the same bytes as another dtype. A narrower one adds a last axis, and a wider one uses it up.
type Bitcast struct{ To prim.DType }

func (Bitcast) Name() string { return "Bitcast" }

func (op Bitcast) Infer(in []prim.Type) (prim.Type, error) {
	from, shape := in[0].DType, in[0].Shape
	for _, dtype := range []prim.DType{from, op.To} {
		if !prim.IsNumber(dtype) && !prim.IsBitPattern(dtype) {
			return prim.Type{}, fmt.Errorf("needs numbers on both sides, not %v", dtype)
		}
	}
	switch have, want := prim.Width(from), prim.Width(op.To); {
	case have > want:
		shape = slices.Concat(shape, prim.Shape{have / want})
	case have < want:
		last := len(shape) - 1
		if last < 0 || !shape[last:].Fits(prim.Shape{want / have}) {
			return prim.Type{}, fmt.Errorf("one %v takes %d of %v along the last axis, but the shape is %v", op.To, want/have, from, shape)
		}
		shape = shape[:last]
	}
	return prim.Type{DType: op.To, Shape: shape}, nil
}

func (Bitcast) Run(in []*prim.Array, out *prim.Array) error {
	copy(out.Bytes(), in[0].Bytes())
	return nil
}

// CastUnsigned is prim.Cast from or to uint32 or uint64. Integers keep their low bits, and floats saturate.
type CastUnsigned struct{ To prim.DType }

func (CastUnsigned) Name() string { return "CastUnsigned" }

func (op CastUnsigned) Infer(in []prim.Type) (prim.Type, error) {
	if in[0].DType == prim.String || op.To == prim.String || op.To > prim.Uint64 {
		return prim.Type{}, fmt.Errorf("cannot convert %v to %v", in[0].DType, op.To)
	}
	return prim.Type{DType: op.To, Shape: in[0].Shape}, nil
}

func (CastUnsigned) Run(in []*prim.Array, out *prim.Array) error {
	switch x := in[0]; x.DType() {
	case prim.Float32:
		if out.DType() == prim.Uint32 {
			saturate(prim.Values[uint32](out), x.Floats())
		} else {
			saturate(prim.Values[uint64](out), x.Floats())
		}
	case prim.Int32:
		convertTo(out, prim.Values[int32](x))
	case prim.Int64:
		convertTo(out, prim.Values[int64](x))
	case prim.Uint32:
		convertTo(out, prim.Values[uint32](x))
	case prim.Uint64:
		convertTo(out, prim.Values[uint64](x))
	default:
		convertTo(out, x.Bytes())
	}
	return nil
}

type integer interface {
	int32 | int64 | uint8 | uint32 | uint64
}

func saturate[T uint32 | uint64](out []T, values []float32) {
	top := ^T(0)
	for i, v := range values {
		switch {
		case v >= float32(top):
			out[i] = top
		case v > 0:
			out[i] = T(v)
		default:
			out[i] = 0
		}
	}
}

func convertTo[T integer](out *prim.Array, values []T) {
	switch out.DType() {
	case prim.Float32:
		convert(out.Floats(), values)
	case prim.Int32:
		convert(prim.Values[int32](out), values)
	case prim.Int64:
		convert(prim.Values[int64](out), values)
	case prim.Uint8:
		convert(out.Bytes(), values)
	case prim.Uint32:
		convert(prim.Values[uint32](out), values)
	case prim.Uint64:
		convert(prim.Values[uint64](out), values)
	default:
		truths := prim.Values[bool](out)
		for i, v := range values {
			truths[i] = v != 0
		}
	}
}

func convert[To integer | float32, From integer](out []To, values []From) {
	for i, v := range values {
		out[i] = To(v)
	}
}

// Extent of a vector of dimensions is an array of that shape, whose elements are all true.
type Extent struct{}

func (Extent) Name() string { return "Fill" }

func (Extent) Infer(in []prim.Type) (prim.Type, error) {
	dims := in[0]
	if dims.DType != prim.Int32 && dims.DType != prim.Int64 || len(dims.Shape) != 1 || dims.Shape[0] < 0 {
		return prim.Type{}, fmt.Errorf("the shape must be a vector of int32 or int64 whose length is known, not %v", dims)
	}
	return prim.Type{DType: prim.Bool, Shape: slices.Repeat(prim.Shape{prim.Unknown}, dims.Shape[0])}, nil
}

func (Extent) Compute(in []*prim.Array) (*prim.Array, error) {
	shape, err := Dimensions(in[0])
	if err != nil {
		return nil, err
	}
	out := prim.NewArray(prim.Bool, shape)
	truths := prim.Values[bool](out)
	for i := range truths {
		truths[i] = true
	}
	return out, nil
}

// Dimensions reads a vector as a shape. It refuses one that would exhaust memory, which Go cannot recover from.
func Dimensions(dims *prim.Array) (prim.Shape, error) {
	shape, size := make(prim.Shape, dims.Size()), 1.0
	for axis := range shape {
		n := dims.Float64(axis)
		if n < 0 {
			return nil, fmt.Errorf("dimension %d of the shape is %.0f, but must not be negative", axis, n)
		}
		if size *= max(n, 1); size > math.MaxInt32 {
			return nil, errors.New("the shape has more than 2147483647 elements")
		}
		shape[axis] = int(n)
	}
	return shape, nil
}
