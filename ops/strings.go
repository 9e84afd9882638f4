package ops

import (
	"regexp"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/token"
)

// StringSplit cuts each string at each separator or, if that is empty, at runs of ASCII white space. The parts
// lie along a new last axis, padded with empty strings to the most that the batch has.
//
// Keras has no ops on strings, so these work only inside a layer's Call.
func StringSplit(x Tensor, separator string) Tensor {
	tokenizer := token.Tokenizer{Split: token.AtSeparator, Separator: separator}
	if separator == "" {
		tokenizer.Split = token.Whitespace
	}
	return apply(token.AllTokens{Tokenizer: tokenizer}, ExpandDims(x, -1))
}

// RegexReplace replaces each match of a pattern, as [regexp.Regexp.ReplaceAllString] does: in rewrite,
// ${1} stands for the first group.
func RegexReplace(x Tensor, pattern, rewrite string) Tensor {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return engine.Errorf("RegexReplace: %w", err)
	}
	return apply(token.RegexReplace{Pattern: compiled, Rewrite: rewrite}, x)
}

// StringLower turns all letters into lower case, those beyond ASCII too.
func StringLower(x Tensor) Tensor { return apply(token.Lower{Unicode: true}, x) }
