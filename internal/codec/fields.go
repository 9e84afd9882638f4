package codec

import (
	"fmt"
	"reflect"
	"strings"
)

// structOf returns the struct that x is or points to.
func structOf(x any) (reflect.Value, bool) {
	v := reflect.Indirect(reflect.ValueOf(x))
	return v, v.Kind() == reflect.Struct
}

// exportedField finds a field by its Go name: directly, promoted, or within an inline struct.
func exportedField(x reflect.Value, name string) (reflect.Value, bool) {
	if sf, ok := x.Type().FieldByName(name); ok {
		held, err := x.FieldByIndexErr(sf.Index)
		return held, err == nil && held.CanInterface()
	}
	for _, f := range tagsOf(x.Type()).fields {
		if f.name == name {
			return x.FieldByIndex(f.index), true
		}
	}
	return reflect.Value{}, false
}

// FieldOf reads the exported field with the given Go name, if the struct x has one of type T.
func FieldOf[T any](x any, name string) (value T, ok bool) {
	v, ok := structOf(x)
	if !ok {
		return value, false
	}
	held, ok := exportedField(v, name)
	if !ok || !held.Type().AssignableTo(reflect.TypeFor[T]()) {
		return value, false
	}
	reflect.ValueOf(&value).Elem().Set(held)
	return value, true
}

// eachExported visits the exported fields of a struct, also those that the codec skips. It goes into
// embedded and inline structs, which leaves their unexported state alone.
func eachExported(x reflect.Value, visit func(name string, held reflect.Value)) {
	for sf, held := range x.Fields() {
		inline := sf.IsExported() && strings.HasSuffix(sf.Tag.Get("keras"), ",inline")
		switch {
		case held.Kind() == reflect.Struct && (sf.Anonymous || inline):
			eachExported(held, visit)
		case sf.IsExported():
			visit(sf.Name, held)
		}
	}
}

// CopyFields copies into the struct that dst points to the exported fields that src has with the same
// name and type. The copy is shallow.
func CopyFields(dst, src any) {
	to, toOK := structOf(dst)
	from, fromOK := structOf(src)
	if !toOK || !fromOK {
		return
	}
	eachExported(to, func(name string, held reflect.Value) {
		if source, ok := exportedField(from, name); ok && source.Type() == held.Type() && held.CanSet() {
			held.Set(source)
		}
	})
}

// CheckExported refuses a struct that holds something in an unexported field, since a file would lose that. It passes
// over a field that is tagged keras:"-", what other packages' embedded structs hold, and the fields that are missed at
// once if they come back nil: pointers, interfaces and functions.
func CheckExported(x any) error {
	v, ok := structOf(x)
	if !ok {
		return nil
	}
	return checkExported(v, v.Type())
}

func checkExported(x reflect.Value, owner reflect.Type) error {
	for sf, held := range x.Fields() {
		switch kind := held.Kind(); {
		case sf.Tag.Get("keras") == "-" || held.IsZero():
		case sf.Anonymous && kind == reflect.Struct:
			if sf.Type.PkgPath() == owner.PkgPath() {
				if err := checkExported(held, owner); err != nil {
					return err
				}
			}
		case sf.IsExported() || kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Func || kind == reflect.Chan:
		default:
			return fmt.Errorf(`the field %s of %v is set but not exported, so a file would lose it; export it, or tag it keras:"-"`, sf.Name, owner)
		}
	}
	return nil
}
