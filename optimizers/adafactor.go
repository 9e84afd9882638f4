package optimizers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Adafactor{}, "adafactor") }

// Adafactor estimates the mean square of a matrix's gradient from those of its rows and columns, and
// sizes each step relative to the weight (Shazeer and Stern, 2018).
type Adafactor struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	// Beta2Decay makes the averages forget by 1 - step^Beta2Decay.
	Beta2Decay *float64 `keras:"beta_2_decay" default:"-0.8" max:"0"`
	// Epsilon1 is added to squared gradients. Epsilon2 is the least size that a weight counts as.
	Epsilon1 float64  `keras:"epsilon_1" default:"1e-30" above:"0"`
	Epsilon2 *float64 `keras:"epsilon_2" default:"0.001" min:"0"`
	// ClipThreshold limits the root mean square of the scaled gradient.
	ClipThreshold float64 `default:"1.0" above:"0"`
	// RelativeStep asks that the rate never exceed 1/√step. As in Keras, that limit holds either way.
	RelativeStep *bool `default:"true"`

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
	rowSquares    = "r"
	columnSquares = "c"
)

// Slots implements [engine.Optimizer].
func (o *Adafactor) Slots(weight *engine.Variable) []engine.Slot {
	// A vector has no factors, but Keras saves two zeros in their place.
	rows, columns, dtype := []int{}, []int{}, engine.Int32
	if shape, rank := weight.Shape(), len(weight.Shape()); rank >= 2 {
		rows, columns, dtype = shape[:rank-1], slices.Delete(weight.Shape(), rank-2, rank-1), engine.Float32
	}
	return []engine.Slot{
		{Name: rowSquares, Shape: rows, DType: dtype}, {Name: columnSquares, Shape: columns, DType: dtype}, {Name: velocity},
	}
}

// Update implements [engine.Optimizer].
func (o *Adafactor) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	beta := ops.Subtract(1, ops.Power(u.Step, *o.Beta2Decay))
	average := func(slot string, x engine.Tensor) engine.Tensor {
		return store(u, slot, ops.Add(ops.Multiply(beta, u.Slots[slot]), ops.Multiply(ops.Subtract(1, beta), x)))
	}
	squares := ops.Add(ops.Square(u.Gradient), o.Epsilon1)
	if squares.Rank() < 2 {
		average(velocity, squares)
	} else {
		rows, columns := average(rowSquares, ops.Mean(squares, -1)), average(columnSquares, ops.Mean(squares, -2))
		shares := ops.Divide(rows, ops.Mean(rows, -1, ops.KeepDims))
		store(u, velocity, ops.Multiply(ops.ExpandDims(shares, -1), ops.ExpandDims(columns, -2)))
	}
	rms := func(x engine.Tensor) engine.Tensor { return ops.Sqrt(ops.Mean(ops.Square(x))) }
	scaled := ops.Divide(u.Gradient, ops.Sqrt(u.Slots[velocity]))
	rate := ops.Multiply(ops.Maximum(*o.Epsilon2, rms(u.Value)), ops.Minimum(u.LearningRate, ops.Rsqrt(u.Step)))
	rate = ops.Divide(rate, ops.Maximum(1, ops.Divide(rms(scaled), o.ClipThreshold)))
	return ops.Subtract(u.Value, ops.Multiply(rate, scaled))
}
