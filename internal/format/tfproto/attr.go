package tfproto

import (
	"math"

	"github.com/argali-ml/argali/internal/prim"
)

// Attr returns the type as the value of an attribute.
func (t DataType) Attr() Attr { return Attr(Message{}.Int(attrType, int64(t))) }

// IntAttr returns an integer.
func IntAttr(n int) Attr { return Attr(Message{}.Int(attrInt, int64(n))) }

// Int64Attr returns an integer that an int may be too narrow for.
func Int64Attr(n int64) Attr { return Attr(Message{}.Int(attrInt, n)) }

// BoolAttr returns a bool.
func BoolAttr(on bool) Attr {
	if on {
		return Attr(Message{}.Int(attrBool, 1))
	}
	return Attr(Message{}.Int(attrBool, 0))
}

// ShapeAttr returns a shape.
func ShapeAttr(shape prim.Shape) Attr { return Attr(Message{}.Bytes(attrShape, Shape(shape))) }

// TensorAttr returns a tensor.
func TensorAttr(a *prim.Array) Attr { return Attr(Message{}.Bytes(attrTensor, Tensor(a))) }

// FunctionAttr returns the name of a function of the graph.
func FunctionAttr(name string) Attr {
	return Attr(Message{}.Bytes(attrFunction, Message{}.Text(functionName, name)))
}

// IntsAttr returns a list of integers.
func IntsAttr[T int | uint64](values ...T) Attr {
	return listAttr(values, func(m Message, n T) Message { return m.Int(attrInt, int64(n)) })
}

// FloatsAttr returns a list of floats.
func FloatsAttr(values ...float32) Attr {
	return listAttr(values, func(m Message, x float32) Message { return m.Fixed32(attrFloat, math.Float32bits(x)) })
}

// TypesAttr returns a list of types.
func TypesAttr(types ...DataType) Attr {
	return listAttr(types, func(m Message, t DataType) Message { return m.Int(attrType, int64(t)) })
}

func listAttr[T any](values []T, add func(Message, T) Message) Attr {
	var list Message
	for _, value := range values {
		list = add(list, value)
	}
	return Attr(Message{}.Bytes(attrList, list))
}
