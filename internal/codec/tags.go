package codec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// tags is what a struct type's fields and tags declare.
type tags struct {
	fields  []*field
	fixed   []Field // each holds the list of accepted values
	ignored []string
	err     error // malformed tags
}

// field is one argument.
type field struct {
	form
	key, name string
	index     []int
	typ       reflect.Type
	fallback  *Value // the default tag
	null      *Value
	required  bool
	omitZero  bool
	oneOf     []string
	bounds    []bound
}

// form holds the tags that shape a field's lists.
type form struct{ list, unknown bool }

var parsedTags sync.Map // reflect.Type to *tags

func tagsOf(t reflect.Type) *tags {
	if cached, ok := parsedTags.Load(t); ok {
		return cached.(*tags)
	}
	s := new(tags)
	s.collect(t, nil)
	s.dropHidden(t)
	parsedTags.Store(t, s)
	return s
}

func (s *tags) collect(t reflect.Type, parent []int) {
	for sf := range t.Fields() {
		index := slices.Concat(parent, sf.Index)
		key, option, _ := strings.Cut(sf.Tag.Get("keras"), ",")
		var err error
		switch embedded := sf.Anonymous && key == ""; {
		case sf.Name == "_":
			err = s.collectUnsupported(sf.Tag)
		case key == "-":
		case sf.Type.Kind() == reflect.Struct && (embedded || option == "inline" && sf.IsExported()):
			s.collect(sf.Type, index)
		case !sf.IsExported(), embedded && isStructPointer(sf.Type) && !hasExportedField(sf.Type.Elem()):
		case option != "":
			err = fmt.Errorf(`the only option of the keras tag is "inline", on a struct; found %q`, option)
		default:
			f := &field{key: cmp.Or(key, snakeCase(sf.Name)), name: sf.Name, index: index, typ: sf.Type}
			err = f.parseTags(sf.Tag)
			s.fields = append(s.fields, f)
		}
		if err != nil {
			s.err = errors.Join(s.err, fmt.Errorf("%v.%s has a bad tag: %w", t, sf.Name, err))
		}
	}
}

func isStructPointer(t reflect.Type) bool {
	return t != nil && t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

func hasExportedField(t reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// dropHidden lets an outer field hide an inner one with the same key, as Go does with names.
func (s *tags) dropHidden(t reflect.Type) {
	all := slices.Clone(s.fields)
	s.fields = slices.DeleteFunc(s.fields, func(f *field) bool {
		return slices.ContainsFunc(all, func(other *field) bool {
			return other.key == f.key && len(other.index) < len(f.index)
		})
	})
	for _, f := range s.fields {
		if first := s.field(f.key); first != f {
			s.err = errors.Join(s.err, fmt.Errorf("%v has two fields with the key %q: %s and %s", t, f.key, first.name, f.name))
		}
	}
}

func (s *tags) collectUnsupported(tag reflect.StructTag) error {
	s.ignored = append(s.ignored, strings.Fields(tag.Get("ignored"))...)
	for pair := range strings.FieldsSeq(tag.Get("fixed")) {
		key, texts, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("fixed takes key=value pairs, not %q", pair)
		}
		accepted := ListOf()
		for text := range strings.SplitSeq(texts, "|") {
			v, err := parseTagValue(text)
			if err != nil {
				return err
			}
			accepted.Items = append(accepted.Items, v)
		}
		s.fixed = append(s.fixed, F(key, accepted))
	}
	return nil
}

func (f *field) parseTags(tag reflect.StructTag) error {
	var problems []error
	flag := func(name, on string) bool {
		text, ok := tag.Lookup(name)
		if ok && text != on {
			problems = append(problems, fmt.Errorf("%s can only be %q, not %q", name, on, text))
		}
		return ok
	}
	value := func(name string) *Value {
		text, ok := tag.Lookup(name)
		if !ok {
			return nil
		}
		v, err := parseTagValue(text)
		problems = append(problems, err)
		return &v
	}
	f.fallback, f.null = value("default"), value("null")
	f.required, f.omitZero = flag("required", "true"), flag("omit", "zero")
	f.unknown = flag("unknown", "true")
	f.list = flag("list", "true") || f.unknown
	f.oneOf = strings.Fields(tag.Get("oneof"))
	for _, b := range boundKinds {
		if text, ok := tag.Lookup(b.tag); ok {
			var err error
			b.limit, err = strconv.ParseFloat(text, 64)
			problems = append(problems, err)
			f.bounds = append(f.bounds, b)
		}
	}
	return errors.Join(problems...)
}

// parseTagValue parses YAML from a tag. The result has no positions: its lines are not a file's.
func parseTagValue(text string) (Value, error) {
	if text == "" {
		return Str(""), nil
	}
	v, err := ParseYAML("", []byte(text))
	v.clearPositions()
	return v, err
}

func (v *Value) clearPositions() {
	v.Pos = Pos{}
	for i := range v.Items {
		v.Items[i].clearPositions()
	}
	for i := range v.Fields {
		v.Fields[i].Pos = Pos{}
		v.Fields[i].Value.clearPositions()
	}
}

func (s *tags) field(key string) *field {
	for _, f := range s.fields {
		if f.key == key {
			return f
		}
	}
	return nil
}

// declares reports whether the struct has a say about key.
func (s *tags) declares(key string) bool {
	return s.field(key) != nil || MapOf(s.fixed...).index(key) >= 0 || slices.Contains(s.ignored, key)
}

func (s *tags) keys() []string {
	keys := make([]string, len(s.fields))
	for i, f := range s.fields {
		keys[i] = f.key
	}
	return keys
}

// hasDefault reports whether the zero value stands for something other than null.
func (f *field) hasDefault() bool { return f.fallback != nil && f.fallback.Kind != Null }

// defaultValue decodes the default afresh, so that no two structs share a pointer or a slice.
func (f *field) defaultValue() (reflect.Value, error) {
	x := reflect.New(f.typ).Elem()
	if err := new(Decoder).value(*f.fallback, x, f.form, place{key: "the default of " + f.key}); err != nil {
		return reflect.Zero(f.typ), err
	}
	return x, nil
}

// snakeCase turns UseBias into use_bias, EMAMomentum into ema_momentum and ClassIDs into class_ids.
func snakeCase(name string) string {
	letters := []rune(name)
	var out strings.Builder
	for i, r := range letters {
		startsWord := i+1 < len(letters) && unicode.IsLower(letters[i+1]) && string(letters[i+1:]) != "s"
		if i > 0 && unicode.IsUpper(r) && (!unicode.IsUpper(letters[i-1]) || startsWord) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}
