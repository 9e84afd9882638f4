package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Lion{}, "lion") }

// Lion steps by the sign of a blend of momentum and gradient, so it wants a smaller rate than [Adam]
// (Chen et al., 2023).
type Lion struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	// Beta1 is the momentum's share of the blend, and Beta2 how much of it lasts to the next step.
	Beta1 float64  `keras:"beta_1" default:"0.9" above:"0" max:"1"`
	Beta2 *float64 `keras:"beta_2" default:"0.99" min:"0" max:"1"`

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
func (o *Lion) Slots(*engine.Variable) []engine.Slot { return []engine.Slot{{Name: momentum}} }

// Update implements [engine.Optimizer].
func (o *Lion) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	// Both results come from one difference, which keeps them in one pass over memory.
	m := u.Slots[momentum]
	gap := ops.Subtract(u.Gradient, m)
	blend := ops.Add(m, ops.Multiply(gap, 1-rounded(o.Beta1)))
	store(u, momentum, ops.Add(m, ops.Multiply(gap, 1-rounded(*o.Beta2))))
	return ops.Subtract(u.Value, ops.Multiply(u.LearningRate, ops.Sign(blend)))
}
