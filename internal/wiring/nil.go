package wiring

import "reflect"

// IsNil reports whether an interface is nil, or holds a nil pointer or function.
func IsNil[I any](value I) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}
