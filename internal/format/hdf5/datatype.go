package hdf5

import (
	"bytes"
	"math"
	"slices"
)

// Classes of datatype.
const (
	classInteger  = 0
	classFloat    = 1
	classString   = 3
	classOpaque   = 5
	classEnum     = 8
	classVariable = 9
)

var classNames = [16]string{
	classInteger: "non-standard integer", classFloat: "non-standard floating-point", 2: "time",
	classString: "zero-length string", 4: "bit field", classOpaque: "opaque", 6: "compound", 7: "reference",
	classEnum: "enumerated", classVariable: "variable-length sequence", 10: "array", 11: "complex",
	12: "unknown", 13: "unknown", 14: "unknown", 15: "unknown",
}

// Bits of a datatype's class field.
const (
	bitBigEndian       = 0x01
	bitSigned          = 0x08
	bitImpliedMantissa = 0x20
	variableString     = 0x01
	variableUTF8       = 0x100
)

// Paddings of a fixed-length string.
const (
	padTerminated = iota
	padNUL
	padSpace
)

const (
	boolMembers = "FALSE\x00\x00\x00TRUE\x00\x00\x00\x00\x00\x01"

	// The attribute by which Keras marks two opaque bytes as a bfloat16.
	dtypeAttribute = "dtype"
)

// A datatype is how a file stores elements.
type datatype struct {
	element   Type
	size      int
	bigEndian bool
	opaque    bool
	variable  bool
	padding   uint64
}

func datatypeHeader(class byte, bits, size int) builder {
	const version = 1
	return builder{version<<4 | class, byte(bits), byte(bits >> 8), 0}.u32(size)
}

func integerType(size, bits int) builder {
	return datatypeHeader(classInteger, bits, size).u16(0).u16(8 * size)
}

func floatType(size int, exponent byte) builder {
	sign := 8*size - 1
	mantissa := byte(sign) - exponent
	return datatypeHeader(classFloat, sign<<8|bitImpliedMantissa, size).
		u16(0).u16(8*size).bytes(mantissa, exponent, 0, mantissa).u32(1<<(exponent-1) - 1)
}

// datatypes holds each Type's datatype message, as h5py writes it.
var datatypes = [...]builder{
	Float16: floatType(2, 5), Float32: floatType(4, 8), Float64: floatType(8, 11),
	Int8: integerType(1, bitSigned), Int16: integerType(2, bitSigned),
	Int32: integerType(4, bitSigned), Int64: integerType(8, bitSigned),
	Uint8: integerType(1, 0), Uint16: integerType(2, 0), Uint32: integerType(4, 0), Uint64: integerType(8, 0),
	BFloat16: datatypeHeader(classOpaque, 0, 2),
	Bool:     datatypeHeader(classEnum, 2, 1).bytes(integerType(1, bitSigned)...).text(boolMembers),
	String:   datatypeHeader(classVariable, variableString|variableUTF8, stringValueSize).bytes(integerType(1, 0)...),
}

func parseDatatype(body []byte) (datatype, error) {
	c := cursor{what: "datatype", rest: body}
	class, bits, size := c.u8()&0xf, c.number(3), c.u32()
	if c.err != nil {
		return datatype{}, c.err
	}
	t := datatype{size: int(size)}
	switch {
	case class == classInteger, class == classFloat, class == classEnum:
		t.bigEndian = class != classEnum && bits&bitBigEndian != 0
		t.element = standardType(body, t.bigEndian)
	case class == classOpaque && size == 2:
		t.element, t.opaque = BFloat16, true
	case class == classString && size > 0 && size <= math.MaxInt32:
		t.element, t.padding = String, bits&0xf
	case class == classVariable && bits&0xf == variableString && size == stringValueSize:
		t.element, t.variable = String, true
	}
	if t.element == 0 {
		return t, unsupported("%d-byte %s elements", size, classNames[class])
	}
	return t, nil
}

// standardType matches a whole description, so that an odd precision, bias or
// enumeration is never taken for the usual one. It returns zero for no match.
func standardType(body []byte, bigEndian bool) Type {
	body = slices.Clone(body)
	if bigEndian {
		body[1] &^= bitBigEndian
	}
	for t := Float16; t <= Bool; t++ {
		if bytes.HasPrefix(body, datatypes[t]) {
			return t
		}
	}
	return 0
}

// parseDataspace returns a shape. The null dataspace, h5py.Empty, is an empty vector.
func parseDataspace(body []byte) ([]int, error) {
	const null = 2
	c := cursor{what: "dataspace", rest: body}
	version, rank, _, kind := c.u8(), c.u8(), c.u8(), c.u8()
	switch {
	case version == 1:
		c.take(4)
	case version != 2:
		return nil, c.damaged("has version %d, not 1 or 2", version)
	case kind == null:
		return []int{0}, nil
	}
	if rank > maxRank {
		return nil, c.damaged("has %d axes, more than %d", rank, maxRank)
	}
	var shape []int
	for range rank {
		n := c.u64()
		if n > math.MaxInt {
			return nil, c.damaged("has an axis of size %d", n)
		}
		shape = append(shape, int(n))
	}
	return shape, c.err
}

func dataspace(shape []int) builder {
	b := builder{1, byte(len(shape))}.align()
	for _, n := range shape {
		b = b.size(n)
	}
	return b
}
