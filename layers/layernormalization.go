package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&LayerNormalization{}, &GroupNormalization{}, &RMSNormalization{}, &UnitNormalization{})
}

// LayerNormalization gives each row a mean of 0 and a variance of 1 along some axes, then scales
// and shifts it. It does the same in training and outside.
type LayerNormalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Axis          []int   `default:"-1" list:"true"`
	Epsilon       float64 `default:"0.001" above:"0"`
	Center, Scale *bool   `default:"true"`
	// RMSScaling divides by the deviation without taking off the mean, and always scales but never
	// shifts. Keras keeps it for old files; new models want [RMSNormalization].
	RMSScaling       bool               `keras:"rms_scaling"`
	BetaInitializer  engine.Initializer `default:"zeros"`
	GammaInitializer engine.Initializer `default:"ones"`

	BetaRegularizer, GammaRegularizer engine.Regularizer
	BetaConstraint, GammaConstraint   engine.Constraint

	features featureAxes
	affine   affineWeights
}

// Build implements [engine.Builder].
func (l *LayerNormalization) Build(b *engine.Build) (err error) {
	args := codec.Filled(l)
	if l.features, err = newFeatureAxes(b.Input(), args.Axis...); err != nil {
		return err
	}
	if l.RMSScaling {
		args.Center, args.Scale = new(false), new(true)
	}
	l.affine = newAffineWeights(b, args, l.features.shape)
	return nil
}

// Call implements [engine.Layer].
func (l *LayerNormalization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	axes, spread, err := l.features.of(x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	epsilon := codec.Filled(l).Epsilon
	centered, factor := standardizeAlong(x, axes, epsilon)
	if l.RMSScaling {
		centered = x
	}
	y := l.affine.shift(c, l.affine.scale(c, ops.Multiply(centered, factor), spread), spread)
	if l.RMSScaling || !slices.Equal(axes, []int{x.Rank() - 1}) {
		return y
	}
	return fuse(prim.LayerNorm{Epsilon: float32(epsilon)}, l.affine.operands(c, x, l.features.shape), y)[0]
}

// standardizeAlong returns x less its mean, and the factor that gives that a variance of 1.
func standardizeAlong(x engine.Tensor, axes []int, epsilon float64) (centered, factor engine.Tensor) {
	centered = ops.Subtract(x, ops.Mean(x, axesKept(axes)...))
	return centered, inverseRMS(centered, axes, epsilon)
}

func inverseRMS(x engine.Tensor, axes []int, epsilon float64) engine.Tensor {
	return ops.Rsqrt(ops.Add(ops.Mean(ops.Square(ops.Cast(x, engine.Float32)), axesKept(axes)...), epsilon))
}

// GroupNormalization cuts the channels into groups, gives each group of each row a mean of 0 and a
// variance of 1, then scales and shifts each channel. As in Keras, masked steps count too.
type GroupNormalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Groups must divide the channels; -1 makes a group of each, which is instance normalization.
	Groups           int                `default:"32" min:"-1"`
	Axis             int                `default:"-1"`
	Epsilon          float64            `default:"0.001" above:"0"`
	Center, Scale    *bool              `default:"true"`
	BetaInitializer  engine.Initializer `default:"zeros"`
	GammaInitializer engine.Initializer `default:"ones"`

	BetaRegularizer, GammaRegularizer engine.Regularizer
	BetaConstraint, GammaConstraint   engine.Constraint

	features featureAxes
	affine   affineWeights
}

// Build implements [engine.Builder].
func (l *GroupNormalization) Build(b *engine.Build) (err error) {
	args := codec.Filled(l)
	if l.features, err = newFeatureAxes(b.Input(), args.Axis); err != nil {
		return err
	}
	if channels := l.features.shape[0]; channels%args.Groups != 0 {
		return fmt.Errorf("groups, %d, must divide the %d channels of %v", args.Groups, channels, b.Input())
	}
	l.affine = newAffineWeights(b, args, l.features.shape)
	return nil
}

// Call implements [engine.Layer].
func (l *GroupNormalization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	axes, spread, err := l.features.of(x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	args, axis, channels := codec.Filled(l), axes[0], l.features.shape[0]
	if axis == 0 {
		return engine.Errorf("axis %d is the batch axis of %v", args.Axis, x)
	}
	if args.Groups < 0 {
		args.Groups = channels
	}
	grouped := ops.Reshape(x, slices.Replace(x.Shape(), axis, axis+1, args.Groups, channels/args.Groups)...)
	standard := ops.Multiply(standardizeAlong(grouped, axesExcept(x.Rank()+1, 0, axis), args.Epsilon))
	return l.affine.shift(c, l.affine.scale(c, ops.Reshape(standard, x.Shape()...), spread), spread)
}

// RMSNormalization divides each row by its root mean square along some axes, then scales it. As in
// Keras, it drops the mask.
type RMSNormalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Axis    []int   `default:"-1" list:"true"`
	Epsilon float64 `default:"1e-6" above:"0"`

	features featureAxes
	scale    *engine.Variable
}

// Build implements [engine.Builder].
func (l *RMSNormalization) Build(b *engine.Build) (err error) {
	if l.features, err = newFeatureAxes(b.Input(), codec.Filled(l).Axis...); err != nil {
		return err
	}
	l.scale = b.AddWeight(engine.Weight{Name: "scale", Shape: l.features.shape, Initializer: &initializers.Ones{}})
	return nil
}

// Call implements [engine.Layer].
func (l *RMSNormalization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	axes, spread, err := l.features.of(x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	y := ops.Multiply(x, inverseRMS(x, axes, codec.Filled(l).Epsilon))
	return ops.Multiply(y, ops.Reshape(c.Read(l.scale), spread...)).WithoutMask()
}

// UnitNormalization gives each row a Euclidean length of 1 along some axes. Zeros stay zeros.
type UnitNormalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Axis []int `default:"-1"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *UnitNormalization) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	axes, err := axesFromFront(x, codec.Filled(l).Axis...)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return ops.Normalize(x, 1e-12, axes...)
}
