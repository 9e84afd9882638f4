package codec

import "reflect"

// Clone returns a new struct with the exported fields of the one that x points to. Each I that those
// hold, directly or in a slice, is cloned in the same way, and once. All else is shared.
func Clone[I any](x I) I {
	clones := map[any]reflect.Value{}
	var deepen func(held reflect.Value)
	deepen = func(held reflect.Value) {
		if held.Kind() == reflect.Slice && held.Len() > 0 && !isScalar(held.Type().Elem()) {
			held.Set(reflect.AppendSlice(reflect.Zero(held.Type()), held))
			for i := range held.Len() {
				deepen(held.Index(i))
			}
			return
		}
		original := held.Interface()
		if _, wanted := original.(I); !wanted || !isStructPointer(reflect.TypeOf(original)) || reflect.ValueOf(original).IsNil() {
			return
		}
		if _, done := clones[original]; !done {
			clone := reflect.New(reflect.TypeOf(original).Elem())
			clones[original] = clone
			CopyFields(clone.Interface(), original)
			eachExported(clone.Elem(), func(_ string, field reflect.Value) { deepen(field) })
		}
		held.Set(clones[original])
	}
	deepen(reflect.ValueOf(&x).Elem())
	return x
}
