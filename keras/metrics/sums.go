package metrics

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

const epsilon = objective.Epsilon

func ratio(a, b float64) float64 { return objective.Ratio(a, b) }

// average returns the mean of values, under weights unless those are nil.
func average(values, weights []float64) float64 {
	var total, count float64
	for i, value := range values {
		weight := 1.0
		if weights != nil {
			weight = weights[i]
		}
		total, count = total+weight*value, count+weight
	}
	return ratio(total, count)
}

// perUnit returns targets and predictions whose last axis is that of the units.
func perUnit(o *engine.Outcome) (targets, predictions engine.Tensor) {
	targets, predictions = o.Targets(), o.Predictions
	switch {
	case targets.Err() != nil:
		return targets, targets
	case targets.Rank() == 1:
		return ops.ExpandDims(targets, -1), ops.ExpandDims(predictions, -1)
	}
	return targets, predictions
}

// columns is perUnit for a metric that keeps totals for each unit.
func columns(o *engine.Outcome) (targets, predictions engine.Tensor) {
	if targets, predictions = perUnit(o); predictions.Err() == nil && predictions.Dim(-1) < 0 {
		targets = engine.Errorf("needs a last axis of known length, but the predictions are %v", predictions)
		return targets, targets
	}
	return targets, predictions
}

// sumRows weighs x and adds it up along all axes but the last.
func sumRows(o *engine.Outcome, x engine.Tensor) engine.Tensor {
	return ops.Sum(ops.Reshape(o.Weigh(ops.Cast(x, engine.Float32)), -1, x.Dim(-1)), 0)
}
