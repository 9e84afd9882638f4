package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/layers/regularizers"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Identity{}, &ActivityRegularization{}) }

// Identity returns its inputs as they are, masks included. It serves to name an output.
type Identity struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Identity) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	inputs := c.Inputs()
	for i, x := range inputs {
		inputs[i] = x.WithMask(x.Mask())
	}
	return engine.Tuple(inputs...)
}

// ActivityRegularization returns its input, and adds to the loss the mean over the rows of
// L1 times their magnitudes and L2 times their squares.
type ActivityRegularization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	L1 float64 `keras:"l1" null:"0" min:"0"`
	L2 float64 `keras:"l2" null:"0" min:"0"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *ActivityRegularization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	penalty := (&regularizers.L1L2{L1: l.L1, L2: l.L2}).Penalty(x)
	c.AddLoss(ops.Divide(penalty, ops.Cast(ops.Size(x, 0), engine.Float32)))
	return x
}
