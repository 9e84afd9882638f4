package metrics

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&Accuracy{}, &BinaryAccuracy{}, &CategoricalAccuracy{}, &SparseCategoricalAccuracy{},
		&TopKCategoricalAccuracy{}, &SparseTopKCategoricalAccuracy{})
}

// Accuracy is how often predictions equal their targets exactly. For a classifier's scores, use
// Named("accuracy") or one of the other accuracies.
type Accuracy struct {
	Name string `default:"accuracy"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*Accuracy) Measure(o *engine.Outcome) engine.Tensor {
	return ops.Equal(o.Targets(), o.Predictions)
}

// BinaryAccuracy is how often a prediction is above the threshold just when its target is 1.
type BinaryAccuracy struct {
	Name      string   `default:"binary_accuracy"`
	Threshold *float64 `default:"0.5"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *BinaryAccuracy) Measure(o *engine.Outcome) engine.Tensor {
	return ops.Equal(o.Targets(), ops.Greater(o.Predictions, *codec.Filled(m).Threshold))
}

// CategoricalAccuracy is how often the highest prediction is that of the one-hot target's class.
type CategoricalAccuracy struct {
	Name string `default:"categorical_accuracy"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*CategoricalAccuracy) Measure(o *engine.Outcome) engine.Tensor {
	y := objective.OneHot(o, -1, "sparse_categorical_accuracy")
	return ops.Equal(ops.Argmax(y, -1), favourite(o.Predictions))
}

// SparseCategoricalAccuracy is how often the highest prediction is that of the label's class.
type SparseCategoricalAccuracy struct {
	Name string `default:"sparse_categorical_accuracy"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*SparseCategoricalAccuracy) Measure(o *engine.Outcome) engine.Tensor {
	labels, err := objective.LabelsOf(o, -1, "categorical_accuracy", nil)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return labels.Spare(ops.Equal(labels.Classes, favourite(o.Predictions)))
}

// favourite returns the class with the highest prediction. A softmax keeps the order, and a training step
// has no other use for it, so it is passed by.
func favourite(predictions engine.Tensor) engine.Tensor {
	if logits := objective.SoftmaxLogits(predictions, -1); !logits.IsZero() {
		predictions = logits
	}
	return ops.Argmax(predictions, -1)
}

// TopKCategoricalAccuracy is how often fewer than K classes score higher than that of the one-hot target.
type TopKCategoricalAccuracy struct {
	Name string `default:"top_k_categorical_accuracy"`
	K    int    `default:"5" min:"1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *TopKCategoricalAccuracy) Measure(o *engine.Outcome) engine.Tensor {
	y := objective.OneHot(o, -1, "sparse_top_k_categorical_accuracy")
	return inTopK(objective.Labels{Classes: ops.Argmax(y, -1)}, o.Predictions, codec.Filled(m).K)
}

// SparseTopKCategoricalAccuracy is how often fewer than K classes score higher than that of the label.
type SparseTopKCategoricalAccuracy struct {
	Name string `default:"sparse_top_k_categorical_accuracy"`
	K    int    `default:"5" min:"1"`
	// FromSortedIDs says that the predictions are the ids of classes, the likeliest first.
	FromSortedIDs bool `keras:"from_sorted_ids" omit:"zero"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *SparseTopKCategoricalAccuracy) Measure(o *engine.Outcome) engine.Tensor {
	k := codec.Filled(m).K
	if m.FromSortedIDs {
		if err := objective.CheckAxis(o.Predictions, -1); err != nil {
			return engine.Errorf("%w", err)
		}
		ids := objective.Align(o.Given, o.Predictions.Shape()[:o.Predictions.Rank()-1])
		return ops.Any(ops.Equal(ops.ExpandDims(ids, -1), ops.Slice(o.Predictions, -1, 0, k)), -1)
	}
	labels, err := objective.LabelsOf(o, -1, "top_k_categorical_accuracy", nil)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return inTopK(labels, o.Predictions, k)
}

func inTopK(labels objective.Labels, scores engine.Tensor, k int) engine.Tensor {
	if labels.Classes.Err() != nil {
		return labels.Classes
	}
	own := labels.Pick(scores)
	higher := ops.Sum(ops.Greater(scores, ops.ExpandDims(own, -1)), -1)
	// Nothing is higher than a NaN, which must not pass for a hit.
	return labels.Spare(ops.LogicalAnd(ops.Less(higher, k), ops.GreaterEqual(own, math.Inf(-1))))
}
