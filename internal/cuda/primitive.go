//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/prim"
)

// primitive adds the steps of an op that is neither elementwise nor a mere change of shape.
func (b *builder) primitive(op prim.Op, in []array, out array) error {
	// An index is checked even where nothing is looked up with it.
	switch op := op.(type) {
	case prim.CheckRange:
		b.check(in[0], op.What, op.Limit)
	case prim.Gather:
		b.check(in[1], "index", in[0].Shape[op.Axis])
	case prim.ScatterAdd:
		b.check(in[1], "index", op.Length)
	}
	if out.Bytes() == 0 {
		return nil
	}
	switch op := op.(type) {
	case prim.CheckRange:
		b.copies([]piece{whole(out.at, in[0])}, false)
	case prim.Iota:
		b.launch(kernels.Iota(op.Length), out.at)
	case prim.Random:
		b.launch(kernels.Random(op), in[0].at, out.at)
	case prim.Transpose:
		b.transpose(op, in[0], out)
	case prim.Slice:
		b.slice(op, in[0], out)
	case prim.Pad:
		b.pad(op, in[0], out)
	case prim.Concat:
		b.concat(op, in, out)
	case prim.Gather:
		b.launch(lookup(in[0].Shape, op.Axis, in[1]).Gather(out.DType), in[0].at, in[1].at, out.at)
	case prim.ScatterAdd:
		return b.scatterAdd(lookup(out.Shape, op.Axis, in[1]), in[0], in[1], out)
	case prim.Reduce:
		return b.reduce(op, in[0], out)
	case prim.ArgMax:
		rows, width := asRows(in[0].Shape)
		b.launch(kernels.ArgMax(in[0].DType, rows, width), in[0].at, out.at)
	case prim.Softmax:
		rows, width := asRows(out.Shape)
		b.launch(kernels.Softmax(op.Log, rows, width), in[0].at, out.at)
	case prim.MaxPool:
		b.launch(sliding(op.Window, 1, in[0], out).MaxPool(), in[0].at, in[0].at, out.at)
	case prim.MaxPoolGather:
		b.launch(sliding(op.Window, 1, in[0], out).MaxPoolGather(), in[0].at, in[1].at, out.at)
	case prim.MaxPoolScatter:
		b.launch(sliding(op.Window, 1, in[0], in[1]).MaxPoolScatter(), in[0].at, in[1].at, out.at)
	case prim.MatMul, prim.Conv, prim.ConvTranspose, prim.ConvFilter:
		return b.product(op, in[0], in[1], out)
	default:
		return errors.New("the GPU has no kernel for it")
	}
	return nil
}

func asRows(s prim.Shape) (rows, width int) { return s[:len(s)-1].Size(), s[len(s)-1] }

func sliding(w prim.Window, groups int, x, y array) kernels.Sliding {
	return kernels.Sliding{Window: w.Explicit(x.Shape), X: x.Shape, Y: y.Shape, Groups: groups}
}

func lookup(table prim.Shape, axis int, indices array) kernels.Lookup {
	return kernels.Lookup{
		Outer: table[:axis].Size(), Length: table[axis], Width: table[axis+1:].Size(), Count: indices.Shape.Size(), Index: indices.DType,
	}
}

func (b *builder) check(x array, what string, limit int) {
	b.sites = append(b.sites, site{b.scope, what, limit})
	finds := b.scratch(kernels.CheckScratchBytes)
	for _, l := range kernels.Check(x.DType, x.Shape.Size(), limit, len(b.sites)) {
		b.launch(l, x.at, b.faultRecord(), finds)
	}
}

func (b *builder) scatterAdd(l kernels.Lookup, updates, indices, out array) error {
	if max(l.Length, l.Count) > kernels.MaxScatter {
		return fmt.Errorf("has %d indices into %d rows, but a GPU takes at most %d of either", l.Count, l.Length, kernels.MaxScatter)
	}
	keys, turns := indices.at, []address{b.scratch(8 * l.Count), b.scratch(8 * l.Count)}
	for i, pass := range l.Sort() {
		b.launch(pass, keys, turns[i%2])
		keys = turns[i%2]
	}
	spans, bytes := l.SpanSums()
	sums := b.scratch(bytes)
	b.launch(spans, updates.at, keys, sums)
	b.launch(l.ScatterAdd(), updates.at, keys, sums, out.at)
	return nil
}

// reduce folds the longest axis first, which leaves the least for later passes.
func (b *builder) reduce(op prim.Reduce, x, out array) error {
	if op.Func != prim.Add && op.Func != prim.Max && op.Func != prim.Min {
		return fmt.Errorf("a reduction folds with Add, Max or Min, not %v", op.Func)
	}
	shape, folded := joinAxes(x.Shape, op.Axes)
	if x.Bytes() == 0 || len(folded) == 0 {
		shape, folded = prim.Shape{out.Shape.Size(), x.Shape.Size() / out.Shape.Size()}, []int{1}
	}
	for from, done := x.at, false; !done; {
		axis := slices.MaxFunc(folded, func(i, j int) int { return shape[i] - shape[j] })
		var pass kernels.Launch
		pass, shape[axis] = kernels.Fold(op.Func, x.DType, shape[:axis].Size(), shape[axis], shape[axis+1:].Size())
		to := out.at
		if done = shape.Size() == out.Shape.Size(); !done {
			to = b.scratch(shape.Size() * prim.Width(x.DType))
		}
		b.launch(pass, from, to)
		from = to
	}
	return nil
}

// joinAxes drops the axes of length 1, and joins neighbours that are both folded or both kept.
func joinAxes(full prim.Shape, axes []int) (shape prim.Shape, folded []int) {
	for axis, n := range full {
		last, folds := len(shape)-1, slices.Contains(axes, axis)
		switch {
		case n == 1:
		case last >= 0 && slices.Contains(folded, last) == folds:
			shape[last] *= n
		case folds:
			shape, folded = append(shape, n), append(folded, last+1)
		default:
			shape = append(shape, n)
		}
	}
	return shape, folded
}
