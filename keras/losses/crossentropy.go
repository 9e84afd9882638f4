package losses

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&BinaryCrossentropy{}, "binary_crossentropy", "bce", "BCE")
	register(&CategoricalCrossentropy{}, "categorical_crossentropy")
	register(&KLDivergence{}, "kl_divergence", "kld", "KLD")
	register(&SparseCategoricalCrossentropy{}, "sparse_categorical_crossentropy")
}

// BinaryCrossentropy is the loss for yes-or-no targets, one for each unit. After a sigmoid it is
// computed from the logits, so a unit that is sure and wrong still learns.
type BinaryCrossentropy struct {
	Name      string `default:"binary_crossentropy"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// FromLogits says that the predictions are scores rather than probabilities.
	FromLogits bool
	// LabelSmoothing moves the targets that share of the way towards equal probabilities.
	LabelSmoothing float64 `min:"0" max:"1"`
	Axis           int     `default:"-1"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *BinaryCrossentropy) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	return mean(binaryCrossentropy(smoothBinary(y, l.LabelSmoothing), p, l.FromLogits), codec.Filled(l).Axis)
}

func smoothBinary(y engine.Tensor, share float64) engine.Tensor {
	if share == 0 {
		return y
	}
	return ops.Add(ops.Multiply(y, 1-share), share/2)
}

func binaryCrossentropy(y, p engine.Tensor, fromLogits bool) engine.Tensor {
	logits := p
	if !fromLogits {
		logits = objective.SigmoidLogits(p)
	}
	if !logits.IsZero() {
		return blend(y, ops.Softplus(ops.Negative(logits)), ops.Softplus(logits))
	}
	p = ops.Clip(p, epsilon, 1-epsilon)
	return ops.Negative(blend(y, ops.Log(p), ops.Log(ops.Subtract(1, p))))
}

// blend returns yes where y is 1, no where it is 0, and a mixture in between.
func blend[T ops.Operand](y engine.Tensor, yes, no T) engine.Tensor {
	return ops.Add(ops.Multiply(y, yes), ops.Multiply(ops.Subtract(1, y), no))
}

// CategoricalCrossentropy is the loss for one-hot targets. After a softmax it is computed from the logits.
type CategoricalCrossentropy struct {
	Name      string `default:"categorical_crossentropy"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// FromLogits says that the predictions are scores rather than probabilities.
	FromLogits bool
	// LabelSmoothing moves the targets that share of the way towards equal probabilities.
	LabelSmoothing float64 `min:"0" max:"1"`
	Axis           int     `default:"-1"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *CategoricalCrossentropy) Loss(o *engine.Outcome) engine.Tensor {
	axis := codec.Filled(l).Axis
	y := smoothedOneHot(o, axis, l.LabelSmoothing)
	if y.Err() != nil {
		return y
	}
	return ops.Negative(ops.Sum(ops.Multiply(y, ops.MoveAxis(logProbabilities(o.Predictions, axis, l.FromLogits), -1, axis)), axis))
}

func smoothedOneHot(o *engine.Outcome, axis int, share float64) engine.Tensor {
	y := objective.OneHot(o, axis, "sparse_categorical_crossentropy")
	if share == 0 {
		return y
	}
	return ops.Add(ops.Multiply(y, 1-share), ops.Divide(share, ops.Size(y, axis)))
}

// logProbabilities returns those of the classes along an axis, which it moves to the end.
func logProbabilities(p engine.Tensor, axis int, fromLogits bool) engine.Tensor {
	logits := p
	if !fromLogits {
		logits = objective.SoftmaxLogits(p, axis)
	}
	if !logits.IsZero() {
		return ops.LogSoftmax(ops.MoveAxis(logits, axis, -1), -1)
	}
	return ops.Log(rescale(ops.MoveAxis(p, axis, -1)))
}

// rescale makes probabilities add up to 1 along the last axis, and keeps them away from 0 and 1.
func rescale(p engine.Tensor) engine.Tensor {
	return ops.Clip(ops.Divide(p, ops.Sum(p, -1, ops.KeepDims)), epsilon, 1-epsilon)
}

// SparseCategoricalCrossentropy is [CategoricalCrossentropy] for targets that are the numbers of classes,
// counted from 0. Any other label fails the step, unless it is masked or has a weight of 0.
type SparseCategoricalCrossentropy struct {
	Name      string `default:"sparse_categorical_crossentropy"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// FromLogits says that the predictions are scores rather than probabilities.
	FromLogits bool
	// IgnoreClass is a label, such as -1 or 255, whose rows or steps are left out.
	IgnoreClass *int
	Axis        int `default:"-1"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *SparseCategoricalCrossentropy) Loss(o *engine.Outcome) engine.Tensor {
	axis := codec.Filled(l).Axis
	labels, err := objective.LabelsOf(o, axis, "categorical_crossentropy", l.IgnoreClass)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	values := labels.Spare(ops.Negative(labels.Pick(logProbabilities(o.Predictions, axis, l.FromLogits))))
	if l.IgnoreClass == nil {
		return values
	}
	return values.WithMask(ops.NotEqual(labels.Given, *l.IgnoreClass))
}

// KLDivergence is the sum of target · log(target / prediction) along the last axis.
type KLDivergence struct {
	Name      string `default:"kl_divergence"`
	Reduction string `default:"sum_over_batch_size" null:"none"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (*KLDivergence) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	y, p = ops.Clip(y, epsilon, 1), ops.Clip(p, epsilon, 1)
	return ops.Sum(ops.Multiply(y, ops.Log(ops.Divide(y, p))), -1)
}
