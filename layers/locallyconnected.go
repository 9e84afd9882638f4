package layers

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&LocallyConnected1D{}, codec.Class{})
	codec.MustRegister[engine.Layer](&LocallyConnected2D{}, codec.Class{})
}

// LocallyConnected2D is like [Conv2D], but has another kernel and bias at each place of the output, so
// the size of the images must be known. Keras 3 lacks it, and cannot open a model that has one.
//
// In either data format the bias has the shape (output height, output width, filters), and the kernel
//
//	(output places, kernel height * kernel width * channels, filters)   in implementation 1
//	(height, width, channels, output height, output width, filters)     in implementation 2
type LocallyConnected2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Filters    int   `required:"true" min:"1"`
	KernelSize []int `required:"true" min:"1"`
	Strides    []int `default:"1" min:"1"`
	// Padding "same" needs implementation 2. As in Keras 2, window i then starts at i*stride - size/2.
	Padding    string `default:"valid" oneof:"valid same"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	// Implementation 1 multiplies each patch by its own matrix. 2 multiplies the whole input by one
	// matrix that is masked to the windows, which suits small inputs only.
	Implementation    int                `default:"1" min:"1" max:"2"`
	Activation        ActivationName     `default:"linear" null:"linear"`
	UseBias           *bool              `default:"true"`
	KernelInitializer engine.Initializer `default:"glorot_uniform"`
	BiasInitializer   engine.Initializer `default:"zeros"`

	KernelRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, BiasConstraint                        engine.Constraint

	conv    convolution
	in, out []int // the spatial shapes
}

// LocallyConnected1D is [LocallyConnected2D], with the same fields, for sequences.
type LocallyConnected1D LocallyConnected2D

// Build implements [engine.Builder].
func (l *LocallyConnected1D) Build(b *engine.Build) error {
	return (*LocallyConnected2D)(l).build(b, 1)
}

// Call implements [engine.Layer].
func (l *LocallyConnected1D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return (*LocallyConnected2D)(l).Call(c, x)
}

// Build implements [engine.Builder].
func (l *LocallyConnected2D) Build(b *engine.Build) error { return l.build(b, 2) }

func (l *LocallyConnected2D) build(b *engine.Build, rank int) (err error) {
	args := convArgumentsOf(l)
	if l.conv, err = args.start(b, rank); err != nil {
		return err
	}
	if l.Padding == "same" && l.Implementation != 2 {
		return errors.New(`padding "same" needs implementation 2`)
	}
	l.in, l.out = l.conv.layout.space(b.Input()), make([]int, rank)
	for axis, n := range l.in {
		least := l.conv.size[axis]
		if l.Padding == "same" {
			least = 1
		}
		if n < least {
			return fmt.Errorf("needs spatial axes of known length that hold a kernel of %v, but got %v", l.conv.size, b.Input())
		}
		// No weight grows with a window that is mostly padding, but the search for connections does.
		if longest := max(2*n+1, 31); l.conv.size[axis] > longest {
			return fmt.Errorf("a kernel of %v is too long for %v: at most %d is allowed", l.conv.size, b.Input(), longest)
		}
		l.out[axis] = (n-least)/l.conv.window.Strides[axis] + 1
	}
	shape := []int{spatialProduct(l.out), spatialProduct(l.conv.size) * l.conv.channels, l.Filters}
	if l.Implementation == 2 {
		shape = slices.Concat(l.in, []int{l.conv.channels}, l.out, []int{l.Filters})
	}
	l.conv.kernel = args.addKernel(b, shape)
	l.conv.bias = args.addBias(b, slices.Concat(l.out, []int{l.Filters})...)
	return nil
}

// Call implements [engine.Layer].
func (l *LocallyConnected2D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if layout := l.conv.layout; layout.check(x) == nil && !slices.Equal(layout.space(x), l.in) {
		return engine.Errorf("was built for a spatial size of %v, but got %v", l.in, x)
	}
	multiply := l.multiplyPatches
	if l.Implementation == 2 {
		multiply = l.multiplyMasked
	}
	return l.conv.apply(c, x, func(x, kernel engine.Tensor, _ ops.Window) engine.Tensor {
		return ops.Reshape(multiply(x, kernel), slices.Concat([]int{x.Dim(0)}, l.out, []int{l.Filters})...)
	})
}

func (l *LocallyConnected2D) multiplyPatches(x, kernel engine.Tensor) engine.Tensor {
	var sources []int
	for source := range l.connections() {
		sources = append(sources, source)
	}
	patches := ops.Take(ops.Reshape(x, x.Dim(0), spatialProduct(l.in), l.conv.channels), ops.Vector(sources...), 1)
	patches = ops.Reshape(patches, x.Dim(0), kernel.Dim(0), kernel.Dim(1))
	return ops.MoveAxis(ops.Matmul(ops.MoveAxis(patches, 1, 0), kernel), 0, 1)
}

func (l *LocallyConnected2D) multiplyMasked(x, kernel engine.Tensor) engine.Tensor {
	sources, targets := spatialProduct(l.in), spatialProduct(l.out)
	mask := make([]float32, sources*targets)
	for source, target := range l.connections() {
		mask[source*targets+target] = 1
	}
	kernel = ops.Multiply(ops.Reshape(kernel, sources, l.conv.channels, targets, l.Filters), ops.Reshape(ops.Vector(mask...), sources, 1, targets, 1))
	features := sources * l.conv.channels
	return ops.Matmul(ops.Reshape(x, x.Dim(0), features), ops.Reshape(kernel, features, targets*l.Filters))
}

// connections yields each place of the input together with a place of the output that depends on it,
// window by window. Places are counted in row-major order.
func (l *LocallyConnected2D) connections() iter.Seq2[int, int] {
	return func(yield func(source, target int) bool) {
		for target := range spatialProduct(l.out) {
			for tap := range spatialProduct(l.conv.size) {
				if source, inside := l.source(target, tap); inside && !yield(source, target) {
					return
				}
			}
		}
	}
}

// source returns the place of the input that one element of one window reads, unless that is padding.
func (l *LocallyConnected2D) source(target, tap int) (place int, inside bool) {
	step := 1
	for axis, n := range slices.Backward(l.in) {
		size := l.conv.size[axis]
		at := target%l.out[axis]*l.conv.window.Strides[axis] + tap%size
		if l.Padding == "same" {
			at -= size / 2
		}
		if at < 0 || at >= n {
			return 0, false
		}
		place += at * step
		step, target, tap = step*n, target/l.out[axis], tap/size
	}
	return place, true
}
