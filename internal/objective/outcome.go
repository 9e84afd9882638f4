package objective

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// outcome picks one output from a batch. Its mask always counts; its weights only if weighted.
func (o *Objective) outcome(b Batch, output int, weighted bool) (*engine.Outcome, error) {
	pick := func(tensors []engine.Tensor) engine.Tensor {
		if output < len(tensors) {
			return tensors[output]
		}
		return engine.Tensor{}
	}
	predictions, given := pick(b.Predictions), pick(b.Targets)
	switch {
	case given.IsZero():
		return nil, errors.New("has a loss or a metric, but the data has no targets for it")
	case given.DType() == engine.String:
		return nil, errors.New("the targets are strings; map them to numbers first, or name their classes with keras.FindTarget and SetTarget")
	case len(b.ClassWeight) > 0 && len(o.outputs) > 1:
		return nil, errors.New("class weights need a model with one output; give sample weights for each output instead")
	}
	if _, err := internals.Node(predictions); err != nil {
		return nil, err
	}
	mask := predictions.Mask()
	outcome := &engine.Outcome{
		Predictions: ops.Cast(predictions, engine.Float32).WithMask(mask),
		Given:       given, Weights: product(mask), IgnoreClass: o.criteria[output].ignoreClass,
	}
	if weighted {
		outcome.Weights = product(mask, pick(b.Weights), classWeights(outcome, b.ClassWeight))
	}
	return outcome, engine.Tuple(outcome.Predictions, given, outcome.Weights).Err()
}

// classWeights looks up the weight of each label, or of each one-hot target. It is 1 where none is given.
func classWeights(o *engine.Outcome, weights map[int]float64) engine.Tensor {
	if len(weights) == 0 {
		return engine.Tensor{}
	}
	classes := slices.Sorted(maps.Keys(weights))
	factors := make([]float64, len(classes))
	for i, class := range classes {
		factors[i] = weights[class]
		ignored := o.IgnoreClass != nil && *o.IgnoreClass == class
		if n := o.Predictions.Dim(-1); n > 1 && o.Predictions.Rank() == 2 && !ignored && (class < 0 || class >= n) {
			return engine.Errorf("there is a weight for class %d, but the classes are 0 to %d", class, n-1)
		}
		if !(factors[i] >= 0) || math.IsInf(factors[i], 1) {
			return engine.Errorf("the weight of class %d must be finite and at least 0, not %v", class, factors[i])
		}
	}
	labels := ops.Cast(o.Given, engine.Float32)
	switch {
	case labels.Rank() > 1 && labels.Dim(-1) == 1:
		labels = ops.Squeeze(labels, -1)
	case labels.Rank() > 1 && labels.Rank() == o.Predictions.Rank():
		labels = ops.Argmax(labels, -1)
	}
	hits := ops.Equal(ops.ExpandDims(ops.Round(ops.Cast(labels, engine.Float32)), -1), ops.Vector(classes...))
	return ops.Where(ops.Any(hits, -1), ops.Sum(ops.Multiply(hits, ops.Vector(factors...)), -1), 1)
}

// weigh multiplies values by weights for their leading axes, which may be the zero Tensor.
func weigh(values, weights engine.Tensor) engine.Tensor {
	return (&engine.Outcome{Weights: weights}).Weigh(values)
}

// product multiplies weights and masks along their leading axes. It is the zero Tensor if all of them are.
func product(factors ...engine.Tensor) engine.Tensor {
	var result engine.Tensor
	for _, factor := range factors {
		if factor.IsZero() {
			continue
		}
		factor = ops.Cast(factor, engine.Float32)
		for factor.Rank() > 1 && factor.Dim(-1) == 1 && factor.Err() == nil {
			factor = ops.Squeeze(factor, -1)
		}
		if factor.Rank() < result.Rank() {
			factor, result = result, factor
		}
		result = weigh(factor, result)
	}
	return result
}

// valuesOf runs a loss or a metric, which may be a user's, and vets what it returns.
func valuesOf(o *engine.Outcome, score func(*engine.Outcome) engine.Tensor) (values engine.Tensor, err error) {
	err = guard.Run(func() error {
		own := *o
		values = score(&own)
		_, err := internals.Node(values)
		return err
	})
	if err != nil {
		return values, err
	}
	if values.Rank() > 0 && !prim.Shape(values.Shape()[:1]).Fits([]int{o.Predictions.Dim(0)}) {
		return values, fmt.Errorf("must give a value for each row of %v, but gave %v", o.Predictions, values)
	}
	values = ops.Cast(values, engine.Float32).WithMask(values.Mask())
	return values, values.Err()
}
