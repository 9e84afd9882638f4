package metrics

import (
	"github.com/argali-ml/argali/engine"
)

func init() {
	register(&TruePositives{}, &FalsePositives{}, &TrueNegatives{}, &FalseNegatives{}, &Precision{}, &Recall{})
}

// TruePositives counts the positive predictions whose targets are not 0.
type TruePositives struct {
	Name string `default:"true_positives"`
	// Thresholds are what a prediction must exceed to be positive, 0.5 by default. Each gets a result.
	Thresholds []float64 `min:"0" max:"1"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *TruePositives) Measure(o *engine.Outcome) engine.Tensor {
	return sweep{thresholds: m.Thresholds}.measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *TruePositives) Summarize(t *engine.Totals) []float64 {
	return sweep{thresholds: m.Thresholds}.each(t, func(c confusion) float64 { return c.truePositives })
}

// FalsePositives counts the positive predictions whose targets are 0.
type FalsePositives struct {
	Name string `default:"false_positives"`
	// Thresholds are what a prediction must exceed to be positive, 0.5 by default. Each gets a result.
	Thresholds []float64 `min:"0" max:"1"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *FalsePositives) Measure(o *engine.Outcome) engine.Tensor {
	return sweep{thresholds: m.Thresholds}.measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *FalsePositives) Summarize(t *engine.Totals) []float64 {
	return sweep{thresholds: m.Thresholds}.each(t, func(c confusion) float64 { return c.falsePositives })
}

// TrueNegatives counts the negative predictions whose targets are 0.
type TrueNegatives struct {
	Name string `default:"true_negatives"`
	// Thresholds are what a prediction must exceed to be positive, 0.5 by default. Each gets a result.
	Thresholds []float64 `min:"0" max:"1"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *TrueNegatives) Measure(o *engine.Outcome) engine.Tensor {
	return sweep{thresholds: m.Thresholds}.measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *TrueNegatives) Summarize(t *engine.Totals) []float64 {
	return sweep{thresholds: m.Thresholds}.each(t, func(c confusion) float64 { return c.trueNegatives })
}

// FalseNegatives counts the negative predictions whose targets are not 0.
type FalseNegatives struct {
	Name string `default:"false_negatives"`
	// Thresholds are what a prediction must exceed to be positive, 0.5 by default. Each gets a result.
	Thresholds []float64 `min:"0" max:"1"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *FalseNegatives) Measure(o *engine.Outcome) engine.Tensor {
	return sweep{thresholds: m.Thresholds}.measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *FalseNegatives) Summarize(t *engine.Totals) []float64 {
	return sweep{thresholds: m.Thresholds}.each(t, func(c confusion) float64 { return c.falseNegatives })
}

// Precision is the share of the positive predictions whose targets are not 0.
type Precision struct {
	Name string `default:"precision"`
	// Thresholds are what a prediction must exceed to be positive, 0.5 by default. Each gets a result.
	Thresholds []float64 `min:"0" max:"1"`
	// TopK, if set, lets only that many of the highest predictions be positive, and by default all of them.
	TopK int `default:"null" min:"1"`
	// ClassID, if set, is the one unit that is looked at.
	ClassID *int `keras:"class_id" min:"0"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *Precision) Measure(o *engine.Outcome) engine.Tensor {
	return m.sweep().measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *Precision) Summarize(t *engine.Totals) []float64 {
	return m.sweep().each(t, confusion.precision)
}

func (m *Precision) sweep() sweep {
	return sweep{thresholds: m.Thresholds, topK: m.TopK, classID: m.ClassID}
}

// Recall is the share of the targets other than 0 whose predictions are positive.
type Recall struct {
	Name string `default:"recall"`
	// Thresholds are what a prediction must exceed to be positive, 0.5 by default. Each gets a result.
	Thresholds []float64 `min:"0" max:"1"`
	// TopK, if set, lets only that many of the highest predictions be positive, and by default all of them.
	TopK int `default:"null" min:"1"`
	// ClassID, if set, is the one unit that is looked at.
	ClassID *int `keras:"class_id" min:"0"`

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *Recall) Measure(o *engine.Outcome) engine.Tensor {
	return m.sweep().measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *Recall) Summarize(t *engine.Totals) []float64 {
	return m.sweep().each(t, confusion.recall)
}

func (m *Recall) sweep() sweep {
	return sweep{thresholds: m.Thresholds, topK: m.TopK, classID: m.ClassID}
}
