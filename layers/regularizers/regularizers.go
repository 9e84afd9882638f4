// Package regularizers holds Keras's penalties on weights and activations. Each is a struct whose
// fields are Keras's arguments and whose zero value is Keras's default; it is used by pointer.
//
//	&layers.Dense{Units: 64, KernelRegularizer: &regularizers.L2{L2: new(1e-4)}}
//
// A penalty is added to the loss, in training and in evaluation. To write your own, see [engine.Regularizer].
package regularizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&L1{}, "l1")
	register(&L2{}, "l2")
	register(&L1L2{}, "l1_l2", "l1l2")
	register(&OrthogonalRegularizer{}, "orthogonal_regularizer")
}

func register(prototype engine.Regularizer, aliases ...string) {
	codec.MustRegister(prototype, codec.Class{Module: "keras.regularizers", Aliases: aliases})
}

// L1 is a factor, by default 0.01, times the sum of the magnitudes.
type L1 struct {
	L1 *float64 `keras:"l1" default:"0.01" null:"0.01" min:"0"`

	_ [0]func()
}

// Penalty implements [engine.Regularizer].
func (r *L1) Penalty(x engine.Tensor) engine.Tensor {
	return (&L1L2{L1: *codec.Filled(r).L1}).Penalty(x)
}

// L2 is a factor, by default 0.01, times the sum of the squares.
type L2 struct {
	L2 *float64 `keras:"l2" default:"0.01" null:"0.01" min:"0"`

	_ [0]func()
}

// Penalty implements [engine.Regularizer].
func (r *L2) Penalty(x engine.Tensor) engine.Tensor {
	return (&L1L2{L2: *codec.Filled(r).L2}).Penalty(x)
}

// L1L2 is the sum of [L1] and [L2]. Here both factors are 0 by default.
type L1L2 struct {
	L1 float64 `keras:"l1" null:"0" min:"0"`
	L2 float64 `keras:"l2" null:"0" min:"0"`

	_ [0]func()
}

// Penalty implements [engine.Regularizer].
func (r *L1L2) Penalty(x engine.Tensor) engine.Tensor {
	l1, l2 := ops.Multiply(ops.Sum(ops.Abs(x)), r.L1), ops.Multiply(ops.Sum(ops.Square(x)), r.L2)
	switch {
	case r.L1 == 0:
		return l2
	case r.L2 == 0:
		return l1
	}
	return ops.Add(l1, l2)
}

// OrthogonalRegularizer is Factor times the mean magnitude of the cosine between two rows of a
// matrix, or two columns.
type OrthogonalRegularizer struct {
	Factor *float64 `default:"0.01" min:"0"`
	Mode   string   `default:"rows" oneof:"rows columns"`

	_ [0]func()
}

// Penalty implements [engine.Regularizer].
func (r *OrthogonalRegularizer) Penalty(x engine.Tensor) engine.Tensor {
	if x.Err() == nil && x.Rank() != 2 {
		return engine.Errorf("OrthogonalRegularizer: needs a matrix, but got %v", x)
	}
	args := codec.Filled(r)
	if args.Mode == "columns" {
		x = ops.Transpose(x)
	}
	unit := ops.Normalize(x, 1e-7, 1)
	index, count := ops.Arange(x.Dim(0)), ops.Size(x, 0)
	cosines := ops.Where(ops.Equal(ops.ExpandDims(index, 1), index), 0.0, ops.Matmul(unit, ops.Transpose(unit)))
	pairs := ops.Maximum(ops.Multiply(count, ops.Subtract(count, 1)), 1)
	return ops.Multiply(ops.Divide(ops.Sum(ops.Abs(cosines)), pairs), *args.Factor)
}
