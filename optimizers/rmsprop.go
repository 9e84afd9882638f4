package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&RMSprop{}, "rmsprop") }

// RMSprop divides the gradient by the root of a moving average of its square, which forgets by Rho.
type RMSprop struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Rho      *float64 `default:"0.9" min:"0" max:"1"`
	Momentum float64  `min:"0"`
	Epsilon  float64  `default:"1e-7" above:"0"`
	// Centered divides by the gradient's deviation instead.
	Centered bool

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

const averageGradient = "average_gradient"

// Slots implements [engine.Optimizer].
func (o *RMSprop) Slots(*engine.Variable) []engine.Slot {
	slots := []engine.Slot{{Name: velocity}}
	if o.Momentum > 0 {
		slots = append(slots, engine.Slot{Name: momentum, Group: 1})
	}
	if o.Centered {
		slots = append(slots, engine.Slot{Name: averageGradient, Group: 2})
	}
	return slots
}

// Update implements [engine.Optimizer].
func (o *RMSprop) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	spread := decay(u, velocity, ops.Square(u.Gradient), *o.Rho)
	if o.Centered {
		spread = ops.Subtract(spread, ops.Square(decay(u, averageGradient, u.Gradient, *o.Rho)))
	}
	step := ops.Divide(ops.Multiply(u.LearningRate, u.Gradient), ops.Sqrt(ops.Add(spread, o.Epsilon)))
	if o.Momentum > 0 {
		step = store(u, momentum, ops.Add(ops.Multiply(o.Momentum, u.Slots[momentum]), step))
	}
	return ops.Subtract(u.Value, step)
}
