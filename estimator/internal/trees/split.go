package trees

import (
	"cmp"
	"math"
	"slices"
)

const (
	// minCurvature keeps a leaf's value from being a quotient of two roundings.
	minCurvature = 1e-3
	// A category with fewer rows in a node than minCategoryRows goes with the missing values.
	minCategoryRows = 10
	// categorySmoothing is added to a category's curvature where categories are ordered, which keeps the rare ones
	// from the ends.
	categorySmoothing = 10
)

// split is a way to divide a node's rows.
type split struct {
	found   bool
	feature int
	gain    float64
	left    sums
	// bin is the last that goes left of a feature of numbers, and categories are those of any other.
	bin         int
	categories  Set
	missingLeft bool
}

// judge values splits and leaves.
type judge struct {
	*Options
	// The sizes of a pair's units.
	gradientUnit, curvatureUnit float64
}

// regularized returns a total's gradient and curvature under the penalties.
func (j *judge) regularized(s sums) (gradient, curvature float64) {
	gradient = float64(s.gradient) * j.gradientUnit
	if j.L1 > 0 {
		gradient = math.Copysign(max(math.Abs(gradient)-j.L1, 0), gradient)
	}
	return gradient, float64(s.curvature)*j.curvatureUnit + j.L2
}

// worth is by how much the best value of a leaf lowers the loss, to the second order.
func (j *judge) worth(s sums) float64 {
	gradient, curvature := j.regularized(s)
	return gradient * gradient / (2 * curvature)
}

func (j *judge) value(s sums) float32 {
	gradient, curvature := j.regularized(s)
	return float32(-j.LearningRate * gradient / max(curvature, minCurvature))
}

func (j *judge) isLeafSized(s sums) bool {
	return s.rows >= int64(j.MinLeafRows) && float64(s.curvature)*j.curvatureUnit >= minCurvature
}

// search looks for the best split of a node by one feature.
type search struct {
	*judge
	total sums
	best  split
}

// improves keeps a split if it is the best so far. Its gain is still without the node's own worth.
func (s *search) improves(left sums, missingLeft bool) bool {
	right := s.total.minus(left)
	if !s.isLeafSized(left) || !s.isLeafSized(right) {
		return false
	}
	gain := s.worth(left) + s.worth(right)
	if s.best.found && gain <= s.best.gain {
		return false
	}
	s.best.found, s.best.gain, s.best.left, s.best.missingLeft = true, gain, left, missingLeft
	return true
}

// scan moves bins to the left one by one, with the rest of the rows on either side. It returns the place in
// order of the last that the best split has on the left.
func (s *search) scan(t *tally, order []uint8, rest sums) (last int) {
	var left sums
	for place, bin := range order {
		if t[bin].rows == 0 {
			continue
		}
		left = left.plus(t[bin])
		// Where training has seen no missing value, one will follow most rows.
		if s.improves(left, rest.rows == 0 && 2*left.rows > s.total.rows) {
			last = place
		}
		if rest.rows > 0 && s.improves(left.plus(rest), true) {
			last = place
		}
	}
	return last
}

var ascending = func() (bins [missingBin]uint8) {
	for i := range bins {
		bins[i] = uint8(i)
	}
	return bins
}()

func (j *judge) bestSplit(t *tally, feature int, on *scale, total sums) split {
	s := search{judge: j, total: total, best: split{feature: feature}}
	if on.categorical {
		s.byCategory(t, on.bins)
	} else {
		s.best.bin = s.scan(t, ascending[:on.bins], t[missingBin])
	}
	s.best.gain -= j.worth(total)
	return s.best
}

// byCategory orders the categories by the value that each would like. The best two groups are then the two ends.
func (s *search) byCategory(t *tally, bins int) {
	var wishes [missingBin]float64
	var room [missingBin]uint8
	order, rest := room[:0], t[missingBin]
	isRare := func(bin uint8) bool { return t[bin].rows < int64(min(minCategoryRows, s.MinLeafRows)) }
	for _, bin := range ascending[:bins] {
		if isRare(bin) {
			rest = rest.plus(t[bin])
			continue
		}
		order = append(order, bin)
		wishes[bin] = float64(t[bin].gradient) * s.gradientUnit / (float64(t[bin].curvature)*s.curvatureUnit + categorySmoothing)
	}
	slices.SortFunc(order, func(a, b uint8) int { return cmp.Or(cmp.Compare(wishes[a], wishes[b]), cmp.Compare(a, b)) })
	last := s.scan(t, order, rest)
	if !s.best.found {
		return
	}
	for _, bin := range order[:last+1] {
		s.best.categories.add(bin)
	}
	for _, bin := range ascending[:bins] {
		if isRare(bin) && s.best.missingLeft {
			s.best.categories.add(bin)
		}
	}
}

// sides returns 1 for each bin that goes left, and else 0.
func (s *split) sides(on *scale) (left [missingBin + 1]uint8) {
	for bin := range on.bins {
		if on.categorical && s.categories.Has(uint8(bin)) || !on.categorical && bin <= s.bin {
			left[bin] = 1
		}
	}
	if s.missingLeft {
		left[missingBin] = 1
	}
	return left
}
