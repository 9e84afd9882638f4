package layers

import (
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/ops"
)

// adaptLayer runs the work of a layer's Adapt, and has the models that hold the layer trace it anew.
func adaptLayer(layer engine.Layer, learn func() error) error {
	if internals.IsNil(layer) {
		return fmt.Errorf("a nil %T was adapted", layer)
	}
	if err := internals.CheckIntact(layer); err != nil {
		return err
	}
	err := codec.Validate(layer)
	if err == nil {
		err = learn()
	}
	if err != nil {
		return fmt.Errorf("adapting %s: %w", internals.Describe(layer), err)
	}
	internals.Revise(layer)
	return nil
}

// lookupLayer is a layer with a vocabulary.
type lookupLayer[T token.Token] interface {
	engine.Layer
	vocabulary() adapt.Vocabulary[T]
}

// registerLookup registers a layer whose config tells of its vocabulary. read and write, which may be nil,
// adjust its other keys.
func registerLookup[T token.Token](prototype func() lookupLayer[T], read func(*codec.Value) error, write func(*codec.Value)) {
	decode := func(d *codec.Decoder, config codec.Value) (any, error) {
		l := prototype()
		if size, ok := config.At("vocabulary_size").Int(); ok && size > 0 {
			l.vocabulary().Promise(size)
		}
		config.Delete("vocabulary_size")
		if path := config.At("vocabulary"); path.Kind == codec.String {
			config.Delete("vocabulary")
			config.Set("vocabulary_file", path)
		}
		return l, d.Decode(config, l)
	}
	describe := func(object any, config *codec.Value) error {
		if write != nil {
			write(config)
		}
		return object.(lookupLayer[T]).vocabulary().Describe(config)
	}
	codec.MustRegister[engine.Layer](prototype(), codec.Class{Module: "keras.layers", BeforeDecode: read, Decode: decode, AfterEncode: describe})
}

func buildLookup[T token.Token](l lookupLayer[T]) error {
	v := l.vocabulary()
	internals.SetKeeper(l, v)
	return v.Build()
}

// lookUp gives the output of a lookup layer for tokens or, if it is inverted, for ids.
func lookUp[T token.Token](v adapt.Vocabulary[T], x engine.Tensor) engine.Tensor {
	if v.Invert {
		return internals.Apply(token.ReverseLookup[T]{Table: v.Table(), Unknown: v.OOVToken}, wholeNumbers(x, -1)).WithoutMask()
	}
	return weighByIDF(v, encodeIDs(internals.Apply(token.Lookup[T]{Table: v.Table()}, x), v.OutputMode, v.Width()))
}

func weighByIDF[T token.Token](v adapt.Vocabulary[T], counts engine.Tensor) engine.Tensor {
	if v.OutputMode == adapt.TFIDF {
		counts = ops.Multiply(counts, ops.Vector(v.IDF()...))
	}
	return counts.WithoutMask()
}

// wholeNumbers casts x to int64, with missing in the place of NaN.
func wholeNumbers(x engine.Tensor, missing int64) engine.Tensor {
	if x.DType() != engine.Float32 {
		return ops.Cast(x, engine.Int64)
	}
	return ops.Where(ops.Equal(x, x), ops.Cast(x, engine.Int64), ops.Scalar(missing))
}
