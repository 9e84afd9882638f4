package schedules

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

// PiecewiseConstantDecay is Values[i] up to and including step Boundaries[i], and the last of the
// Values, of which there is one more, after that.
type PiecewiseConstantDecay struct {
	Name       string    `default:"PiecewiseConstant" null:"PiecewiseConstant"`
	Boundaries []float64 `required:"true"`
	Values     []float64 `required:"true" min:"0"`

	_ struct{}
}

// Rate implements [engine.Schedule].
func (s *PiecewiseConstantDecay) Rate(step engine.Tensor) engine.Tensor {
	if len(s.Values) != len(s.Boundaries)+1 {
		return engine.Errorf("%d boundaries need %d values, but got %d", len(s.Boundaries), len(s.Boundaries)+1, len(s.Values))
	}
	if !slices.IsSorted(s.Boundaries) {
		return engine.Errorf("the boundaries must be in rising order, but are %v", s.Boundaries)
	}
	rate := ops.Scalar(s.Values[0])
	for i, boundary := range s.Boundaries {
		rate = ops.Where(ops.Greater(step, boundary), s.Values[i+1], rate)
	}
	return rate
}
