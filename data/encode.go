package data

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// A layout says how the values of a Go type become arrays.
type layout struct {
	// ready is set for *engine.Array, which needs no conversion.
	ready bool
	dtype prim.DType
	// shape has the lengths of nested Go arrays, and 0 for slices.
	shape prim.Shape
}

var dtypeOfKind = map[reflect.Kind]prim.DType{
	reflect.Float32: prim.Float32, reflect.Float64: prim.Float32,
	reflect.Int8: prim.Int32, reflect.Int16: prim.Int32, reflect.Int32: prim.Int32, reflect.Uint16: prim.Int32,
	reflect.Int: prim.Int64, reflect.Int64: prim.Int64,
	reflect.Uint: prim.Int64, reflect.Uint32: prim.Int64, reflect.Uint64: prim.Int64,
	reflect.Uint8: prim.Uint8, reflect.Bool: prim.Bool, reflect.String: prim.String,
}

// maxNesting ends the descent into a type that contains itself.
const maxNesting = 32

func layoutOf(t reflect.Type) (layout, error) {
	if t == arrayType {
		return layout{ready: true}, nil
	}
	var shape prim.Shape
	leaf := t
	for ; len(shape) < maxNesting && (leaf.Kind() == reflect.Slice || leaf.Kind() == reflect.Array); leaf = leaf.Elem() {
		length := 0
		if leaf.Kind() == reflect.Array {
			length = leaf.Len()
		}
		shape = append(shape, length)
	}
	if leaf.Kind() == reflect.Pointer {
		leaf = leaf.Elem()
	}
	dtype, ok := dtypeOfKind[leaf.Kind()]
	if !ok {
		return layout{}, fmt.Errorf("a column is made from numbers, bools, strings, arrays or slices of them, or an *engine.Array, not from %v", t)
	}
	return layout{dtype: dtype, shape: shape}, nil
}

// An encoder turns the values of one field into arrays, reusing one while the shape stays the same.
type encoder struct {
	layout layout
	shape  prim.Shape
	array  *prim.Array
	filled int
}

func (e *encoder) encode(value reflect.Value) (*engine.Array, error) {
	if e.layout.ready {
		if value.IsNil() {
			return nil, errors.New("the array is nil")
		}
		return value.Interface().(*engine.Array), nil
	}
	e.shape = append(e.shape[:0], e.layout.shape...)
	for axis, first := 0, value; axis < len(e.shape); axis++ {
		if e.shape[axis] = first.Len(); first.Len() == 0 {
			break
		}
		first = first.Index(0)
	}
	if e.array == nil || !slices.Equal(e.array.Shape(), e.shape) {
		e.array = prim.NewArray(e.layout.dtype, e.shape)
	}
	e.filled = 0
	return (*engine.Array)(e.array), e.fill(value, e.shape)
}

func (e *encoder) fill(value reflect.Value, shape prim.Shape) error {
	if len(shape) == 0 {
		e.filled++
		return store(e.array, e.filled-1, value)
	}
	if value.Len() != shape[0] {
		return fmt.Errorf("it has slices of length %d and %d side by side", shape[0], value.Len())
	}
	if len(shape) == 1 && (copyRun[float32](e, value) || copyRun[uint8](e, value) || copyRun[int32](e, value)) {
		return nil
	}
	for i := range shape[0] {
		if err := e.fill(value.Index(i), shape[1:]); err != nil {
			return err
		}
	}
	return nil
}

// copyRun copies a slice or array at once if its elements are of type E, as pixels and tokens often are.
func copyRun[E prim.Element](e *encoder, run reflect.Value) bool {
	if run.Type().Elem() != reflect.TypeFor[E]() {
		return false
	}
	e.filled += reflect.Copy(reflect.ValueOf(prim.Values[E](e.array)[e.filled:]), run)
	return true
}

// store writes one number, bool or string.
func store(array *prim.Array, at int, value reflect.Value) error {
	if value.Kind() == reflect.Pointer && value.IsNil() {
		switch array.DType() {
		case prim.Float32:
			array.Floats()[at] = float32(math.NaN())
		case prim.String:
			prim.Values[string](array)[at] = ""
		default:
			return fmt.Errorf("the %v is nil, and only a float or a string can be missing", value.Type())
		}
		return nil
	}
	switch value = reflect.Indirect(value); array.DType() {
	case prim.Float32:
		array.Floats()[at] = float32(value.Float())
	case prim.Bool:
		prim.Values[bool](array)[at] = value.Bool()
	case prim.String:
		prim.Values[string](array)[at] = value.String()
	case prim.Uint8:
		array.Bytes()[at] = uint8(value.Uint())
	case prim.Int32:
		prim.Values[int32](array)[at] = int32(integer(value))
	case prim.Int64:
		if value.CanUint() && value.Uint() > math.MaxInt64 {
			return fmt.Errorf("the %v is too large for int64", value.Type())
		}
		prim.Values[int64](array)[at] = integer(value)
	}
	return nil
}

func integer(value reflect.Value) int64 {
	if value.CanUint() {
		return int64(value.Uint())
	}
	return value.Int()
}
