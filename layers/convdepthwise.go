package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&DepthwiseConv1D{}, &DepthwiseConv2D{}, &SeparableConv1D{}, &SeparableConv2D{}) }

// DepthwiseConv2D convolves each channel of an image on its own. Its other fields are those of [Conv2D].
type DepthwiseConv2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	KernelSize []int  `required:"true" min:"1"`
	Strides    []int  `default:"1" min:"1"`
	Padding    string `default:"valid" oneof:"valid same"`
	// DepthMultiplier is the number of channels that each channel of the input gives.
	DepthMultiplier      int                `default:"1" min:"1"`
	DataFormat           string             `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	DilationRate         []int              `default:"1" min:"1"`
	Activation           ActivationName     `default:"linear" null:"linear"`
	UseBias              *bool              `default:"true"`
	DepthwiseInitializer engine.Initializer `default:"glorot_uniform"`
	BiasInitializer      engine.Initializer `default:"zeros"`

	DepthwiseRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	DepthwiseConstraint, BiasConstraint                        engine.Constraint

	conv convolution
}

// DepthwiseConv1D is [DepthwiseConv2D], with the same fields, for sequences.
type DepthwiseConv1D DepthwiseConv2D

// Build implements [engine.Builder].
func (l *DepthwiseConv1D) Build(b *engine.Build) error { return (*DepthwiseConv2D)(l).build(b, 1) }

// Call implements [engine.Layer].
func (l *DepthwiseConv1D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return (*DepthwiseConv2D)(l).call(c, x)
}

// Build implements [engine.Builder].
func (l *DepthwiseConv2D) Build(b *engine.Build) error { return l.build(b, 2) }

// Call implements [engine.Layer].
func (l *DepthwiseConv2D) Call(c *engine.Call, x engine.Tensor) engine.Tensor { return l.call(c, x) }

func (l *DepthwiseConv2D) build(b *engine.Build, rank int) (err error) {
	args, own := convArgumentsOf(l), codec.Filled(l)
	if l.conv, err = args.start(b, rank); err != nil {
		return err
	}
	l.conv.kernel = b.AddWeight(engine.Weight{
		Name: "kernel", Shape: l.conv.kernelShape(l.conv.channels, own.DepthMultiplier),
		Initializer: own.DepthwiseInitializer, Regularizer: l.DepthwiseRegularizer, Constraint: l.DepthwiseConstraint,
	})
	l.conv.bias = args.addBias(b, l.conv.channels*own.DepthMultiplier)
	return nil
}

func (l *DepthwiseConv2D) call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return l.conv.apply(c, x, ops.DepthwiseConv)
}

// SeparableConv2D is a [DepthwiseConv2D] followed by a 1 by 1 convolution that mixes the channels into
// Filters. The bias and the activation come after both.
type SeparableConv2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Filters              int                `required:"true" min:"1"`
	KernelSize           []int              `required:"true" min:"1"`
	Strides              []int              `default:"1" min:"1"`
	Padding              string             `default:"valid" oneof:"valid same"`
	DataFormat           string             `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	DilationRate         []int              `default:"1" min:"1"`
	DepthMultiplier      int                `default:"1" min:"1"`
	Activation           ActivationName     `default:"linear" null:"linear"`
	UseBias              *bool              `default:"true"`
	DepthwiseInitializer engine.Initializer `default:"glorot_uniform"`
	PointwiseInitializer engine.Initializer `default:"glorot_uniform"`
	BiasInitializer      engine.Initializer `default:"zeros"`

	DepthwiseRegularizer, PointwiseRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	DepthwiseConstraint, PointwiseConstraint, BiasConstraint                         engine.Constraint

	conv      convolution
	pointwise *engine.Variable
}

// SeparableConv1D is [SeparableConv2D], with the same fields, for sequences.
type SeparableConv1D SeparableConv2D

// Build implements [engine.Builder].
func (l *SeparableConv1D) Build(b *engine.Build) error { return (*SeparableConv2D)(l).build(b, 1) }

// Call implements [engine.Layer].
func (l *SeparableConv1D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return (*SeparableConv2D)(l).call(c, x)
}

// Build implements [engine.Builder].
func (l *SeparableConv2D) Build(b *engine.Build) error { return l.build(b, 2) }

// Call implements [engine.Layer].
func (l *SeparableConv2D) Call(c *engine.Call, x engine.Tensor) engine.Tensor { return l.call(c, x) }

func (l *SeparableConv2D) build(b *engine.Build, rank int) (err error) {
	args, own := convArgumentsOf(l), codec.Filled(l)
	if l.conv, err = args.start(b, rank); err != nil {
		return err
	}
	l.conv.kernel = b.AddWeight(engine.Weight{
		Name: "depthwise_kernel", Shape: l.conv.kernelShape(l.conv.channels, own.DepthMultiplier),
		Initializer: own.DepthwiseInitializer, Regularizer: l.DepthwiseRegularizer, Constraint: l.DepthwiseConstraint,
	})
	l.pointwise = b.AddWeight(engine.Weight{
		Name: "pointwise_kernel", Shape: append(slices.Repeat([]int{1}, rank), l.conv.channels*own.DepthMultiplier, l.Filters),
		Initializer: own.PointwiseInitializer, Regularizer: l.PointwiseRegularizer, Constraint: l.PointwiseConstraint,
	})
	l.conv.bias = args.addBias(b, l.Filters)
	return nil
}

func (l *SeparableConv2D) call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return l.conv.apply(c, x, func(x, kernel engine.Tensor, w ops.Window) engine.Tensor {
		return ops.Conv(ops.DepthwiseConv(x, kernel, w), c.Read(l.pointwise), ops.Window{})
	})
}
