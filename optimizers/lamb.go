package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Lamb{}, "lamb") }

// Lamb scales the step of [Adam] to the norm of each weight, which suits large batches (You et al., 2019).
type Lamb struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Beta1   *float64 `keras:"beta_1" default:"0.9" min:"0" below:"1"`
	Beta2   *float64 `keras:"beta_2" default:"0.999" min:"0" below:"1"`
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

// Slots implements [engine.Optimizer].
func (o *Lamb) Slots(*engine.Variable) []engine.Slot {
	return []engine.Slot{{Name: momentum}, {Name: velocity}}
}

// Update implements [engine.Optimizer].
func (o *Lamb) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	m := ops.Divide(approach(u, momentum, u.Gradient, 1-*o.Beta1), warmth(u, *o.Beta1))
	v := ops.Divide(approach(u, velocity, ops.Square(u.Gradient), 1-*o.Beta2), warmth(u, *o.Beta2))
	step := ops.Divide(m, ops.Add(ops.Sqrt(v), o.Epsilon))
	size, length := norm(u.Value), norm(step)
	trust := ops.Where(ops.LogicalAnd(ops.Greater(size, 0), ops.Greater(length, 0)), ops.Divide(size, length), 1.0)
	return ops.Subtract(u.Value, ops.Multiply(ops.Multiply(trust, u.LearningRate), step))
}
