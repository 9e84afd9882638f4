package metrics

import (
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.RegisterClassSchemas[engine.Metric](func(_ *codec.Generator, class codec.Class, s *codec.Schema) *codec.Schema {
		if strings.HasSuffix(class.Name, "IoU") && class.Module != "" {
			s.Allow("dtype", codec.Words("int", "int32", "int64"))
		}
		return s
	})
	for _, prototype := range []engine.Metric{&IoU{}, &MeanIoU{}, &BinaryIoU{}, &OneHotIoU{}, &OneHotMeanIoU{}} {
		class := classOf(prototype)
		class.BeforeDecode = dropCountType
		codec.MustRegister(prototype, class)
	}
}

// dropCountType accepts the integer dtype that Keras counts in. Counts are exact here whatever it is.
func dropCountType(config *codec.Value) error {
	if strings.HasPrefix(config.At("dtype").Text, "int") {
		config.Delete("dtype")
	}
	return nil
}

// IoU is the intersection of targets and predictions over their union, averaged over those of the target
// classes that occur. A label that is no class fails the step, unless it is ignored or masked.
type IoU struct {
	Name       string `default:"io_u"`
	NumClasses int    `required:"true" min:"1"`
	// TargetClassIDs are the classes that are averaged.
	TargetClassIDs []int `keras:"target_class_ids" required:"true" list:"true" min:"0"`
	// IgnoreClass is a label, such as 255, whose elements are left out.
	IgnoreClass *int
	// SparseYTrue and SparseYPred say that targets and predictions are labels, not scores along Axis.
	SparseYTrue *bool `keras:"sparse_y_true" default:"true"`
	SparseYPred *bool `keras:"sparse_y_pred" default:"true"`
	Axis        int   `default:"-1"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *IoU) Measure(o *engine.Outcome) engine.Tensor {
	args := codec.Filled(m)
	if last := slices.Max(append([]int{0}, m.TargetClassIDs...)); last >= m.NumClasses {
		return engine.Errorf("target class %d is not one of the classes 0 to %d", last, m.NumClasses-1)
	}
	y, p := o.Given, o.Predictions
	if !*args.SparseYTrue {
		y = m.likeliest(y, args.Axis)
	}
	if !*args.SparseYPred {
		p = m.likeliest(p, args.Axis)
	}
	if err := engine.Tuple(y, p).Err(); err != nil {
		return engine.Errorf("%w", err)
	}
	if y = objective.Align(y, p.Shape()); y.Err() != nil {
		return engine.Errorf("%w; set sparse_y_true or sparse_y_pred to false for the one that has an axis of classes", y.Err())
	}
	labels := objective.CheckLabels(o, y, m.NumClasses, m.IgnoreClass)
	weights := labels.Spare(o.Weigh(ops.Ones(p.Shape()...)))
	if m.IgnoreClass != nil {
		weights = ops.Where(ops.Equal(labels.Given, *m.IgnoreClass), 0, weights)
	}
	p = ops.Cast(ops.CheckRange(p, m.NumClasses, "predicted class"), engine.Int32)
	count := func(weights, classes engine.Tensor) engine.Tensor {
		return ops.SegmentSum(weights, classes, m.NumClasses)
	}
	return engine.Tuple(count(ops.Where(ops.Equal(labels.Classes, p), weights, 0), p), count(weights, labels.Classes), count(weights, p))
}

func (m *IoU) likeliest(scores engine.Tensor, axis int) engine.Tensor {
	if err := objective.CheckAxis(scores, axis); err != nil {
		return engine.Errorf("%w", err)
	}
	if scores.Dim(axis) > m.NumClasses || scores.Dim(axis) == 1 && m.NumClasses > 1 {
		return engine.Errorf("axis %d of %v does not hold the scores of %d classes", axis, scores, m.NumClasses)
	}
	return ops.Argmax(scores, axis)
}

// Summarize implements [engine.Summarizer].
func (m *IoU) Summarize(t *engine.Totals) []float64 {
	return meanIoU(t, m.TargetClassIDs)
}

// meanIoU averages over the given classes, or over all if there are none.
func meanIoU(t *engine.Totals, classes []int) []float64 {
	var shares []float64
	for class, both := range t.Sums[0] {
		if union := t.Sums[1][class] + t.Sums[2][class] - both; union > 0 && (len(classes) == 0 || slices.Contains(classes, class)) {
			shares = append(shares, both/union)
		}
	}
	return []float64{average(shares, nil)}
}

// MeanIoU is [IoU] for all classes.
type MeanIoU struct {
	Name       string `default:"mean_io_u"`
	NumClasses int    `required:"true" min:"1"`
	// IgnoreClass is a label, such as 255, whose elements are left out.
	IgnoreClass *int
	// SparseYTrue and SparseYPred say that targets and predictions are labels, not scores along Axis.
	SparseYTrue *bool `keras:"sparse_y_true" default:"true"`
	SparseYPred *bool `keras:"sparse_y_pred" default:"true"`
	Axis        int   `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *MeanIoU) Measure(o *engine.Outcome) engine.Tensor {
	return asIoU(m, &IoU{}).Measure(o)
}

// Summarize implements [engine.Summarizer].
func (*MeanIoU) Summarize(t *engine.Totals) []float64 {
	return meanIoU(t, nil)
}

// OneHotIoU is [IoU] for one-hot targets.
type OneHotIoU struct {
	Name       string `default:"one_hot_io_u"`
	NumClasses int    `required:"true" min:"1"`
	// TargetClassIDs are the classes that are averaged.
	TargetClassIDs []int `keras:"target_class_ids" required:"true" list:"true" min:"0"`
	// IgnoreClass is a label, such as 255, whose elements are left out.
	IgnoreClass *int
	// SparseYPred says that the predictions are labels, not scores along Axis.
	SparseYPred bool `keras:"sparse_y_pred"`
	Axis        int  `default:"-1"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *OneHotIoU) Measure(o *engine.Outcome) engine.Tensor {
	return asIoU(m, &IoU{SparseYTrue: new(false), SparseYPred: &m.SparseYPred}).Measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *OneHotIoU) Summarize(t *engine.Totals) []float64 {
	return meanIoU(t, m.TargetClassIDs)
}

// OneHotMeanIoU is [MeanIoU] for one-hot targets.
type OneHotMeanIoU struct {
	Name       string `default:"one_hot_mean_io_u"`
	NumClasses int    `required:"true" min:"1"`
	// IgnoreClass is a label, such as 255, whose elements are left out.
	IgnoreClass *int
	// SparseYPred says that the predictions are labels, not scores along Axis.
	SparseYPred bool `keras:"sparse_y_pred"`
	Axis        int  `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *OneHotMeanIoU) Measure(o *engine.Outcome) engine.Tensor {
	return asIoU(m, &IoU{SparseYTrue: new(false), SparseYPred: &m.SparseYPred}).Measure(o)
}

// Summarize implements [engine.Summarizer].
func (*OneHotMeanIoU) Summarize(t *engine.Totals) []float64 {
	return meanIoU(t, nil)
}

// asIoU completes an IoU with the arguments that another metric shares with it.
func asIoU(from engine.Metric, general *IoU) *IoU {
	codec.CopyFields(general, from)
	return general
}

// BinaryIoU is [IoU] for two classes, of which a prediction at or above the threshold is the second.
type BinaryIoU struct {
	Name           string   `default:"binary_io_u"`
	TargetClassIDs []int    `keras:"target_class_ids" default:"[0, 1]" list:"true" min:"0" max:"1"`
	Threshold      *float64 `default:"0.5"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *BinaryIoU) Measure(o *engine.Outcome) engine.Tensor {
	decided := *o
	decided.Given, decided.Predictions = o.Targets(), ops.Cast(ops.GreaterEqual(o.Predictions, *codec.Filled(m).Threshold), engine.Int32)
	return (&IoU{NumClasses: 2}).Measure(&decided)
}

// Summarize implements [engine.Summarizer].
func (m *BinaryIoU) Summarize(t *engine.Totals) []float64 {
	return meanIoU(t, m.TargetClassIDs)
}
