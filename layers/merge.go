package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Add{}, &Subtract{}, &Multiply{}, &Average{}, &Maximum{}, &Minimum{}) }

// Add adds its inputs, element by element.
//
// Like [Subtract], [Multiply], [Average], [Maximum] and [Minimum] it broadcasts them, an input with
// fewer axes gaining them after the batch axis. The result has a mask only if all inputs have one, and
// keeps the steps that any of them keeps.
type Add struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Add) Call(c *engine.Call, _ engine.Tensor) engine.Tensor { return mergeInputs(c, mergeSum) }

// Subtract takes its second input from its first. See [Add] for shapes and masks.
type Subtract struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Subtract) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return mergeInputs(c, func(inputs engine.Tensors) engine.Tensor {
		if len(inputs) != 2 {
			return engine.Errorf("takes two inputs, but got %d", len(inputs))
		}
		return ops.Subtract(inputs[0], inputs[1])
	})
}

// Average is the mean of its inputs. See [Add] for shapes and masks.
type Average struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Average) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return mergeInputs(c, func(inputs engine.Tensors) engine.Tensor { return ops.Divide(mergeSum(inputs), len(inputs)) })
}

// Multiply multiplies its inputs, but for those that are masked at a step; where all are, the result
// is 0. See [Add] for shapes and masks.
type Multiply struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Multiply) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return mergeInputs(c, func(inputs engine.Tensors) engine.Tensor {
		factors := slices.Clone(inputs)
		for i, x := range inputs {
			if !x.Mask().IsZero() {
				factors[i] = ops.Where(maskOfElements(x), x, 1)
			}
		}
		product := mergeFold(factors, ops.Multiply)
		if mask := mergeMasks(inputs); !mask.IsZero() {
			return ops.Where(maskOfElements(product.WithMask(mask)), product, 0)
		}
		return product
	})
}

// Maximum is the greatest of its inputs, but for those that are masked at a step. See [Add] for shapes and masks.
type Maximum struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Maximum) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return mergeExtreme(c, ops.Maximum)
}

// Minimum is the least of its inputs, but for those that are masked at a step. See [Add] for shapes and masks.
type Minimum struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (*Minimum) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return mergeExtreme(c, ops.Minimum)
}

func mergeExtreme(c *engine.Call, pick func(a, b engine.Tensor) engine.Tensor) engine.Tensor {
	return mergeInputs(c, func(inputs engine.Tensors) engine.Tensor {
		return mergeFold(inputs, func(a, b engine.Tensor) engine.Tensor {
			mask := mergeMasks(engine.Tensors{a, b})
			if !b.Mask().IsZero() {
				b = ops.Where(maskOfElements(b), b, a)
			}
			if !a.Mask().IsZero() {
				a = ops.Where(maskOfElements(a), a, b)
			}
			return pick(a, b).WithMask(mask)
		})
	})
}

// mergeInputs gives a layer's inputs one rank, combines them, and gives the result its mask.
func mergeInputs(c *engine.Call, combine func(inputs engine.Tensors) engine.Tensor) engine.Tensor {
	inputs := c.Inputs()
	rank := mergeRank(inputs)
	for i, x := range inputs {
		mask := x.Mask()
		for x.Err() == nil && x.Rank() < rank {
			if x = ops.ExpandDims(x, min(1, x.Rank())); !mask.IsZero() {
				mask = ops.ExpandDims(mask, 1)
			}
		}
		inputs[i] = x.WithMask(mask)
	}
	y, mask := combine(inputs), mergeMasks(inputs)
	if y.Err() == nil && !mask.IsZero() {
		mask = ops.BroadcastTo(mask, y.Shape()[:mask.Rank()]...)
	}
	return y.WithMask(mask)
}

// mergeMasks returns the steps that any input keeps, or no mask if one of them has none.
func mergeMasks(inputs engine.Tensors) engine.Tensor {
	masks := make(engine.Tensors, len(inputs))
	for i, x := range inputs {
		if masks[i] = x.Mask(); masks[i].IsZero() {
			return engine.Tensor{}
		}
	}
	rank := mergeRank(masks)
	for i, mask := range masks {
		masks[i] = maskOfRank(mask, rank)
	}
	return mergeFold(masks, ops.LogicalOr)
}

func mergeRank(tensors engine.Tensors) int {
	return slices.MaxFunc(tensors, func(a, b engine.Tensor) int { return a.Rank() - b.Rank() }).Rank()
}

func mergeSum(inputs engine.Tensors) engine.Tensor { return mergeFold(inputs, ops.Add) }

func mergeFold(inputs engine.Tensors, combine func(a, b engine.Tensor) engine.Tensor) engine.Tensor {
	y := inputs[0]
	for _, x := range inputs[1:] {
		y = combine(y, x)
	}
	return y
}
