package wiring

import (
	"reflect"

	"github.com/argali-ml/argali/internal/prim"
)

// Field is a part of a user's row that stands for a column.
type Field struct {
	Column string
	Target bool
	// Path leads through embedded structs, and is empty for the row itself.
	Path []int
	// Ready is set for an *engine.Array. Any other field has a Type, with 0 for the length of a slice.
	Ready     bool
	Type      prim.Type
	NewReader func() FieldReader
}

// FieldReader returns a field's value in a row, which lasts until its next call.
type FieldReader func(row reflect.Value) (*prim.Array, error)
