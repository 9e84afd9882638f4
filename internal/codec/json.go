package codec

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth bounds nesting, so that neither a file nor a cycle of pointers can exhaust the stack.
const maxDepth = 500

// MaxValues bounds the values in a JSON document, each of which takes over a hundred bytes once parsed.
const MaxValues = 8_000_000

// CountValues returns, without allocating, an upper bound on the values that [ParseJSON] would make. An empty
// list or map counts twice.
func CountValues(data []byte) int {
	count, quoted := 1, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}

// ParseJSON parses JSON as Python writes it, with NaN and Infinity. File names the source in positions.
func ParseJSON(file string, data []byte) (Value, error) {
	if count := CountValues(data); count > MaxValues {
		return Value{}, Errorf(Pos{File: file}, "the JSON has %d values, but at most %d are allowed", count, MaxValues)
	}
	p := jsonParser{rest: strings.TrimPrefix(string(data), "\ufeff"), pos: Pos{File: file, Line: 1}}
	v, err := p.value(0)
	if err != nil {
		return Value{}, err
	}
	if p.skipSpace(); p.rest != "" {
		return Value{}, p.unexpected("the end of the file")
	}
	return v, nil
}

type jsonParser struct {
	rest string
	pos  Pos
	// Open lists and maps gather their entries here, so that each is allocated once.
	items  []Value
	fields []Field
}

func (p *jsonParser) skipSpace() {
	for ; p.rest != ""; p.rest = p.rest[1:] {
		switch p.rest[0] {
		case '\n':
			p.pos.Line++
		case ' ', '\t', '\r':
		default:
			return
		}
	}
}

func (p *jsonParser) accept(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *jsonParser) unexpected(want string) error {
	if p.rest == "" {
		return Errorf(p.pos, "invalid JSON: expected %s, but the file ends", want)
	}
	return Errorf(p.pos, "invalid JSON: expected %s at %q", want, p.rest[:min(len(p.rest), 20)])
}

func (p *jsonParser) value(depth int) (v Value, err error) {
	p.skipSpace()
	v.Pos = p.pos
	if depth > maxDepth {
		return v, Errorf(p.pos, "nested more than %d levels deep", maxDepth)
	}
	switch n := numberLength(p.rest); {
	case n > 0:
		v.Kind, v.Text, p.rest = Number, p.rest[:n], p.rest[n:]
	case strings.HasPrefix(p.rest, `"`):
		v.Kind = String
		v.Text, err = p.quoted()
	case p.accept("{"):
		v.Kind = Map
		v.Fields, err = p.object(depth + 1)
	case p.accept("["):
		v.Kind = List
		v.Items, err = p.list(depth + 1)
	case p.accept("null"):
	case p.accept("true"):
		v.Kind, v.Bool = Bool, true
	case p.accept("false"):
		v.Kind = Bool
	default:
		err = p.unexpected("a value")
	}
	return v, err
}

func (p *jsonParser) list(depth int) ([]Value, error) {
	start := len(p.items)
	for !p.accept("]") {
		if len(p.items) > start && !p.accept(",") {
			return nil, p.unexpected(`"," or "]"`)
		}
		item, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		p.items = append(p.items, item)
	}
	items := slices.Clone(p.items[start:])
	p.items = p.items[:start]
	return items, nil
}

func (p *jsonParser) object(depth int) ([]Field, error) {
	start := len(p.fields)
	for !p.accept("}") {
		if len(p.fields) > start && !p.accept(",") {
			return nil, p.unexpected(`"," or "}"`)
		}
		if p.skipSpace(); !strings.HasPrefix(p.rest, `"`) {
			return nil, p.unexpected("a key in quotes")
		}
		var err error
		f := Field{Pos: p.pos}
		if f.Key, err = p.quoted(); err != nil {
			return nil, err
		}
		if !p.accept(":") {
			return nil, p.unexpected(`":"`)
		}
		if f.Value, err = p.value(depth); err != nil {
			return nil, err
		}
		p.fields = append(p.fields, f)
	}
	fields := slices.Clone(p.fields[start:])
	p.fields = p.fields[:start]
	return fields, duplicateKey(fields)
}

// quoted reads a string. Only one with escapes or bytes outside printable ASCII is copied.
func (p *jsonParser) quoted() (string, error) {
	plain := true
	for i := 1; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == '"':
			literal := p.rest[:i+1]
			p.rest = p.rest[i+1:]
			if plain {
				return literal[1:i], nil
			}
			var text string
			if err := json.Unmarshal([]byte(literal), &text); err != nil {
				return "", Errorf(p.pos, "invalid JSON: %w", err)
			}
			return text, nil
		case c == '\\':
			plain = false
			i++
		case c < ' ' || c >= utf8.RuneSelf:
			plain = false
		}
	}
	return "", Errorf(p.pos, "invalid JSON: the file ends inside a string")
}

// numberLength returns the length of the number that s starts with, or 0.
func numberLength(s string) int {
	has := func(i int, set string) bool { return i < len(s) && strings.IndexByte(set, s[i]) >= 0 }
	digitsEnd := func(i int) int {
		for i < len(s) && '0' <= s[i] && s[i] <= '9' {
			i++
		}
		return i
	}
	start := 0
	if has(0, "-") {
		start++
	}
	end := digitsEnd(start)
	switch {
	case strings.HasPrefix(s, "NaN"):
		return len("NaN")
	case strings.HasPrefix(s[start:], "Infinity"):
		return start + len("Infinity")
	case end == start:
		return 0
	case s[start] == '0':
		end = start + 1
	}
	if has(end, ".") && digitsEnd(end+1) > end+1 {
		end = digitsEnd(end + 1)
	}
	if has(end, "eE") {
		exponent := end + 1
		if has(exponent, "+-") {
			exponent++
		}
		if digitsEnd(exponent) > exponent {
			end = digitsEnd(exponent)
		}
	}
	return end
}

// JSON returns v as compact JSON, with NaN and Infinity as Python writes them.
func (v Value) JSON() []byte { return v.appendJSON(nil) }

// MarshalJSON implements json.Marshaler. Package json refuses NaN and Infinity; [Value.JSON] does not.
func (v Value) MarshalJSON() ([]byte, error) { return v.JSON(), nil }

func (v Value) appendJSON(out []byte) []byte {
	switch v.Kind {
	case Bool:
		return strconv.AppendBool(out, v.Bool)
	case Number:
		return append(out, v.Text...)
	case String:
		return appendQuoted(out, v.Text)
	case List:
		out = append(out, '[')
		for i, item := range v.Items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	case Map:
		out = append(out, '{')
		for i, f := range v.Fields {
			if i > 0 {
				out = append(out, ',')
			}
			out = f.Value.appendJSON(append(appendQuoted(out, f.Key), ':'))
		}
		return append(out, '}')
	default:
		return append(out, "null"...)
	}
}

func appendQuoted(out []byte, s string) []byte {
	const special, escapes = "\"\\\n\r\t", `"\nrt`
	out = append(out, '"')
	for _, r := range s {
		switch i := strings.IndexRune(special, r); {
		case i >= 0:
			out = append(out, '\\', escapes[i])
		case r < ' ':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
