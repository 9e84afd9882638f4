package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Adamax{}, "adamax") }

// Adamax is [Adam] with a fading maximum of the gradient's magnitude in place of its mean square.
type Adamax struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Beta1   *float64 `keras:"beta_1" default:"0.9" min:"0" below:"1"`
	Beta2   *float64 `keras:"beta_2" default:"0.999" min:"0" max:"1"`
	Epsilon float64  `default:"1e-7" above:"0"`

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

const greatestGradient = "norm"

// Slots implements [engine.Optimizer].
func (o *Adamax) Slots(*engine.Variable) []engine.Slot {
	return []engine.Slot{{Name: momentum}, {Name: greatestGradient}}
}

// Update implements [engine.Optimizer].
func (o *Adamax) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	m := approach(u, momentum, u.Gradient, 1-*o.Beta1)
	peak := store(u, greatestGradient, ops.Maximum(ops.Multiply(*o.Beta2, u.Slots[greatestGradient]), ops.Abs(u.Gradient)))
	return ops.Subtract(u.Value, ops.Divide(ops.Multiply(u.LearningRate, m), ops.Multiply(warmth(u, *o.Beta1), ops.Add(peak, o.Epsilon))))
}
