package codec

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// Encoder turns Go values into trees in Keras's form, with defaults filled in. The zero value is ready.
// Use it from one goroutine at a time.
type Encoder struct {
	// After, if set, sees each registered object, nested ones too, and may edit its envelope.
	After func(object any, envelope *Value) error
	// Document is for the hooks of classes that need to know about the whole document.
	Document any

	at place // where the running hook was called, for its own calls to Encode
}

// Encode returns the config map of a struct, or the form of any other type that a field may have.
func (e *Encoder) Encode(x any) (Value, error) { return e.root(x, form{}) }

func (e *Encoder) root(x any, shape form) (Value, error) {
	if x == nil {
		return Value{}, nil
	}
	return e.value(reflect.ValueOf(x), shape, e.at)
}

// Object returns Keras's envelope for an object of a registered type: module, class_name, config and
// registered_name.
func (e *Encoder) Object(x any) (Value, error) { return e.object(x, nil, e.at) }

func errCycle(t reflect.Type) error {
	return &Error{Err: fmt.Errorf("a %v contains itself, or is nested more than %d levels deep", t, maxDepth), hasPath: true}
}

func (e *Encoder) object(x any, kind reflect.Type, at place) (Value, error) {
	class, ok := classFor(kind, reflect.TypeOf(x))
	switch {
	case x == nil || ok && reflect.ValueOf(x).IsNil():
		return Value{}, at.reportf("cannot save a nil %T", x)
	case !ok:
		return Value{}, at.reportf("cannot save a %T: its type is not registered; register it first", x)
	case at.depth > maxDepth:
		return Value{}, errCycle(class.typ)
	}
	var envelope Value
	err := during(&e.at, class.enter(at, x), func() error {
		config, err := e.config(x, class)
		if err != nil {
			return err
		}
		envelope = MapOf(
			F("module", Str(cmp.Or(class.Module, ownPackage))),
			F("class_name", Str(class.Name)),
			F("config", config),
			F("registered_name", stringOrNull(class.registeredName())),
		)
		if e.After != nil {
			return e.After(x, &envelope)
		}
		return nil
	})
	return envelope, err
}

func (e *Encoder) config(x any, class Class) (config Value, err error) {
	if class.Encode != nil {
		config, err = class.Encode(e, x)
	} else {
		config, err = e.fields(reflect.ValueOf(x).Elem(), e.at)
	}
	if err == nil && class.AfterEncode != nil {
		config = config.clone()
		err = class.AfterEncode(x, &config)
	}
	return config, err
}

func stringOrNull(s string) Value {
	if s == "" {
		return Value{}
	}
	return Str(s)
}

func (e *Encoder) value(x reflect.Value, shape form, at place) (v Value, err error) {
	if at.depth > maxDepth {
		return Value{}, errCycle(x.Type())
	}
	if x.Type() == valueType {
		return x.Interface().(Value), nil
	}
	if custom := customFormOf(x.Type()); custom.encode != nil {
		err = during(&e.at, at, func() error {
			v, err = custom.encode(e, x)
			return err
		})
		return v, err
	}
	if isNilable(x.Kind()) && x.IsNil() {
		return Value{}, nil
	}
	if marshaler, ok := textMarshaler(x); ok {
		text, err := marshaler.MarshalText()
		return Str(string(text)), at.locate(err)
	}
	switch x.Kind() {
	case reflect.Interface:
		if _, registered := ClassOf(x.Interface()); registered || x.NumMethod() > 0 {
			return e.object(x.Interface(), x.Type(), at)
		}
		fallthrough
	case reflect.Pointer:
		at.depth++
		return e.value(x.Elem(), shape, at)
	case reflect.Struct:
		return e.fields(x, at)
	case reflect.Slice, reflect.Array:
		return e.list(x, shape, at)
	case reflect.Map:
		return e.entries(x, shape, at)
	default:
		return encodeScalar(x, at)
	}
}

var textMarshalerType = reflect.TypeFor[encoding.TextMarshaler]()

// textMarshaler also finds a method with a pointer receiver.
func textMarshaler(x reflect.Value) (encoding.TextMarshaler, bool) {
	if !reflect.PointerTo(x.Type()).Implements(textMarshalerType) {
		return nil, false
	}
	pointer := reflect.New(x.Type())
	pointer.Elem().Set(x)
	return reflect.TypeAssert[encoding.TextMarshaler](pointer)
}

func encodeScalar(x reflect.Value, at place) (Value, error) {
	switch {
	case x.Kind() == reflect.Bool:
		return Boolean(x.Bool()), nil
	case x.Kind() == reflect.String:
		return Str(x.String()), nil
	case x.CanInt():
		return number(strconv.FormatInt(x.Int(), 10)), nil
	case x.CanUint():
		return number(strconv.FormatUint(x.Uint(), 10)), nil
	case x.CanFloat():
		return number(formatFloat(x.Float(), x.Type().Bits())), nil
	case x.Kind() == reflect.Func:
		return Value{}, at.errorf("holds a Go function, which cannot be saved")
	}
	return Value{}, at.errorf("is a Go %v, which cannot be saved", x.Type())
}

func (e *Encoder) list(x reflect.Value, shape form, at place) (Value, error) {
	items := make([]Value, x.Len())
	for i := range items {
		element := x.Index(i)
		if shape.unknown && element.CanInt() && element.Int() == -1 {
			continue
		}
		var err error
		if items[i], err = e.value(element, shape, at.item(i)); err != nil {
			return Value{}, err
		}
	}
	if len(items) == 1 && !shape.list && x.Kind() == reflect.Slice && x.Type().Elem() == reflect.TypeFor[int]() {
		return items[0], nil
	}
	return ListOf(items...), nil
}

func (e *Encoder) entries(x reflect.Value, shape form, at place) (Value, error) {
	v := MapOf()
	for _, key := range sortedKeys(x) {
		spelled, err := encodeScalar(key, at)
		if err != nil || spelled.Kind == Bool || key.CanFloat() {
			return Value{}, at.errorf("has keys of type %v; only strings and whole numbers can be saved", key.Type())
		}
		entry, err := e.value(x.MapIndex(key), shape, at.child(spelled.Text))
		if err != nil {
			return Value{}, err
		}
		v.Fields = append(v.Fields, F(spelled.Text, entry))
	}
	return v, nil
}

func sortedKeys(x reflect.Value) []reflect.Value {
	keys := x.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		if a.CanInt() {
			return cmp.Compare(a.Int(), b.Int())
		}
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	return keys
}

func (e *Encoder) fields(x reflect.Value, at place) (Value, error) {
	s := tagsOf(x.Type())
	if s.err != nil {
		return Value{}, at.locate(s.err)
	}
	if len(s.fields) == 0 && isOpaque(x) && at.key != "" {
		return Value{}, at.errorf("is a Go %v with no exported fields, which cannot be saved", x.Type())
	}
	config := MapOf()
	for _, f := range s.fields {
		held := x.FieldByIndex(f.index)
		if held.IsZero() && (f.omitZero || held.Kind() == reflect.Func) {
			continue
		}
		v, err := e.field(f, held, at.child(f.key))
		if err != nil {
			return Value{}, err
		}
		config.Fields = append(config.Fields, F(f.key, v))
	}
	return config, nil
}

// isOpaque reports whether a struct holds state and shows none of it, so that {} would lose it.
func isOpaque(x reflect.Value) bool { return !x.IsZero() && !hasExportedField(x.Type()) }

func (e *Encoder) field(f *field, x reflect.Value, at place) (Value, error) {
	switch {
	case !x.IsZero():
	case f.hasDefault():
		fallback, err := f.defaultValue()
		if err != nil {
			return Value{}, errors.Join(at.errorf("has a default that cannot be used"), err)
		}
		x = fallback
	case f.fallback != nil || x.Kind() == reflect.String:
		return Value{}, nil
	}
	return e.value(x, f.form, at)
}
