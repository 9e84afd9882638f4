package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

var valueType = reflect.TypeFor[Value]()

// Decoder fills Go values from trees. The zero value is ready. Use one for each document, since it
// remembers shared objects, and from one goroutine at a time.
type Decoder struct {
	// Replacements, by registered name or class name, make the struct to decode into in place of the
	// registered one. The class need not be registered.
	Replacements map[string]func() any
	// After, if set, sees each new object, nested ones too, with the tree that it came from.
	After func(object any, envelope Value) error
	// Before, if set, sees each new object while it is empty, and may set or delete keys of its config.
	Before func(object any, config *Value)
	// Document is for the hooks of classes that need to know about the whole document.
	Document any

	shared map[string]any // by shared_object_id
	nested int            // the objects that are being decoded
	at     place          // where the running hook was called, for its own calls to Decode
}

// Decode fills what target points to. Fields whose keys are absent keep their values. It goes on after
// a problem, and returns up to some hundreds of them as joined *Error values.
func (d *Decoder) Decode(v Value, target any) error {
	x := reflect.ValueOf(target)
	if x.Kind() != reflect.Pointer || x.IsNil() {
		return fmt.Errorf("cannot decode into %T: it must be a pointer that is not nil", target)
	}
	return distinct(d.value(v, x.Elem(), form{}, d.at))
}

// DecodeAs decodes a new value of type I, usually a registered interface. A nil d is a new Decoder.
func DecodeAs[I any](d *Decoder, v Value) (I, error) {
	if d == nil {
		d = new(Decoder)
	}
	var decoded, zero I
	if err := d.Decode(v, &decoded); err != nil {
		return zero, err
	}
	return decoded, nil
}

// during runs a hook with *current set to at, and locates its errors there.
func during(current *place, at place, hook func() error) error {
	defer func(outer place) { *current = outer }(*current)
	*current = at
	return at.locate(hook())
}

func mismatch(v Value, want string, at place) error {
	return at.errorf("must be %s, not %s", want, v.brief())
}

func (d *Decoder) value(v Value, x reflect.Value, shape form, at place) error {
	at = at.at(v.Pos)
	if x.Type() == valueType {
		x.Set(reflect.ValueOf(v))
		return nil
	}
	v = v.unwrapped()
	if custom := customFormOf(x.Type()); custom.decode != nil {
		return during(&d.at, at, func() error { return custom.decode(d, v, x) })
	}
	if v.Kind == Null && isNilable(x.Kind()) {
		x.SetZero()
		return nil
	}
	if target, ok := reflect.TypeAssert[encoding.TextUnmarshaler](x.Addr()); ok {
		if v.Kind != String && v.Kind != Number {
			return mismatch(v, "a string", at)
		}
		return at.locate(target.UnmarshalText([]byte(v.Text)))
	}
	switch x.Kind() {
	case reflect.Pointer:
		// A new pointee, since the old one may be shared.
		x.Set(reflect.New(x.Type().Elem()))
		return d.value(v, x.Elem(), shape, at)
	case reflect.Interface:
		if x.NumMethod() == 0 && x.Type().Name() == "" {
			x.Set(reflect.ValueOf(v.Any()))
			return nil
		}
		return d.object(v, x, at)
	case reflect.Struct:
		return d.fields(v, x, at)
	case reflect.Slice, reflect.Array:
		return d.list(v, x, shape, at)
	case reflect.Map:
		return d.entries(v, x, shape, at)
	default:
		return decodeScalar(v, x, at)
	}
}

func isNilable(kind reflect.Kind) bool {
	switch kind {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map, reflect.Func:
		return true
	default:
		return false
	}
}

func decodeScalar(v Value, x reflect.Value, at place) error {
	switch {
	case x.Kind() == reflect.Bool:
		if v.Kind != Bool {
			return mismatch(v, "true or false", at)
		}
		x.SetBool(v.Bool)
	case x.Kind() == reflect.String:
		if v.Kind == Number || v.Kind == Bool {
			return at.errorf("must be a string, not %s; put it in quotes if it is one", v.brief())
		} else if v.Kind != String {
			return mismatch(v, "a string", at)
		}
		x.SetString(v.Text)
	case x.CanFloat():
		f, ok := v.Float()
		if v.Kind != Number {
			return mismatch(v, "a number", at)
		} else if !ok || x.OverflowFloat(f) {
			return mismatch(v, "a number that fits "+x.Kind().String(), at)
		}
		x.SetFloat(f)
	case x.CanInt() || x.CanUint():
		return decodeWhole(v, x, at)
	default:
		return at.errorf("is a Go %v, which a file cannot set", x.Type())
	}
	return nil
}

func decodeWhole(v Value, x reflect.Value, at place) error {
	digits := v.Text
	if n, ok := v.int64(); ok {
		digits = strconv.FormatInt(n, 10)
	} else if f, _ := v.Float(); v.Kind != Number || -1<<53 < f && f < 1<<53 {
		return mismatch(v, "a whole number", at)
	}
	if n, err := strconv.ParseInt(digits, 10, x.Type().Bits()); err == nil && x.CanInt() {
		x.SetInt(n)
	} else if n, err := strconv.ParseUint(digits, 10, x.Type().Bits()); err == nil && x.CanUint() {
		x.SetUint(n)
	} else {
		return mismatch(v, "a whole number that fits "+x.Kind().String(), at)
	}
	return nil
}

func (d *Decoder) list(v Value, x reflect.Value, shape form, at place) error {
	if x.Kind() == reflect.Array && (v.Kind != List || len(v.Items) != x.Len()) {
		return mismatch(v, fmt.Sprintf("a list of %d values", x.Len()), at)
	}
	if v.Kind != List {
		x.Set(reflect.MakeSlice(x.Type(), 1, 1))
		return d.value(v, x.Index(0), shape, at)
	}
	if x.Kind() == reflect.Slice {
		x.Set(reflect.MakeSlice(x.Type(), len(v.Items), len(v.Items)))
	}
	var problems Problems
	for i, item := range Until(&problems, v.Items) {
		switch element := x.Index(i); {
		case item.Kind == Null && shape.unknown && element.CanInt():
			element.SetInt(-1)
		case item.Kind == Null && !shape.unknown && element.Kind() == reflect.Interface && element.NumMethod() > 0:
			problems.Add(at.item(i).at(item.Pos).errorf("must not be null"))
		default:
			problems.Add(d.value(item, element, shape, at.item(i)))
		}
	}
	return problems.Err()
}

func (d *Decoder) entries(v Value, x reflect.Value, shape form, at place) error {
	if v.Kind != Map {
		return mismatch(v, "a map", at)
	}
	x.Set(reflect.MakeMapWithSize(x.Type(), len(v.Fields)))
	var problems Problems
	for _, f := range Until(&problems, v.Fields) {
		key, entry := reflect.New(x.Type().Key()).Elem(), reflect.New(x.Type().Elem()).Elem()
		here, spelled := at.at(f.Pos), Str(f.Key)
		if key.Kind() != reflect.String && numberLength(f.Key) == len(f.Key) && f.Key != "" {
			spelled = number(f.Key)
		}
		if decodeScalar(spelled, key, here) != nil {
			problems.Add(here.reportf("key %q must be a whole number that fits %v", f.Key, key.Kind()))
			continue
		}
		if x.MapIndex(key).IsValid() {
			problems.Add(here.reportf("key %v is given twice", key))
		}
		problems.Add(d.value(f.Value, entry, shape, here.child(f.Key)))
		x.SetMapIndex(key, entry)
	}
	return problems.Err()
}

func (d *Decoder) fields(v Value, x reflect.Value, at place) error {
	s := tagsOf(x.Type())
	if s.err != nil {
		return at.locate(s.err)
	}
	if v.Kind != Map && v.Kind != Null {
		return mismatch(v, "a map of keys and values", at)
	}
	var problems Problems
	misspelled := map[string]bool{}
	for _, given := range Until(&problems, v.Fields) {
		here := at.at(given.Pos)
		if f := s.field(given.Key); f != nil {
			problems.Add(d.field(f, given.Value, x.FieldByIndex(f.index), here.child(f.key)))
		} else if accepted, ok := MapOf(s.fixed...).Get(given.Key); ok {
			problems.Add(checkFixed(given.Value.unwrapped(), accepted.Items, here.child(given.Key)))
		} else if !slices.Contains(s.ignored, given.Key) {
			problems.Add(here.reportf("unknown key %q%s", given.Key, Suggest(given.Key, s.keys())))
			meant, _ := nearest(given.Key, s.keys())
			misspelled[meant] = true
		}
	}
	for _, f := range s.fields {
		held, here := x.FieldByIndex(f.index), at.child(f.key)
		switch {
		case v.index(f.key) >= 0 || misspelled[f.key]:
		case f.required && held.IsZero():
			problems.Add(here.errorf("is required"))
		default:
			problems.Add(f.check(held, here))
		}
	}
	return problems.Err()
}

func checkFixed(v Value, accepted []Value, at place) error {
	if slices.ContainsFunc(accepted, v.Equal) {
		return nil
	}
	words := make([]string, len(accepted))
	for i, a := range accepted {
		words[i] = a.brief()
	}
	return at.errorf("is not supported: it can only be %s, not %s", alternatives(words), v.brief())
}

func (d *Decoder) field(f *field, v Value, x reflect.Value, at place) error {
	if v.Kind == Null {
		switch {
		case f.null != nil:
			v = *f.null
		case f.hasDefault():
			return at.errorf("must not be null; leave it out for the default, %s", f.fallback.brief())
		case f.required:
			return at.errorf("is required, and must not be null")
		}
	}
	if v.Kind == Null {
		x.SetZero()
		return f.check(x, at)
	}
	if err := d.value(v, x, f.form, at); err != nil {
		return err
	}
	if !x.IsZero() || x.Kind() != reflect.String {
		if err := f.checkRange(x, at); err != nil {
			return err
		}
	}
	// An empty map leaves a struct zero, and does ask for its defaults.
	if x.IsZero() && f.hasDefault() && v.Kind != Map {
		if fallback, err := f.defaultValue(); err != nil {
			return err
		} else if !fallback.IsZero() {
			return at.errorf("cannot be %s, which stands for the default, %s", v.brief(), f.fallback.brief())
		}
	}
	if f.required && v.Kind != Map && f.missing(x) {
		return at.errorf("is required, and cannot be %s", v.brief())
	}
	return nil
}
