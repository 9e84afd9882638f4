package safetensors

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/argali-ml/argali/internal/prim"
)

// element is a dtype of the format. It has one of the two ways to be read.
type element struct {
	width   int
	float   func([]byte) float32
	integer func([]byte) int64
}

const readable = "F64, F32, F16, BF16, I64, I32, I16, I8, U32, U16, U8 and BOOL"

var (
	order    = binary.LittleEndian
	elements = map[string]element{
		"F64":  {width: 8, float: func(b []byte) float32 { return float32(math.Float64frombits(order.Uint64(b))) }},
		"F32":  {width: 4, float: func(b []byte) float32 { return math.Float32frombits(order.Uint32(b)) }},
		"F16":  {width: 2, float: func(b []byte) float32 { return fromHalf(order.Uint16(b)) }},
		"BF16": {width: 2, float: func(b []byte) float32 { return math.Float32frombits(uint32(order.Uint16(b)) << 16) }},
		"I64":  {width: 8, integer: func(b []byte) int64 { return int64(order.Uint64(b)) }},
		"I32":  {width: 4, integer: func(b []byte) int64 { return int64(int32(order.Uint32(b))) }},
		"I16":  {width: 2, integer: func(b []byte) int64 { return int64(int16(order.Uint16(b))) }},
		"I8":   {width: 1, integer: func(b []byte) int64 { return int64(int8(b[0])) }},
		"U32":  {width: 4, integer: func(b []byte) int64 { return int64(order.Uint32(b)) }},
		"U16":  {width: 2, integer: func(b []byte) int64 { return int64(order.Uint16(b)) }},
		"U8":   {width: 1, integer: func(b []byte) int64 { return int64(b[0]) }},
		"BOOL": {width: 1, integer: func(b []byte) int64 { return int64(b[0]) }},
	}
)

// fromHalf widens an IEEE 754 binary16.
func fromHalf(half uint16) float32 {
	sign, rest := uint32(half>>15)<<31, uint32(half&0x7fff)<<13
	if half&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	// The product moves the exponent's bias, and normalizes what was subnormal.
	return math.Float32frombits(sign|rest) * 0x1p112
}

// Gives reports whether the entry can be read as a dtype: any float as float32, any integer as any other.
func (e Entry) Gives(dtype prim.DType) bool {
	switch {
	case e.Stored == "BOOL":
		return dtype == prim.Bool
	case elements[e.Stored].float != nil:
		return dtype == prim.Float32
	}
	return prim.IsInteger(dtype)
}

// Read returns one of the file's Entries. An integer that the dtype cannot hold is an error.
func (f *File) Read(e Entry, dtype prim.DType) (*prim.Array, error) {
	if !e.Gives(dtype) {
		return nil, fmt.Errorf("tensor %.200q is %s, which cannot be read as %v", e.Name, e.Stored, dtype)
	}
	const blockBytes = 64 << 10
	stored, a := elements[e.Stored], prim.NewArray(dtype, e.Shape)
	r, block := io.NewSectionReader(f.values, e.start, e.end-e.start), make([]byte, min(blockBytes, e.end-e.start))
	for done := 0; done < a.Size(); {
		count := min(len(block)/stored.width, a.Size()-done)
		_, err := io.ReadFull(r, block[:count*stored.width])
		if err == nil {
			err = stored.fill(a, done, count, block)
		}
		if err != nil {
			return nil, fmt.Errorf("tensor %.200q: %w", e.Name, err)
		}
		done += count
	}
	return a, nil
}

func (e element) fill(a *prim.Array, start, count int, block []byte) error {
	switch a.DType() {
	case prim.Int32:
		return narrow(e, prim.Values[int32](a)[start:][:count], block)
	case prim.Int64:
		return narrow(e, prim.Values[int64](a)[start:][:count], block)
	case prim.Uint8:
		return narrow(e, prim.Values[uint8](a)[start:][:count], block)
	case prim.Bool:
		for i, b := range block[:count] {
			prim.Values[bool](a)[start+i] = b != 0
		}
	default:
		floats := a.Floats()[start:][:count]
		for i := range floats {
			floats[i] = e.float(block[i*e.width:])
		}
	}
	return nil
}

func narrow[T int32 | int64 | uint8](e element, into []T, block []byte) error {
	for i := range into {
		n := e.integer(block[i*e.width:])
		if into[i] = T(n); int64(into[i]) != n {
			return fmt.Errorf("holds %d, which does not fit into %v", n, prim.DTypeOf[T]())
		}
	}
	return nil
}
