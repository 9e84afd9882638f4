package data

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
)

// A binder presents an element as one row of columns, which stay valid until its next call.
type binder[T any] func(element T) ([]Column, error)

// A field is a part of an element that becomes a column.
type field struct {
	column Column
	path   []int // through embedded structs; empty for the element itself
	layout layout
}

// binderFor checks that elements of type T can be batched, and returns a maker of binders for them.
func binderFor[T any]() (func() binder[T], error) {
	switch any(*new(T)).(type) {
	case Batch:
		return nil, errors.New("the dataset is already batched")
	case Example:
		var bind any = binder[Example](func(e Example) ([]Column, error) { return e.Columns, nil })
		return func() binder[T] { return bind.(binder[T]) }, nil
	}
	fields, err := fieldsOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return func() binder[T] {
		row := make([]Column, len(fields))
		encoders := make([]encoder, len(fields))
		for i, f := range fields {
			row[i], encoders[i].layout = f.column, f.layout
		}
		// One variable for all elements, so that reflection does not move each to the heap.
		slot := new(T)
		return func(element T) ([]Column, error) {
			*slot = element
			for i, f := range fields {
				value, err := f.in(reflect.ValueOf(slot).Elem())
				if err == nil {
					row[i].Values, err = encoders[i].encode(value)
				}
				if err != nil {
					return nil, fmt.Errorf("column %q: %w", f.column.Name, err)
				}
			}
			return row, nil
		}
	}, nil
}

// in returns the field's value in an element.
func (f field) in(value reflect.Value) (reflect.Value, error) {
	for _, i := range f.path {
		if value.Kind() == reflect.Pointer && value.IsNil() {
			return value, fmt.Errorf("the %v that holds it is nil", value.Type())
		}
		value = reflect.Indirect(value).Field(i)
	}
	return value, nil
}

var arrayType = reflect.TypeFor[*engine.Array]()

// structOf returns the struct that t is or points to, or nil.
func structOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer && t != arrayType {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

func fieldsOf(element reflect.Type) ([]field, error) {
	record := structOf(element)
	if record == nil {
		l, err := layoutOf(element)
		return []field{{column: Column{Name: inputName}, layout: l}}, err
	}
	fields, err := taggedFields(record, nil, nil)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%v has no field with a tag such as `keras:\"age\"`", record)
	}
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(g field) bool { return g.column.Name == f.column.Name }) {
			return nil, fmt.Errorf("%v has two fields tagged %q", record, f.column.Name)
		}
	}
	return fields, nil
}

// taggedFields lists the fields of a struct that lies at path, inside the structs of outer.
func taggedFields(record reflect.Type, path []int, outer []reflect.Type) ([]field, error) {
	var fields []field
	outer = append(slices.Clip(outer), record)
	for member := range record.Fields() {
		at := slices.Concat(path, member.Index)
		tag, tagged := member.Tag.Lookup("keras")
		switch inner := structOf(member.Type); {
		case tagged && tag != "-":
			f, err := parseField(member, tag)
			if err != nil {
				return nil, fmt.Errorf("field %s of %v: %w", member.Name, record, err)
			}
			f.path = at
			fields = append(fields, f)
		case !tagged && member.Anonymous && inner != nil && !slices.Contains(outer, inner):
			promoted, err := taggedFields(inner, at, outer)
			if err != nil {
				return nil, err
			}
			fields = append(fields, promoted...)
		}
	}
	return fields, nil
}

func parseField(member reflect.StructField, tag string) (field, error) {
	name, option, hasOption := strings.Cut(tag, ",")
	switch {
	case !member.IsExported():
		return field{}, errors.New("it has a tag but is not exported")
	case name == "" || hasOption && option != "target":
		return field{}, fmt.Errorf(`its tag must be "name" or "name,target", not %q`, tag)
	}
	l, err := layoutOf(member.Type)
	return field{column: Column{Name: name, Target: hasOption}, layout: l}, err
}
