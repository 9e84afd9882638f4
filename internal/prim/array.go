package prim

import (
	"fmt"
	"slices"
	"unsafe"
)

// Array is a dense, row-major block of elements. Several arrays may share memory.
type Array struct {
	dtype DType
	shape Shape
	size  int
	data  unsafe.Pointer
}

// NewArray returns an array of zeros. One that exceeds [MostMemory] ends the guarded call.
func NewArray(dtype DType, shape Shape) *Array {
	if bytes := (Type{dtype, shape}).Footprint(); bytes > 1<<24 {
		RequireMemory(bytes, MostMemory())
	}
	a := Header(Type{dtype, shape})
	if dtype == String {
		a.data = unsafe.Pointer(unsafe.SliceData(make([]string, a.size)))
	} else {
		// Words, so that every element type is aligned.
		a.data = unsafe.Pointer(unsafe.SliceData(make([]uint64, (a.size*Width(dtype)+7)/8)))
		adviseHugePages(a.Bytes())
	}
	return a
}

// Wrap returns an array that shares values, which must have as many elements as the shape.
func Wrap[T Element](values []T, shape Shape) *Array {
	a := Header(Type{DTypeOf[T](), shape})
	if a.size != len(values) {
		panic(fmt.Sprintf("%d values do not fill shape %v", len(values), shape))
	}
	a.data = unsafe.Pointer(unsafe.SliceData(values))
	return a
}

// Scalar returns an array of rank 0.
func Scalar[T Element](value T) *Array { return Wrap([]T{value}, nil) }

// Header returns an array with no memory yet. Point gives it some.
func Header(t Type) *Array {
	return &Array{dtype: t.DType, shape: slices.Clone(t.Shape), size: t.Shape.Size()}
}

// Point makes a a view of the memory of base, from the given element of base on. Flat types may
// view each other's memory; strings view only strings.
func (a *Array) Point(base *Array, element int) {
	offset := element * base.stride()
	if (a.dtype == String) != (base.dtype == String) || element < 0 || offset+a.size*a.stride() > base.size*base.stride() {
		panic(fmt.Sprintf("%v does not fit into %v at element %d", a.Type(), base.Type(), element))
	}
	if a.size > 0 {
		a.data = unsafe.Add(base.data, offset)
	}
}

func (a *Array) stride() int {
	if a.dtype == String {
		return int(unsafe.Sizeof(""))
	}
	return Width(a.dtype)
}

// Values returns the elements themselves, not a copy. T must be the array's element type.
func Values[T Element](a *Array) []T {
	if a.dtype != DTypeOf[T]() {
		panic(fmt.Sprintf("an array of %v was read as %v", a.dtype, DTypeOf[T]()))
	}
	return unsafe.Slice((*T)(a.data), a.size)
}

// Floats is Values for float32, cheap enough for a kernel's every call.
func (a *Array) Floats() []float32 {
	if a.dtype != Float32 {
		panic("an array was read as float32, which it is not")
	}
	return unsafe.Slice((*float32)(a.data), a.size)
}

// Bytes returns the memory of a flat array, and nothing for strings.
func (a *Array) Bytes() []byte { return unsafe.Slice((*byte)(a.data), a.size*Width(a.dtype)) }

// Missing reports whether a is nil or the zero Array, which has the shape of a scalar but no element.
func (a *Array) Missing() bool { return a == nil || a.size == 0 && len(a.shape) == 0 }

// DType returns the type of the elements.
func (a *Array) DType() DType { return a.dtype }

// Shape returns the dimensions, which the caller must not change.
func (a *Array) Shape() Shape { return a.shape }

// Type returns the element type and the shape.
func (a *Array) Type() Type { return Type{a.dtype, a.shape} }

// Size returns the number of elements.
func (a *Array) Size() int { return a.size }

// Reshaped returns a view of the same elements under another shape of the same size.
func (a *Array) Reshaped(shape Shape) *Array {
	if shape.Size() != a.size {
		panic(fmt.Sprintf("shape %v cannot become %v", a.shape, shape))
	}
	return &Array{a.dtype, slices.Clone(shape), a.size, a.data}
}

// Rows returns a view of the rows from start up to stop.
func (a *Array) Rows(start, stop int) *Array {
	view := Header(Type{a.dtype, a.shape.With(0, stop-start)})
	view.Point(a, start*a.shape[1:].Size())
	return view
}

// CopyFrom overwrites the elements with those of source, which has the same dtype and size.
func (a *Array) CopyFrom(source *Array) {
	if a.dtype != source.dtype || a.size != source.size {
		panic(fmt.Sprintf("%v cannot be copied into %v", source.Type(), a.Type()))
	}
	if a.dtype == String {
		copy(Values[string](a), Values[string](source))
		return
	}
	copy(a.Bytes(), source.Bytes())
}

// Clone returns a copy that shares no memory with a.
func (a *Array) Clone() *Array {
	clone := NewArray(a.dtype, a.shape)
	clone.CopyFrom(a)
	return clone
}

// Float64 returns one element of a flat array as a number. It is for messages and logs, not kernels.
func (a *Array) Float64(index int) float64 {
	switch a.dtype {
	case Int32:
		return float64(Values[int32](a)[index])
	case Int64:
		return float64(Values[int64](a)[index])
	case Uint32:
		return float64(Values[uint32](a)[index])
	case Uint64:
		return float64(Values[uint64](a)[index])
	case Uint8, Bool:
		return float64(a.Bytes()[index])
	default:
		return float64(a.Floats()[index])
	}
}
