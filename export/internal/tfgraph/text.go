package tfgraph

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

// strings lowers the ops on text. Whatever is none of them either can be computed only in Go.
func (l lowering) strings(n *inference.Node, in []value) value {
	switch op := n.Op.(type) {
	case token.Lower:
		if !op.Unicode {
			return l.Op("StringLower", in[0])
		}
		// TensorFlow would give a sigma that ends a word its final form, and keep the dot of the I.
		return l.With("StringLower", attrs{"encoding": "utf-8"}, l.replace(l.replace(in[0], "Σ", "σ"), "İ", "i"))
	case token.Strip:
		return l.strip(in[0], op.Characters)
	case token.RegexReplace:
		rewrite, ok := rewriteForRE2(op.Pattern, op.Rewrite)
		if !ok {
			return l.refuse(n, "its rewrite %q uses a group beyond the ninth, or a name that several groups have, which TensorFlow cannot", op.Rewrite)
		}
		return l.replace(in[0], op.Pattern.String(), rewrite)
	case token.FirstTokens:
		return l.firstTokens(l.tokenize(op.Tokenizer, in[0], rankOf(n)), l.int(op.Length))
	case token.AllTokens:
		d := l.tokenize(op.Tokenizer, in[0], rankOf(n))
		longest := l.Op("Max", l.Op("Sub", l.stops(d), l.starts(d)), l.axis(0))
		return l.firstTokens(d, l.Op("Maximum", longest, l.int(0)))
	case token.BagOfTokens:
		d := l.tokenize(op.Tokenizer, in[0], rankOf(n))
		owners := l.search("UpperBound", l.stops(d), l.upTo(l.dim(d.tokens, 0)))
		counts := l.counts(op.Count, lookUp(l, n, op.Table, d.tokens), owners, l.dim(l.stops(d), 0))
		return l.perDocument(d, counts, l.int(op.Count.Depth))
	}
	return l.refuse(n, "uses %s, which only Go can compute", n.Op.Name())
}

func (l lowering) replace(x value, pattern, rewrite string) value {
	return l.With("StaticRegexReplace", attrs{"pattern": pattern, "rewrite": rewrite}, x)
}

func (l lowering) strip(x value, characters string) value {
	if characters == "" {
		return x
	}
	var class strings.Builder
	for _, c := range []byte(characters) {
		fmt.Fprintf(&class, `\x%02x`, c)
	}
	return l.replace(x, "["+class.String()+"]", "")
}

// rewriteForRE2 spells Go's $1 as \1. It lets Go expand the template, with a mark for each group.
func rewriteForRE2(pattern *regexp.Regexp, template string) (rewrite string, ok bool) {
	const mark = "\xff" // is in no UTF-8 text
	var marks string
	var spans []int
	names := map[string]bool{}
	for group, name := range pattern.SubexpNames() {
		if name != "" && names[name] && strings.Contains(template, name) {
			return "", false
		}
		start := len(marks)
		if names[name] = true; group < 10 {
			marks += `\` + strconv.Itoa(group)
		} else {
			marks += mark
		}
		spans = append(spans, start, len(marks))
	}
	rewrite = string(pattern.ExpandString(nil, strings.ReplaceAll(template, `\`, `\\`), marks, spans))
	return rewrite, utf8.ValidString(rewrite)
}

// documents holds the tokens of all documents in one vector.
type documents struct {
	tokens value
	splits value // where each document's tokens start, and the last one's end
	shape  value // of the array of documents
}

func (l lowering) starts(d documents) value { return l.slice(d.splits, prim.Range{Stop: -1, Step: 1}) }

func (l lowering) stops(d documents) value {
	return l.slice(d.splits, prim.Range{Start: 1, Stop: prim.End, Step: 1})
}

// search returns where in a sorted vector each of values would go.
func (l lowering) search(op string, sorted, values value) value {
	return l.flat(l.With(op, attrs{"out_type": tfproto.Int64}, l.expand(sorted, 0), l.expand(values, 0)))
}

func (l lowering) tokenize(t token.Tokenizer, x value, rank int) documents {
	d := documents{tokens: l.flat(x), shape: l.slice(l.shape(x), prim.Range{Stop: -1, Step: 1})}
	fences := l.upTo(l.Op("AddV2", l.Op("Prod", d.shape, l.axis(0)), l.int(1)))
	d.splits = l.Op("Mul", fences, l.dim(x, rank-1))
	switch {
	case t.Split == token.Characters, t.Split == token.AtSeparator && t.Separator == "":
		decoded := l.Results("UnicodeDecode", attrs{"input_encoding": "UTF-8", "Tsplits": tfproto.Int64}, d.tokens)
		each := l.upTo(l.Op("AddV2", l.dim(decoded[1], 0), l.int(1)))
		d.tokens, d.splits = l.With("UnicodeEncode", attrs{"output_encoding": "UTF-8"}, decoded[1], each), l.gather(decoded[0], d.splits, 0)
	case t.Split != token.Whole:
		separator := "" // stands for runs of white space
		if t.Split == token.AtSeparator {
			separator = t.Separator
		}
		words := l.Results("StringSplitV2", nil, d.tokens, l.text(separator))
		d.tokens, d.splits = words[1], l.search("LowerBound", l.gather(words[0], l.int(0), 1), d.splits)
	}
	if t.Ngrams != nil {
		grams := l.Results("StringNGrams", attrs{
			"separator": " ", "ngram_widths": t.Ngrams, "left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": false,
		}, d.tokens, d.splits)
		d.tokens, d.splits = grams[0], grams[1]
	}
	return d
}

// firstTokens pads with an empty string that is put after the last token.
func (l lowering) firstTokens(d documents, length value) value {
	places := l.Op("AddV2", l.expand(l.starts(d), 1), l.upTo(length))
	places = l.choose(l.Op("Less", places, l.expand(l.stops(d), 1)), places, l.dim(d.tokens, 0))
	return l.perDocument(d, l.gather(l.concat(0, d.tokens, l.vector(l.text(""))), places, 0), length)
}

func (l lowering) perDocument(d documents, x, length value) value {
	return l.Op("Reshape", x, l.concat(0, d.shape, l.vector(length)))
}
