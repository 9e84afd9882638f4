package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Embedding{}) }

// Embedding looks up a learned vector for each id. An id that is not a whole number from 0 to
// InputDim-1 fails the step with an error that names it.
type Embedding struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	InputDim              int                `required:"true" min:"1"`
	OutputDim             int                `required:"true" min:"1"`
	EmbeddingsInitializer engine.Initializer `default:"uniform"`
	EmbeddingsRegularizer engine.Regularizer
	ActivityRegularizer   engine.Regularizer
	EmbeddingsConstraint  engine.Constraint
	// MaskZero takes id 0 for padding, which later layers, losses and metrics then leave out.
	MaskZero bool

	_ struct{} `fixed:"weights=null lora_rank=null lora_alpha=null quantization_config=null" ignored:"input_length"`

	embeddings *engine.Variable
}

// Build implements [engine.Builder].
func (l *Embedding) Build(b *engine.Build) error {
	l.embeddings = b.AddWeight(engine.Weight{
		Name: "embeddings", Shape: []int{l.InputDim, l.OutputDim},
		Initializer: codec.Filled(l).EmbeddingsInitializer, Regularizer: l.EmbeddingsRegularizer, Constraint: l.EmbeddingsConstraint,
	})
	return nil
}

// Call implements [engine.Layer].
func (l *Embedding) Call(c *engine.Call, ids engine.Tensor) engine.Tensor {
	if ids.DType() == engine.String {
		return engine.Errorf("needs ids, but got %v; put a StringLookup or a TextVectorization before it", ids)
	}
	vectors := ops.Take(c.Read(l.embeddings), ops.Cast(ops.CheckRange(ids, l.InputDim, "id"), engine.Int32), 0)
	if !l.MaskZero {
		return vectors.WithoutMask()
	}
	return vectors.WithMask(ops.NotEqual(ids, 0))
}
