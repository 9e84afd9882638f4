package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/optimize"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&ScheduleFreeAdamW{}, "schedulefreeadamw") }

// ScheduleFreeAdamW needs no decaying rate: it takes scaled gradient steps on a copy of each weight,
// and keeps the weight between that copy and its running mean (Defazio et al., 2024).
type ScheduleFreeAdamW struct {
	Name         string
	LearningRate float64         `default:"0.0025" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	// Beta1 is the mean's share of the weight.
	Beta1   float64  `keras:"beta_1" default:"0.9" above:"0" max:"1"`
	Beta2   *float64 `keras:"beta_2" default:"0.999" min:"0" below:"1"`
	Epsilon float64  `default:"1e-8" above:"0"`
	// WarmupSteps raises the rate evenly over that many updates.
	WarmupSteps int `min:"0"`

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
func (o *ScheduleFreeAdamW) Slots(weight *engine.Variable) []engine.Slot {
	return []engine.Slot{{Name: momentum, Initializer: optimize.CopyOf(weight)}, {Name: velocity}}
}

// Update implements [engine.Optimizer].
func (o *ScheduleFreeAdamW) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	rate, copyShare := u.LearningRate, 1-rounded(o.Beta1)
	if o.WarmupSteps > 0 {
		rate = ops.Multiply(rate, ops.Minimum(ops.Divide(u.Step, o.WarmupSteps), 1))
	}
	mean := ops.Divide(ops.Subtract(u.Value, ops.Multiply(copyShare, u.Slots[momentum])), o.Beta1)
	v := approach(u, velocity, ops.Square(u.Gradient), 1-rounded(*o.Beta2))
	root := ops.Add(ops.Sqrt(ops.Divide(v, warmth(u, *o.Beta2))), o.Epsilon)
	moved := store(u, momentum, ops.Subtract(u.Slots[momentum], ops.Divide(ops.Multiply(rate, u.Gradient), root)))

	share := ops.Divide(1, u.Step)
	mean = ops.Add(ops.Multiply(ops.Subtract(1, share), mean), ops.Multiply(share, moved))
	return ops.Add(ops.Multiply(copyShare, moved), ops.Multiply(o.Beta1, mean))
}
