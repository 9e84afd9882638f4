package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/internal/prim"
)

// FromDense returns the values of a gorgonia tensor, as its At method reads them.
//
// The array shares the memory of a contiguous, row-major tensor of float32, int32, int64, uint8 or
// bool. Strided views, transposes and strings are copied. float64 is converted to float32, and
// other integers to int32 if their type fits, else to int64. A masked tensor is refused.
func FromDense(t *tensor.Dense) (array *Array, err error) {
	// The tensor package reports a tensor that was never given memory, or a type, by panicking.
	defer func() {
		if cause := recover(); cause != nil {
			array, err = nil, fmt.Errorf("the tensor cannot be read: %v", cause)
		}
	}()
	switch {
	case t == nil:
		return nil, errors.New("the tensor is nil")
	case t.IsMasked():
		return nil, errors.New("the tensor has a mask, which an array cannot hold: fill it first")
	case !t.IsNativelyAccessible():
		return nil, errors.New("the tensor's memory is on another device")
	}
	read, ok := denseReaders[t.Dtype()]
	if !ok {
		return nil, fmt.Errorf("the tensor must hold real numbers, bools or strings, not %v", t.Dtype())
	}
	flat, err := read(t)
	if err != nil {
		return nil, err
	}
	return (*Array)(flat.Reshaped(prim.Shape(t.Shape()))), nil
}

var denseReaders = map[tensor.Dtype]func(*tensor.Dense) (*prim.Array, error){
	tensor.Float32: sharedDense[float32],
	tensor.Int32:   sharedDense[int32],
	tensor.Int64:   sharedDense[int64],
	tensor.Uint8:   sharedDense[uint8],
	tensor.Bool:    sharedDense[bool],
	tensor.Int8:    widenedDense[int32, int8],
	tensor.Int16:   widenedDense[int32, int16],
	tensor.Uint16:  widenedDense[int32, uint16],
	tensor.Int:     widenedDense[int64, int],
	tensor.Uint:    widenedDense[int64, uint],
	tensor.Uint32:  widenedDense[int64, uint32],
	tensor.Uint64:  widenedDense[int64, uint64],
	tensor.Float64: func(t *tensor.Dense) (*prim.Array, error) {
		return vector(converted[float32](rowMajor[float64](t))), nil
	},
	tensor.String: func(t *tensor.Dense) (*prim.Array, error) {
		// A tensor may keep its strings in memory that the garbage collector does not scan.
		return vector(slices.Clone(rowMajor[string](t))), nil
	},
}

func sharedDense[T Element](t *tensor.Dense) (*prim.Array, error) { return vector(rowMajor[T](t)), nil }

func widenedDense[To int32 | int64, From int | int8 | int16 | uint16 | uint32 | uint | uint64](t *tensor.Dense) (*prim.Array, error) {
	values := rowMajor[From](t)
	out := make([]To, len(values))
	for i, v := range values {
		if v > 0 && uint64(v) > math.MaxInt64 {
			return nil, fmt.Errorf("element %d of the tensor is too large for int64", i)
		}
		out[i] = To(v)
	}
	return vector(out), nil
}

// rowMajor returns the elements of t in row-major order: its own memory, if they lie so.
func rowMajor[T any](t *tensor.Dense) []T {
	shape := prim.Shape(t.Shape())
	size := shape.Size()
	if size == 0 {
		return nil
	}
	memory, isSlice := t.Data().([]T)
	if !isSlice {
		return []T{t.Data().(T)}
	}
	strides := t.Strides()
	if len(strides) < len(shape) {
		// A tensor with at most one axis longer than 1 may have a single stride, or none.
		step := 1
		if len(strides) > 0 {
			step = strides[0]
		}
		strides = slices.Repeat([]int{step}, len(shape))
	}
	contiguous := true
	for axis, step := range shape.Strides() {
		contiguous = contiguous && (shape[axis] == 1 || strides[axis] == step)
	}
	if contiguous {
		return memory[:size:size]
	}
	return appendStrided(make([]T, 0, size), memory, shape, strides)
}

func appendStrided[T any](out, memory []T, shape, strides []int) []T {
	for i := range shape[0] {
		if len(shape) == 1 {
			out = append(out, memory[i*strides[0]])
		} else {
			out = appendStrided(out, memory[i*strides[0]:], shape[1:], strides[1:])
		}
	}
	return out
}

// Dense returns a gorgonia tensor that shares the memory of a. An array with no elements is
// refused, since the tensor package cannot work with one.
//
// Do not Clone a tensor of strings: the clone hides them from the garbage collector.
func (a *Array) Dense() (*tensor.Dense, error) {
	if a == nil {
		return nil, errors.New("the array is nil")
	}
	if a.raw().Size() == 0 {
		return nil, fmt.Errorf("a gorgonia tensor cannot be empty, as %v is", a)
	}
	var backing any
	switch a.DType() {
	case Float32:
		backing = prim.Values[float32](a.raw())
	case Int32:
		backing = prim.Values[int32](a.raw())
	case Int64:
		backing = prim.Values[int64](a.raw())
	case Uint8:
		backing = prim.Values[uint8](a.raw())
	case Bool:
		backing = prim.Values[bool](a.raw())
	case String:
		backing = prim.Values[string](a.raw())
	case Uint32:
		backing = prim.Values[uint32](a.raw())
	case Uint64:
		backing = prim.Values[uint64](a.raw())
	}
	return tensor.New(tensor.WithBacking(backing), tensor.WithShape(a.Shape()...)), nil
}
