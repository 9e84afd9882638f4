package codec

import (
	"reflect"
	"slices"
)

// Argument describes a key of a config map.
type Argument struct {
	Key string
	// Field and Type are the Go field's. Both are zero for a fixed or an ignored key.
	Field string
	Type  reflect.Type
	// Default is the default as its tag spells it, else the zero value; for a fixed key, its first value.
	Default Value
	// OneOf lists the allowed values, and Bounds has the tags min, max, above and below.
	OneOf  []string
	Bounds map[string]float64

	Required, Fixed, Ignored bool
}

// Arguments lists the keys of a class that came from the registry.
func (c Class) Arguments() []Argument { return ArgumentsOf(c.typ.Elem()) }

// ArgumentsOf lists the keys of a struct type: its fields in order, then the fixed and the ignored keys.
func ArgumentsOf(t reflect.Type) []Argument {
	s := tagsOf(t)
	var arguments []Argument
	for _, f := range s.fields {
		a := Argument{
			Key: f.key, Field: f.name, Type: f.typ, Required: f.required,
			OneOf: slices.Clone(f.oneOf), Bounds: map[string]float64{},
		}
		for _, b := range f.bounds {
			a.Bounds[b.tag] = b.limit
		}
		if f.fallback != nil {
			a.Default = f.fallback.clone()
		} else if zero, err := new(Encoder).field(f, reflect.Zero(f.typ), place{}); err == nil {
			a.Default = zero
		}
		arguments = append(arguments, a)
	}
	for _, f := range s.fixed {
		arguments = append(arguments, Argument{Key: f.Key, Default: f.Value.Items[0].clone(), Fixed: true})
	}
	for _, key := range s.ignored {
		arguments = append(arguments, Argument{Key: key, Ignored: true})
	}
	return arguments
}
