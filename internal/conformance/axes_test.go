package conformance

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
)

var folds = []prim.Func{prim.Add, prim.Max, prim.Min}

func layout(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 10)
	for _, dtype := range slices.Repeat(allTypes, 8) {
		rank := pick(r, 0, 1, 2, 2, 3, 3, 4, 5, 7)
		shape := r.shape(rank)
		x := r.coarse(dtype, shape, nan, -inf)
		ranges, margins := make([]prim.Range, rank), make([]prim.Margin, rank)
		for axis, n := range shape {
			bound := func() int { return r.IntN(2*n+3) - n - 1 }
			ranges[axis] = pick(r, prim.Whole, prim.Reversed, prim.Range{Start: n / 2, Stop: prim.End, Step: 1 + r.IntN(3)},
				prim.Range{Start: bound(), Stop: bound(), Step: pick(r, 1, 2, -1, -3)})
			if r.IntN(rank) < 2 {
				margins[axis] = prim.Margin{Before: r.IntN(3), After: r.IntN(3), Between: pick(r, 0, 0, 1, 2)}
			}
		}
		r.want(apply(prim.Transpose{Axes: r.Perm(rank)}, x), apply(prim.Slice{Ranges: ranges}, x), apply(prim.Pad{Margins: margins}, x),
			apply(prim.Reshape{Shape: prim.Shape{1, prim.Unknown}}, x), apply(prim.Broadcast{Shape: shape}, r.coarse(dtype, r.within(shape))))
		if rank > 0 {
			axis, parts := r.IntN(rank), nodes{x}
			for range pick(r, 0, 1, 2, 11) {
				parts = append(parts, pick(r, x, r.coarse(dtype, shape.With(axis, r.IntN(3)))))
			}
			r.want(apply(prim.Concat{Axis: axis}, parts...))
		}
	}
	// No two of these axes can be walked as one.
	many := slices.Repeat(prim.Shape{2}, 10)
	r.want(apply(prim.Transpose{Axes: []int{9, 8, 7, 6, 5, 4, 3, 2, 1, 0}}, r.floats(many...)),
		apply(prim.Sub, r.coarse(prim.Int32, many), r.coarse(prim.Int32, slices.Repeat(prim.Shape{2, 1}, 5))),
		apply(prim.Reduce{Func: prim.Max, Axes: []int{0, 2, 4, 6, 8}}, r.floats(many...)))
	r.check(0)
}

func indexing(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 11)
	for _, dtype := range slices.Repeat(allTypes, 6) {
		shape := r.shape(1 + r.IntN(3))
		axis := r.IntN(len(shape))
		places := when(shape[axis] == 0, prim.Shape{0}, pick(r, prim.Shape{}, prim.Shape{1}, prim.Shape{9}, prim.Shape{3, 2}, prim.Shape{2, 0}))
		indices := r.below(shape[axis], pick(r, prim.Int32, prim.Int64), places...)
		gathered := apply(prim.Gather{Axis: axis}, r.coarse(dtype, shape, nan), indices)
		r.want(gathered, apply(prim.ScatterAdd{Axis: axis, Length: shape[axis]}, r.coarse(prim.Float32, gathered.Type.Shape, nan, inf), indices))
	}
	// An embedding's gradient, with many updates to each row and with few.
	for _, length := range []int{3, 700} {
		r.want(apply(prim.ScatterAdd{Length: length}, r.coarse(prim.Float32, prim.Shape{20, 30, 5}), r.below(length, prim.Int32, 20, 30)))
	}
	r.check(0)
}

func reductions(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 12)
	for _, dtype := range slices.Concat(slices.Repeat(numberTypes, 4), make([]prim.DType, 12)) {
		for _, f := range folds {
			shape := r.shape(r.IntN(6))
			axes := r.Perm(len(shape))[:pick(r, min(1, len(shape)), r.IntN(len(shape)+1))]
			slices.Sort(axes)
			r.want(apply(prim.Reduce{Func: f, Axes: axes}, r.coarse(dtype, shape, pick(r, 0, 0, nan, inf, -inf))))
		}
	}
	for _, dtype := range numberTypes {
		for _, f := range folds {
			r.want(apply(prim.Reduce{Func: f, Axes: []int{1}}, r.coarse(dtype, prim.Shape{3, 0, 2})))
		}
	}
	r.check(0)
}

func rowwise(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 13)
	for _, shape := range []prim.Shape{{1}, {5}, {7, 1}, {0, 4}, {4, 0}, {300, 2}, {2, 3, 10}, {9, 31}, {3, 33}, {2, 64}, {3, 257}, {2, 1025}} {
		for _, dtype := range numberTypes {
			r.try(prim.ArgMax{}, r.coarse(dtype, shape, pick(r, nan, inf, -inf)))
		}
		// Large logits must not overflow, and a masked one gets nothing.
		for _, x := range (nodes{r.floats(shape...), r.coarse(prim.Float32, shape, 1000, -inf), r.coarse(prim.Float32, shape, pick(r, nan, inf))}) {
			r.want(apply(prim.Softmax{}, x), apply(prim.Softmax{Log: true}, x))
		}
	}
	r.want(apply(prim.ArgMax{}, given(r, -inf, -inf)), apply(prim.Softmax{}, given(r, -inf, -inf)))
	r.check(2 * funcTolerance)
}

// large arrays are split among threads or blocks, and reduced in several stages.
func large(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 14)
	for _, shape := range []prim.Shape{{1, 70001, 1}, {2, 9001, 3}, {66000, 2, 1}, {1, 130, 300}} {
		x := r.floats(shape...)
		rows := apply(prim.Reshape{Shape: prim.Shape{shape[0], prim.Unknown}}, x)
		r.want(apply(prim.Reduce{Func: prim.Add, Axes: []int{1}}, x), apply(prim.Reduce{Func: prim.Min, Axes: []int{0, 2}}, x),
			apply(prim.Mul, x, r.floats(shape[1], 1)), apply(prim.Transpose{Axes: []int{2, 1, 0}}, x),
			apply(prim.ArgMax{}, rows), apply(prim.Softmax{Log: true}, rows))
	}
	r.checkRuns(1, sumTolerance)
}
