package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&Activation{}, &ReLU{}, &PReLU{}, &ELU{}, &Softmax{})
	codec.MustRegister[engine.Layer](&LeakyReLU{}, codec.Class{Module: "keras.layers", BeforeDecode: renameLeakyAlpha})
}

// Activation applies an activation function.
type Activation struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Activation ActivationName `required:"true" null:"linear"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Activation) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return l.Activation.apply(x)
}

// ReLU is x above Threshold, up to MaxValue, and NegativeSlope * (x - Threshold) elsewhere.
type ReLU struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	MaxValue      *float64 `min:"0"`
	NegativeSlope float64  `min:"0"`
	Threshold     float64  `min:"0"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *ReLU) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	x = ops.Cast(x, engine.Float32)
	y := ops.Relu(x)
	switch {
	case l.Threshold != 0:
		y = ops.Where(ops.LessEqual(x, l.Threshold), 0.0, x)
	case l.MaxValue == nil && l.NegativeSlope != 0:
		return leakyRelu(x, l.NegativeSlope)
	}
	if l.MaxValue != nil {
		y = ops.Where(ops.GreaterEqual(y, *l.MaxValue), *l.MaxValue, y)
	}
	if l.NegativeSlope != 0 {
		y = ops.Subtract(y, ops.Multiply(ops.Relu(ops.Subtract(l.Threshold, x)), l.NegativeSlope))
	}
	return y
}

// LeakyReLU is x where that is positive, and NegativeSlope * x elsewhere.
type LeakyReLU struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	NegativeSlope *float64 `default:"0.3" min:"0"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *LeakyReLU) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return leakyRelu(x, *codec.Filled(l).NegativeSlope)
}

// renameLeakyAlpha accepts the earlier name of the slope, as Keras does.
func renameLeakyAlpha(config *codec.Value) error {
	if alpha, ok := config.Get("alpha"); ok && config.At("negative_slope").Kind == codec.Null {
		config.Delete("alpha")
		config.Set("negative_slope", alpha)
	}
	return nil
}

// PReLU is a [LeakyReLU] that learns a slope for each element of a row.
type PReLU struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	AlphaInitializer engine.Initializer `default:"zeros"`
	AlphaRegularizer engine.Regularizer
	AlphaConstraint  engine.Constraint
	// SharedAxes have one slope along their whole length: 1 and 2 give an image one for each channel.
	SharedAxes []int `list:"true" min:"1"`

	alpha *engine.Variable
}

func (l *PReLU) slopeShape(x engine.Tensor) ([]int, error) {
	shape := x.Shape()
	for _, axis := range l.SharedAxes {
		if axis >= len(shape) {
			return nil, fmt.Errorf("shared_axes has %d, but the input is %v", axis, x)
		}
		shape[axis] = 1
	}
	if len(shape) == 0 || slices.ContainsFunc(shape[1:], func(n int) bool { return n < 0 }) {
		return nil, fmt.Errorf("needs to know the length of each axis after the first that is not in shared_axes, but got %v", x)
	}
	return shape[1:], nil
}

// Build implements [engine.Builder].
func (l *PReLU) Build(b *engine.Build) error {
	shape, err := l.slopeShape(b.Input())
	if err != nil {
		return err
	}
	l.alpha = b.AddWeight(engine.Weight{
		Name: "alpha", Shape: shape,
		Initializer: codec.Filled(l).AlphaInitializer, Regularizer: l.AlphaRegularizer, Constraint: l.AlphaConstraint,
	})
	return nil
}

// Call implements [engine.Layer].
func (l *PReLU) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if shape, err := l.slopeShape(x); err != nil || !slices.Equal(shape, l.alpha.Shape()) {
		return engine.Errorf("has slopes of shape %v, which do not fit %v", l.alpha.Shape(), x)
	}
	x = ops.Cast(x, engine.Float32)
	return ops.Subtract(ops.Relu(x), ops.Multiply(ops.Relu(ops.Negative(x)), c.Read(l.alpha)))
}

// ELU is x where that is positive, and Alpha * (exp(x) - 1) elsewhere.
type ELU struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Alpha *float64 `default:"1.0"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *ELU) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return elu(x, *codec.Filled(l).Alpha)
}

// Softmax turns scores into probabilities that add up to 1 over the given axes together. Masked
// elements take no part, and become 0.
type Softmax struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Axis []int `default:"-1"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Softmax) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	axes, err := axesFromFront(x, codec.Filled(l).Axis...)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	if x.Mask().IsZero() {
		return softmaxOver(x, axes)
	}
	const negligibleScore = -1e9
	mask := maskOfElements(x)
	return ops.Where(mask, softmaxOver(ops.Where(mask, x, negligibleScore), axes), 0.0)
}

func softmaxOver(x engine.Tensor, axes []int) engine.Tensor {
	if len(axes) == 1 {
		return ops.Softmax(x, axes[0])
	}
	kept := axesKept(axes)
	powers := ops.Exp(ops.Subtract(x, ops.StopGradient(ops.Max(x, kept...))))
	return ops.Divide(powers, ops.Sum(powers, kept...))
}
