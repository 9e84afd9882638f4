package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Nadam{}, "nadam") }

// Nadam is [Adam] with Nesterov momentum, which grows towards Beta1 (Dozat, 2016).
type Nadam struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Beta1   *float64 `keras:"beta_1" default:"0.9" min:"0" max:"1"`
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

const momentumProduct = "u_product"

// Slots implements [engine.Optimizer].
func (o *Nadam) Slots(*engine.Variable) []engine.Slot {
	return []engine.Slot{
		{Name: momentum}, {Name: velocity},
		{Name: momentumProduct, Shape: []int{}, Initializer: constant(1), Shared: true, Group: 1},
	}
}

// Update implements [engine.Optimizer].
func (o *Nadam) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	betaAt := func(step engine.Tensor) engine.Tensor {
		return ops.Multiply(*o.Beta1, ops.Subtract(1, ops.Multiply(0.5, ops.Power(0.96, step))))
	}
	now, next := betaAt(u.Step), betaAt(ops.Add(u.Step, 1))
	product := store(u, momentumProduct, ops.Multiply(u.Slots[momentumProduct], now))

	m := approach(u, momentum, u.Gradient, 1-rounded(*o.Beta1))
	v := approach(u, velocity, ops.Square(u.Gradient), 1-rounded(*o.Beta2))
	ahead := ops.Add(
		ops.Multiply(m, ops.Divide(next, ops.Subtract(1, ops.Multiply(product, next)))),
		ops.Multiply(u.Gradient, ops.Divide(ops.Subtract(1, now), ops.Subtract(1, product))))
	root := ops.Add(ops.Sqrt(ops.Divide(v, warmth(u, *o.Beta2))), o.Epsilon)
	return ops.Subtract(u.Value, ops.Divide(ops.Multiply(ahead, u.LearningRate), root))
}
