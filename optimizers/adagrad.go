package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Adagrad{}, "adagrad") }

// Adagrad divides the gradient by the root of the sum of all its squares so far, so that weights
// which seldom have one take larger steps (Duchi et al., 2011).
type Adagrad struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	InitialAccumulatorValue *float64 `default:"0.1" min:"0"`
	Epsilon                 float64  `default:"1e-7" above:"0"`

	WeightDecay               float64  `default:"null" min:"0"`
	ExcludeFromWeightDecay    []string `omit:"zero"`
	ClipNorm                  float64  `keras:"clipnorm" default:"null" min:"0"`
	ClipValue                 float64  `keras:"clipvalue" default:"null" min:"0"`
	GlobalClipNorm            float64  `keras:"global_clipnorm" default:"null" min:"0"`
	UseEMA                    bool
	EMAMomentum               *float64 `default:"0.99" min:"0" max:"1"`
	EMAOverwriteFrequency     int      `default:"null" min:"1"`
	GradientAccumulationSteps int      `default:"null" min:"2"`

	_ struct{} `fixed:"loss_scale_factor=null"`
}

// Slots implements [engine.Optimizer].
func (o *Adagrad) Slots(*engine.Variable) []engine.Slot {
	return []engine.Slot{{Name: accumulator, Initializer: constant(*codec.Filled(o).InitialAccumulatorValue)}}
}

// Update implements [engine.Optimizer].
func (o *Adagrad) Update(u *engine.Update) engine.Tensor {
	squares := store(u, accumulator, ops.Add(u.Slots[accumulator], ops.Square(u.Gradient)))
	root := ops.Sqrt(ops.Add(squares, codec.Filled(o).Epsilon))
	return ops.Subtract(u.Value, ops.Divide(ops.Multiply(u.LearningRate, u.Gradient), root))
}
