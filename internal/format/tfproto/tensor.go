package tfproto

import (
	"encoding/binary"
	"math"

	"github.com/argali-ml/argali/internal/prim"
)

// DataType is TensorFlow's number for a type of elements.
type DataType int64

// The types that are in use.
const (
	Float32     DataType = 1
	float64Type DataType = 2
	Int32       DataType = 3
	Uint8       DataType = 4
	String      DataType = 7
	Int64       DataType = 9
	Bool        DataType = 10
)

// DataTypeOf returns the number of a dtype.
func DataTypeOf(dtype prim.DType) DataType {
	return [...]DataType{prim.Float32: Float32, prim.Int32: Int32, prim.Uint8: Uint8, prim.String: String, prim.Int64: Int64, prim.Bool: Bool}[dtype]
}

// The fields of TensorShapeProto, its Dim, and TensorProto.
const (
	shapeDim = 2
	dimSize  = 1

	tensorDType   = 1
	tensorShape   = 2
	tensorContent = 4
	tensorStrings = 8
)

// Shape returns a TensorShapeProto, in which every unknown dimension is -1.
func Shape(shape prim.Shape) (m Message) {
	for _, size := range shape {
		m = m.Bytes(shapeDim, Message{}.NonZero(dimSize, int64(max(size, -1))))
	}
	return m
}

func tensorOf(dataType DataType, shape prim.Shape) Message {
	return Message{}.Int(tensorDType, int64(dataType)).Bytes(tensorShape, Shape(shape))
}

// Tensor returns a TensorProto.
func Tensor(a *prim.Array) Message {
	m := tensorOf(DataTypeOf(a.DType()), a.Shape())
	if a.DType() != prim.String {
		return m.Bytes(tensorContent, a.Bytes())
	}
	for _, s := range prim.Values[string](a) {
		m = m.Bytes(tensorStrings, []byte(s))
	}
	return m
}

// Doubles returns a TensorProto of float64, which an Array cannot hold.
func Doubles(values []float64, shape prim.Shape) Message {
	content := make([]byte, 0, 8*len(values))
	for _, v := range values {
		content = binary.LittleEndian.AppendUint64(content, math.Float64bits(v))
	}
	return tensorOf(float64Type, shape).Bytes(tensorContent, content)
}
