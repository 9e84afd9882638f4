package metrics

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&RootMeanSquaredError{}, &CosineSimilarity{}, &PearsonCorrelation{}, &ConcordanceCorrelation{})
	r2 := classOf(&R2Score{})
	r2.AfterEncode = func(_ any, config *codec.Value) error {
		if config.At("class_aggregation").Text == "none" {
			config.Set("class_aggregation", codec.Value{})
		}
		return nil
	}
	codec.MustRegister[engine.Metric](&R2Score{}, r2)
}

// RootMeanSquaredError is the square root of the mean of (target - prediction)².
type RootMeanSquaredError struct {
	Name string `default:"root_mean_squared_error"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*RootMeanSquaredError) Measure(o *engine.Outcome) engine.Tensor {
	return objective.MeanTerms(ops.Square(ops.Subtract(o.Predictions, o.Targets())), o.Weights)
}

// Summarize implements [engine.Summarizer].
func (*RootMeanSquaredError) Summarize(t *engine.Totals) []float64 {
	return []float64{math.Sqrt(ratio(t.Sums[0][0], t.Sums[1][0]))}
}

// R2Score is the share of the targets' variance that the predictions explain: 1 at best, and 0 for
// targets that never vary.
type R2Score struct {
	Name string `default:"r2_score"`
	// ClassAggregation joins the scores of the units. With "none" each has its own.
	ClassAggregation string `default:"uniform_average" null:"none" oneof:"uniform_average variance_weighted_average none"`
	// NumRegressors, if not 0, adjusts the score for that many inputs.
	NumRegressors int `min:"0"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*R2Score) Measure(o *engine.Outcome) engine.Tensor {
	y, p := columns(o)
	if p.Err() != nil {
		return p
	}
	return engine.Tuple(sumRows(o, ops.OnesLike(y)), sumRows(o, y), sumRows(o, ops.Square(y)),
		sumRows(o, ops.Square(ops.Subtract(y, p))), ops.Size(y))
}

// Summarize implements [engine.Summarizer].
func (m *R2Score) Summarize(t *engine.Totals) []float64 {
	weights, sums, squares, residuals, n := t.Sums[0], t.Sums[1], t.Sums[2], t.Sums[3], t.Sums[4][0]
	scores, spreads := make([]float64, len(sums)), make([]float64, len(sums))
	for i, sum := range sums {
		// Below this, a spread is only the rounding of the sums that it is the difference of.
		if spread := squares[i] - sum*ratio(sum, weights[i]); !(spread <= squares[i]*epsilon) {
			scores[i], spreads[i] = 1-residuals[i]/spread, spread
		}
	}
	switch codec.Filled(m).ClassAggregation {
	case "uniform_average":
		scores = []float64{average(scores, nil)}
	case "variance_weighted_average":
		scores = []float64{average(scores, spreads)}
	}
	if freedom := n - float64(m.NumRegressors) - 1; m.NumRegressors > 0 && freedom > 0 {
		for i, score := range scores {
			scores[i] = 1 - (1-score)*(n-1)/freedom
		}
	}
	return scores
}

// CosineSimilarity is the mean cosine of the angle between target and prediction.
type CosineSimilarity struct {
	Name string `default:"cosine_similarity"`
	Axis int    `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *CosineSimilarity) Measure(o *engine.Outcome) engine.Tensor {
	return ops.Negative((&losses.CosineSimilarity{Axis: m.Axis}).Loss(o))
}

// PearsonCorrelation is the mean correlation of target and prediction along an axis of each row.
type PearsonCorrelation struct {
	Name string `default:"pearson_correlation"`
	Axis int    `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *PearsonCorrelation) Measure(o *engine.Outcome) engine.Tensor {
	v := momentsOf(o, codec.Filled(m).Axis)
	return ops.Divide(v.covariance, ops.Multiply(ops.Sqrt(v.targets), ops.Sqrt(v.predictions)))
}

// ConcordanceCorrelation is [PearsonCorrelation], lowered by any difference in mean or in scale.
type ConcordanceCorrelation struct {
	Name string `default:"concordance_correlation"`
	Axis int    `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *ConcordanceCorrelation) Measure(o *engine.Outcome) engine.Tensor {
	v := momentsOf(o, codec.Filled(m).Axis)
	return ops.Divide(ops.Multiply(v.covariance, 2), ops.Add(ops.Add(ops.Add(v.targets, v.predictions), ops.Square(v.bias)), epsilon))
}

// moments holds the variances of targets and predictions, their covariance and the difference of their means.
type moments struct{ targets, predictions, covariance, bias engine.Tensor }

func momentsOf(o *engine.Outcome, axis int) moments {
	y, p := objective.Pair(o)
	if err := objective.CheckAxis(p, axis); err != nil {
		y = engine.Errorf("%w", err)
		p = y
	}
	centred := func(x engine.Tensor) engine.Tensor { return ops.Subtract(x, ops.Mean(x, axis, ops.KeepDims)) }
	return moments{
		ops.Var(y, axis), ops.Var(p, axis), ops.Mean(ops.Multiply(centred(y), centred(p)), axis), ops.Mean(ops.Subtract(y, p), axis),
	}
}
