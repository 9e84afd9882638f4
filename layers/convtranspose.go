package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Conv1DTranspose{}, &Conv2DTranspose{}, &Conv3DTranspose{}) }

// Conv2DTranspose is the transpose of [Conv2D]: its strides enlarge images of shape (batch, height,
// width, channels). [ops.ConvTranspose] gives the size of the result.
type Conv2DTranspose struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Filters    int    `required:"true" min:"1"`
	KernelSize []int  `required:"true" min:"1"`
	Strides    []int  `default:"1" min:"1"`
	Padding    string `default:"valid" oneof:"valid same"`
	// OutputPadding picks among the sizes that a convolution would shrink to the input's. It is less than the strides.
	OutputPadding     []int              `default:"null" min:"0"`
	DataFormat        string             `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	DilationRate      []int              `default:"1" min:"1"`
	Activation        ActivationName     `default:"linear" null:"linear"`
	UseBias           *bool              `default:"true"`
	KernelInitializer engine.Initializer `default:"glorot_uniform"`
	BiasInitializer   engine.Initializer `default:"zeros"`

	KernelRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, BiasConstraint                        engine.Constraint

	conv convolution
}

// Conv1DTranspose is [Conv2DTranspose], with the same fields, for sequences.
type Conv1DTranspose Conv2DTranspose

// Conv3DTranspose is [Conv2DTranspose], with the same fields, for volumes.
type Conv3DTranspose Conv2DTranspose

// Build implements [engine.Builder].
func (l *Conv1DTranspose) Build(b *engine.Build) error { return (*Conv2DTranspose)(l).build(b, 1) }

// Call implements [engine.Layer].
func (l *Conv1DTranspose) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return (*Conv2DTranspose)(l).call(c, x)
}

// Build implements [engine.Builder].
func (l *Conv2DTranspose) Build(b *engine.Build) error { return l.build(b, 2) }

// Call implements [engine.Layer].
func (l *Conv2DTranspose) Call(c *engine.Call, x engine.Tensor) engine.Tensor { return l.call(c, x) }

// Build implements [engine.Builder].
func (l *Conv3DTranspose) Build(b *engine.Build) error { return (*Conv2DTranspose)(l).build(b, 3) }

// Call implements [engine.Layer].
func (l *Conv3DTranspose) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return (*Conv2DTranspose)(l).call(c, x)
}

func (l *Conv2DTranspose) build(b *engine.Build, rank int) (err error) {
	args := convArgumentsOf(l)
	if l.conv, err = args.start(b, rank); err != nil {
		return err
	}
	l.conv.kernel = args.addKernel(b, l.conv.kernelShape(l.Filters, l.conv.channels))
	l.conv.bias = args.addBias(b, l.Filters)
	return args.refuseDilatedStrides()
}

func (l *Conv2DTranspose) call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return l.conv.apply(c, x, func(x, kernel engine.Tensor, w ops.Window) engine.Tensor {
		return ops.ConvTranspose(x, kernel, w, l.OutputPadding...)
	})
}
