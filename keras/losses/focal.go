package losses

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&BinaryFocalCrossentropy{}, "binary_focal_crossentropy")
	register(&CategoricalFocalCrossentropy{}, "categorical_focal_crossentropy")
	register(&CategoricalGeneralizedCrossEntropy{}, "categorical_generalized_cross_entropy")
}

// BinaryFocalCrossentropy is [BinaryCrossentropy] with less weight on what is already predicted well.
type BinaryFocalCrossentropy struct {
	Name      string `default:"binary_focal_crossentropy"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// ApplyClassBalancing weighs targets of 1 by Alpha, and those of 0 by 1 - Alpha.
	ApplyClassBalancing bool
	Alpha               *float64 `default:"0.25" min:"0" max:"1"`
	// Gamma is the power of the error that weighs each cross-entropy. At 0 they all count alike.
	Gamma *float64 `default:"2.0" min:"0"`
	// FromLogits says that the predictions are scores rather than probabilities.
	FromLogits bool
	// LabelSmoothing moves the targets that share of the way towards equal probabilities.
	LabelSmoothing float64 `min:"0" max:"1"`
	Axis           int     `default:"-1"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *BinaryFocalCrossentropy) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	args := codec.Filled(l)
	if y = smoothBinary(y, l.LabelSmoothing); l.FromLogits {
		p = ops.Sigmoid(p)
	}
	values := focus(binaryCrossentropy(y, p, false), blend(y, p, ops.Subtract(1, p)), *args.Gamma)
	if l.ApplyClassBalancing {
		values = ops.Multiply(values, blend(y, *args.Alpha, 1-*args.Alpha))
	}
	return mean(values, args.Axis)
}

// focus weighs values by (1 - p)^gamma, where p is the probability that was given to the truth.
func focus(values, p engine.Tensor, gamma float64) engine.Tensor {
	if gamma == 0 {
		return values
	}
	miss := ops.Subtract(1, p)
	if gamma < 1 {
		miss = ops.Maximum(miss, epsilon*epsilon) // at 0 the slope would be infinite
	}
	return ops.Multiply(values, ops.Power(miss, gamma))
}

// CategoricalFocalCrossentropy is [CategoricalCrossentropy] with less weight on what is already predicted well.
type CategoricalFocalCrossentropy struct {
	Name      string `default:"categorical_focal_crossentropy"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// Alpha holds one weight for all classes, or one for each.
	Alpha []float64 `default:"0.25" min:"0"`
	// Gamma is the power of the error that weighs each cross-entropy. At 0 they all count alike.
	Gamma *float64 `default:"2.0" min:"0"`
	// FromLogits says that the predictions are scores rather than probabilities.
	FromLogits bool
	// LabelSmoothing moves the targets that share of the way towards equal probabilities.
	LabelSmoothing float64 `min:"0" max:"1"`
	Axis           int     `default:"-1"`

	_ struct{}
}

// Loss implements [engine.Loss].
func (l *CategoricalFocalCrossentropy) Loss(o *engine.Outcome) engine.Tensor {
	args := codec.Filled(l)
	y, p := smoothedOneHot(o, args.Axis, l.LabelSmoothing), o.Predictions
	if y.Err() != nil {
		return y
	}
	if n := len(args.Alpha); n != 1 && p.Dim(args.Axis) >= 0 && n != p.Dim(args.Axis) {
		return engine.Errorf("alpha has %d weights, but there are %d classes", n, p.Dim(args.Axis))
	}
	if y, p = ops.MoveAxis(y, args.Axis, -1), ops.MoveAxis(p, args.Axis, -1); l.FromLogits {
		p = ops.Softmax(p, -1)
	}
	p = rescale(p)
	return ops.Negative(ops.Sum(ops.Multiply(focus(ops.Multiply(y, ops.Log(p)), p, *args.Gamma), ops.Vector(args.Alpha...)), -1))
}

// CategoricalGeneralizedCrossEntropy is (1 - p^Q) / Q, where p is the probability of the label's class.
// It takes whole-number labels, and suffers less from wrong ones the greater Q is.
type CategoricalGeneralizedCrossEntropy struct {
	Name      string  `default:"categorical_generalized_cross_entropy"`
	Reduction string  `default:"sum_over_batch_size" null:"none"`
	Q         float64 `default:"0.5" above:"0" below:"1"`

	_ [0]func()
}

// Loss implements [engine.Loss].
func (l *CategoricalGeneralizedCrossEntropy) Loss(o *engine.Outcome) engine.Tensor {
	labels, err := objective.LabelsOf(o, -1, "categorical_crossentropy", nil)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	q := codec.Filled(l).Q
	return ops.Divide(ops.Subtract(1, ops.Power(labels.Pick(o.Predictions), q)), q)
}
