package graph

import (
	"fmt"
	"reflect"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/internal/prim"
)

var dtypes = [...]tensor.Dtype{
	prim.Float32: tensor.Float32, prim.Int32: tensor.Int32, prim.Int64: tensor.Int64,
	prim.Uint8: tensor.Uint8, prim.Bool: tensor.Bool, prim.String: tensor.String,
	prim.Uint32: tensor.Uint32, prim.Uint64: tensor.Uint64,
}

func valueType(t prim.Type) hm.Type {
	if len(t.Shape) == 0 {
		return dtypes[t.DType]
	}
	return G.TensorType{Dims: len(t.Shape), Of: dtypes[t.DType]}
}

// box is the gorgonia value for what a tensor.Dense cannot hold safely: several arrays, an empty
// one, strings, or what gorgonia has no scalar for.
type box []*prim.Array

var boxType = tensor.Dtype{Type: reflect.TypeFor[box]()}

func (b box) Shape() tensor.Shape {
	if len(b) == 1 {
		return tensor.Shape(b[0].Shape()).Clone()
	}
	return tensor.ScalarShape()
}

func (b box) Size() int { return len(b) }

func (b box) Data() any { return []*prim.Array(b) }

func (b box) Dtype() tensor.Dtype {
	if len(b) == 1 {
		return dtypes[b[0].DType()]
	}
	return boxType
}

func (b box) Type() hm.Type {
	if len(b) == 1 {
		return valueType(b[0].Type())
	}
	return boxType
}

func (b box) Uintptr() uintptr { return 0 }

func (b box) MemSize() uintptr { return 0 }

func (b box) Format(s fmt.State, _ rune) { _, _ = fmt.Fprintf(s, "%d arrays", len(b)) }

// ToValue returns a as a gorgonia value, which shares its memory unless it is a scalar.
func ToValue(a *prim.Array) G.Value {
	switch {
	case a.Size() == 0 || a.DType() == prim.String || prim.IsBitPattern(a.DType()):
		return box{a}
	case a.DType() == prim.Int32:
		return toValue(a, G.NewI32)
	case a.DType() == prim.Int64:
		return toValue(a, G.NewI64)
	case a.DType() == prim.Uint8:
		return toValue(a, G.NewU8)
	case a.DType() == prim.Bool:
		return toValue(a, G.NewB)
	}
	return toValue(a, G.NewF32)
}

func toValue[T prim.Element, Scalar G.Value](a *prim.Array, scalar func(T) Scalar) G.Value {
	values := prim.Values[T](a)
	if len(a.Shape()) == 0 {
		return scalar(values[0])
	}
	return tensor.New(tensor.WithShape(a.Shape()...), tensor.WithBacking(values))
}

// FromValue returns a gorgonia value as an array of the given type.
func FromValue(v G.Value, t prim.Type) (*prim.Array, error) {
	if b, ok := v.(box); ok && len(b) == 1 && b[0].Type().Equal(t) {
		return b[0], nil
	}
	if dense, ok := v.(*tensor.Dense); ok && dense.IsMaterializable() {
		v = dense.Materialize()
	}
	switch t.DType {
	case prim.Int32:
		return fromValue[int32](v, t)
	case prim.Int64:
		return fromValue[int64](v, t)
	case prim.Uint8:
		return fromValue[uint8](v, t)
	case prim.Bool:
		return fromValue[bool](v, t)
	case prim.String:
		return fromValue[string](v, t)
	}
	return fromValue[float32](v, t)
}

func fromValue[T prim.Element](v G.Value, t prim.Type) (*prim.Array, error) {
	if v == nil {
		return nil, fmt.Errorf("needs %v, but has no value", t)
	}
	values, ok := v.Data().([]T)
	if scalar, isScalar := v.Data().(T); isScalar {
		values, ok = []T{scalar}, true
	}
	if !ok || len(values) != t.Shape.Size() {
		return nil, fmt.Errorf("needs %v, but got %v of shape %v", t, v.Dtype(), v.Shape())
	}
	return prim.Wrap(values, t.Shape), nil
}
