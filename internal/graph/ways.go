package graph

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// way is a manner of dividing an op's work: if each operand is cut along its axis in the same places, the
// pieces give the pieces of the results. An operand with no axis is needed whole, and a result with none is
// the sum of what the pieces give.
type way struct{ in, out []int }

const noAxis = -1

func wayOf(out int, in ...int) way { return way{in, []int{out}} }

// waysOf is the table of how each primitive divides. One that is not listed is computed whole, which is
// always right. Reshapes and loops have rules of their own.
func waysOf(op prim.Op, in, out []prim.Shape) (ways []way) {
	// straight keeps an axis in all operands and the result, wherever it is untouched.
	straight := func(untouched func(axis int) bool) []way {
		for axis := range out[0] {
			if untouched(axis) {
				ways = append(ways, wayOf(axis, slices.Repeat([]int{axis}, len(in))...))
			}
		}
		return ways
	}
	leading := func(axis int) bool { return axis < len(in[0])-1 }
	switch op := op.(type) {
	case prim.Func, prim.Cast, prim.StopGradient, prim.CheckRange, prim.Broadcast, prim.Gelu, prim.GeluGradient:
		return broadcastWays(in, out[0])
	case prim.Random:
		return []way{wayOf(0, noAxis)}
	case prim.Transpose:
		for to, from := range op.Axes {
			ways = append(ways, wayOf(to, from))
		}
	case prim.Slice:
		return straight(func(axis int) bool { return op.Ranges[axis].Step == 1 && out[0][axis] == in[0][axis] })
	case prim.Pad:
		return straight(func(axis int) bool { return op.Margins[axis] == prim.Margin{} })
	case prim.Concat:
		return straight(func(axis int) bool { return axis != op.Axis })
	case prim.ArgMax, prim.Softmax:
		return straight(leading)
	case prim.MaxPool, prim.MaxPoolScatter, prim.MaxPoolGather:
		return straight(func(axis int) bool { return axis == 0 })
	case prim.Reduce:
		if op.Func == prim.Add {
			for _, axis := range op.Axes {
				ways = append(ways, wayOf(noAxis, axis))
			}
		}
		return straight(func(axis int) bool { return !slices.Contains(op.Axes, axis) })
	case prim.Gather:
		return gatherWays(op, len(in[0]), len(in[1]))
	case prim.ScatterAdd:
		// It is the transpose of a Gather, whose operand is its result.
		for _, w := range gatherWays(prim.Gather{Axis: op.Axis, OwnRows: op.OwnRows}, len(out[0]), len(in[1])) {
			ways = append(ways, wayOf(w.in[0], w.out[0], w.in[1]))
		}
	case prim.MatMul:
		return matMulWays(op, len(in[0]), len(in[1]))
	case prim.Conv, prim.ConvTranspose:
		return []way{wayOf(0, 0, noAxis)}
	case prim.ConvFilter:
		return []way{wayOf(noAxis, 0, 0)}
	case prim.LayerNorm:
		for axis := range len(in[0]) - 1 {
			ways = append(ways, wayOf(axis, axis, noAxis, noAxis))
		}
	case prim.LayerNormGradient:
		for axis := range len(in[0]) - 1 {
			ways = append(ways, way{[]int{axis, noAxis, axis}, []int{axis, noAxis, noAxis}})
		}
	case prim.Attention, prim.AttentionGradient:
		w := way{make([]int, len(in)), make([]int, len(out))}
		for i, shape := range in {
			if len(shape) < len(in[0]) || shape[0] != in[0][0] {
				w.in[i] = noAxis
			}
		}
		return []way{w}
	case prim.Recurrence, prim.RecurrenceGradient:
		return []way{recurrenceWay(in, out)}

	case ShareMean:
		return []way{wayOf(0, 0)}
	case prim.BatchNorm:
		return []way{{[]int{0, noAxis, noAxis}, []int{0, noAxis, noAxis}}}
	case shareNormGradient:
		return []way{{[]int{0, noAxis, noAxis, noAxis, 0}, []int{0, noAxis, noAxis}}}
	}
	return ways
}

func broadcastWays(in []prim.Shape, out prim.Shape) (ways []way) {
	for axis, length := range out {
		w := wayOf(axis)
		for _, shape := range in {
			own := axis - len(out) + len(shape)
			if own < 0 || shape[own] != length {
				own = noAxis
			}
			w.in = append(w.in, own)
		}
		ways = append(ways, w)
	}
	return ways
}

func gatherWays(op prim.Gather, rank, indexRank int) (ways []way) {
	for axis := range rank {
		if axis < op.Axis {
			ways = append(ways, wayOf(axis, axis, noAxis))
		} else if axis > op.Axis {
			ways = append(ways, wayOf(axis+indexRank-1, axis, noAxis))
		}
	}
	if op.OwnRows {
		return []way{wayOf(op.Axis, op.Axis, 0)}
	}
	for axis := range indexRank {
		ways = append(ways, wayOf(op.Axis+axis, noAxis, axis))
	}
	return ways
}

func matMulWays(op prim.MatMul, rankOfA, rankOfB int) []way {
	rows, depthOfA, depthOfB, columns := rankOfA-2, rankOfA-1, rankOfB-2, rankOfB-1
	if op.TransposeA {
		rows, depthOfA = depthOfA, rows
	}
	if op.TransposeB {
		depthOfB, columns = columns, depthOfB
	}
	ways := []way{wayOf(rankOfA-2, rows, noAxis), wayOf(rankOfA-1, noAxis, columns), wayOf(noAxis, depthOfA, depthOfB)}
	for axis := range rankOfA - 2 {
		if rankOfB == 2 {
			ways = append(ways, wayOf(axis, axis, noAxis))
		} else {
			ways = append(ways, wayOf(axis, axis, axis))
		}
	}
	return ways
}

// recurrenceWay follows the batch, which comes second in sequences and the mask, and first in states.
func recurrenceWay(in, out []prim.Shape) (w way) {
	for i, shape := range in {
		axis := len(shape) - 2
		if i == prim.RecurrenceKernel || axis < 0 {
			axis = noAxis
		} else if i == prim.RecurrenceMask {
			axis = 1
		}
		w.in = append(w.in, axis)
	}
	for _, shape := range out {
		w.out = append(w.out, len(shape)-2)
	}
	return w
}
