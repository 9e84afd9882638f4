// Package token holds the ops that work on strings and on tables of tokens. They run on the processor.
// Each is a plain struct whose fields say all that it does, so that an exporter can translate it.
package token

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/prim"
)

func needStrings(t prim.Type) error {
	if t.DType != prim.String {
		return fmt.Errorf("needs strings, not %v", t)
	}
	return nil
}

func mapStrings(in, out *prim.Array, f func(string) string) {
	results := prim.Values[string](out)
	for i, s := range prim.Values[string](in) {
		results[i] = f(s)
	}
}

// Lower turns the letters A to Z into lower case, and with Unicode all others too.
type Lower struct{ Unicode bool }

func (Lower) Name() string { return "Lower" }

func (Lower) Infer(in []prim.Type) (prim.Type, error) { return in[0], needStrings(in[0]) }

func (op Lower) Run(in []*prim.Array, out *prim.Array) error {
	if op.Unicode {
		mapStrings(in[0], out, strings.ToLower)
	} else {
		mapStrings(in[0], out, lowerASCII)
	}
	return nil
}

func lowerASCII(s string) string {
	first := strings.IndexFunc(s, func(r rune) bool { return 'A' <= r && r <= 'Z' })
	if first < 0 {
		return s
	}
	lowered := []byte(s)
	for i := first; i < len(lowered); i++ {
		if c := lowered[i]; 'A' <= c && c <= 'Z' {
			lowered[i] = c - 'A' + 'a'
		}
	}
	return string(lowered)
}

// Punctuation is what Keras strips from text.
const Punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

// Strip removes each of some ASCII characters.
type Strip struct{ Characters string }

func (Strip) Name() string { return "Strip" }

func (Strip) Infer(in []prim.Type) (prim.Type, error) { return in[0], needStrings(in[0]) }

func (op Strip) Run(in []*prim.Array, out *prim.Array) error {
	var unwanted [256]bool
	for _, c := range []byte(op.Characters) {
		unwanted[c] = true
	}
	var kept []byte
	mapStrings(in[0], out, func(s string) string {
		kept = slices.DeleteFunc(append(kept[:0], s...), func(c byte) bool { return unwanted[c] })
		if len(kept) == len(s) {
			return s
		}
		return string(kept)
	})
	return nil
}

// RegexReplace replaces each match of Pattern. In Rewrite, $1 or ${1} is the first group.
type RegexReplace struct {
	Pattern *regexp.Regexp
	Rewrite string
}

func (RegexReplace) Name() string { return "RegexReplace" }

func (RegexReplace) Infer(in []prim.Type) (prim.Type, error) { return in[0], needStrings(in[0]) }

func (op RegexReplace) Run(in []*prim.Array, out *prim.Array) error {
	mapStrings(in[0], out, func(s string) string { return op.Pattern.ReplaceAllString(s, op.Rewrite) })
	return nil
}

// Split says where a string is cut into words.
type Split uint8

// The ways to split.
const (
	Whole       Split = iota // nowhere
	Whitespace               // at runs of ASCII white space; no word is empty
	Characters               // after each code point
	AtSeparator              // at each Tokenizer.Separator
)

// Tokenizer turns a document, which is the strings along the last axis of an array, into tokens.
type Tokenizer struct {
	Split     Split
	Separator string
	// Ngrams, if set, makes the tokens the runs of so many words, joined by spaces, one width after another.
	Ngrams []int
}

// Each calls visit with the tokens of each document. The slice is reused.
func (t Tokenizer) Each(documents *prim.Array, visit func(document int, tokens []string) error) error {
	shape, texts := documents.Shape(), prim.Values[string](documents)
	width := shape[len(shape)-1]
	var words, grams []string
	for document := range shape[:len(shape)-1].Size() {
		words = words[:0]
		for _, text := range texts[document*width:][:width] {
			words = t.appendWords(words, text)
		}
		tokens := words
		if t.Ngrams != nil {
			grams = t.appendNgrams(grams[:0], words)
			tokens = grams
		}
		if err := visit(document, tokens); err != nil {
			return err
		}
	}
	return nil
}

func (t Tokenizer) appendWords(words []string, text string) []string {
	switch t.Split {
	case Whitespace:
		return slices.AppendSeq(words, strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }))
	case Characters:
		for _, r := range text {
			words = append(words, string(r))
		}
		return words
	case AtSeparator:
		return slices.AppendSeq(words, strings.SplitSeq(text, t.Separator))
	default:
		return append(words, text)
	}
}

func (t Tokenizer) appendNgrams(grams, words []string) []string {
	for _, width := range t.Ngrams {
		for start := 0; start <= len(words)-width; start++ {
			grams = append(grams, strings.Join(words[start:start+width], " "))
		}
	}
	return grams
}

// perDocument is the type of an array that has length values in the place of each document.
func perDocument(documents prim.Type, dtype prim.DType, length int) (prim.Type, error) {
	if len(documents.Shape) == 0 {
		return prim.Type{}, errors.New("needs at least one axis")
	}
	return prim.Type{DType: dtype, Shape: documents.Shape.With(len(documents.Shape)-1, length)}, needStrings(documents)
}

// FirstTokens gives the first Length tokens of each document, padded with empty strings.
type FirstTokens struct {
	Tokenizer Tokenizer
	Length    int
}

func (FirstTokens) Name() string { return "FirstTokens" }

func (op FirstTokens) Infer(in []prim.Type) (prim.Type, error) {
	return perDocument(in[0], prim.String, op.Length)
}

func (op FirstTokens) Run(in []*prim.Array, out *prim.Array) error {
	results := prim.Values[string](out)
	clear(results)
	return op.Tokenizer.Each(in[0], func(document int, tokens []string) error {
		copy(results[document*op.Length:][:op.Length], tokens)
		return nil
	})
}

// AllTokens gives the tokens of each document, padded with empty strings to the length of the longest.
type AllTokens struct{ Tokenizer Tokenizer }

func (AllTokens) Name() string { return "AllTokens" }

func (AllTokens) Infer(in []prim.Type) (prim.Type, error) {
	return perDocument(in[0], prim.String, prim.Unknown)
}

func (op AllTokens) Compute(in []*prim.Array) (*prim.Array, error) {
	var documents [][]string
	longest := 0
	err := op.Tokenizer.Each(in[0], func(_ int, tokens []string) error {
		documents, longest = append(documents, slices.Clone(tokens)), max(longest, len(tokens))
		return nil
	})
	// One long document among many short ones asks for far more memory than their text has.
	const mostPadding = 1 << 30
	typ := prim.Type{DType: prim.String, Shape: in[0].Shape().With(len(in[0].Shape())-1, longest)}
	if typ.Footprint() > mostPadding {
		return nil, &prim.MemoryError{Needed: typ.Footprint(), Allowed: mostPadding}
	}
	out := prim.NewArray(typ.DType, typ.Shape)
	for i, tokens := range documents {
		copy(prim.Values[string](out)[i*longest:], tokens)
	}
	return out, err
}

// BagOfTokens counts the ids that Table has for the tokens of each document. Unlike AllTokens followed by
// Lookup and Count, it has a shape that is known in advance.
type BagOfTokens struct {
	Tokenizer Tokenizer
	Table     *Table[string]
	Count     Count
}

func (BagOfTokens) Name() string { return "BagOfTokens" }

func (op BagOfTokens) Infer(in []prim.Type) (prim.Type, error) {
	return perDocument(in[0], prim.Float32, op.Count.Depth)
}

func (op BagOfTokens) Run(in []*prim.Array, out *prim.Array) error {
	clear(out.Floats())
	var ids []int64
	return op.Tokenizer.Each(in[0], func(document int, tokens []string) error {
		ids = slices.Grow(ids[:0], len(tokens))[:len(tokens)]
		if err := op.Table.lookUp(ids, tokens); err != nil {
			return err
		}
		op.Count.add(out.Floats(), document, ids)
		return nil
	})
}
