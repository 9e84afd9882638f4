package layers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/ops"
)

func init() {
	registerLookup(func() lookupLayer[string] { return &TextVectorization{} }, readTextConfig, writeTextConfig)
}

// TextVectorization turns a text in each row into ids, or into counts of them. It standardizes the text, splits it
// into words, joins those into n-grams, and looks them up as a [StringLookup] does whose mask is the empty string.
// So with the output mode int, 0 is padding and 1 is an unknown word.
type TextVectorization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// MaxTokens is the most ids, those for padding and for unknown words included.
	MaxTokens int `default:"null" min:"2"`
	// Standardize, as in Keras, knows only ASCII's letters and punctuation.
	Standardize string `default:"lower_and_strip_punctuation" null:"none" oneof:"lower_and_strip_punctuation lower strip_punctuation none"`
	// Split, if it is none, takes the strings along the last axis for the words.
	Split string `default:"whitespace" null:"none" oneof:"whitespace character none"`
	// Ngrams is the most words in a token. NgramWidths stands in its place, and lists the numbers of words.
	// In a file it is an ngrams that is a list.
	Ngrams      int    `default:"null" min:"1" max:"1024"`
	NgramWidths []int  `omit:"zero" min:"1" list:"true"`
	OutputMode  string `default:"int" oneof:"int one_hot multi_hot count tf_idf"`
	// OutputSequenceLength cuts or pads the ids of each text. Without it they are padded to the longest of the
	// batch, and the model is planned anew for each length.
	OutputSequenceLength int `default:"null" min:"1"`
	PadToMaxTokens       bool
	Vocabulary           []string
	VocabularyFile       string    `omit:"zero"`
	IDFWeights           []float64 `keras:"idf_weights"`

	_ struct{} `fixed:"sparse=false ragged=false encoding=utf-8|utf8|UTF-8"`

	state adapt.State[string]
}

func (l *TextVectorization) vocabulary() adapt.Vocabulary[string] {
	v := adapt.Vocabulary[string]{State: &l.state, Inner: "_lookup_layer"}
	codec.CopyFields(&v.Arguments, codec.Filled(l))
	v.NumOOVIndices, v.OOVToken, v.MaskToken = 1, "[UNK]", new("")
	return v
}

// Adapt learns the vocabulary, and for tf_idf the weights, from the only feature of batches.
func (l *TextVectorization) Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	return learnVocabulary(ctx, l, batches, func(counter *adapt.Counter[string], texts *prim.Array) error {
		tokenizer, err := l.tokenizer(texts.Type())
		if err != nil {
			return err
		}
		texts = texts.Clone()
		for _, op := range l.standardizers() {
			if err := op.Run([]*prim.Array{texts}, texts); err != nil {
				return err
			}
		}
		return tokenizer.Each(texts, func(_ int, tokens []string) error {
			counter.Add(tokens)
			return nil
		})
	})
}

// Adapted reports whether the vocabulary is given, or has been learned or loaded.
func (l *TextVectorization) Adapted() bool { return l != nil && l.vocabulary().Ready() }

// Tokens returns the token of each id, or nil if there is no vocabulary yet. Its length is an Embedding's InputDim.
func (l *TextVectorization) Tokens() []string { return tokensOf(l) }

func (l *TextVectorization) standardizers() (steps []prim.Host) {
	how := codec.Filled(l).Standardize
	if strings.HasPrefix(how, "lower") {
		steps = append(steps, token.Lower{})
	}
	if strings.HasSuffix(how, "strip_punctuation") {
		steps = append(steps, token.Strip{Characters: token.Punctuation})
	}
	return steps
}

// tokenizer checks the arguments against texts, which have an axis after the batch axis.
func (l *TextVectorization) tokenizer(texts prim.Type) (token.Tokenizer, error) {
	args := codec.Filled(l)
	t := token.Tokenizer{Split: map[string]token.Split{"whitespace": token.Whitespace, "character": token.Characters}[args.Split]}
	t.Ngrams = append(t.Ngrams, l.NgramWidths...)
	for width := range l.Ngrams {
		t.Ngrams = append(t.Ngrams, width+1)
	}
	switch {
	case l.Ngrams > 0 && l.NgramWidths != nil:
		return t, errors.New("give Ngrams or NgramWidths, not both")
	case l.OutputSequenceLength > 0 && args.OutputMode != adapt.Int:
		return t, fmt.Errorf("output_sequence_length needs the output mode int, not %s", args.OutputMode)
	case texts.DType != engine.String:
		return t, fmt.Errorf("needs text, but got %v", texts)
	case len(texts.Shape) != 2 || t.Split != token.Whole && texts.Shape[1] > 1:
		return t, fmt.Errorf("needs one text a row or, if split is none, a row of words, but got %v", texts)
	}
	return t, nil
}

// Build implements [engine.Builder].
func (l *TextVectorization) Build(*engine.Build) error { return buildLookup(l) }

// Call implements [engine.Layer].
func (l *TextVectorization) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	texts := x
	if x.Rank() == 1 {
		texts = ops.ExpandDims(x, -1)
	}
	tokenizer, err := l.tokenizer(internals.Type(texts))
	if err != nil {
		return engine.Errorf("%w", err)
	}
	for _, op := range l.standardizers() {
		texts = internals.Apply(op, texts)
	}
	switch v := l.vocabulary(); {
	case v.OutputMode != adapt.Int && v.OutputMode != adapt.OneHot:
		count := token.Count{Depth: v.Width(), Binary: v.OutputMode == adapt.MultiHot}
		return weighByIDF(v, internals.Apply(token.BagOfTokens{Tokenizer: tokenizer, Table: v.Table(), Count: count}, texts))
	case l.OutputSequenceLength > 0:
		return lookUp(v, internals.Apply(token.FirstTokens{Tokenizer: tokenizer, Length: l.OutputSequenceLength}, texts))
	case tokenizer.Split == token.Whole && tokenizer.Ngrams == nil:
		return lookUp(v, ops.Reshape(texts, x.Shape()...))
	default:
		return lookUp(v, internals.Apply(token.AllTokens{Tokenizer: tokenizer}, texts))
	}
}

// readTextConfig and writeTextConfig translate what Keras spells otherwise.
func readTextConfig(config *codec.Value) error {
	widths := config.At("ngrams")
	if widths.Kind == codec.List || widths.Kind == codec.Map {
		config.Delete("ngrams")
		config.Set("ngram_widths", widths)
	}
	return renameOutputMode(config)
}

func writeTextConfig(config *codec.Value) {
	if widths, listed := config.Get("ngram_widths"); listed {
		config.Delete("ngram_widths")
		config.Set("ngrams", widths)
	}
	for _, key := range []string{"standardize", "split"} {
		if config.At(key).Text == "none" {
			config.Set(key, codec.Value{})
		}
	}
}
