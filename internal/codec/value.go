package codec

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds of Value.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// Value is a node of a JSON or YAML document. The zero value is null.
type Value struct {
	Kind   Kind
	Pos    Pos
	Bool   bool
	Text   string // a String, or a Number's literal as Python's json module spells it
	Items  []Value
	Fields []Field
	// Resolved, if set, is where the decoder of a relative path leaves the absolute one.
	Resolved *string
}

// Field is an entry of a Map. Pos is the position of the key.
type Field struct {
	Key   string
	Pos   Pos
	Value Value
}

// Str returns a String.
func Str(s string) Value { return Value{Kind: String, Text: s} }

// Int returns a Number that Python reads as an int.
func Int(n int) Value { return number(strconv.Itoa(n)) }

// Float returns a Number that Python reads as a float, even if it is whole.
func Float(f float64) Value { return number(formatFloat(f, 64)) }

// Boolean returns a Bool.
func Boolean(b bool) Value { return Value{Kind: Bool, Bool: b} }

// ListOf returns a List.
func ListOf(items ...Value) Value { return Value{Kind: List, Items: items} }

// MapOf returns a Map.
func MapOf(fields ...Field) Value { return Value{Kind: Map, Fields: fields} }

// F returns a Field.
func F(key string, v Value) Field { return Field{Key: key, Pos: v.Pos, Value: v} }

func number(literal string) Value { return Value{Kind: Number, Text: literal} }

// formatFloat follows Python's repr.
func formatFloat(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, bits)
	}
	text := strconv.FormatFloat(f, 'f', -1, bits)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func (v Value) index(key string) int {
	for i := range v.Fields {
		if v.Fields[i].Key == key {
			return i
		}
	}
	return -1
}

// Get returns the entry of a Map, and whether there is one.
func (v Value) Get(key string) (Value, bool) {
	if i := v.index(key); i >= 0 {
		return v.Fields[i].Value, true
	}
	return Value{}, false
}

// At follows keys through nested maps. It returns null if one is absent.
func (v Value) At(keys ...string) Value {
	for _, key := range keys {
		v, _ = v.Get(key)
	}
	return v
}

// Set replaces or appends an entry, first making v an empty Map if it is not a Map.
// Copies of v are not affected.
func (v *Value) Set(key string, entry Value) {
	if v.Kind != Map {
		*v = Value{Kind: Map, Pos: v.Pos}
	}
	i := v.index(key)
	if i < 0 {
		v.Fields = append(slices.Clip(v.Fields), F(key, entry))
		return
	}
	v.Fields = slices.Clone(v.Fields)
	v.Fields[i] = Field{Key: key, Pos: entry.Pos.or(v.Fields[i].Pos), Value: entry}
}

// Delete removes an entry, if there is one. Copies of v are not affected.
func (v *Value) Delete(key string) {
	if i := v.index(key); i >= 0 {
		v.Fields = slices.Concat(v.Fields[:i], v.Fields[i+1:])
	}
}

// Int returns a Number that is whole and fits an int: 3 and 3.0, but not 3.5.
func (v Value) Int() (int, bool) {
	n, ok := v.int64()
	if !ok || int64(int(n)) != n {
		return 0, false
	}
	return int(n), true
}

func (v Value) int64() (int64, bool) {
	if v.Kind != Number {
		return 0, false
	}
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		return n, true
	}
	// From 2^53 on, parsing may have rounded the literal to another whole number.
	f, ok := v.Float()
	if !ok || f != math.Trunc(f) || math.Abs(f) >= 1<<53 {
		return 0, false
	}
	return int64(f), true
}

// Float returns a Number that is within the range of a float64.
func (v Value) Float() (float64, bool) {
	if v.Kind != Number {
		return 0, false
	}
	f, err := strconv.ParseFloat(v.Text, 64)
	return f, err == nil
}

// Any returns v as nil, bool, int, float64, string, []any or map[string]any.
func (v Value) Any() any {
	switch v.Kind {
	case Bool:
		return v.Bool
	case Number:
		if n, err := strconv.Atoi(v.Text); err == nil {
			return n
		}
		f, _ := v.Float()
		return f
	case String:
		return v.Text
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.Any()
		}
		return items
	case Map:
		entries := make(map[string]any, len(v.Fields))
		for _, f := range v.Fields {
			entries[f.Key] = f.Value.Any()
		}
		return entries
	default:
		return nil
	}
}

// FromAny builds a tree from maps, slices and scalars. Map keys are sorted, and a slice is always a list.
func FromAny(x any) (Value, error) {
	return new(Encoder).root(x, form{list: true})
}

// Equal reports whether two trees mean the same. Positions, the order of keys and the spelling of
// numbers do not count.
func (v Value) Equal(other Value) bool {
	if v.Kind != other.Kind {
		return false
	}
	switch v.Kind {
	case Number:
		if n, ok := v.int64(); ok {
			m, whole := other.int64()
			return whole && n == m
		}
		a, _ := v.Float()
		b, _ := other.Float()
		return a == b || v.Text == other.Text
	case List:
		return slices.EqualFunc(v.Items, other.Items, Value.Equal)
	case Map:
		return len(v.Fields) == len(other.Fields) && !slices.ContainsFunc(v.Fields, func(f Field) bool {
			entry, ok := other.Get(f.Key)
			return !ok || !f.Value.Equal(entry)
		})
	default:
		return v.Bool == other.Bool && v.Text == other.Text
	}
}

func (v Value) clone() Value {
	v.Items, v.Fields = slices.Clone(v.Items), slices.Clone(v.Fields)
	for i := range v.Items {
		v.Items[i] = v.Items[i].clone()
	}
	for i := range v.Fields {
		v.Fields[i].Value = v.Fields[i].Value.clone()
	}
	return v
}

// brief renders v for a message.
func (v Value) brief() string {
	const limit = 60
	text := []rune(string(v.JSON()))
	if len(text) > limit {
		return string(text[:limit]) + "..."
	}
	return string(text)
}

// unwrapped removes the envelopes in which Keras saves tuples and arrays.
func (v Value) unwrapped() Value {
	switch v.At("class_name").Text {
	case "__tuple__", "__numpy__", "__tensor__":
		if inner, ok := v.At("config").Get("value"); ok {
			return inner
		}
	}
	return v
}

// duplicateKey returns an error at the first key that repeats an earlier one.
func duplicateKey(fields []Field) error {
	seen := make(map[string]int, len(fields))
	for i := range fields {
		f := &fields[i]
		if line, ok := seen[f.Key]; ok {
			return Errorf(f.Pos, "key %q is already given on line %d", f.Key, line)
		}
		seen[f.Key] = f.Pos.Line
	}
	return nil
}
