// Package jsonl reads a line of a JSON Lines file as named, rectangular values.
package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// MaxDepth is how deep objects and lists may nest.
const MaxDepth = 32

// Kind is the JSON type of a Leaf.
type Kind uint8

// The kinds of leaves.
const (
	Null Kind = iota
	Number
	Bool
	String
)

// Leaf is a value that is neither a list nor an object.
type Leaf struct {
	Kind Kind
	// Text is a string's content, and a number or a bool as it is written.
	Text string
}

// Member is a key with its value. The keys of nested objects are joined by dots.
type Member struct {
	Key string
	// Shape has the lengths of nested lists, and Leaves their values in row-major order.
	Shape  []int
	Leaves []Leaf
	// Err is set for a list that is ragged or holds objects. It matters only if the member is wanted.
	Err error
}

// Parse reads a line that holds one object.
func Parse(line []byte) ([]Member, error) {
	if trimmed := bytes.TrimSpace(line); len(trimmed) == 0 || trimmed[0] != '{' {
		return nil, errors.New("it is not a JSON object; JSON Lines has one {...} on each line, and no list around them")
	}
	p := parser{decoder: json.NewDecoder(bytes.NewReader(line)), keys: map[string]bool{}}
	p.decoder.UseNumber()
	_, _ = p.decoder.Token()
	err := p.object("", 1)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the object is not closed; JSON Lines has each object whole on one line")
	case err != nil:
		return nil, fmt.Errorf("near byte %d: %w", p.decoder.InputOffset()+1, err)
	case len(bytes.TrimSpace(line[p.decoder.InputOffset():])) > 0:
		return nil, errors.New("text follows the object; JSON Lines has one on each line, and no commas between them")
	}
	return p.members, nil
}

type parser struct {
	decoder *json.Decoder
	members []Member
	keys    map[string]bool
}

var (
	errTooDeep = fmt.Errorf("it nests deeper than the limit of %d", MaxDepth)
	errRagged  = errors.New("its lists are of different lengths or depths side by side")
	errObjects = errors.New("it is a list of objects, which no column can hold")
)

// object reads members, up to and including the closing brace.
func (p *parser) object(prefix string, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	for p.decoder.More() {
		token, err := p.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		m := Member{Key: prefix + name}
		if p.keys[m.Key] {
			return fmt.Errorf("the key %q comes twice", m.Key)
		}
		p.keys[m.Key] = true
		if token, err = p.decoder.Token(); err != nil {
			return err
		}
		if token == json.Delim('{') {
			err = p.object(m.Key+".", depth+1)
		} else {
			m.Shape, err = p.value(token, &m, depth+1)
			p.members = append(p.members, m)
		}
		if err != nil {
			return err
		}
	}
	_, err := p.decoder.Token()
	return err
}

// value adds the leaves of the value that begins with token to m, and returns its shape.
func (p *parser) value(token json.Token, m *Member, depth int) ([]int, error) {
	var leaf Leaf
	switch t := token.(type) {
	case json.Delim:
		if t == '{' {
			m.Err = errObjects
		}
		return p.list(m, depth)
	case json.Number:
		leaf = Leaf{Number, string(t)}
	case bool:
		leaf = Leaf{Bool, strconv.FormatBool(t)}
	case string:
		leaf = Leaf{String, t}
	}
	m.Leaves = append(m.Leaves, leaf)
	return nil, nil
}

func (p *parser) list(m *Member, depth int) ([]int, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	var inner []int
	length := 0
	for ; p.decoder.More(); length++ {
		token, err := p.decoder.Token()
		if err != nil {
			return nil, err
		}
		shape, err := p.value(token, m, depth+1)
		if err != nil {
			return nil, err
		}
		if length > 0 && m.Err == nil && !slices.Equal(shape, inner) {
			m.Err = errRagged
		}
		inner = shape
	}
	_, err := p.decoder.Token()
	return append([]int{length}, inner...), err
}
