package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

// axesFromFront counts axes of x from the front, and refuses any that x lacks or that come twice.
func axesFromFront(x engine.Tensor, axes ...int) ([]int, error) {
	if len(axes) == 0 {
		return nil, errors.New("axis must name at least one axis")
	}
	counted, rank := make([]int, len(axes)), x.Rank()
	for i, axis := range axes {
		if axis < -rank || axis >= rank {
			return nil, fmt.Errorf("the input, %v, has no axis %d", x, axis)
		}
		if counted[i] = (axis + rank) % rank; slices.Contains(counted[:i], counted[i]) {
			return nil, fmt.Errorf("axis %d is named twice", axis)
		}
	}
	return counted, nil
}

// axesExcept returns the axes of a tensor of the given rank, but for those that are named.
func axesExcept(rank int, except ...int) (axes []int) {
	for axis := range rank {
		if !slices.Contains(except, axis) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// axesKept returns the arguments of a reduction that leaves its axes in place.
func axesKept(axes []int) []int { return append(slices.Clip(axes), ops.KeepDims) }

// maskOfElements returns the mask of x, which must have one, with axes added so that it broadcasts to x.
func maskOfElements(x engine.Tensor) engine.Tensor { return maskOfRank(x.Mask(), x.Rank()) }

func maskOfRank(mask engine.Tensor, rank int) engine.Tensor {
	for range rank - mask.Rank() {
		mask = ops.ExpandDims(mask, -1)
	}
	return mask
}
