package optimizers

import (
	"github.com/argali-ml/argali/engine"
)

func init() { register(&AdamW{}, "adamw") }

// AdamW is [Adam] with weight decay by default (Loshchilov and Hutter, 2019).
type AdamW struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	Beta1   *float64 `keras:"beta_1" default:"0.9" min:"0" below:"1"`
	Beta2   *float64 `keras:"beta_2" default:"0.999" min:"0" below:"1"`
	Epsilon float64  `default:"1e-7" above:"0"`
	// AMSGrad divides by the greatest velocity so far, not by the current one.
	AMSGrad bool `keras:"amsgrad"`

	WeightDecay               *float64 `default:"0.004" min:"0"`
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
func (o *AdamW) Slots(weight *engine.Variable) []engine.Slot { return o.adam().Slots(weight) }

// Update implements [engine.Optimizer].
func (o *AdamW) Update(u *engine.Update) engine.Tensor { return o.adam().Update(u) }

func (o *AdamW) adam() *Adam {
	return &Adam{Beta1: o.Beta1, Beta2: o.Beta2, Epsilon: o.Epsilon, AMSGrad: o.AMSGrad}
}
