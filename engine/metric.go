package engine

import "github.com/argali-ml/argali/internal/codec"

func init() { codec.Describe[Metric]("metric", dropCommonScoreKeys) }

// Metric is a number that is reported on a model: a pointer to a struct whose exported fields are its
// arguments. It holds no state, so one value can serve several outputs and models. If it has the field
//
//	Name string
//
// that is its name in the logs. By default the name is made from that of the type.
type Metric interface {
	// Measure returns, computed with package ops, a value for each row or for each step of each row. Their
	// mean over all batches is reported, under the weights, the mask of the predictions and a mask that
	// the result has.
	Measure(o *Outcome) Tensor
}

// Directed is a [Metric] that knows which way is better, so that a callback can monitor it with no mode given.
type Directed interface {
	Metric
	// HigherIsBetter is true for a score, such as an accuracy, and false for an error.
	HigherIsBetter() bool
}

// Summarizer is a [Metric] that is not a mean, such as precision. Its Measure returns a [Tuple] of sums
// over the rows that it is shown, weighed with [Outcome.Weigh], whose shapes are known and the same for
// every batch. They are added up over devices and batches.
type Summarizer interface {
	Metric
	// Summarize computes the metric: one number, or one for each threshold or class.
	Summarize(t *Totals) []float64
}

// Totals is what a [Summarizer] has measured so far.
type Totals struct {
	// Sums has the elements of each part of Measure's tuple, in row-major order.
	Sums [][]float64

	_ struct{}
}
