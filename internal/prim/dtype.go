// Package prim holds the values that graphs compute on and the primitives that they are made of,
// each with its shape rule. It knows nothing of devices, gradients or models.
package prim

import (
	"fmt"
	"slices"
	"strings"
)

// DType is the type of an array's elements. The zero value is Float32.
type DType uint8

// The element types.
const (
	Float32 DType = iota
	Int32
	Int64
	Uint8
	Bool
	String
	Uint32
	Uint64
)

var dtypeNames = []string{"float32", "int32", "int64", "uint8", "bool", "string", "uint32", "uint64"}

// String returns the name that Keras and NumPy use.
func (d DType) String() string {
	if int(d) >= len(dtypeNames) {
		return fmt.Sprintf("dtype(%d)", d)
	}
	return dtypeNames[d]
}

// MarshalText returns the type's name.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a type's name. It takes float64 for float32, to which such input is converted.
func (d *DType) UnmarshalText(text []byte) error {
	name := string(text)
	if name == "float64" {
		name = "float32"
	}
	stored := dtypeNames[:Uint32]
	index := slices.Index(stored, name)
	if index < 0 {
		return fmt.Errorf("dtype must be one of %s, not %q", strings.Join(stored, ", "), text)
	}
	*d = DType(index)
	return nil
}

// Width returns the bytes in one element, or 0 for String, whose elements are not flat.
func Width(d DType) int {
	return [...]int{Float32: 4, Int32: 4, Int64: 8, Uint8: 1, Bool: 1, String: 0, Uint32: 4, Uint64: 8}[d]
}

// IsInteger reports whether d is Int32, Int64 or Uint8.
func IsInteger(d DType) bool { return d == Int32 || d == Int64 || d == Uint8 }

// IsNumber reports whether d supports arithmetic.
func IsNumber(d DType) bool { return d == Float32 || IsInteger(d) }

// IsBitPattern reports whether d is Uint32 or Uint64. Their elements can be moved, compared and
// converted on the processor, but have no arithmetic, and no model, dataset or file holds them.
func IsBitPattern(d DType) bool { return d == Uint32 || d == Uint64 }

// Element lists the Go types that an Array holds.
type Element interface {
	float32 | int32 | int64 | uint8 | bool | string | uint32 | uint64
}

// DTypeOf returns the DType whose elements are T.
func DTypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case bool:
		return Bool
	case string:
		return String
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	}
	return Float32
}
