package layers

import (
	"cmp"
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() { register(&MultiHeadAttention{}, &GroupQueryAttention{}) }

// MultiHeadAttention is the attention of transformers. Its inputs are the query, the value and,
// unless that is the value too, the key; the last two may also be named "value" and "key".
//
// A query attends to a key only where all of these allow it:
//
//   - the masks that the inputs carry, or in their place "query_mask", "value_mask" and "key_mask"
//   - "attention_mask", of shape (batch, queries, keys) or (batch, heads, queries, keys)
//   - the flag "use_causal_mask", which hides later steps
//   - SlidingWindow
//
// The flag "return_attention_scores" adds the weights, (batch, heads, queries, keys), as a second output.
type MultiHeadAttention struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	NumHeads int `required:"true" min:"1"`
	// KeyDim is the width of each head's queries and keys, and by default of its values.
	KeyDim   int     `required:"true" min:"1"`
	ValueDim int     `default:"null" min:"1"`
	Dropout  float64 `min:"0" below:"1"`
	UseBias  *bool   `default:"true"`
	// OutputShape replaces the query's last axis in the output.
	OutputShape []int `list:"true" min:"1"`
	// AttentionAxes are by default all but the first and the last.
	AttentionAxes []int `list:"true"`
	// SlidingWindow hides the keys that lie this many steps from the query, or more.
	SlidingWindow int `default:"null" min:"1"`
	// UseGate multiplies what each head finds by a sigmoid of a further projection of the query.
	UseGate           bool
	KernelInitializer engine.Initializer `default:"glorot_uniform"`
	BiasInitializer   engine.Initializer `default:"zeros"`

	KernelRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, BiasConstraint                        engine.Constraint
	Seed                                                    *int64

	_ struct{} `ignored:"flash_attention"`

	attentionHeads
}

// Build implements [engine.Builder].
func (l *MultiHeadAttention) Build(b *engine.Build) error {
	l.attentionHeads = attentionHeads{queryHeads: l.NumHeads, keyHeads: l.NumHeads, keyDim: l.KeyDim, valueDim: cmp.Or(l.ValueDim, l.KeyDim)}
	err := l.build(b, codec.Filled(l), "")
	if err == nil {
		// Its output is this layer's, which is penalized already.
		l.output.ActivityRegularizer = nil
	}
	return err
}

// GroupQueryAttention is [MultiHeadAttention] over (batch, steps, features) in which groups of
// query heads share a head of keys and values.
type GroupQueryAttention struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	HeadDim           int     `required:"true" min:"1"`
	NumQueryHeads     int     `required:"true" min:"1"`
	NumKeyValueHeads  int     `required:"true" min:"1"`
	Dropout           float64 `min:"0" below:"1"`
	UseBias           *bool   `default:"true"`
	SlidingWindow     int     `default:"null" min:"1"`
	UseGate           bool
	KernelInitializer engine.Initializer `default:"glorot_uniform"`
	BiasInitializer   engine.Initializer `default:"zeros"`

	KernelRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, BiasConstraint                        engine.Constraint
	Seed                                                    *int64

	_ struct{} `ignored:"flash_attention"`

	attentionHeads
}

// Build implements [engine.Builder].
func (l *GroupQueryAttention) Build(b *engine.Build) error {
	switch {
	case l.NumQueryHeads%l.NumKeyValueHeads != 0:
		return fmt.Errorf("num_query_heads must be a multiple of num_key_value_heads, but they are %d and %d", l.NumQueryHeads, l.NumKeyValueHeads)
	case b.Input().Rank() != 3:
		return fmt.Errorf("needs a query of shape (batch, steps, features), but got %v", b.Input())
	}
	l.attentionHeads = attentionHeads{queryHeads: l.NumQueryHeads, keyHeads: l.NumKeyValueHeads, keyDim: l.HeadDim, valueDim: l.HeadDim}
	return l.build(b, codec.Filled(l), "_")
}
