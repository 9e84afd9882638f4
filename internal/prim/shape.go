package prim

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Unknown is a dimension about which nothing is known. Numbers below it are symbols: dimensions
// that are not known either, but are equal wherever the same symbol stands.
const Unknown = -1

// Symbols lie far from any index or count, and apart from each other, so that one which is used as a
// number, or is computed with, is not taken for something else.
const (
	symbolBase = 1 << (bits.UintSize * 3 / 4)
	symbolGap  = 1 << ((bits.UintSize - 32) / 3)
)

// Symbol returns the nth symbol, counted from 1.
func Symbol(n int) int { return -symbolBase - n*symbolGap }

// IsSymbol reports whether n is a symbol, or is one that was rounded or had a little added.
func IsSymbol[T int | float64](n T) bool { return n <= -symbolBase && n > -symbolBase-symbolBase/128 }

// Shape lists dimensions, outermost first. A negative one is not known until a graph is bound.
type Shape []int

// Size returns the number of elements, or Unknown.
func (s Shape) Size() int {
	size := 1
	for _, n := range s {
		if n < 0 {
			return Unknown
		}
		size *= n
	}
	return size
}

// Strides returns how many elements apart the neighbours along each axis lie, in row-major order.
func (s Shape) Strides() []int {
	strides := make([]int, len(s))
	step := 1
	for axis, n := range slices.Backward(s) {
		strides[axis] = step
		step *= n
	}
	return strides
}

// Fits reports whether s and other can turn out equal once their unknown dimensions are known.
func (s Shape) Fits(other Shape) bool {
	return slices.EqualFunc(s, other, fits)
}

// With returns a copy of s whose given axis is n.
func (s Shape) With(axis, n int) Shape {
	s = slices.Clone(s)
	s[axis] = n
	return s
}

// String writes s as Keras does, such as (None, 28, 28).
func (s Shape) String() string {
	words := make([]string, len(s))
	for axis, n := range s {
		words[axis] = "None"
		if n >= 0 {
			words[axis] = strconv.Itoa(n)
		}
	}
	if len(s) == 1 {
		return "(" + words[0] + ",)"
	}
	return "(" + strings.Join(words, ", ") + ")"
}

// substitute returns s with each symbol replaced by its value.
func (s Shape) substitute(value func(symbol int) int) Shape {
	s = slices.Clone(s)
	for axis, n := range s {
		if n < Unknown {
			s[axis] = value(n)
		}
	}
	return s
}

func fits(a, b int) bool { return a == b || a < 0 || b < 0 }

// BroadcastShapes returns the shape that NumPy's broadcasting gives.
func BroadcastShapes(a, b Shape) (Shape, error) {
	long, short := a, b
	if len(long) < len(short) {
		long, short = short, long
	}
	out := slices.Clone(long)
	tail := out[len(long)-len(short):]
	for axis, n := range short {
		switch m := tail[axis]; {
		case m == n || n == 1:
		case m == 1 || m < 0 && n >= 0:
			tail[axis] = n
		case m < 0:
			tail[axis] = Unknown
		case n >= 0:
			return nil, fmt.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return out, nil
}

// Type is what is known of a value before it is computed.
type Type struct {
	DType DType
	Shape Shape
}

// Equal reports whether the two types are the same.
func (t Type) Equal(other Type) bool {
	return t.DType == other.DType && slices.Equal(t.Shape, other.Shape)
}

// Bytes returns the memory that a flat value of this type takes.
func (t Type) Bytes() int { return t.Shape.Size() * Width(t.DType) }

func (t Type) String() string { return t.DType.String() + t.Shape.String() }
