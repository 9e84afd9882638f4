package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Adadelta{}, "adadelta") }

// Adadelta scales the gradient by the ratio of the recent steps to the recent gradients, whose moving
// averages forget by Rho (Zeiler, 2012). The paper has a LearningRate of 1.
type Adadelta struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Rho     *float64 `default:"0.95" min:"0" max:"1"`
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

const (
	squaredGradients = "accumulated_grad"
	squaredSteps     = "accumulated_delta_var"
)

// Slots implements [engine.Optimizer].
func (o *Adadelta) Slots(*engine.Variable) []engine.Slot {
	return []engine.Slot{{Name: squaredGradients}, {Name: squaredSteps}}
}

// Update implements [engine.Optimizer].
func (o *Adadelta) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	root := func(x engine.Tensor) engine.Tensor { return ops.Sqrt(ops.Add(x, o.Epsilon)) }
	gradients := decay(u, squaredGradients, ops.Square(u.Gradient), *o.Rho)
	step := ops.Divide(ops.Multiply(root(u.Slots[squaredSteps]), u.Gradient), root(gradients))
	decay(u, squaredSteps, ops.Square(step), *o.Rho)
	return ops.Subtract(u.Value, ops.Multiply(u.LearningRate, step))
}
