package codec

import (
	"encoding/json"
	"slices"
)

// Schema is a JSON Schema of draft 7, or a part of one. The zero value admits anything.
type Schema struct {
	Ref  string   `json:"$ref,omitempty"`
	Type TypeList `json:"type,omitempty"`
	Enum []Value  `json:"enum,omitempty"`

	Pattern          string   `json:"pattern,omitempty"`
	Minimum          *float64 `json:"minimum,omitempty"`
	ExclusiveMinimum *float64 `json:"exclusiveMinimum,omitempty"`
	Maximum          *float64 `json:"maximum,omitempty"`
	ExclusiveMaximum *float64 `json:"exclusiveMaximum,omitempty"`

	Items    *Schema `json:"items,omitempty"`
	MinItems int     `json:"minItems,omitempty"`
	MaxItems int     `json:"maxItems,omitempty"`

	Properties           map[string]*Schema `json:"properties,omitempty"`
	AdditionalProperties *Schema            `json:"additionalProperties,omitempty"`
	Required             []string           `json:"required,omitempty"`
	MinProperties        int                `json:"minProperties,omitempty"`
	MaxProperties        int                `json:"maxProperties,omitempty"`

	AnyOf []*Schema `json:"anyOf,omitempty"`
	AllOf []*Schema `json:"allOf,omitempty"`
	If    *Schema   `json:"if,omitempty"`
	Then  *Schema   `json:"then,omitempty"`
	Else  *Schema   `json:"else,omitempty"`

	Default *Value `json:"default,omitempty"`
	// Hidden keeps editors from offering a key that is accepted only for Keras's sake.
	Hidden bool `json:"doNotSuggest,omitempty"`

	admitsNothing bool
}

// MarshalJSON implements json.Marshaler.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s.admitsNothing {
		return []byte("false"), nil
	}
	type plain Schema
	return json.Marshal((*plain)(s))
}

// TypeList has JSON Schema's names of types, such as "integer".
type TypeList []string

// MarshalJSON writes a lone name without brackets.
func (t TypeList) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// Typed admits any value of the named types.
func Typed(names ...string) *Schema { return &Schema{Type: names} }

// Choice admits the given values.
func Choice(values ...Value) *Schema { return &Schema{Enum: values} }

// Words admits the given strings.
func Words[S ~string](words ...S) *Schema {
	s := new(Schema)
	for _, word := range words {
		if v := Str(string(word)); !slices.ContainsFunc(s.Enum, v.Equal) {
			s.Enum = append(s.Enum, v)
		}
	}
	return s
}

// Matching admits the strings that a regular expression matches as a whole.
func Matching(pattern string) *Schema {
	return &Schema{Type: TypeList{"string"}, Pattern: "^(" + pattern + ")$"}
}

// Listed admits a list of items.
func Listed(items *Schema) *Schema { return &Schema{Type: TypeList{"array"}, Items: items} }

// OneOrListed admits an item, or a list of them.
func OneOrListed(item *Schema) *Schema { return Either(item, Listed(item)) }

// Named admits a map from any names to entries.
func Named(entries *Schema) *Schema {
	return &Schema{Type: TypeList{"object"}, AdditionalProperties: entries}
}

// Keyed admits a map with none but the given keys.
func Keyed(keys map[string]*Schema) *Schema {
	return &Schema{Type: TypeList{"object"}, Properties: keys, AdditionalProperties: &Schema{admitsNothing: true}}
}

// Tagged admits a map with exactly one of the given keys.
func Tagged(keys map[string]*Schema) *Schema {
	s := Keyed(keys)
	s.MinProperties, s.MaxProperties = 1, 1
	return s
}

// Having admits a map that has a key, whatever else it has.
func Having(key string) *Schema { return &Schema{Type: TypeList{"object"}, Required: []string{key}} }

// Nullable admits null too.
func Nullable(s *Schema) *Schema {
	if s.Enum != nil {
		return Either(s, Choice(Value{}))
	}
	return Either(s, Typed("null"))
}

// Either admits what any of the forms does. It joins those that one schema can express, since editors
// explain a mistake better where they need not guess which alternative was meant.
func Either(forms ...*Schema) *Schema {
	var kept []*Schema
	for _, form := range forms {
		alternatives := []*Schema{form}
		if form.isAlternatives() {
			alternatives = form.AnyOf
		}
		for _, next := range alternatives {
			if at := slices.IndexFunc(kept, next.canJoin); at >= 0 {
				kept[at] = kept[at].joined(next)
			} else {
				kept = append(kept, new(*next))
			}
		}
	}
	if len(kept) == 1 {
		return kept[0]
	}
	return &Schema{AnyOf: kept}
}

func (s *Schema) isAlternatives() bool { return s.AnyOf != nil && s.If == nil }

// WordOrMap admits the words, and the maps that asMap does. In this shape, yaml-language-server offers the
// words, which it does not look for behind an "if", and explains a wrong map by asMap alone.
func WordOrMap(asMap *Schema, words ...*Schema) *Schema {
	return &Schema{AnyOf: append(slices.Clip(words), Typed("object")), If: Typed("object"), Then: asMap}
}

// canJoin relies on each keyword that [Schema.joined] copies being about values of one type only.
func (s *Schema) canJoin(other *Schema) bool {
	if s.Enum != nil || other.Enum != nil {
		return s.Enum != nil && other.Enum != nil
	}
	isPlain := func(s *Schema) bool { return s.Type != nil && s.AnyOf == nil && s.AllOf == nil && s.If == nil }
	return isPlain(s) && isPlain(other) && !slices.ContainsFunc(s.Type, other.has)
}

// has reports whether s names a type, or one that overlaps it.
func (s *Schema) has(name string) bool {
	if name == "integer" || name == "number" {
		return slices.Contains(s.Type, "integer") || slices.Contains(s.Type, "number")
	}
	return slices.Contains(s.Type, name)
}

func (s *Schema) joined(other *Schema) *Schema {
	j := *s
	j.Type, j.Enum = slices.Concat(s.Type, other.Type), slices.Clone(s.Enum)
	for _, v := range other.Enum {
		if !slices.ContainsFunc(j.Enum, v.Equal) {
			j.Enum = append(j.Enum, v)
		}
	}
	if other.has("string") {
		j.Pattern = other.Pattern
	}
	if other.has("number") {
		j.Minimum, j.ExclusiveMinimum, j.Maximum, j.ExclusiveMaximum = other.Minimum, other.ExclusiveMinimum, other.Maximum, other.ExclusiveMaximum
	}
	if other.has("array") {
		j.Items, j.MinItems, j.MaxItems = other.Items, other.MinItems, other.MaxItems
	}
	if other.has("object") {
		j.Properties, j.AdditionalProperties, j.Required = other.Properties, other.AdditionalProperties, other.Required
		j.MinProperties, j.MaxProperties = other.MinProperties, other.MaxProperties
	}
	return &j
}

// Allow gives a key of the map s a further form, and returns s. A key that s lacked is not offered by editors.
func (s *Schema) Allow(key string, form *Schema) *Schema {
	old := s.Properties[key]
	if old == nil {
		s.Properties[key] = new(*form)
		s.Properties[key].Hidden = true
		return s
	}
	bare := *old
	bare.Default, bare.Hidden = nil, false
	wider := Either(&bare, form)
	wider.Default, wider.Hidden = old.Default, old.Hidden
	s.Properties[key] = wider
	return s
}

// AllowUndeclared is [Schema.Allow] for a key of the hook from [Describe], which a class's own key hides.
func (s *Schema) AllowUndeclared(key string, form *Schema) *Schema {
	if s.Properties[key] != nil {
		return s
	}
	return s.Allow(key, form)
}
