package adapt

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/token"
)

// The output modes of the layers that encode ids.
const (
	Int      = "int"
	OneHot   = "one_hot"
	MultiHot = "multi_hot"
	Count    = "count"
	TFIDF    = "tf_idf"
)

// Arguments are those that Keras's lookup layers share, with the defaults filled in.
type Arguments[T token.Token] struct {
	MaxTokens, NumOOVIndices int
	MaskToken                *T
	OOVToken                 T
	Vocabulary               []T
	VocabularyFile           string
	IDFWeights               []float64
	OutputMode               string
	Invert, PadToMaxTokens   bool
	Salt                     []int
	// Remainder puts an unknown number in the bucket of its remainder, not of its hash.
	Remainder bool
}

// State is what a lookup layer keeps.
type State[T token.Token] struct {
	tokens []T       // without the special ones; nil until they are known
	idf    []float32 // with those of the special tokens
	// learned says that the tokens come from Adapt or from an asset, not from the arguments.
	learned, built bool
	// promised is the size that a config has stated for a vocabulary that is still to come, and width is the
	// length of the output's last axis once that is wired. Both are 0 otherwise.
	promised, width int
}

// Promise notes the vocabulary_size of a config.
func (s *State[T]) Promise(size int) { s.promised = size }

// Vocabulary is a lookup layer's state, seen through its arguments.
type Vocabulary[T token.Token] struct {
	Arguments[T]
	*State[T]
	// Inner is the attribute, if any, of the layer inside Keras's that keeps a second copy.
	Inner string
}

func (v Vocabulary[T]) firstBucket() int {
	if v.MaskToken != nil && v.OutputMode == Int {
		return 1
	}
	return 0
}

func (v Vocabulary[T]) specialCount() int { return v.firstBucket() + v.NumOOVIndices }

func (v Vocabulary[T]) specials() []T {
	specials := slices.Repeat([]T{v.OOVToken}, v.specialCount())
	if v.firstBucket() == 1 {
		specials[0] = *v.MaskToken
	}
	return specials
}

func (v Vocabulary[T]) given() bool {
	return !v.learned && (v.Vocabulary != nil || v.VocabularyFile != "")
}

// Ready reports whether the tokens are given or have been learned.
func (v Vocabulary[T]) Ready() bool { return v.given() || v.tokens != nil }

func (v Vocabulary[T]) check() error {
	_, badSalt := token.NewHasher(v.Salt)
	switch {
	case v.MaxTokens > 0 && v.MaxTokens <= v.specialCount():
		return fmt.Errorf("max_tokens, %d, leaves no room beside the ids for the mask and for unknown tokens", v.MaxTokens)
	case v.PadToMaxTokens && v.MaxTokens == 0:
		return errors.New("pad_to_max_tokens needs max_tokens")
	case v.Invert && v.OutputMode != Int:
		return fmt.Errorf("invert needs the output mode int, not %s", v.OutputMode)
	case v.Vocabulary != nil && v.VocabularyFile != "":
		return errors.New("give a vocabulary or its file, not both")
	case v.IDFWeights != nil && (v.OutputMode != TFIDF || v.Vocabulary == nil && v.VocabularyFile == ""):
		return errors.New("idf_weights need the output mode tf_idf, and a vocabulary")
	case v.Remainder && v.Salt != nil:
		return errors.New("salt needs the oov_method farmhash")
	}
	return badSalt
}

// open takes in the vocabulary that the arguments give, unless they can no longer change.
func (v Vocabulary[T]) open() error {
	if err := v.check(); err != nil || v.built || !v.given() {
		return err
	}
	tokens := slices.Clone(v.Vocabulary)
	if v.VocabularyFile != "" {
		contents, err := os.ReadFile(v.VocabularyFile)
		if err != nil {
			return fmt.Errorf("the vocabulary: %w", err)
		}
		text := strings.TrimPrefix(strings.ReplaceAll(string(contents), "\r\n", "\n"), "\ufeff")
		if tokens, err = parseLines[T](splitLines(strings.TrimSuffix(text, "\n"))); err != nil {
			return fmt.Errorf("%s: %w", v.VocabularyFile, err)
		}
	}
	if v.OutputMode == TFIDF && len(v.IDFWeights) != len(tokens) {
		return fmt.Errorf("tf_idf needs idf_weights for each of the %d tokens, but got %d", len(tokens), len(v.IDFWeights))
	}
	if specials := v.specials(); len(tokens) >= len(specials) && slices.Equal(tokens[:len(specials)], specials) {
		tokens = tokens[len(specials):]
	}
	idf := v.paddedIDF(v.IDFWeights, len(tokens))
	if err := v.vet(tokens, idf); err != nil {
		return err
	}
	v.tokens, v.idf = tokens, idf
	return nil
}

// paddedIDF gives unknown tokens the mean weight, unless they have their own.
func (v Vocabulary[T]) paddedIDF(weights []float64, tokens int) []float32 {
	if v.OutputMode != TFIDF {
		return nil
	}
	idf, mean := make([]float32, len(weights)), 0.0
	for i, weight := range weights {
		idf[i], mean = float32(weight), mean+weight/float64(len(weights))
	}
	return slices.Concat(slices.Repeat([]float32{float32(mean)}, v.NumOOVIndices+tokens-len(weights)), idf)
}

// vet refuses tokens that the layer cannot take.
func (v Vocabulary[T]) vet(tokens []T, idf []float32) error {
	size := v.specialCount() + len(tokens)
	switch {
	case len(tokens) == 0:
		return errors.New("the vocabulary has no tokens")
	case v.MaxTokens > 0 && size > v.MaxTokens:
		return fmt.Errorf("the vocabulary has %d ids, but max_tokens is %d", size, v.MaxTokens)
	case v.width > 0 && !v.PadToMaxTokens && size != v.width:
		return fmt.Errorf("the vocabulary would have %d ids, but the layer is wired with %d, which fixes the shape of its output; "+
			"make a new layer, or set max_tokens and pad_to_max_tokens", size, v.width)
	case v.OutputMode == TFIDF && len(idf) != size:
		return fmt.Errorf("the vocabulary has %d ids, but %d idf_weights", size, len(idf))
	case slices.ContainsFunc(idf, func(w float32) bool { return math.IsNaN(float64(w)) || math.IsInf(float64(w), 0) }):
		return errors.New("idf_weights must be finite")
	}
	seen := make(map[T]bool, len(tokens))
	for _, t := range tokens {
		switch {
		case seen[t]:
			return fmt.Errorf("the vocabulary has %s twice", token.Quote(t))
		case v.MaskToken != nil && t == *v.MaskToken, v.Invert && t == v.OOVToken:
			return fmt.Errorf("the vocabulary has %s, which stands for the mask or for unknown tokens, among the others", token.Quote(t))
		}
		seen[t] = true
	}
	return nil
}

// Tokens returns the token of each id, or nil if they are not known.
func (v Vocabulary[T]) Tokens() []T {
	if v.open() != nil || v.tokens == nil {
		return nil
	}
	return slices.Concat(v.specials(), v.tokens)
}

// Learn replaces the tokens with the most frequent of those that count finds. After an error nothing has changed.
func (v Vocabulary[T]) Learn(count func(*Counter[T]) error) error {
	if v.given() {
		return errors.New("was given its vocabulary, so it has nothing to learn")
	}
	if err := v.check(); err != nil {
		return err
	}
	var counter Counter[T]
	if err := count(&counter); err != nil {
		return err
	}
	reserved := []T{v.OOVToken}
	if v.MaskToken != nil {
		reserved = append(reserved, *v.MaskToken)
	}
	tokens := counter.Ranked(reserved...)
	if v.MaxTokens > 0 {
		tokens = slices.Clone(tokens[:min(len(tokens), v.MaxTokens-v.specialCount())])
	}
	idf := v.paddedIDF(counter.idf(tokens), len(tokens))
	if err := v.vet(tokens, idf); err != nil {
		return err
	}
	v.tokens, v.idf, v.learned, v.promised = tokens, idf, true, 0
	return nil
}

// Build fixes the arguments and the width of the output.
func (v Vocabulary[T]) Build() error {
	if err := v.open(); err != nil {
		return err
	}
	if v.tokens != nil {
		// The arguments may have been edited since Adapt.
		if err := v.vet(v.tokens, v.idf); err != nil {
			return err
		}
	}
	switch {
	case v.OutputMode == Int:
	case v.PadToMaxTokens:
		v.width = v.MaxTokens
	case v.tokens != nil:
		v.width = v.specialCount() + len(v.tokens)
	case v.promised > 0:
		v.width = v.promised
	default:
		return fmt.Errorf("with the output mode %s the size of the vocabulary fixes the shape of the output, so call Adapt before the layer is wired; "+
			"or give a vocabulary, or set max_tokens and pad_to_max_tokens", v.OutputMode)
	}
	v.built = true
	return nil
}

// Width returns the length of the last axis of a built layer's output, unless that is ids.
func (v Vocabulary[T]) Width() int { return v.width }

// IDF returns a weight for each element of that axis.
func (v Vocabulary[T]) IDF() []float32 {
	idf := make([]float32, v.width)
	copy(idf, v.idf)
	return idf
}

// Table returns the ids of a built layer, or nil if they are not known.
func (v Vocabulary[T]) Table() *token.Table[T] {
	if v.tokens == nil {
		return nil
	}
	table := token.Table[T]{Tokens: v.tokens, FirstBucket: v.firstBucket(), Buckets: v.NumOOVIndices}
	if v.MaskToken != nil {
		table.Mask = new(*v.MaskToken)
	}
	if v.OutputMode != Int {
		table.MaskID = token.Dropped
	}
	if hasher, _ := token.NewHasher(v.Salt); !v.Remainder {
		table.Hash = &hasher
	}
	return token.NewTable(table)
}
