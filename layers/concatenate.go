package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Concatenate{}) }

// Concatenate joins inputs that have one shape but for Axis. If any has a mask, the result keeps the
// steps at which some feature comes from a step that is not masked.
type Concatenate struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Axis *int `default:"-1"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Concatenate) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	axes, err := axesFromFront(x, *codec.Filled(l).Axis)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	inputs := c.Inputs()
	y := ops.Concatenate(axes[0], inputs...)
	if y.Err() != nil || x.Rank() < 2 || !slices.ContainsFunc(inputs, func(x engine.Tensor) bool { return !x.Mask().IsZero() }) {
		return y.WithoutMask()
	}
	masks := make(engine.Tensors, len(inputs))
	for i, x := range inputs {
		kept := ops.Scalar(true)
		if !x.Mask().IsZero() {
			kept = ops.Any(maskOfElements(x), -1)
		}
		masks[i] = ops.BroadcastTo(kept, x.Shape()[:x.Rank()-1]...)
	}
	if axes[0] == x.Rank()-1 {
		return y.WithMask(mergeFold(masks, ops.LogicalOr))
	}
	return y.WithMask(ops.Concatenate(axes[0], masks...))
}
