package losses

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&MeanSquaredError{}, "mean_squared_error", "mse", "MSE")
	register(&MeanAbsoluteError{}, "mean_absolute_error", "mae", "MAE")
	register(&MeanAbsolutePercentageError{}, "mean_absolute_percentage_error", "mape", "MAPE")
	register(&MeanSquaredLogarithmicError{}, "mean_squared_logarithmic_error", "msle", "MSLE")
	register(&Huber{}, "huber")
	register(&LogCosh{}, "log_cosh")
	register(&CosineSimilarity{}, "cosine_similarity")
	register(&Poisson{}, "poisson")
}

// MeanSquaredError is the mean of (target - prediction)² along the last axis.
type MeanSquaredError struct {
	Name      string `default:"mean_squared_error"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*MeanSquaredError) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	return mean(ops.Square(ops.Subtract(p, y)), -1)
}

// MeanAbsoluteError is the mean of |target - prediction| along the last axis.
type MeanAbsoluteError struct {
	Name      string `default:"mean_absolute_error"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*MeanAbsoluteError) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	return mean(ops.Abs(ops.Subtract(y, p)), -1)
}

// MeanAbsolutePercentageError is the mean of 100 · |target - prediction| / |target| along the last axis.
type MeanAbsolutePercentageError struct {
	Name      string `default:"mean_absolute_percentage_error"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*MeanAbsolutePercentageError) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	return ops.Multiply(mean(ops.Abs(ops.Divide(ops.Subtract(y, p), ops.Maximum(ops.Abs(y), epsilon))), -1), 100)
}

// MeanSquaredLogarithmicError is the mean squared error of log(1 + x), in which a negative x counts as 0.
type MeanSquaredLogarithmicError struct {
	Name      string `default:"mean_squared_logarithmic_error"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*MeanSquaredLogarithmicError) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	return mean(ops.Square(ops.Subtract(ops.Log1p(ops.Maximum(p, epsilon)), ops.Log1p(ops.Maximum(y, epsilon)))), -1)
}

// Huber is half the squared error up to an error of Delta, and grows linearly beyond.
type Huber struct {
	Name      string  `default:"huber_loss"`
	Reduction string  `default:"sum_over_batch_size" null:"none"`
	Delta     float64 `default:"1.0" above:"0"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *Huber) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	delta, distance := codec.Filled(l).Delta, ops.Abs(ops.Subtract(p, y))
	near, far := ops.Multiply(ops.Square(distance), 0.5), ops.Subtract(ops.Multiply(distance, delta), delta*delta/2)
	return mean(ops.Where(ops.LessEqual(distance, delta), near, far), -1)
}

// LogCosh is the mean of log(cosh(prediction - target)) along the last axis.
type LogCosh struct {
	Name      string `default:"log_cosh"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*LogCosh) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	x := ops.Subtract(p, y)
	return mean(ops.Subtract(ops.Add(x, ops.Softplus(ops.Multiply(x, -2))), math.Ln2), -1)
}

// CosineSimilarity is minus the cosine of the angle between target and prediction, and 0 if either is zero.
type CosineSimilarity struct {
	Name      string `default:"cosine_similarity"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	Axis      int    `default:"-1"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *CosineSimilarity) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	axis := codec.Filled(l).Axis
	if err := objective.CheckAxis(p, axis); err != nil {
		return engine.Errorf("%w", err)
	}
	unit := func(x engine.Tensor) engine.Tensor {
		return ops.Multiply(x, ops.Rsqrt(ops.Maximum(ops.Sum(ops.Square(x), axis, ops.KeepDims), epsilon*epsilon)))
	}
	return ops.Negative(ops.Sum(ops.Multiply(unit(y), unit(p)), axis))
}

// Poisson is the mean of prediction - target · log(prediction) along the last axis, for targets that are counts.
type Poisson struct {
	Name      string `default:"poisson"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*Poisson) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	return mean(ops.Subtract(p, ops.Multiply(y, ops.Log(ops.Add(p, epsilon)))), -1)
}

// mean averages along an axis, at no cost if that has one element.
func mean(x engine.Tensor, axis int) engine.Tensor {
	if err := objective.CheckAxis(x, axis); err != nil {
		return engine.Errorf("%w", err)
	}
	if x.Dim(axis) == 1 {
		return ops.Squeeze(x, axis)
	}
	return ops.Mean(x, axis)
}
