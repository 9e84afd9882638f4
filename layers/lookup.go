package layers

import (
	"context"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

func init() {
	registerLookup(func() lookupLayer[string] { return &StringLookup{} }, renameOutputMode, nil)
	registerLookup(func() lookupLayer[int64] { return &IntegerLookup{} }, renameOutputMode, nil)
}

// StringLookup gives each string its id in a vocabulary, which is given or comes from Adapt. The first id is that
// of MaskToken, if there is one and the output mode is int. Those for unknown strings follow, and then the tokens.
//
// The other output modes are those of [CategoryEncoding], and tf_idf, which weighs the counts. With them the size
// of the vocabulary fixes the shape of the output, so Adapt must come before wiring unless PadToMaxTokens is set.
type StringLookup struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// MaxTokens is the most ids, those for the mask and for unknown strings included.
	MaxTokens int `default:"null" min:"2"`
	// NumOOVIndices is the number of ids that unknown strings are hashed into. With 0 one fails the step.
	NumOOVIndices *int `keras:"num_oov_indices" default:"1" min:"0" max:"16777216"`
	MaskToken     *string
	OOVToken      *string `keras:"oov_token" default:"'[UNK]'" null:"'[UNK]'"`
	Vocabulary    []string
	// VocabularyFile has a token a line. It is read when the layer is wired, and a saved model does not need it.
	VocabularyFile string `omit:"zero"`
	// IDFWeights go with a given vocabulary and the output mode tf_idf.
	IDFWeights []float64 `keras:"idf_weights"`
	// Invert turns ids back into strings.
	Invert     bool
	OutputMode string `default:"int" oneof:"int one_hot multi_hot count tf_idf"`
	// PadToMaxTokens makes the last axis of an encoded output MaxTokens long, whatever the vocabulary.
	PadToMaxTokens bool
	// Salt is that of [Hashing], for unknown strings.
	Salt []int

	_ struct{} `fixed:"sparse=false encoding=utf-8|utf8|UTF-8" ignored:"oov_method"`

	state adapt.State[string]
}

func (l *StringLookup) vocabulary() adapt.Vocabulary[string] {
	filled := codec.Filled(l)
	v := adapt.Vocabulary[string]{State: &l.state}
	codec.CopyFields(&v.Arguments, filled)
	v.NumOOVIndices, v.OOVToken = *filled.NumOOVIndices, *filled.OOVToken
	return v
}

// Adapt learns the vocabulary from the only feature of batches: the most frequent strings first, and of equally
// frequent ones the greatest.
func (l *StringLookup) Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	return adaptLookup(ctx, l, batches, adapt.Strings)
}

// Adapted reports whether the vocabulary is given, or has been learned or loaded.
func (l *StringLookup) Adapted() bool { return l != nil && l.vocabulary().Ready() }

// Tokens returns the string of each id, or nil if there is no vocabulary yet. Its length is an Embedding's InputDim.
func (l *StringLookup) Tokens() []string { return tokensOf(l) }

// Build implements [engine.Builder].
func (l *StringLookup) Build(*engine.Build) error { return buildLookup(l) }

// Call implements [engine.Layer].
func (l *StringLookup) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return lookUp(l.vocabulary(), x)
}

// IntegerLookup is [StringLookup] for whole numbers. It drops the fraction of a float, and takes NaN for OOVToken.
type IntegerLookup struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	MaxTokens      int  `default:"null" min:"2"`
	NumOOVIndices  *int `keras:"num_oov_indices" default:"1" min:"0" max:"16777216"`
	MaskToken      *int64
	OOVToken       *int64 `keras:"oov_token" default:"-1" null:"-1"`
	Vocabulary     []int64
	VocabularyFile string    `omit:"zero"`
	IDFWeights     []float64 `keras:"idf_weights"`
	Invert         bool
	OutputMode     string `default:"int" oneof:"int one_hot multi_hot count tf_idf"`
	PadToMaxTokens bool
	// OOVMethod picks the id of an unknown number by its remainder, floormod, or by its hash, farmhash.
	OOVMethod string `keras:"oov_method" default:"floormod" oneof:"floormod farmhash"`
	Salt      []int

	_ struct{} `fixed:"sparse=false vocabulary_dtype=int64"`

	state adapt.State[int64]
}

func (l *IntegerLookup) vocabulary() adapt.Vocabulary[int64] {
	filled := codec.Filled(l)
	v := adapt.Vocabulary[int64]{State: &l.state}
	codec.CopyFields(&v.Arguments, filled)
	v.NumOOVIndices, v.OOVToken, v.Remainder = *filled.NumOOVIndices, *filled.OOVToken, filled.OOVMethod == "floormod"
	return v
}

// Adapt is [StringLookup.Adapt] for a column of whole numbers, of any numeric type.
func (l *IntegerLookup) Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	return adaptLookup(ctx, l, batches, func(a *prim.Array) ([]int64, error) { return adapt.Integers(a, false) })
}

// Adapted reports whether the vocabulary is given, or has been learned or loaded.
func (l *IntegerLookup) Adapted() bool { return l != nil && l.vocabulary().Ready() }

// Tokens returns the number of each id, or nil if there is no vocabulary yet.
func (l *IntegerLookup) Tokens() []int64 { return tokensOf(l) }

// Build implements [engine.Builder].
func (l *IntegerLookup) Build(*engine.Build) error { return buildLookup(l) }

// Call implements [engine.Layer].
func (l *IntegerLookup) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	v := l.vocabulary()
	if !v.Invert {
		x = wholeNumbers(x, v.OOVToken)
	}
	return lookUp(v, x)
}

func tokensOf[T token.Token](l lookupLayer[T]) []T {
	if internals.IsNil(l) || codec.Validate(l) != nil {
		return nil
	}
	return l.vocabulary().Tokens()
}

func adaptLookup[T token.Token](ctx context.Context, l lookupLayer[T], batches data.Dataset[data.Batch], read func(*prim.Array) ([]T, error)) error {
	return learnVocabulary(ctx, l, batches, func(counter *adapt.Counter[T], a *prim.Array) error {
		tokens, err := read(a)
		if err == nil {
			counter.AddRows(tokens, a.Shape()[0])
		}
		return err
	})
}

func learnVocabulary[T token.Token](ctx context.Context, l lookupLayer[T], batches data.Dataset[data.Batch], count func(*adapt.Counter[T], *prim.Array) error) error {
	return adaptLayer(l, func() error {
		return l.vocabulary().Learn(func(counter *adapt.Counter[T]) error {
			return adapt.OnlyFeature(ctx, batches, func(a *prim.Array) error { return count(counter, a) })
		})
	})
}
