package data

import (
	"reflect"

	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// Internals is how Argali's other packages bind structs as datasets do. Other modules cannot call it,
// and it is no part of the API.
func Internals(wiring.Key) internals { return internals{} }

type internals struct{}

// Fields lists the parts of an element that become columns.
func (internals) Fields(element reflect.Type) ([]wiring.Field, error) {
	fields, err := fieldsOf(element)
	if err != nil {
		return nil, err
	}
	described := make([]wiring.Field, len(fields))
	for i, f := range fields {
		described[i] = wiring.Field{
			Column: f.column.Name, Target: f.column.Target, Path: f.path,
			Ready: f.layout.ready, Type: prim.Type{DType: f.layout.dtype, Shape: f.layout.shape},
			NewReader: f.newReader,
		}
	}
	return described, nil
}

func (f field) newReader() wiring.FieldReader {
	e := &encoder{layout: f.layout}
	return func(element reflect.Value) (*prim.Array, error) {
		value, err := f.in(element)
		if err != nil {
			return nil, err
		}
		array, err := e.encode(value)
		return raw(array), err
	}
}
