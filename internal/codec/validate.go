package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// bound is a min, max, above or below tag.
type bound struct {
	tag, words string
	admits     func(x, limit float64) bool // false for NaN
	limit      float64
}

var boundKinds = []bound{
	{tag: "min", words: "at least", admits: func(x, limit float64) bool { return x >= limit }},
	{tag: "above", words: "above", admits: func(x, limit float64) bool { return x > limit }},
	{tag: "max", words: "at most", admits: func(x, limit float64) bool { return x <= limit }},
	{tag: "below", words: "below", admits: func(x, limit float64) bool { return x < limit }},
}

// Validate checks a struct against its tags, and likewise the structs and registered objects that it
// holds. It reports every problem, in words such as "units must be at least 1, not -3".
func Validate(x any) error { return distinct(validate(x, place{})) }

func validate(x any, at place) error {
	return validator{}.value(reflect.ValueOf(x), at)
}

// validator remembers the pointers that it has followed.
type validator map[any]bool

func (seen validator) value(x reflect.Value, at place) error {
	if at.depth > maxDepth {
		return errCycle(x.Type())
	}
	switch x.Kind() {
	case reflect.Interface:
		return seen.object(x, at)
	case reflect.Pointer:
		if x.IsNil() || seen[x.Interface()] {
			return nil
		}
		seen[x.Interface()] = true
		return seen.value(x.Elem(), at)
	case reflect.Struct:
		return seen.fields(x, at)
	case reflect.Slice, reflect.Array, reflect.Map:
		if isScalar(x.Type().Elem()) {
			return nil
		}
		return eachElement(x, at, seen.value)
	default:
		return nil
	}
}

func (seen validator) object(x reflect.Value, at place) error {
	if x.IsNil() {
		return nil
	}
	class, ok := classFor(x.Type(), x.Elem().Type())
	if !ok {
		return nil
	}
	if x.Elem().IsNil() {
		return at.errorf("is a nil %v", x.Elem().Type())
	}
	return seen.value(x.Elem(), class.enter(at, x.Interface()))
}

func (seen validator) fields(x reflect.Value, at place) error {
	if x.Type() == valueType {
		return nil
	}
	s := tagsOf(x.Type())
	problems := []error{at.locate(s.err)}
	for _, f := range s.fields {
		held, here := x.FieldByIndex(f.index), at.child(f.key)
		problems = append(problems, f.check(held, here))
		if !held.IsZero() {
			problems = append(problems, seen.value(held, here))
		} else if f.hasDefault() {
			_, err := f.defaultValue()
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

func isScalar(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

// eachElement visits the elements of a slice, an array or a map, in a fixed order.
func eachElement(x reflect.Value, at place, visit func(reflect.Value, place) error) error {
	var problems []error
	if x.Kind() == reflect.Map {
		for _, key := range sortedKeys(x) {
			problems = append(problems, visit(x.MapIndex(key), at.child(fmt.Sprint(key))))
		}
		return errors.Join(problems...)
	}
	for i := range x.Len() {
		problems = append(problems, visit(x.Index(i), at.item(i)))
	}
	return errors.Join(problems...)
}

// check applies a field's own tags to its value.
func (f *field) check(x reflect.Value, at place) error {
	switch {
	case f.required && f.missing(x):
		return at.errorf("is required")
	case x.IsZero() && (f.fallback != nil || f.omitZero || x.Kind() == reflect.String):
		return nil
	}
	return f.checkRange(x, at)
}

func (f *field) missing(x reflect.Value) bool {
	if x.Kind() == reflect.Slice || x.Kind() == reflect.Map {
		return x.Len() == 0
	}
	_, isNumber := numeric(x)
	return x.IsZero() && (!isNumber || len(f.bounds) == 0 || f.checkRange(x, place{}) != nil)
}

// checkRange applies oneof and the bounds to every scalar in x.
func (f *field) checkRange(x reflect.Value, at place) error {
	if len(f.oneOf) == 0 && len(f.bounds) == 0 {
		return nil
	}
	switch x.Kind() {
	case reflect.Pointer, reflect.Interface:
		return f.checkRange(x.Elem(), at)
	case reflect.Slice, reflect.Array, reflect.Map:
		return eachElement(x, at, func(element reflect.Value, _ place) error { return f.checkRange(element, at) })
	case reflect.String:
		return f.checkChoice(x.String(), strconv.Quote(x.String()), at)
	}
	n, ok := numeric(x)
	if !ok || f.unknown && n == -1 {
		return nil
	}
	text := strings.TrimSuffix(formatFloat(n, 64), ".0")
	for _, b := range f.bounds {
		if !b.admits(n, b.limit) {
			return at.errorf("must be %s %v, not %s", b.words, b.limit, text)
		}
	}
	return f.checkChoice(text, text, at)
}

func (f *field) checkChoice(text, shown string, at place) error {
	if len(f.oneOf) == 0 || slices.Contains(f.oneOf, text) {
		return nil
	}
	hint := ""
	if _, ok := nearest(text, f.oneOf); ok {
		hint = Suggest(text, f.oneOf)
	}
	return at.errorf("must be %s, not %s%s", alternatives(f.oneOf), shown, hint)
}

// alternatives returns "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func numeric(x reflect.Value) (float64, bool) {
	switch {
	case x.CanInt():
		return float64(x.Int()), true
	case x.CanUint():
		return float64(x.Uint()), true
	case x.CanFloat():
		return x.Float(), true
	}
	return 0, false
}
