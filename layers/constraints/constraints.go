// Package constraints holds Keras's corrections to a weight after each update. Each is a struct
// whose fields are Keras's arguments and whose zero value is Keras's default; it is used by pointer.
//
//	&layers.Dense{Units: 64, KernelConstraint: &constraints.MaxNorm{MaxValue: new(3.0)}}
//
// Axis lists the axes that a norm is taken along. The default, 0, gives one norm for each unit of a
// Dense layer; 0, 1, 2 gives one for each filter of a Conv2D. An empty list, null in a file, is all axes.
// To write your own, see [engine.Constraint].
package constraints

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&MaxNorm{}, "max_norm")
	register(&MinMaxNorm{}, "min_max_norm")
	register(&NonNeg{}, "non_neg")
	register(&UnitNorm{}, "unit_norm")
}

func register(prototype engine.Constraint, alias string) {
	codec.MustRegister(prototype, codec.Class{
		Module: "keras.constraints", Aliases: []string{alias},
		AfterEncode: func(_ any, config *codec.Value) error {
			if axis := config.At("axis"); axis.Kind == codec.List && len(axis.Items) == 0 {
				config.Set("axis", codec.Value{})
			}
			return nil
		},
	})
}

// NonNeg makes negative elements 0.
type NonNeg struct{ _ [0]func() }

// Constrain implements [engine.Constraint].
func (*NonNeg) Constrain(w engine.Tensor) engine.Tensor { return ops.Relu(w) }

// MaxNorm shrinks a norm that is above MaxValue, by default 2.
type MaxNorm struct {
	MaxValue *float64 `default:"2" min:"0"`
	Axis     []int    `default:"0" null:"[]"`

	_ struct{}
}

// Constrain implements [engine.Constraint].
func (c *MaxNorm) Constrain(w engine.Tensor) engine.Tensor {
	args := codec.Filled(c)
	return rescale(w, args.Axis, func(norm engine.Tensor) engine.Tensor { return ops.Minimum(norm, *args.MaxValue) })
}

// UnitNorm makes each norm 1.
type UnitNorm struct {
	Axis []int `default:"0" null:"[]"`

	_ struct{}
}

// Constrain implements [engine.Constraint].
func (c *UnitNorm) Constrain(w engine.Tensor) engine.Tensor {
	return rescale(w, codec.Filled(c).Axis, ops.OnesLike)
}

// MinMaxNorm moves each norm into the range from MinValue to MaxValue.
type MinMaxNorm struct {
	MinValue float64  `min:"0"`
	MaxValue *float64 `default:"1.0" min:"0"`
	// Rate is the share of the way that a norm is moved in each step.
	Rate *float64 `default:"1.0" min:"0" max:"1"`
	Axis []int    `default:"0" null:"[]"`

	_ struct{}
}

// Constrain implements [engine.Constraint].
func (c *MinMaxNorm) Constrain(w engine.Tensor) engine.Tensor {
	args := codec.Filled(c)
	if c.MinValue > *args.MaxValue {
		return engine.Errorf("MinMaxNorm: min_value, %v, is above max_value, %v", c.MinValue, *args.MaxValue)
	}
	return rescale(w, args.Axis, func(norm engine.Tensor) engine.Tensor {
		return ops.Add(ops.Multiply(ops.Clip(norm, c.MinValue, *args.MaxValue), *args.Rate), ops.Multiply(norm, 1-*args.Rate))
	})
}

// rescale gives w the norms that wanted makes of those that it has.
func rescale(w engine.Tensor, axes []int, wanted func(norm engine.Tensor) engine.Tensor) engine.Tensor {
	const epsilon = 1e-7
	norm := ops.Sqrt(ops.Sum(ops.Square(w), append(slices.Clip(axes), ops.KeepDims)...))
	return ops.Multiply(w, ops.Divide(wanted(norm), ops.Add(norm, epsilon)))
}
