package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&CategoryEncoding{}, codec.Class{Module: "keras.layers", BeforeDecode: renameOutputMode})
}

// CategoryEncoding turns ids from 0 up to NumTokens into float32 rows of that length. Any other id fails the step.
//
// The output mode one_hot gives a row for each id, in the place of a last axis of length 1 if there is one.
// multi_hot and count take a matrix, and say for each of its rows whether or how often each id is in it. With
// count, the argument "count_weights" says what each id counts for.
type CategoryEncoding struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	NumTokens  int    `required:"true" min:"1"`
	OutputMode string `default:"multi_hot" oneof:"one_hot multi_hot count"`

	_ struct{} `fixed:"sparse=false"`
}

// Call implements [engine.Layer].
func (l *CategoryEncoding) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if x.DType() == engine.Bool {
		x = ops.Cast(x, engine.Int32)
	}
	mode, weights := codec.Filled(l).OutputMode, c.Named("count_weights")
	ids := ops.Cast(ops.CheckRange(x, l.NumTokens, "id"), engine.Int64)
	switch {
	case weights == nil:
		return encodeIDs(ids, mode, l.NumTokens)
	case mode != adapt.Count || len(weights) != 1 || x.Rank() != 2 || weights[0].Rank() != 2:
		return engine.Errorf("count_weights need the output mode count, and must be a matrix like the input, %v", x)
	}
	return ops.Sum(ops.Multiply(ops.OneHot(ids, l.NumTokens), ops.ExpandDims(weights[0], -1)), 1).WithoutMask()
}

// encodeIDs puts ids in the form that an output mode asks for. For tf_idf it counts them.
func encodeIDs(ids engine.Tensor, mode string, depth int) engine.Tensor {
	switch {
	case ids.Err() != nil || mode == adapt.Int:
		return ids.WithoutMask()
	case mode == adapt.OneHot && ids.Rank() > 1 && ids.Dim(-1) == 1:
		return ops.OneHot(ops.Squeeze(ids, -1), depth).WithoutMask()
	case mode == adapt.OneHot:
		return ops.OneHot(ids, depth).WithoutMask()
	case ids.Rank() != 2:
		// Keras would count over the batch, or along another axis than the one that it says.
		return engine.Errorf("the output mode %s needs a batch axis and one axis of tokens, but got %d axes; for one token a row, use the shape (1)",
			mode, ids.Rank())
	}
	return internals.Apply(token.Count{Depth: depth, Binary: mode == adapt.MultiHot}, ops.Cast(ids, engine.Int64)).WithoutMask()
}

// renameOutputMode accepts the names that Keras once had for two output modes.
func renameOutputMode(config *codec.Value) error {
	if name, old := oldOutputModes[config.At("output_mode").Text]; old {
		config.Set("output_mode", codec.Str(name))
	}
	return nil
}

var oldOutputModes = map[string]string{"binary": adapt.MultiHot, "tf-idf": adapt.TFIDF}
