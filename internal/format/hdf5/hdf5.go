// Package hdf5 reads and writes the part of HDF5 that h5py uses by default,
// which is what Keras keeps its weights in: nested groups, string attributes,
// and unchunked arrays of numbers, booleans and strings. Any other feature is
// refused by name, with the path of the object that uses it.
//
// Files are not trusted. [Decode] takes time and memory in proportion to the
// file's size: no part may be referred to twice, which rules out cycles and
// repeated hard links, and neither all parts nor all strings together may exceed
// that size. Groups nest at most 256 deep, arrays have at most 32 axes, a name has
// at most 4,096 bytes, and an object's header at most 65,535 messages.
//
// The layout is that of the HDF5 File Format Specification: superblock 0 or 1,
// version 1 object headers, and groups as symbol tables or link messages.
package hdf5

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	maxDepth    = 256
	maxMessages = math.MaxUint16
	maxRank     = 32
	maxName     = 4096
)

// A Group holds groups and datasets under distinct names. The zero value is an
// empty group.
type Group struct {
	Groups   map[string]*Group
	Datasets map[string]*Dataset
	// Attributes are those that hold a single string. Decode passes over others.
	Attributes map[string]string
}

// Group returns the group at a slash-separated path below g, or nil if there is
// none or g is nil. The empty path is g itself.
func (g *Group) Group(path string) *Group {
	for name := range strings.FieldsFuncSeq(path, isSlash) {
		if g == nil {
			break
		}
		g = g.Groups[name]
	}
	return g
}

// Create returns the group at a slash-separated path below g, making the groups
// that are missing.
func (g *Group) Create(path string) *Group {
	for name := range strings.FieldsFuncSeq(path, isSlash) {
		if g.Groups[name] == nil {
			put(&g.Groups, name, &Group{})
		}
		g = g.Groups[name]
	}
	return g
}

// Set stores d in g under name, in place of any dataset of that name.
func (g *Group) Set(name string, d *Dataset) { put(&g.Datasets, name, d) }

func isSlash(r rune) bool { return r == '/' }

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// A Dataset is an array in row-major order. A scalar has an empty Shape, and
// h5py.Empty is read as the shape [0].
type Dataset struct {
	Type    Type
	Shape   []int
	Data    []byte   // little-endian elements, at any alignment; unused for String
	Strings []string // the elements of a String dataset
}

// Type is the type of a dataset's elements.
type Type uint8

// The element types. The zero Type is none of them.
const (
	Float16  Type = iota + 1
	BFloat16      // stored as Keras does: opaque, with the attribute dtype="bfloat16"
	Float32
	Float64
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Bool   // stored as h5py does: an enumeration of FALSE and TRUE, a byte each
	String // read at fixed or variable length, written at variable length
)

var types = [...]struct {
	name string
	size int
}{
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Bool: {"bool", 1}, String: {"string", 0},
}

func (t Type) valid() bool { return t >= Float16 && t <= String }

// String returns Keras's name for the type, such as "float32".
func (t Type) String() string {
	if !t.valid() {
		return fmt.Sprintf("Type(%d)", uint8(t))
	}
	return types[t].name
}

// Size returns the bytes that an element takes in [Dataset.Data]: none for String.
func (t Type) Size() int {
	if !t.valid() {
		return 0
	}
	return types[t].size
}

// byteSize returns the size of an array. Empty axes do not excuse the overflow
// of the others, so callers may multiply an accepted shape in any order.
func byteSize(shape []int, elementSize int) (int, error) {
	size, empty := elementSize, false
	for _, n := range shape {
		switch {
		case n < 0:
			return 0, fmt.Errorf("the shape %v has a negative size", shape)
		case n == 0:
			empty = true
		case size > math.MaxInt/n:
			return 0, fmt.Errorf("the shape %v is too large", shape)
		default:
			size *= n
		}
	}
	if empty {
		return 0, nil
	}
	return size, nil
}

// checkBools keeps out bytes that would be undefined as a Go or numpy bool.
func checkBools(t Type, data []byte) error {
	if t == Bool {
		if i := slices.IndexFunc(data, func(b byte) bool { return b > 1 }); i >= 0 {
			return fmt.Errorf("the bool at index %d is %d, not 0 or 1", i, data[i])
		}
	}
	return nil
}

// checkName accepts what HDF5 can look up as one step of a path.
func checkName(name string) error {
	if name == "" || name == "." || len(name) > maxName || strings.ContainsAny(name, "/\x00") {
		return fmt.Errorf(`the name %.64q is not allowed: a name has 1 to %d bytes, no slash or NUL, and is not "."`, name, maxName)
	}
	return nil
}

func checkAttributeName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsRune(name, 0) {
		return fmt.Errorf("an attribute's name has 1 to %d bytes and no NUL", maxName)
	}
	return nil
}

// errorAt places an error at an object. Quoting keeps a strange name on one line.
func errorAt(path []string, err error) error {
	return fmt.Errorf("HDF5 object %.400q: %w", "/"+strings.Join(path, "/"), err)
}

func tooDeep(path []string) error {
	return errorAt(path, fmt.Errorf("groups nest more than %d deep", maxDepth))
}
