package tfproto

import (
	"encoding/binary"
	"math"

	"github.com/argali-ml/argali/internal/prim"
)

// dataTypes are the numbers of TensorFlow's DataType.
var dataTypes = [...]int64{prim.Float32: 1, prim.Int32: 3, prim.Uint8: 4, prim.String: 7, prim.Int64: 9, prim.Bool: 10}

const doubleType = 2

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
		m = m.Bytes(shapeDim, Message{}.Int(dimSize, int64(max(size, -1))))
	}
	return m
}

func tensorOf(dataType int64, shape prim.Shape) Message {
	return Message{}.Int(tensorDType, dataType).Bytes(tensorShape, Shape(shape))
}

// Tensor returns a TensorProto.
func Tensor(a *prim.Array) Message {
	m := tensorOf(dataTypes[a.DType()], a.Shape())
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
	return tensorOf(doubleType, shape).Bytes(tensorContent, content)
}
