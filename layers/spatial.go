package layers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// spatialLayout is the order of axes that a layer over sequences, images or volumes takes.
type spatialLayout struct {
	rank       int // the number of spatial axes
	dataFormat string
}

func (s spatialLayout) channelsFirst() bool { return s.dataFormat == "channels_first" }

// firstAxis returns the place of the first spatial axis.
func (s spatialLayout) firstAxis() int {
	if s.channelsFirst() {
		return 2
	}
	return 1
}

// describe writes the shape that is expected, such as (batch, height, width, 3).
func (s spatialLayout) describe(channels string) string {
	space := []string{"steps", "height, width", "depth, height, width"}[s.rank-1]
	axes := []string{"batch", space, channels}
	if s.channelsFirst() {
		slices.Reverse(axes[1:])
	}
	return "(" + strings.Join(axes, ", ") + ")"
}

func (s spatialLayout) check(x engine.Tensor) error {
	if x.Rank() != s.rank+2 {
		return fmt.Errorf("needs an input of shape %s, but got %v", s.describe("channels"), x)
	}
	return nil
}

// space returns the lengths of the spatial axes of a tensor that has passed check.
func (s spatialLayout) space(x engine.Tensor) []int { return x.Shape()[s.firstAxis():][:s.rank] }

// channels returns their number, which a layer with weights must know.
func (s spatialLayout) channels(x engine.Tensor) (int, error) {
	if err := s.check(x); err != nil {
		return 0, err
	}
	n := x.Dim(-1)
	if s.channelsFirst() {
		n = x.Dim(1)
	}
	if n < 1 {
		return 0, fmt.Errorf("needs an input of shape %s with a known number of channels, but got %v", s.describe("channels"), x)
	}
	return n, nil
}

// checkChannels refuses an input that does not suit the weights.
func (s spatialLayout) checkChannels(x engine.Tensor, want int) error {
	if got, err := s.channels(x); err != nil || got != want {
		return fmt.Errorf("was built for inputs of shape %s, but got %v", s.describe(fmt.Sprint(want)), x)
	}
	return nil
}

// apply runs f, which takes and gives the channels last, and drops the mask.
func (s spatialLayout) apply(x engine.Tensor, f func(x engine.Tensor) engine.Tensor) engine.Tensor {
	if err := s.check(x); err != nil {
		return engine.Errorf("%w", err)
	}
	if s.channelsFirst() {
		return ops.MoveAxis(f(ops.MoveAxis(x, 1, -1)), -1, 1).WithoutMask()
	}
	return f(x).WithoutMask()
}

// applySized is apply for a layer that has one size argument, which f gets spelled out.
func (s spatialLayout) applySized(x engine.Tensor, key string, size []int, f func(x engine.Tensor, size []int) engine.Tensor) engine.Tensor {
	sizes := spatialSizes{rank: s.rank}
	if size = sizes.of(key, size); sizes.err != nil {
		return engine.Errorf("%w", sizes.err)
	}
	return s.apply(x, func(x engine.Tensor) engine.Tensor { return f(x, size) })
}

// spatialSizes spells out size arguments, and keeps the first mistake among them.
type spatialSizes struct {
	rank int
	err  error
}

// of returns one number for each spatial axis. An empty argument gives ones.
func (s *spatialSizes) of(key string, values []int) []int {
	switch {
	case len(values) == s.rank:
		return values
	case len(values) == 1:
		return slices.Repeat(values, s.rank)
	case len(values) == 0 || s.err != nil:
	case s.rank == 1:
		s.err = fmt.Errorf("%s must be one number, not %v", key, values)
	default:
		s.err = fmt.Errorf("%s must be one number or %d, not %v", key, s.rank, values)
	}
	return slices.Repeat([]int{1}, s.rank)
}

// spatialProduct returns the number of elements of a shape, or -1 if a dimension is unknown.
func spatialProduct(shape []int) int { return prim.Shape(shape).Size() }
