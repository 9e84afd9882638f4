package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Ftrl{}, "ftrl") }

// Ftrl is "follow the regularized leader", for wide and sparse linear models (McMahan et al., 2013).
type Ftrl struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	// LearningRatePower says how the rate falls as squared gradients add up; 0 keeps it fixed.
	LearningRatePower        *float64 `default:"-0.5" max:"0"`
	InitialAccumulatorValue  *float64 `default:"0.1" min:"0"`
	L1RegularizationStrength float64  `keras:"l1_regularization_strength" min:"0"`
	L2RegularizationStrength float64  `keras:"l2_regularization_strength" min:"0"`
	// L2ShrinkageRegularizationStrength adds the gradient of an L2 penalty, which does not slow the rate.
	L2ShrinkageRegularizationStrength float64 `keras:"l2_shrinkage_regularization_strength" min:"0"`
	// Beta damps the first steps.
	Beta float64 `min:"0"`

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

const linear = "linear"

// Slots implements [engine.Optimizer].
func (o *Ftrl) Slots(*engine.Variable) []engine.Slot {
	return []engine.Slot{{Name: accumulator, Initializer: constant(*codec.Filled(o).InitialAccumulatorValue)}, {Name: linear}}
}

// Update implements [engine.Optimizer].
func (o *Ftrl) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	// The formulas divide by the rate. At 0, where a warm-up starts, the weight and its sums stand still.
	moving := ops.Greater(u.LearningRate, 0)
	squares := ops.Add(u.Slots[accumulator], ops.Square(u.Gradient))
	before, after := o.slowness(u.Slots[accumulator]), o.slowness(squares)
	gradient := u.Gradient
	if o.L2ShrinkageRegularizationStrength != 0 {
		gradient = ops.Add(gradient, ops.Multiply(2*o.L2ShrinkageRegularizationStrength, u.Value))
	}
	pull := ops.Multiply(ops.Divide(ops.Subtract(after, before), u.LearningRate), u.Value)
	sum := ops.Add(u.Slots[linear], ops.Subtract(gradient, pull))
	store(u, accumulator, ops.Where(moving, squares, u.Slots[accumulator]))
	store(u, linear, ops.Where(moving, sum, u.Slots[linear]))

	l1 := o.L1RegularizationStrength
	l2 := ops.Add(2*o.L2RegularizationStrength, ops.Divide(o.Beta, u.LearningRate))
	curvature := ops.Add(ops.Divide(after, u.LearningRate), l2)
	return ops.Where(moving, ops.DivideNoNaN(ops.Subtract(ops.Clip(sum, -l1, l1), sum), curvature), u.Value)
}

func (o *Ftrl) slowness(squares engine.Tensor) engine.Tensor {
	if *o.LearningRatePower == -0.5 {
		return ops.Sqrt(squares)
	}
	return ops.Power(squares, -*o.LearningRatePower)
}
