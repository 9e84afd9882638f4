package data

import (
	"reflect"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// copierFor returns a function that gives an element arrays and slices of its own, so that changing
// them leaves the original alone. It follows exported fields, pointers to anything but structs, and
// the element itself if that points to a plain struct. Maps and interfaces stay shared.
func copierFor[T any]() func(T) T {
	var fast any
	switch any(*new(T)).(type) {
	case Example:
		fast = func(e Example) Example { return Example{Columns: cloneColumns(e.Columns)} }
	case Batch:
		fast = func(b Batch) Batch { return Batch{Columns: cloneColumns(b.Columns)} }
	}
	if fast != nil {
		return fast.(func(T) T)
	}
	unshare := unsharerOf(reflect.TypeFor[T](), nil)
	if unshare == nil {
		return func(element T) T { return element }
	}
	return func(element T) T {
		unshare(reflect.ValueOf(&element).Elem())
		return element
	}
}

func cloneColumns(columns []Column) []Column { return mapColumns(columns, cloneArray) }

func cloneArray(a *prim.Array) *prim.Array {
	if a.Missing() {
		return a
	}
	return a.Clone()
}

// An unsharer replaces what a value refers to by a copy. It is nil where there is nothing to do.
type unsharer func(value reflect.Value)

// unsharerOf stops at a type that is among those it lies in, since its values may form a cycle.
func unsharerOf(t reflect.Type, outer []reflect.Type) unsharer {
	if t == arrayType {
		return func(v reflect.Value) {
			v.Set(reflect.ValueOf((*engine.Array)(cloneArray(raw(v.Interface().(*engine.Array))))))
		}
	}
	if slices.Contains(outer, t) {
		return nil
	}
	path := append(slices.Clip(outer), t)
	switch t.Kind() {
	case reflect.Array:
		return unshareItems(unsharerOf(t.Elem(), path))
	case reflect.Slice:
		return unshareReference(unshareItems(unsharerOf(t.Elem(), path)), func(v reflect.Value) reflect.Value {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, v.Len()), v))
			return v
		})
	case reflect.Pointer:
		if t.Elem().Kind() == reflect.Struct && (len(outer) > 0 || hiddenField(t.Elem()) != "") {
			return nil
		}
		return unshareReference(unsharerOf(t.Elem(), path), func(v reflect.Value) reflect.Value {
			fresh := reflect.New(t.Elem())
			fresh.Elem().Set(v.Elem())
			v.Set(fresh)
			return fresh.Elem()
		})
	case reflect.Struct:
		return unshareFields(t, path)
	}
	return nil
}

// unshareReference applies inner to what replace has copied.
func unshareReference(inner unsharer, replace func(reflect.Value) reflect.Value) unsharer {
	return func(v reflect.Value) {
		if v.IsNil() {
			return
		}
		if v = replace(v); inner != nil {
			inner(v)
		}
	}
}

func unshareItems(item unsharer) unsharer {
	if item == nil {
		return nil
	}
	return func(v reflect.Value) {
		for i := range v.Len() {
			item(v.Index(i))
		}
	}
}

func unshareFields(record reflect.Type, path []reflect.Type) unsharer {
	var steps []unsharer
	for f := range record.Fields() {
		if inner := unsharerOf(f.Type, path); inner != nil && isSettable(f) {
			steps = append(steps, func(v reflect.Value) { inner(v.Field(f.Index[0])) })
		}
	}
	if steps == nil {
		return nil
	}
	return func(v reflect.Value) {
		for _, step := range steps {
			step(v)
		}
	}
}

// isSettable reports whether reflection can set a field, or the exported fields of an embedded struct.
func isSettable(f reflect.StructField) bool {
	return f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct
}

// hiddenField returns the name of a field that holds something out of the reach of reflection, or "".
func hiddenField(record reflect.Type) string {
	for f := range record.Fields() {
		if !isSettable(f) && f.Name != "_" {
			return f.Name
		}
	}
	return ""
}
