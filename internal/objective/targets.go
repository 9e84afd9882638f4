package objective

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// Epsilon is Keras's guard against dividing by 0 and taking its logarithm.
const Epsilon = 1e-7

// Pair returns targets and predictions of one shape, which has an axis after the batch axis.
func Pair(o *engine.Outcome) (targets, predictions engine.Tensor) {
	targets, predictions = o.Targets(), o.Predictions
	switch rank := predictions.Rank(); {
	case targets.Err() != nil:
		return targets, targets
	case rank == 1:
		return ops.ExpandDims(targets, -1), ops.ExpandDims(predictions, -1)
	case rank > 2 && o.Given.Rank() < rank && o.Weights.Rank() < rank-1:
		// Keras drops the axis that the targets lack. It stays if the axis before it has weights, which
		// could not be applied once that one is averaged away.
		return ops.Squeeze(targets, -1), ops.Squeeze(predictions, -1)
	}
	return targets, predictions
}

// CheckAxis refuses an axis that x lacks, and the batch axis.
func CheckAxis(x engine.Tensor, axis int) error {
	if x.Err() == nil && (axis == 0 || axis <= -x.Rank() || axis >= x.Rank()) {
		return fmt.Errorf("axis %d is not one of the axes after the batch axis of %v", axis, x)
	}
	return x.Err()
}

// CheckClasses refuses predictions that have no choice of classes along an axis.
func CheckClasses(predictions engine.Tensor, axis int) error {
	if predictions.Err() == nil && (predictions.Rank() == 1 || predictions.Dim(axis) == 1) {
		return fmt.Errorf("needs a unit for each of at least 2 classes, but the predictions are %v; "+
			"for one unit use a sigmoid with binary_crossentropy and binary_accuracy", predictions)
	}
	return CheckAxis(predictions, axis)
}

// OneHot returns the targets, which have a value for each class along an axis. sparse is what to suggest
// if they are labels.
func OneHot(o *engine.Outcome, axis int, sparse string) engine.Tensor {
	if err := CheckClasses(o.Predictions, axis); err != nil {
		return engine.Errorf("%w", err)
	}
	targets := o.Targets()
	if targets.Err() != nil && alignLabels(o, axis).Err() == nil {
		return engine.Errorf("%w; it takes one-hot targets, so for whole-number labels use %s", targets.Err(), sparse)
	}
	return targets
}

// alignLabels gives the targets the shape of the predictions without an axis. It may be there as 1.
func alignLabels(o *engine.Outcome, axis int) engine.Tensor {
	at := (axis + o.Predictions.Rank()) % o.Predictions.Rank()
	given, shape := o.Given, slices.Delete(o.Predictions.Shape(), at, at+1)
	if given.Rank() == o.Predictions.Rank() && given.Dim(at) == 1 {
		given = ops.Squeeze(given, at)
	}
	return Align(given, shape)
}

// Align gives labels a shape that they have but for a last axis of 1.
func Align(labels engine.Tensor, shape []int) engine.Tensor {
	aligned, ok := internals.AlignAxes(labels, shape)
	if !ok {
		return engine.Errorf("the labels have shape %v, but the predictions need shape %v", prim.Shape(labels.Shape()), prim.Shape(shape))
	}
	return aligned
}

// Labels are the classes that a batch's rows or steps belong to.
type Labels struct {
	// Classes holds whole numbers. The step fails unless they are classes of the predictions.
	Classes engine.Tensor
	// Given is the same before Stray labels were replaced by 0.
	Given engine.Tensor
	// Stray, unless it is the zero Tensor, marks the labels that are no class but do no harm: those that are
	// to be ignored, are masked or have no weight.
	Stray engine.Tensor
}

// LabelsOf returns the targets as labels for the classes along an axis of the predictions. dense is what
// to suggest if they are one-hot.
func LabelsOf(o *engine.Outcome, axis int, dense string, ignore *int) (Labels, error) {
	if err := CheckClasses(o.Predictions, axis); err != nil {
		return Labels{}, err
	}
	given := alignLabels(o, axis)
	if err := given.Err(); err != nil {
		if o.Targets().Err() == nil {
			err = fmt.Errorf("the targets have shape %v, like the predictions; it takes whole-number labels, so for one-hot targets use %s",
				prim.Shape(o.Given.Shape()), dense)
		}
		return Labels{}, err
	}
	labels := CheckLabels(o, given, o.Predictions.Dim(axis), ignore)
	return labels, labels.Classes.Err()
}

// CheckLabels vets labels for a number of classes, which need not be known.
func CheckLabels(o *engine.Outcome, given engine.Tensor, classes int, ignore *int) Labels {
	if given.DType() != engine.Float32 && given.DType() != engine.Int64 {
		given = ops.Cast(given, engine.Int32)
	}
	var excuses engine.Tensors
	for _, class := range []*int{ignore, o.IgnoreClass} {
		if class != nil {
			excuses = append(excuses, ops.Equal(given, *class))
		}
	}
	if !o.Weights.IsZero() {
		excuses = append(excuses, ops.Equal(o.Weigh(ops.Ones(given.Shape()...)), 0))
	}
	labels := Labels{Classes: given, Given: given}
	if len(excuses) > 0 {
		excused := excuses[0]
		for _, excuse := range excuses[1:] {
			excused = ops.LogicalOr(excused, excuse)
		}
		outside := ops.LogicalOr(ops.Less(given, 0), ops.GreaterEqual(given, ops.Size(ops.Arange(classes))))
		labels.Stray = ops.LogicalAnd(excused, outside)
		labels.Classes = ops.Where(labels.Stray, ops.ZerosLike(given), given)
	}
	labels.Classes = ops.CheckRange(labels.Classes, classes, "label")
	if given.DType() == engine.Float32 {
		labels.Classes = ops.Cast(labels.Classes, engine.Int32)
	}
	return labels
}

// Pick returns the element of x's last axis that each label names.
func (l Labels) Pick(x engine.Tensor) engine.Tensor {
	// The places depend on the shape alone, so they cost nothing when a step runs.
	indexType := engine.Int32
	if l.Classes.DType() == engine.Int64 {
		indexType = engine.Int64
	}
	places := ops.Cast(ops.Arange(x.Dim(0)), indexType)
	for axis := 1; axis < x.Rank(); axis++ {
		places = ops.Multiply(places, ops.Cast(ops.Size(x, axis), places.DType()))
		if axis < x.Rank()-1 {
			places = ops.Add(ops.ExpandDims(places, -1), ops.Arange(x.Dim(axis)))
		}
	}
	return internals.Apply(prim.Gather{OwnRows: true}, ops.Reshape(x, -1), ops.Add(places, ops.Cast(l.Classes, indexType)))
}

// Spare makes the values of stray labels 0.
func (l Labels) Spare(values engine.Tensor) engine.Tensor {
	if l.Stray.IsZero() {
		return values
	}
	return ops.Where(l.Stray, 0, values)
}

// SoftmaxLogits returns what predictions are the softmax of along an axis, or the zero Tensor.
func SoftmaxLogits(predictions engine.Tensor, axis int) engine.Tensor {
	if CheckAxis(predictions, axis) != nil {
		return engine.Tensor{}
	}
	return logitsOf(predictions, prim.Softmax{}, (axis+predictions.Rank())%predictions.Rank())
}

// SigmoidLogits returns what predictions are the sigmoid of, or the zero Tensor.
func SigmoidLogits(predictions engine.Tensor) engine.Tensor {
	return logitsOf(predictions, prim.Sigmoid, -1)
}

// logitsOf looks for an activation behind reshapes and transposes that leave its axis, if it has one, whole.
func logitsOf(predictions engine.Tensor, activation prim.Op, axis int) engine.Tensor {
	node, err := internals.Node(predictions)
	if err != nil || len(node.Inputs) != 1 {
		return engine.Tensor{}
	}
	input := internals.Tensor(node.Inputs[0])
	onLast := axis == predictions.Rank()-1
	switch op := node.Op.(type) {
	case prim.Transpose:
		if axis >= 0 {
			axis = op.Axes[axis]
		}
		return again(node, logitsOf(input, activation, axis))
	case prim.Reshape:
		if axis < 0 {
			return again(node, logitsOf(input, activation, axis))
		}
		if onLast && input.Rank() > 0 && input.Dim(-1) == predictions.Dim(-1) {
			return again(node, logitsOf(input, activation, input.Rank()-1))
		}
	case prim.Softmax, prim.Func:
		if op == activation && (axis < 0 || onLast) {
			return input
		}
	}
	return engine.Tensor{}
}

// again applies a node's op to another operand, unless that is the zero Tensor.
func again(node *graph.Node, x engine.Tensor) engine.Tensor {
	if x.IsZero() {
		return x
	}
	return ops.Reshape(internals.Apply(node.Op, x), node.Type.Shape...)
}
