package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&SGD{}, "sgd") }

// SGD is gradient descent, with momentum if asked.
type SGD struct {
	Name         string
	LearningRate float64         `default:"0.01" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Momentum float64 `min:"0" max:"1"`
	// Nesterov looks one step of momentum ahead.
	Nesterov bool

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
func (o *SGD) Slots(*engine.Variable) []engine.Slot {
	if o.Momentum == 0 {
		return nil
	}
	return []engine.Slot{{Name: momentum}}
}

// Update implements [engine.Optimizer].
func (o *SGD) Update(u *engine.Update) engine.Tensor {
	step := ops.Multiply(u.Gradient, u.LearningRate)
	if o.Momentum == 0 {
		return ops.Subtract(u.Value, step)
	}
	m := store(u, momentum, ops.Subtract(ops.Multiply(u.Slots[momentum], o.Momentum), step))
	if o.Nesterov {
		m = ops.Subtract(ops.Multiply(m, o.Momentum), step)
	}
	return ops.Add(u.Value, m)
}
