package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

// featureAxes are the axes of its input along which a normalization layer has weights.
type featureAxes struct {
	given []int
	shape []int // of the weights
}

func newFeatureAxes(x engine.Tensor, given ...int) (featureAxes, error) {
	// Keras sorts them before it counts them from the front, and that order shapes the weights in its files.
	f := featureAxes{given: slices.Sorted(slices.Values(given))}
	axes, err := axesFromFront(x, f.given...)
	for i, axis := range axes {
		if x.Dim(axis) < 0 {
			return f, fmt.Errorf("needs to know the length of axis %d, but got %v", f.given[i], x)
		}
		f.shape = append(f.shape, x.Dim(axis))
	}
	return f, err
}

// of returns the axes counted from the front of x, and the shape in which a weight broadcasts to x.
func (f featureAxes) of(x engine.Tensor) (axes, spread []int, err error) {
	if axes, err = axesFromFront(x, f.given...); err != nil {
		return nil, nil, err
	}
	spread = slices.Repeat([]int{1}, x.Rank())
	for i, axis := range axes {
		if spread[axis] = f.shape[i]; x.Dim(axis) != f.shape[i] {
			return nil, nil, fmt.Errorf("was built for a length of %d along axis %d, but got %v", f.shape[i], f.given[i], x)
		}
	}
	return axes, spread, nil
}

// affineArguments are the fields that the layers with a gamma and a beta have in common.
type affineArguments struct {
	Center, Scale                     *bool
	BetaInitializer, GammaInitializer engine.Initializer
	BetaRegularizer, GammaRegularizer engine.Regularizer
	BetaConstraint, GammaConstraint   engine.Constraint
}

// affineWeights are the scale and the offset that follow a normalization. Either may be nil.
type affineWeights struct{ gamma, beta *engine.Variable }

// newAffineWeights declares them for a layer whose defaults are filled in.
func newAffineWeights(b *engine.Build, layer engine.Layer, shape []int) (w affineWeights) {
	var args affineArguments
	codec.CopyFields(&args, layer)
	if *args.Scale {
		w.gamma = b.AddWeight(engine.Weight{
			Name: "gamma", Shape: shape, Initializer: args.GammaInitializer, Regularizer: args.GammaRegularizer, Constraint: args.GammaConstraint,
		})
	}
	if *args.Center {
		w.beta = b.AddWeight(engine.Weight{
			Name: "beta", Shape: shape, Initializer: args.BetaInitializer, Regularizer: args.BetaRegularizer, Constraint: args.BetaConstraint,
		})
	}
	return w
}

// scale multiplies x by gamma in the given shape.
func (w affineWeights) scale(c *engine.Call, x engine.Tensor, spread []int) engine.Tensor {
	if w.gamma == nil {
		return x
	}
	return ops.Multiply(x, ops.Reshape(c.Read(w.gamma), spread...))
}

// shift adds beta in the given shape to x.
func (w affineWeights) shift(c *engine.Call, x engine.Tensor, spread []int) engine.Tensor {
	if w.beta == nil {
		return x
	}
	return ops.Add(x, ops.Reshape(c.Read(w.beta), spread...))
}

// operands returns x, gamma and beta as a fused normalization takes them, for weights of one axis.
func (w affineWeights) operands(c *engine.Call, x engine.Tensor, shape []int) engine.Tensors {
	in := engine.Tensors{ops.Cast(x, engine.Float32), ops.Ones(shape...), ops.Zeros(shape...)}
	for i, v := range []*engine.Variable{w.gamma, w.beta} {
		if v != nil {
			in[1+i] = c.Read(v)
		}
	}
	return in
}
