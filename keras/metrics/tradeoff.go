package metrics

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	register(&SensitivityAtSpecificity{}, &SpecificityAtSensitivity{}, &PrecisionAtRecall{}, &RecallAtPrecision{})
}

// SensitivityAtSpecificity is the best sensitivity among the thresholds whose specificity is at least the given one.
type SensitivityAtSpecificity struct {
	Name          string  `default:"sensitivity_at_specificity"`
	Specificity   float64 `required:"true" min:"0" max:"1"`
	NumThresholds int     `default:"200" min:"1"`
	// ClassID, if set, is the one unit that is looked at.
	ClassID *int `keras:"class_id" min:"0"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *SensitivityAtSpecificity) Measure(o *engine.Outcome) engine.Tensor {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *SensitivityAtSpecificity) Summarize(t *engine.Totals) []float64 {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).best(t, confusion.recall, confusion.specificity, m.Specificity)
}

// SpecificityAtSensitivity is the best specificity among the thresholds whose sensitivity is at least the given one.
type SpecificityAtSensitivity struct {
	Name          string  `default:"specificity_at_sensitivity"`
	Sensitivity   float64 `required:"true" min:"0" max:"1"`
	NumThresholds int     `default:"200" min:"1"`
	// ClassID, if set, is the one unit that is looked at.
	ClassID *int `keras:"class_id" min:"0"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *SpecificityAtSensitivity) Measure(o *engine.Outcome) engine.Tensor {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *SpecificityAtSensitivity) Summarize(t *engine.Totals) []float64 {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).best(t, confusion.specificity, confusion.recall, m.Sensitivity)
}

// PrecisionAtRecall is the best precision among the thresholds whose recall is at least the given one.
type PrecisionAtRecall struct {
	Name          string  `default:"precision_at_recall"`
	Recall        float64 `required:"true" min:"0" max:"1"`
	NumThresholds int     `default:"200" min:"1"`
	// ClassID, if set, is the one unit that is looked at.
	ClassID *int `keras:"class_id" min:"0"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *PrecisionAtRecall) Measure(o *engine.Outcome) engine.Tensor {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *PrecisionAtRecall) Summarize(t *engine.Totals) []float64 {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).best(t, confusion.precision, confusion.recall, m.Recall)
}

// RecallAtPrecision is the best recall among the thresholds whose precision is at least the given one.
type RecallAtPrecision struct {
	Name          string  `default:"recall_at_precision"`
	Precision     float64 `required:"true" min:"0" max:"1"`
	NumThresholds int     `default:"200" min:"1"`
	// ClassID, if set, is the one unit that is looked at.
	ClassID *int `keras:"class_id" min:"0"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *RecallAtPrecision) Measure(o *engine.Outcome) engine.Tensor {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *RecallAtPrecision) Summarize(t *engine.Totals) []float64 {
	return evenSweep(codec.Filled(m).NumThresholds, m.ClassID).best(t, confusion.recall, confusion.precision, m.Precision)
}

// evenSweep has n thresholds from 0 to 1, or one at 0.5.
func evenSweep(n int, classID *int) sweep {
	if n == 1 {
		return sweep{classID: classID}
	}
	return sweep{thresholds: evenThresholds(n), even: true, classID: classID}
}

// best returns the highest goal among the thresholds at which another rate reaches a floor, or 0.
func (s sweep) best(t *engine.Totals, goal, other func(confusion) float64, floor float64) []float64 {
	best := 0.0
	for _, c := range s.confusions(t)[0] {
		if float32(other(c)) >= float32(floor) {
			best = max(best, goal(c))
		}
	}
	return []float64{best}
}
