package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Conv1D{}, &Conv2D{}, &Conv3D{}) }

// Conv2D slides Filters kernels over images of shape (batch, height, width, channels), adds a bias and
// applies the activation. The height and the width need not be known.
type Conv2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Filters    int   `required:"true" min:"1"`
	KernelSize []int `required:"true" min:"1"`
	Strides    []int `default:"1" min:"1"`
	// Padding is "valid" for none, or "same" to keep the size at a stride of 1. "causal" is for [Conv1D].
	Padding string `default:"valid" oneof:"valid same causal"`
	// DataFormat "channels_first" takes and gives (batch, channels, height, width).
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	// DilationRate spreads the kernel out. It cannot be combined with strides.
	DilationRate []int `default:"1" min:"1"`
	// Groups cuts the channels and the filters into parts that are convolved apart.
	Groups              int                `default:"1" min:"1"`
	Activation          ActivationName     `default:"linear" null:"linear"`
	UseBias             *bool              `default:"true"`
	KernelInitializer   engine.Initializer `default:"glorot_uniform"`
	BiasInitializer     engine.Initializer `default:"zeros"`
	KernelRegularizer   engine.Regularizer
	BiasRegularizer     engine.Regularizer
	ActivityRegularizer engine.Regularizer
	KernelConstraint    engine.Constraint
	BiasConstraint      engine.Constraint

	_ struct{} `fixed:"lora_rank=null lora_alpha=null"`

	conv convolution
}

// Conv1D is [Conv2D], with the same fields, for sequences of shape (batch, steps, channels). With
// "causal" padding no output depends on a later step.
type Conv1D Conv2D

// Conv3D is [Conv2D], with the same fields, for volumes of shape (batch, depth, height, width, channels).
type Conv3D Conv2D

// Build implements [engine.Builder].
func (l *Conv1D) Build(b *engine.Build) error { return (*Conv2D)(l).build(b, 1) }

// Call implements [engine.Layer].
func (l *Conv1D) Call(c *engine.Call, x engine.Tensor) engine.Tensor { return (*Conv2D)(l).call(c, x) }

// Build implements [engine.Builder].
func (l *Conv2D) Build(b *engine.Build) error { return l.build(b, 2) }

// Call implements [engine.Layer].
func (l *Conv2D) Call(c *engine.Call, x engine.Tensor) engine.Tensor { return l.call(c, x) }

// Build implements [engine.Builder].
func (l *Conv3D) Build(b *engine.Build) error { return (*Conv2D)(l).build(b, 3) }

// Call implements [engine.Layer].
func (l *Conv3D) Call(c *engine.Call, x engine.Tensor) engine.Tensor { return (*Conv2D)(l).call(c, x) }

func (l *Conv2D) build(b *engine.Build, rank int) (err error) {
	args := convArgumentsOf(l)
	if l.conv, err = args.start(b, rank); err != nil {
		return err
	}
	groups := max(l.Groups, 1)
	switch {
	case l.Padding == "causal" && rank > 1:
		return errors.New(`padding must be "valid" or "same"; only Conv1D takes "causal"`)
	case l.Filters%groups != 0 || l.conv.channels%groups != 0:
		return fmt.Errorf("groups, %d, must divide both the %d filters and the %d channels of %v", groups, l.Filters, l.conv.channels, b.Input())
	}
	l.conv.kernel = args.addKernel(b, l.conv.kernelShape(l.conv.channels/groups, l.Filters))
	l.conv.bias = args.addBias(b, l.Filters)
	return args.refuseDilatedStrides()
}

func (l *Conv2D) call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return l.conv.apply(c, x, ops.Conv)
}

// convArguments are the fields that the kinds of convolution have in common.
type convArguments struct {
	KernelSize, Strides, DilationRate  []int
	Padding, DataFormat                string
	Activation                         ActivationName
	UseBias                            *bool
	KernelInitializer, BiasInitializer engine.Initializer
	KernelRegularizer, BiasRegularizer engine.Regularizer
	KernelConstraint, BiasConstraint   engine.Constraint
}

func convArgumentsOf[L any](layer *L) (args convArguments) {
	codec.CopyFields(&args, codec.Filled(layer))
	return args
}

// start checks the input and the window, and returns a convolution that still lacks its weights.
func (a convArguments) start(b *engine.Build, rank int) (convolution, error) {
	layout, sizes := spatialLayout{rank, a.DataFormat}, spatialSizes{rank: rank}
	channels, err := layout.channels(b.Input())
	conv := convolution{
		layout: layout, channels: channels, activation: a.Activation,
		size:   sizes.of("kernel_size", a.KernelSize),
		window: ops.Window{Strides: sizes.of("strides", a.Strides), Dilations: sizes.of("dilation_rate", a.DilationRate), Padding: a.Padding},
	}
	return conv, errors.Join(err, sizes.err)
}

// refuseDilatedStrides keeps out what Keras would not open.
func (a convArguments) refuseDilatedStrides() error {
	aboveOne := func(n int) bool { return n > 1 }
	if slices.ContainsFunc(a.Strides, aboveOne) && slices.ContainsFunc(a.DilationRate, aboveOne) {
		return fmt.Errorf("strides %v and dilation_rate %v cannot both be above 1", a.Strides, a.DilationRate)
	}
	return nil
}

func (a convArguments) addKernel(b *engine.Build, shape []int) *engine.Variable {
	return b.AddWeight(engine.Weight{
		Name: "kernel", Shape: shape, Initializer: a.KernelInitializer, Regularizer: a.KernelRegularizer, Constraint: a.KernelConstraint,
	})
}

// addBias returns nil for a layer that uses none.
func (a convArguments) addBias(b *engine.Build, shape ...int) *engine.Variable {
	if !*a.UseBias {
		return nil
	}
	return b.AddWeight(engine.Weight{
		Name: "bias", Shape: shape, Initializer: a.BiasInitializer, Regularizer: a.BiasRegularizer, Constraint: a.BiasConstraint,
	})
}

// convolution is what a layer of any kind of convolution gains by being built.
type convolution struct {
	layout       spatialLayout
	channels     int
	size         []int
	window       ops.Window
	activation   ActivationName
	kernel, bias *engine.Variable
}

func (v convolution) kernelShape(in, out int) []int { return slices.Concat(v.size, []int{in, out}) }

// apply puts the bias and the activation after convolve, which takes and gives the channels last.
func (v convolution) apply(c *engine.Call, x engine.Tensor, convolve func(x, kernel engine.Tensor, w ops.Window) engine.Tensor) engine.Tensor {
	if err := v.layout.checkChannels(x, v.channels); err != nil {
		return engine.Errorf("%w", err)
	}
	y := v.layout.apply(x, func(x engine.Tensor) engine.Tensor {
		return addBias(c, convolve(x, c.Read(v.kernel), v.window), v.bias)
	})
	// As in Keras, a softmax runs along the last axis, whatever the data format.
	return v.activation.apply(y).WithoutMask()
}
