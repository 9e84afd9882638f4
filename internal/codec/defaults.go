package codec

import (
	"reflect"
)

// Filled returns a shallow copy of a struct, unexported fields included, with the defaults in place of
// the zeros that stand for them. A default that cannot be decoded stays zero; [Validate] reports it.
func Filled[T any](x *T) *T {
	filled := new(T)
	if x != nil {
		*filled = *x
	}
	fill(reflect.ValueOf(filled).Elem())
	return filled
}

// FilledObject is [Filled] for an interface, which must hold a pointer to a struct that is not nil.
func FilledObject[I any](object I) I {
	x := reflect.ValueOf(object).Elem()
	filled := reflect.New(x.Type())
	filled.Elem().Set(x)
	fill(filled.Elem())
	return filled.Interface().(I)
}

func fill(x reflect.Value) {
	if x.Kind() != reflect.Struct {
		return
	}
	for _, f := range tagsOf(x.Type()).fields {
		held := x.FieldByIndex(f.index)
		if f.hasDefault() && held.IsZero() {
			fallback, _ := f.defaultValue()
			held.Set(fallback)
		}
		fill(held)
	}
}
