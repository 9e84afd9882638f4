package ops

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Matmul multiplies the matrices in the last two axes of a and b. The axes before those broadcast.
// A vector counts as a row on the left and as a column on the right.
func Matmul(a, b Tensor) Tensor {
	return liftPair("Matmul", a, b, func(a, b Tensor) Tensor {
		switch {
		case a.Rank() == 1 && b.Rank() > 0:
			return Squeeze(Matmul(ExpandDims(a, 0), b), -min(b.Rank(), 2))
		case b.Rank() == 1 && a.Rank() > 0:
			return Squeeze(Matmul(a, ExpandDims(b, 1)), -1)
		case b.Rank() > 2 && a.Rank() > 0:
			batch, err := prim.BroadcastShapes(a.Shape()[:a.Rank()-2], b.Shape()[:b.Rank()-2])
			if err != nil {
				return engine.Errorf("Matmul: %w", err)
			}
			if slices.Contains(batch, prim.Unknown) {
				batch = commonBatch(a, b)
			}
			a = BroadcastTo(a, slices.Concat(batch, a.Shape()[a.Rank()-2:])...)
			b = BroadcastTo(b, slices.Concat(batch, b.Shape()[b.Rank()-2:])...)
		}
		return apply(prim.MatMul{}, promote(engine.Float32, a, b)...)
	})
}

// commonBatch returns the leading axes that two stacks of matrices broadcast to, where that is not
// known yet. The sum that defines them is never computed.
func commonBatch(a, b Tensor) []int {
	corner := func(x Tensor) Tensor { return Sum(x, -2, -1) }
	return Add(corner(a), corner(b)).Shape()
}
