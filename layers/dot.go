package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Dot{}) }

// Dot takes, row by row, the dot product of two inputs along an axis of each. The result has the
// batch axis, the other axes of the first, and those of the second; two vectors give an axis of 1.
// It drops the masks.
type Dot struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Axes has an axis for each input, or one for both.
	Axes []int `required:"true"`
	// Normalize gives the inputs a length of 1 along those axes first, so that the result is a cosine.
	Normalize bool

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Dot) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	const letters = "cdefghijklmnopqrstuvwxyzCDEFGHIJKLMNOPQRSTUVWXYZ"
	inputs := c.Inputs()
	if len(inputs) != 2 || len(l.Axes) > 2 || inputs[0].Rank()+inputs[1].Rank() > len(letters) {
		return engine.Errorf("takes two inputs and one or two axes, but got %v and axes %v", inputs, l.Axes)
	}
	var specs [2]string
	var lengths [2]int
	free := 0
	for i, x := range inputs {
		axes, err := axesFromFront(x, l.Axes[i%len(l.Axes)])
		if err != nil {
			return engine.Errorf("%w", err)
		}
		if axes[0] == 0 {
			return engine.Errorf("axes %v name the batch axis of %v", l.Axes, x)
		}
		specs[i], lengths[i] = "a"+letters[free:free+axes[0]-1]+"b"+letters[free+axes[0]-1:free+x.Rank()-2], x.Dim(axes[0])
		if free += x.Rank() - 2; l.Normalize {
			inputs[i] = ops.Normalize(x, 1e-7, axes[0])
		}
	}
	if lengths[0] != lengths[1] && min(lengths[0], lengths[1]) >= 0 {
		return engine.Errorf("axes %v of %v and %v differ in length", l.Axes, inputs[0], inputs[1])
	}
	y := ops.Einsum(specs[0]+","+specs[1]+"->a"+letters[:free], inputs...)
	if free == 0 {
		y = ops.ExpandDims(y, 1)
	}
	return y.WithoutMask()
}
