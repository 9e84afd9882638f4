package codec

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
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

// Fingerprint renders the exported fields of a struct, so that a caller can tell whether they were
// edited. It follows pointers to scalars and slices; functions and other objects count by address.
func Fingerprint(x any) string {
	var out []byte
	if v, ok := structOf(x); ok {
		eachExported(v, func(name string, held reflect.Value) {
			out = append(append(out, name...), '=')
			out = append(appendFingerprint(out, held, 0), '\n')
		})
	}
	return string(out)
}

// Changed returns the Go name of the first field in which two fingerprints of a struct differ, or "".
func Changed(before, after string) string {
	for line := range strings.Lines(after) {
		var same bool
		if before, same = strings.CutPrefix(before, line); !same {
			name, _, _ := strings.Cut(line, "=")
			return name
		}
	}
	return ""
}

func appendFingerprint(out []byte, x reflect.Value, depth int) []byte {
	if depth > maxDepth {
		return out
	}
	add := func(part reflect.Value) { out = append(appendFingerprint(out, part, depth+1), ',') }
	switch kind := x.Kind(); {
	case kind == reflect.String:
		return strconv.AppendQuote(out, x.String())
	case x.CanInt():
		return strconv.AppendInt(out, x.Int(), 10)
	case x.CanUint():
		return strconv.AppendUint(out, x.Uint(), 10)
	case x.CanFloat():
		return strconv.AppendFloat(out, x.Float(), 'g', -1, 64)
	case isScalar(x.Type()):
		return fmt.Appendf(out, "%#v", x)
	case kind == reflect.Struct:
		// A struct held by value is all argument, even where it keeps its parts unexported.
		for _, part := range x.Fields() {
			add(part)
		}
	case kind != reflect.Array && x.IsNil():
		return append(out, "nil"...)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range x.Len() {
			add(x.Index(i))
		}
	case kind == reflect.Map:
		for _, key := range sortedKeys(x) {
			add(key)
			add(x.MapIndex(key))
		}
	case kind == reflect.Interface:
		out = fmt.Appendf(out, "%v:", x.Elem().Type())
		add(x.Elem())
	case kind == reflect.Pointer && !isStructPointer(x.Type()):
		add(x.Elem())
	default:
		return fmt.Appendf(out, "%v@%x", x.Type(), x.Pointer())
	}
	return append(out, ';')
}
