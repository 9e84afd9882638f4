package tfgraph

import (
	"slices"

	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

// layout lowers the primitives that move elements about, and hands any other on.
func (l lowering) layout(n *inference.Node, in []value) value {
	switch op := n.Op.(type) {
	case prim.Reshape:
		return l.Op("Reshape", in[0], l.sizes(n, op.Shape))
	case prim.Broadcast:
		return l.broadcast(in[0], rankOf(n.Inputs[0]), l.sizes(n, op.Shape), rankOf(n))
	case prim.Transpose:
		return l.Op("Transpose", in[0], l.axes(op.Axes...))
	case prim.Slice:
		return l.sliceFor(n, in[0], op.Ranges)
	case prim.Pad:
		pads := make([][2]int, len(op.Margins))
		for axis, m := range op.Margins {
			in[0], pads[axis] = l.spread(in[0], axis, len(pads), m.Between, l.zero(n.Type.DType)), [2]int{m.Before, m.After}
		}
		return l.pad(in[0], pads, l.zero(n.Type.DType))
	case prim.Concat:
		return l.concat(op.Axis, in...)
	case prim.Gather:
		return l.gather(in[0], in[1], op.Axis)
	case prim.ScatterAdd:
		return l.scatterAdd(n, op, in[0], in[1])
	}
	return l.token(n, in)
}

func (l lowering) broadcast(x value, rank int, shape value, toRank int) value {
	if toRank <= mostBroadcastAxes {
		return l.Op("BroadcastTo", x, shape)
	}
	own := l.concat(0, l.ints(slices.Repeat([]int{1}, toRank-rank)...), l.shape(x))
	return l.Op("Tile", l.Op("Reshape", x, own), l.choose(l.Op("Equal", own, l.int(1)), shape, l.int(1)))
}

// slice takes ranges for the first axes, and keeps the others whole.
func (l lowering) slice(x value, ranges ...prim.Range) value {
	return l.sliceFor(&inference.Node{}, x, ranges)
}

// sliceFor is slice with bounds that may be symbols of n.
func (l lowering) sliceFor(n *inference.Node, x value, ranges []prim.Range) value {
	if !slices.ContainsFunc(ranges, func(r prim.Range) bool { return r != prim.Whole }) {
		return x
	}
	bound := func(at int) int {
		if n.Symbols[at] != nil {
			return at
		}
		return min(max(at, -prim.End), prim.End)
	}
	var starts, stops, steps []int
	for _, r := range ranges {
		starts, stops, steps = append(starts, bound(r.Start)), append(stops, bound(r.Stop)), append(steps, bound(r.Step))
	}
	return l.Op("StridedSlice", x, l.sizes(n, starts), l.sizes(n, stops), l.ints(steps...))
}

// short returns the stop of a range that leaves out so many elements at the end.
func short(by int) int {
	if by <= 0 {
		return prim.End
	}
	return -by
}

// pad puts fill before and after each axis, and crops where a count is negative.
func (l lowering) pad(x value, pads [][2]int, fill value) value {
	const mostAtOnce = 6 // axes, unless neighbours that are not padded can be merged
	counts, kept := make([]int64, 2*len(pads)), make([]prim.Range, len(pads))
	for axis, p := range pads {
		counts[2*axis], counts[2*axis+1] = int64(max(p[0], 0)), int64(max(p[1], 0))
		kept[axis] = prim.Range{Start: max(-p[0], 0), Stop: short(-p[1]), Step: 1}
		if (len(pads) > mostAtOnce || axis == len(pads)-1) && slices.Max(counts) > 0 {
			x = l.Op("PadV2", x, l.Const(prim.Wrap(counts, prim.Shape{len(pads), 2})), fill)
			clear(counts)
		}
	}
	return l.slice(x, kept...)
}

// spread puts so many of fill between the elements of an axis.
func (l lowering) spread(x value, axis, rank, between int, fill value) value {
	if between == 0 {
		return x
	}
	length, step := l.dim(x, axis), l.int(between+1)
	places := l.upTo(l.Op("Maximum", l.Op("Sub", l.Op("Mul", length, step), l.int(between)), l.int(0)))
	sources := l.choose(l.Op("Equal", l.Op("FloorMod", places, step), l.int(0)), l.Op("FloorDiv", places, step), length)
	pads := make([][2]int, rank)
	pads[axis][1] = 1
	return l.gather(l.pad(x, pads, fill), sources, axis)
}

// scatterAdd brings the axes of the indices to the front, where TensorFlow sums segments.
func (l lowering) scatterAdd(n *inference.Node, op prim.ScatterAdd, updates, indices value) value {
	length := l.size(n, op.Length)
	updates = l.swapRuns(updates, op.Axis, rankOf(n.Inputs[1]), rankOf(n.Inputs[0]))
	return l.swapRuns(l.Op("UnsortedSegmentSum", updates, l.checkRange(indices, length, "index"), length), 1, op.Axis, rankOf(n))
}

// swapRuns exchanges the first axes with the second that follow them.
func (l lowering) swapRuns(x value, first, second, rank int) value {
	if first == 0 || second == 0 {
		return x
	}
	axes := count(rank)
	return l.Op("Transpose", x, l.axes(slices.Concat(axes[first:first+second], axes[:first], axes[first+second:])...))
}

// count returns 0, 1 ... n-1.
func count(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
