package estimator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
)

// task is what a canned model predicts.
type task uint8

const (
	classification task = iota
	regression
)

// head is what all canned models end in: from their scores to the output, the loss and the metrics.
type head struct {
	Column string `json:"column"`
	// ClassCount is 0 for a regressor. Classes names them where the target is text.
	ClassCount int      `json:"class_count,omitempty"`
	Classes    []string `json:"classes,omitempty"`
	// Units is the number of scores, which is 1 for two classes.
	Units int `json:"units"`
	// Mean and Variance, if set, turn a regressor's scores into the target's units.
	Mean     []float64 `json:"mean,omitempty"`
	Variance []float64 `json:"variance,omitempty"`
}

const headNote = "head"

func (h head) task() task {
	if h.ClassCount == 0 {
		return regression
	}
	return classification
}

func (h head) output() string {
	if h.task() == regression {
		return "predictions"
	}
	return "probabilities"
}

// head returns that of the model that has been trained, or else the one that the data needs.
func (b *Builder) head(of task) (head, error) {
	earlier, h, err := recall[head](b, headNote)
	switch {
	case err != nil:
	case earlier != nil && b.origin.binding && h.task() != of:
		err = errOtherTask
	case earlier == nil || b.origin.partial || h.task() != of:
		h, err = findHead(b.ctx, b.origin.train, of)
	}
	return h, cmp.Or(err, b.note(headNote, h))
}

var errOtherTask = errors.New("a classifier and a regressor cannot share a model; choose another folder")

func findHead(ctx context.Context, train batches, of task) (head, error) {
	target, err := keras.FindTarget(ctx, train, "")
	if err != nil {
		return head{}, err
	}
	h := head{Column: target.Column, Classes: target.Classes, ClassCount: len(target.Classes)}
	switch {
	case of == regression && h.ClassCount > 0:
		return h, fmt.Errorf("the target %q holds text, so it needs a classifier", h.Column)
	case of == regression:
		return h, h.findMoments(ctx, train)
	case h.ClassCount == 0:
		err = h.countClasses(ctx, train)
	case h.ClassCount > trees.MaxOutputs:
		err = fmt.Errorf("the target %q has %d classes, but at most %d are allowed", h.Column, h.ClassCount, trees.MaxOutputs)
	}
	if h.ClassCount, h.Units = max(h.ClassCount, 2), h.ClassCount; h.ClassCount == 2 {
		h.Units = 1
	}
	return h, err
}

func (h *head) eachTarget(ctx context.Context, train batches, visit func(*prim.Array) error) error {
	rows := 0
	return adapt.Batches(ctx, train, func(batch data.Batch) error {
		values, err := h.targets(batch)
		if err == nil {
			err = adapt.Locate(visit(values), h.Column, rows)
		}
		rows += batch.Rows()
		return err
	})
}

// targets returns a batch's targets as a matrix.
func (h *head) targets(batch data.Batch) (*prim.Array, error) {
	values := batch.Get(h.Column)
	if only := adapt.Targets(batch); values == nil && len(only) == 1 {
		values = only[0].Values
	}
	if values == nil {
		return nil, fmt.Errorf("the data has no column %q for the target", h.Column)
	}
	matrix := adapt.AtLeastMatrix((*prim.Array)(values))
	if len(matrix.Shape()) != 2 {
		return nil, fmt.Errorf("the target %q has shape %v, but must be a value or a vector", h.Column, matrix.Shape())
	}
	return matrix, nil
}

// countClasses takes the greatest label for the last class. Prices or years would so make thousands, each with weights
// or trees of its own.
func (h *head) countClasses(ctx context.Context, train batches) error {
	const plausible = 1024
	seen := map[int64]bool{}
	err := h.eachTarget(ctx, train, func(values *prim.Array) error { return h.countLabels(values, seen) })
	if err == nil && h.ClassCount > max(plausible, 2*len(seen)) {
		return fmt.Errorf("the target %q has labels up to %d, but only %d different ones; number the classes from 0 or read them as text, "+
			"and for amounts use a regressor", h.Column, h.ClassCount-1, len(seen))
	}
	return err
}

func (h *head) countLabels(values *prim.Array, seen map[int64]bool) error {
	if values.Shape()[1] != 1 {
		return fmt.Errorf("has %d values a row, but a classifier needs one class, as text or as a number from 0", values.Shape()[1])
	}
	labels, err := adapt.Integers(values, false)
	if err != nil {
		return fmt.Errorf("%w; amounts need a regressor", err)
	}
	for _, label := range labels {
		if label < 0 || label >= trees.MaxOutputs {
			return fmt.Errorf("has the label %d, but classes are numbered from 0 to at most %d; read other labels as text", label, trees.MaxOutputs-1)
		}
		h.ClassCount, seen[label] = max(h.ClassCount, int(label)+1), true
	}
	return nil
}

func (h *head) findMoments(ctx context.Context, train batches) (err error) {
	var moments adapt.Moments
	if err := h.eachTarget(ctx, train, func(values *prim.Array) error { return moments.Add(values, []int{1}) }); err != nil {
		return err
	}
	h.Mean, h.Variance, err = moments.Result()
	h.Units = len(h.Mean)
	for i, variance := range h.Variance {
		const least = 1e-14 // that a Normalization scales by
		if h.Variance[i] = max(variance, least); variance == 0 {
			h.Variance[i] = 1
		}
	}
	return adapt.Locate(err, h.Column, 0)
}

// headIn returns that of a canned model. Any other model has the zero one, which has no classes.
func headIn(model *keras.Model) head {
	var h head
	if json.Unmarshal([]byte(model.Metadata[notePrefix+headNote]), &h) != nil {
		return head{}
	}
	return h
}

// checked has rows refuse a third class where the head has two, since the binary loss takes any number.
func (h head) checked(rows batches) batches {
	if h.ClassCount != 2 || h.Classes != nil {
		return rows
	}
	return data.Map(rows, func(batch data.Batch) (data.Batch, error) {
		values, err := h.targets(batch)
		// The model reports a target that is absent or text.
		for i := 0; err == nil && values.DType() != keras.String && i < values.Size(); i++ {
			if label := values.Float64(i); label != 0 && label != 1 {
				return batch, faultInRows(fmt.Errorf("column %q has the label %v, but the model has only the classes 0 and 1", h.Column, label))
			}
		}
		return batch, nil
	})
}

// model returns the compiled model that ends in some scores.
func (h head) model(inputs keras.Tensors, scores keras.Tensor, o keras.CompileOptions) (*keras.Model, error) {
	var last keras.Layer
	switch {
	case h.task() == regression:
		if last = (&layers.Identity{Name: h.output()}); h.Mean != nil {
			// The optimizer then works at one scale, whether the target is in cents or in millions.
			last = &layers.Normalization{Name: h.output(), Mean: h.Mean, Variance: h.Variance, Invert: true}
			total := 0.0
			for _, variance := range h.Variance {
				total += variance
			}
			o.Outputs = map[string]keras.OutputOptions{h.output(): {LossWeight: new(float64(h.Units) / total)}}
		}
		o.Loss, o.WeightedMetrics = &losses.MeanSquaredError{}, []keras.Metric{&metrics.MeanAbsoluteError{Name: "mae"}, &metrics.RootMeanSquaredError{Name: "rmse"}}
	case h.Units == 1:
		last, o.Loss = &layers.Activation{Name: h.output(), Activation: "sigmoid"}, &losses.BinaryCrossentropy{}
		o.WeightedMetrics = []keras.Metric{&metrics.BinaryAccuracy{Name: "accuracy"}, &metrics.AUC{}, &metrics.Precision{}, &metrics.Recall{}}
	default:
		last, o.Loss = &layers.Activation{Name: h.output(), Activation: "softmax"}, &losses.SparseCategoricalCrossentropy{}
		o.WeightedMetrics = []keras.Metric{&metrics.SparseCategoricalAccuracy{Name: "accuracy"}}
	}
	model, err := keras.NewModel(inputs, keras.Tensors{scores.Apply(last)})
	if err != nil {
		return nil, err
	}
	note, err := json.Marshal(h)
	model.Metadata = map[string]string{notePrefix + headNote: string(note)}
	return model, cmp.Or(err, model.SetTarget(keras.Target{Column: h.Column, Classes: h.Classes}), model.Compile(o))
}
