package ops

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// SigmoidCrossentropyWithLogits returns, for each element, the cross-entropy between a label from 0 to 1
// and the sigmoid of a logit. The two have one shape.
func SigmoidCrossentropyWithLogits(labels, logits Tensor) Tensor {
	labels = labelsOf("SigmoidCrossentropyWithLogits", labels, logits, logits.Shape())
	logits = promote(engine.Float32, logits)[0]
	return Add(Multiply(labels, Softplus(Negative(logits))), Multiply(Subtract(1.0, labels), Softplus(logits)))
}

// SoftmaxCrossentropyWithLogits returns the cross-entropy between the probabilities in labels and the
// softmax of logits, along their last axis, which it removes. The two have one shape.
func SoftmaxCrossentropyWithLogits(labels, logits Tensor) Tensor {
	labels = labelsOf("SoftmaxCrossentropyWithLogits", labels, logits, logits.Shape())
	return Negative(Sum(Multiply(labels, LogSoftmax(logits, -1)), -1))
}

// SparseSoftmaxCrossentropyWithLogits is [SoftmaxCrossentropyWithLogits] for labels that are the numbers
// of classes, and so lack the last axis. A label that is no class fails the step.
func SparseSoftmaxCrossentropyWithLogits(labels, logits Tensor) Tensor {
	logs := LogSoftmax(logits, -1)
	if logs.Err() != nil {
		return logs
	}
	classes := logs.Dim(-1)
	labels = CheckRange(labelsOf("SparseSoftmaxCrossentropyWithLogits", labels, logits, logs.Shape()[:logs.Rank()-1]), classes, "label")
	// A choice and not a product, so that other classes may have logits of minus infinity.
	return Negative(Sum(Where(Equal(ExpandDims(labels, -1), Arange(classes)), logs, 0.0), -1))
}

// labelsOf returns labels that must have the given shape. Broadcasting would hide a mistake.
func labelsOf(op string, labels, logits Tensor, shape prim.Shape) Tensor {
	if _, err := nodesOf([]Tensor{labels, logits}); err != nil {
		return engine.Errorf("%w", err)
	}
	have := prim.Shape(labels.Shape())
	if !have.Fits(shape) {
		return engine.Errorf("%s: logits of shape %v need labels of shape %v, not %v", op, prim.Shape(logits.Shape()), shape, have)
	}
	// One reshape for each axis, so that each unknown dimension is checked once it is known.
	for axis, n := range shape {
		have = have.With(axis, n)
		labels = Reshape(labels, have...)
	}
	return labels
}
