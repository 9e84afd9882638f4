package metrics

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

// sweep compares yes-or-no targets with predictions at several thresholds. A batch is only sorted into
// bins, by the number of thresholds that each prediction exceeds; the rest waits until results are read.
type sweep struct {
	thresholds []float64
	// even says that the thresholds are those of evenThresholds, so that a bin is found by multiplying.
	even bool
	// open, for even thresholds, puts the first below all predictions.
	open       bool
	topK       int
	classID    *int
	fromLogits bool
	// separate keeps the units apart; else unitWeights, unless nil, weighs them.
	separate    bool
	unitWeights []float64
}

func evenThresholds(n int) []float64 {
	thresholds := make([]float64, n)
	for i := range thresholds {
		thresholds[i] = float64(i) / float64(n-1)
	}
	return thresholds
}

// levels returns the thresholds, or the default one.
func (s sweep) levels() []float64 {
	switch {
	case len(s.thresholds) > 0:
		return s.thresholds
	case s.topK != 0:
		return []float64{math.Inf(-1)}
	}
	return []float64{0.5}
}

// measure returns the weight in each bin, by unit, target and number of thresholds exceeded.
func (s sweep) measure(o *engine.Outcome) engine.Tensor {
	y, p := s.choose(o)
	if p.Err() != nil {
		return p
	}
	bins, units := len(s.levels())+1, 1
	ids := ops.Add(s.exceeded(p), ops.Where(ops.NotEqual(y, 0), bins, 0))
	weights := o.Weigh(ops.OnesLike(p))
	switch {
	case s.separate:
		units = p.Dim(-1)
		ids = ops.Add(ids, ops.Multiply(ops.Arange(units), 2*bins))
	case s.unitWeights != nil:
		weights = ops.Multiply(weights, ops.Vector(s.unitWeights...))
	}
	return ops.SegmentSum(weights, ids, units*2*bins)
}

// choose returns the targets and the predictions that are compared.
func (s sweep) choose(o *engine.Outcome) (y, p engine.Tensor) {
	if y, p = perUnit(o); s.separate || s.unitWeights != nil || s.classID != nil || s.topK != 0 {
		y, p = columns(o)
	}
	switch units := p.Dim(-1); {
	case p.Err() != nil:
		return y, withLabelAdvice(o, p)
	case s.unitWeights != nil && len(s.unitWeights) != units:
		return y, engine.Errorf("there are %d label weights for %d labels", len(s.unitWeights), units)
	case s.classID != nil && *s.classID >= units:
		return y, engine.Errorf("class_id is %d, but the classes are 0 to %d", *s.classID, units-1)
	case s.topK > units:
		return y, engine.Errorf("top_k is %d, but there are only %d classes", s.topK, units)
	}
	if s.fromLogits {
		p = ops.Sigmoid(p)
	}
	if s.topK != 0 {
		p = keepTop(p, s.topK)
	}
	if s.classID != nil {
		y, p = ops.Slice(y, -1, *s.classID, *s.classID+1), ops.Slice(p, -1, *s.classID, *s.classID+1)
	}
	return y, p
}

// withLabelAdvice adds the likely mend to the error of a metric that has no form for whole-number labels.
func withLabelAdvice(o *engine.Outcome, failed engine.Tensor) engine.Tensor {
	if _, err := objective.LabelsOf(o, -1, "", nil); err != nil {
		return failed
	}
	return engine.Errorf("%w; it takes a target for each unit, so make the labels one-hot", failed.Err())
}

// keepTop turns all but the k highest along the last axis into minus infinity. Of equals it keeps the first.
func keepTop(p engine.Tensor, k int) engine.Tensor {
	rest := p
	for range k {
		rest = ops.Where(ops.OneHot(ops.Argmax(rest, -1), p.Dim(-1)), math.Inf(-1), rest)
	}
	return ops.Where(ops.Equal(rest, math.Inf(-1)), p, math.Inf(-1))
}

// exceeded returns how many thresholds lie below each prediction. None lies below a NaN.
func (s sweep) exceeded(p engine.Tensor) engine.Tensor {
	if !s.even {
		return ops.Sum(ops.Greater(ops.ExpandDims(p, -1), ops.Vector(s.levels()...)), -1)
	}
	p = ops.Where(ops.Greater(p, 0), ops.Minimum(p, 1), 0)
	count := ops.Negative(ops.Floor(ops.Multiply(p, 1-len(s.thresholds))))
	if s.open {
		count = ops.Maximum(count, 1)
	}
	return ops.Cast(count, engine.Int32)
}

// confusion is the weight of each kind of answer at one threshold.
type confusion struct{ truePositives, falsePositives, trueNegatives, falseNegatives float64 }

func (c confusion) precision() float64 {
	return ratio(c.truePositives, c.truePositives+c.falsePositives)
}

func (c confusion) recall() float64 { return ratio(c.truePositives, c.truePositives+c.falseNegatives) }

func (c confusion) specificity() float64 {
	return ratio(c.trueNegatives, c.trueNegatives+c.falsePositives)
}

// confusions returns those of each unit, or of all as one, at each threshold.
func (s sweep) confusions(t *engine.Totals) (byUnit [][]confusion) {
	levels := s.levels()
	sorted, n := slices.Sorted(slices.Values(levels)), len(levels)
	for bins := range slices.Chunk(t.Sums[0], 2*(n+1)) {
		no, yes := bins[:n+1], bins[n+1:]
		// Each side is summed by itself, so that an empty one is exactly 0.
		ascending := make([]confusion, n)
		var below, above confusion
		for i := range n {
			below.trueNegatives, below.falseNegatives = below.trueNegatives+no[i], below.falseNegatives+yes[i]
			ascending[i] = below
		}
		for i := n - 1; i >= 0; i-- {
			above.falsePositives, above.truePositives = above.falsePositives+no[i+1], above.truePositives+yes[i+1]
			ascending[i].falsePositives, ascending[i].truePositives = above.falsePositives, above.truePositives
		}
		given := make([]confusion, n)
		for i, level := range levels {
			at, _ := slices.BinarySearch(sorted, level)
			given[i] = ascending[at]
		}
		byUnit = append(byUnit, given)
	}
	return byUnit
}

// each returns a number for each threshold.
func (s sweep) each(t *engine.Totals, number func(confusion) float64) (numbers []float64) {
	for _, c := range s.confusions(t)[0] {
		numbers = append(numbers, number(c))
	}
	return numbers
}
