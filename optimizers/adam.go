package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Adam{}, "adam") }

// Adam scales each step by moving averages of the gradient and of its square, which forget by Beta1
// and Beta2 (Kingma and Ba, 2014).
type Adam struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Beta1   *float64 `keras:"beta_1" default:"0.9" min:"0" below:"1"`
	Beta2   *float64 `keras:"beta_2" default:"0.999" min:"0" below:"1"`
	Epsilon float64  `default:"1e-7" above:"0"`
	// AMSGrad divides by the greatest velocity so far, not by the current one.
	AMSGrad bool `keras:"amsgrad"`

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

const greatestVelocity = "velocity_hat"

// Slots implements [engine.Optimizer].
func (o *Adam) Slots(*engine.Variable) []engine.Slot {
	slots := []engine.Slot{{Name: momentum}, {Name: velocity}}
	if o.AMSGrad {
		slots = append(slots, engine.Slot{Name: greatestVelocity, Group: 1})
	}
	return slots
}

// Update implements [engine.Optimizer].
func (o *Adam) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	rate := ops.Divide(ops.Multiply(u.LearningRate, ops.Sqrt(warmth(u, *o.Beta2))), warmth(u, *o.Beta1))
	// The processor has one loop for these steps in this order: see matchAdam in internal/cpu.
	m := approach(u, momentum, u.Gradient, 1-*o.Beta1)
	v := approach(u, velocity, ops.Square(u.Gradient), 1-*o.Beta2)
	if o.AMSGrad {
		v = store(u, greatestVelocity, ops.Maximum(u.Slots[greatestVelocity], v))
	}
	return ops.Subtract(u.Value, ops.Divide(ops.Multiply(m, rate), ops.Add(ops.Sqrt(v), o.Epsilon)))
}
