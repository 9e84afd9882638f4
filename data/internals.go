package data

import (
	"errors"
	"reflect"

	"github.com/argali-ml/argali/internal/datadoor"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

func init() { wiring.Offer[datadoor.Inside[Dataset[Batch], Pass]](internals{}) }

// internals is the [datadoor.Inside], which describes each method.
type internals struct{}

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

func (internals) Deal(d Dataset[Batch], pass Pass, index, count int) (Pass, error) {
	if !d.ofFiles {
		return pass, errors.New("sharding by file needs data from CSV, JSON Lines, TFRecord, text or image files that is " +
			"not split, cut, joined to other data, cut into windows or cached in a file")
	}
	pass.hand, pass.Skip = hand{index, count}, 0
	return pass, nil
}
