package losses

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&Hinge{}, "hinge")
	register(&SquaredHinge{}, "squared_hinge")
	register(&CategoricalHinge{}, "categorical_hinge")
	register(&Circle{}, "circle")
}

// Hinge is the mean of max(1 - target · prediction, 0) along the last axis. Targets are -1 or 1;
// in a batch that has only 0 and 1, a 0 stands for -1.
type Hinge struct {
	Name      string `default:"hinge"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*Hinge) Loss(o *engine.Outcome) engine.Tensor {
	return mean(shortfall(o), -1)
}

// SquaredHinge is [Hinge] with each term squared.
type SquaredHinge struct {
	Name      string `default:"squared_hinge"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*SquaredHinge) Loss(o *engine.Outcome) engine.Tensor {
	return mean(ops.Square(shortfall(o)), -1)
}

// shortfall returns by how much each prediction misses a margin of 1.
func shortfall(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	others := ops.Sum(ops.Cast(ops.LogicalAnd(ops.NotEqual(y, 0), ops.NotEqual(y, 1)), engine.Float32))
	y = ops.Where(ops.Equal(others, 0), ops.Subtract(ops.Multiply(y, 2), 1), y)
	return ops.Maximum(ops.Subtract(1, ops.Multiply(y, p)), 0)
}

// CategoricalHinge is by how much the score of the one-hot target's class fails to lead all others by 1.
type CategoricalHinge struct {
	Name      string `default:"categorical_hinge"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*CategoricalHinge) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	right, wrong := ops.Sum(ops.Multiply(y, p), -1), ops.Max(ops.Multiply(ops.Subtract(1, y), p), -1)
	return ops.Maximum(ops.Add(ops.Subtract(wrong, right), 1), 0)
}

// Circle draws together the embeddings of a batch that share a label, and drives the others apart. The
// predictions are of unit length. Rows without both a partner and a rival are left out. A row meets those of
// the whole batch, on whichever devices they are.
type Circle struct {
	Name      string `default:"circle"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// Gamma scales the distances.
	Gamma  float64  `default:"80.0" above:"0"`
	Margin *float64 `default:"0.4"`
	// RemoveDiagonal keeps a row from being its own partner.
	RemoveDiagonal *bool `default:"true"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *Circle) Loss(o *engine.Outcome) engine.Tensor {
	args, p := codec.Filled(l), o.Predictions
	if p.Rank() != 2 {
		return engine.Errorf("needs an embedding for each row, but the predictions are %v", p)
	}
	pairs := func(x engine.Tensor) engine.Tensor { return ops.Equal(ops.ExpandDims(x, 1), x) }
	partners := pairs(objective.Align(o.Given, p.Shape()[:1]))
	rivals := ops.LogicalNot(partners)
	if *args.RemoveDiagonal {
		partners = ops.LogicalAnd(partners, ops.LogicalNot(pairs(ops.Arange(p.Dim(0)))))
	}
	margin, distance := *args.Margin, ops.Maximum(ops.Subtract(1, ops.Matmul(p, ops.Transpose(p))), 0)
	pull := ops.Multiply(ops.Maximum(ops.Add(margin, distance), 0), ops.Subtract(distance, margin))
	push := ops.Multiply(ops.Maximum(ops.Subtract(1+margin, distance), 0), ops.Subtract(1-margin, distance))
	values := ops.Softplus(ops.Add(logSumExp(ops.Multiply(pull, args.Gamma), partners), logSumExp(ops.Multiply(push, args.Gamma), rivals)))
	return values.WithMask(ops.Greater(values, 0))
}

// logSumExp returns log(sum(exp(x))) over the chosen elements of each row. With none it is hugely
// negative, but finite, so that its gradient is not NaN.
func logSumExp(x, chosen engine.Tensor) engine.Tensor {
	x = ops.Where(chosen, x, -1e30)
	peak := ops.StopGradient(ops.Max(x, -1))
	return ops.Add(peak, ops.Log(ops.Sum(ops.Exp(ops.Subtract(x, ops.ExpandDims(peak, -1))), -1)))
}
