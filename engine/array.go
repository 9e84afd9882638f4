package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// DType is the type of the elements of an [Array] or a [Tensor]: one of the constants [Float32], [Int32] and so on.
// The zero value is Float32. Its methods String, MarshalText and UnmarshalText use NumPy's names, such as "float32".
type DType = prim.DType

// The element types. Arithmetic is done in Float32; float64 input is converted to it.
const (
	Float32 = prim.Float32
	Int32   = prim.Int32
	Int64   = prim.Int64
	Uint8   = prim.Uint8
	Bool    = prim.Bool
	String  = prim.String
)

// The element types for bit patterns, as host.Bitcast gives them. They can be moved, tested for equality and cast,
// on the processor alone, and have no arithmetic. They stay inside a layer's Call or a session's graph.
const (
	Uint32 = prim.Uint32
	Uint64 = prim.Uint64
)

// Element lists the Go types that an [Array] holds.
type Element interface {
	float32 | int32 | int64 | uint8 | bool | string | uint32 | uint64
}

// Array is a block of values in row-major order: data, weights or predictions. [NewArray] makes one of a slice, and
// [Values] gives the slice back.
type Array prim.Array

// NewArray returns an array of the given shape. It shares the memory of values, except that
// float64 is copied to float32 and int to int64. One dimension may be -1, and takes the rest.
// With no shape the array is a vector.
func NewArray[T Element | float64 | int](values []T, shape ...int) (*Array, error) {
	var flat *prim.Array
	switch v := any(values).(type) {
	case []float64:
		flat = vector(converted[float32](v))
	case []int:
		flat = vector(converted[int64](v))
	case []float32:
		flat = vector(v)
	case []int32:
		flat = vector(v)
	case []int64:
		flat = vector(v)
	case []uint8:
		flat = vector(v)
	case []bool:
		flat = vector(v)
	case []string:
		flat = vector(v)
	case []uint32:
		flat = vector(v)
	case []uint64:
		flat = vector(v)
	}
	if len(shape) == 0 {
		return (*Array)(flat), nil
	}
	return (*Array)(flat).Reshape(shape...)
}

func vector[T Element](values []T) *prim.Array { return prim.Wrap(values, prim.Shape{len(values)}) }

func converted[To float32 | int64, From float64 | int](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = To(v)
	}
	return out
}

// Values returns the elements of a, not a copy of them. T must be their type.
func Values[T Element](a *Array) ([]T, error) {
	if want := prim.DTypeOf[T](); a == nil {
		return nil, fmt.Errorf("a nil array holds no %v", want)
	} else if a.DType() != want {
		return nil, fmt.Errorf("the array holds %v, not %v", a.DType(), want)
	}
	return prim.Values[T](a.raw()), nil
}

func (a *Array) raw() *prim.Array { return (*prim.Array)(a) }

// DType returns the type of the elements.
func (a *Array) DType() DType {
	if a == nil {
		return Float32
	}
	return a.raw().DType()
}

// Shape returns the dimensions, outermost first.
func (a *Array) Shape() []int {
	if a == nil {
		return nil
	}
	return slices.Clone(a.raw().Shape())
}

// Reshape returns the same elements under another shape. One dimension may be -1, and takes the
// rest. With no dimensions the result is a scalar.
func (a *Array) Reshape(shape ...int) (*Array, error) {
	if a.raw().Missing() {
		return nil, errors.New("cannot reshape a nil array, or one that NewArray did not make")
	}
	if err := checkDimensions(shape); err != nil {
		return nil, err
	}
	out, err := prim.Reshape{Shape: shape}.Infer([]prim.Type{a.raw().Type()})
	if err != nil {
		return nil, fmt.Errorf("%d values do not fill shape %v", a.raw().Size(), shape)
	}
	return (*Array)(a.raw().Reshaped(out.Shape)), nil
}

// checkDimensions refuses sizes below -1, and shapes whose size would overflow.
func checkDimensions(shape []int) error {
	size := 1.0
	for _, n := range shape {
		if n < prim.Unknown {
			return fmt.Errorf("shape %v has a negative dimension", shape)
		}
		size *= float64(max(n, 1))
	}
	if size > math.MaxInt/16 {
		return fmt.Errorf("shape %v is too large", shape)
	}
	return nil
}

// String describes the array, such as float32(60000, 28, 28).
func (a *Array) String() string {
	if a == nil {
		return "<nil>"
	}
	return a.raw().Type().String()
}
