package metrics

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&F1Score{}, &FBetaScore{})
}

// FBetaScore is the harmonic mean of precision and recall, in which recall counts Beta times as much.
// It takes a target for each class. For a single sigmoid unit, set a Threshold.
type FBetaScore struct {
	Name string `default:"fbeta_score"`
	// Average joins the scores of the classes. Without it each has its own.
	Average string  `oneof:"micro macro weighted"`
	Beta    float64 `default:"1.0" above:"0"`
	// Threshold is what a prediction must exceed to be positive. Without it only the highest of a row is.
	Threshold float64 `default:"null" above:"0" max:"1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *FBetaScore) Measure(o *engine.Outcome) engine.Tensor {
	y, p := columns(o)
	if p.Err() != nil {
		return withLabelAdvice(o, p)
	}
	positive := ops.LogicalAnd(ops.GreaterEqual(p, ops.Max(p, -1, ops.KeepDims)), ops.Greater(ops.Abs(p), 1e-9))
	if m.Threshold != 0 {
		positive = ops.Greater(p, m.Threshold)
	}
	return engine.Tuple(sumRows(o, ops.Multiply(y, positive)), sumRows(o, positive), sumRows(o, y))
}

// Summarize implements [engine.Summarizer].
func (m *FBetaScore) Summarize(t *engine.Totals) []float64 {
	hits, predicted, actual := t.Sums[0], t.Sums[1], t.Sums[2]
	weight := math.Pow(codec.Filled(m).Beta, 2)
	score := func(hits, predicted, actual float64) float64 { return ratio((1+weight)*hits, weight*actual+predicted) }
	scores := make([]float64, len(hits))
	for i := range scores {
		scores[i] = score(hits[i], predicted[i], actual[i])
	}
	switch m.Average {
	case "micro":
		return []float64{score(average(hits, nil), average(predicted, nil), average(actual, nil))}
	case "macro":
		return []float64{average(scores, nil)}
	case "weighted":
		return []float64{average(scores, actual)}
	}
	return scores
}

// F1Score is [FBetaScore] with a Beta of 1.
type F1Score struct {
	Name string `default:"f1_score"`
	// Average joins the scores of the classes. Without it each has its own.
	Average string `oneof:"micro macro weighted"`
	// Threshold is what a prediction must exceed to be positive. Without it only the highest of a row is.
	Threshold float64 `default:"null" above:"0" max:"1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *F1Score) Measure(o *engine.Outcome) engine.Tensor {
	return (&FBetaScore{Threshold: m.Threshold}).Measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *F1Score) Summarize(t *engine.Totals) []float64 {
	return (&FBetaScore{Average: m.Average}).Summarize(t)
}
