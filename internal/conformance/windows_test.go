package conformance

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
)

func products(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 20)
	r.addProducts()
	r.check(sumTolerance)
}

func (r *trial) addProducts() {
	side := func() int { return pick(r, 1, 1, 2, 3, 5, 6, 8, 16, 17, 35) }
	for i := range 72 {
		op := prim.MatMul{TransposeA: i&1 != 0, TransposeB: i&2 != 0}
		sizes := []int{side(), side(), side(), 1 + r.IntN(3)}
		if i < 16 {
			sizes[i/4] = 0
		}
		rows, depth, columns := sizes[0], sizes[1], sizes[2]
		batch := pick(r, prim.Shape{}, prim.Shape{sizes[3]}, prim.Shape{2, sizes[3]})
		a := r.floats(slices.Concat(batch, when(op.TransposeA, prim.Shape{depth, rows}, prim.Shape{rows, depth}))...)
		if !op.TransposeA && r.IntN(2) == 0 {
			batch = nil
		}
		r.wantLayer(apply(op, a, r.floats(slices.Concat(batch, when(op.TransposeB, prim.Shape{columns, depth}, prim.Shape{depth, columns}))...)))
	}
	square := r.floats(9, 9)
	r.want(apply(prim.MatMul{TransposeB: true}, square, square), apply(prim.MatMul{}, r.floats(3, 700), r.floats(700, 2)),
		apply(prim.MatMul{}, r.coarse(prim.Float32, prim.Shape{9, 4}, nan, inf), r.coarse(prim.Float32, prim.Shape{4, 7})))
}

// wantLayer adds a product as it is, or with what a planner may fuse into it.
func (r *trial) wantLayer(y node) {
	shape := y.Type.Shape
	bias := func() node { return apply(prim.Add, y, r.floats(shape[len(shape)-1])) }
	switch r.IntN(6) {
	case 0:
		r.want(bias())
	case 1:
		r.want(apply(prim.Relu, bias()))
	case 2:
		r.want(apply(prim.Gate, r.floats(shape...), y))
	default:
		r.want(y)
	}
}

// window returns a window over 1 to 3 axes, and a batch and spatial axes for it, which may be too short.
func (r *trial) window() (prim.Window, prim.Shape) {
	rank := pick(r, 1, 2, 2, 3)
	w, shape := prim.Window{Same: r.IntN(3) == 0}, prim.Shape{when(r.IntN(16) == 0, 0, 1+r.IntN(3))}
	for range rank {
		even := r.IntN(3)
		w.Size, w.Strides, w.Dilations = append(w.Size, 1+r.IntN(3)), append(w.Strides, pick(r, 1, 1, 2, 3)), append(w.Dilations, pick(r, 1, 1, 2))
		w.Pads = append(w.Pads, pick(r, [2]int{}, [2]int{even, even}, [2]int{r.IntN(5) - 1, r.IntN(5) - 1}))
		shape = append(shape, 1+r.IntN(when(rank == 1, 20, 15-3*rank)))
	}
	return w, shape
}

func convolutions(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 21)
	r.addConvolutions(90)
	r.check(sumTolerance)
}

func (r *trial) addConvolutions(count int) {
	for count > 0 {
		w, space := r.window()
		groups := pick(r, 1, 1, 1, 2, 3, 8)
		channels, filters := pick(r, 1, 2, 3, 8/groups), pick(r, 1, 2, 3, 17/groups)*groups
		conv := prim.Conv{Window: w, Groups: groups}
		xShape, kernelShape := slices.Concat(space, []int{channels * groups}), slices.Concat(w.Size, []int{channels, filters})
		result, err := conv.Infer([]prim.Type{{Shape: xShape}, {Shape: kernelShape}})
		if err != nil {
			continue
		}
		count--
		x, kernel, y := r.floats(xShape...), r.floats(kernelShape...), r.floats(result.Shape...)
		r.wantLayer(apply(conv, x, kernel))
		r.want(apply(prim.ConvFilter(conv), x, y))
		r.try(prim.ConvTranspose{Window: w.Explicit(xShape), Groups: groups}, y, kernel)
	}
}

func pooling(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 22)
	for len(r.outputs) < 180 {
		w, space := r.window()
		if r.IntN(3) == 0 {
			w.Strides = w.Size
		}
		x := r.coarse(prim.Float32, append(space, pick(r, 1, 3, 8)), nan, inf, -inf, -inf)
		if y, ok := r.try(prim.MaxPool{Window: w}, x); ok {
			r.want(apply(prim.MaxPoolScatter{Window: w}, x, r.coarse(prim.Float32, y.Type.Shape)), apply(prim.MaxPoolGather{Window: w}, x, r.floats(x.Type.Shape...)))
		}
	}
	r.check(0)
}
