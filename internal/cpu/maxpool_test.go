package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func (r source) pooling() (prim.Window, prim.Shape) {
	rank := 1 + r.IntN(3)
	w, shape := prim.Window{Same: r.IntN(3) == 0}, prim.Shape{oneOf(r, 0, 1, 1, 2, 2, 3, 3, 7)}
	tiled := r.IntN(2) == 0
	for range rank {
		size := 1 + r.IntN(3)
		stride, dilation := 1+r.IntN(3), oneOf(r, 1, 1, 2)
		if tiled {
			stride, dilation = size, 1
		}
		w.Size, w.Strides, w.Dilations = append(w.Size, size), append(w.Strides, stride), append(w.Dilations, dilation)
		w.Pads = append(w.Pads, oneOf(r, [2]int{}, [2]int{r.IntN(4) - 1, r.IntN(4) - 1}))
		shape = append(shape, 1+r.IntN([]int{150, 14, 6}[rank-1]))
	}
	return w, append(shape, oneOf(r, 1, 3, 8, 32, 1+r.IntN(45)))
}

// winners returns, for each window, the first place of x where it is greatest, or -1 if it has none.
func winners(w prim.Window, x *prim.Array, pooled prim.Shape) []int {
	w = w.Explicit(x.Shape())
	places := make([]int, pooled.Size())
	for i, index := range indices(pooled) {
		best, from := -1, slices.Clone(index)
		for _, tap := range indices(w.Size) {
			inside := true
			for axis, k := range tap {
				from[1+axis] = index[1+axis]*w.Strides[axis] - w.Pads[axis][0] + k*w.Dilations[axis]
				inside = inside && from[1+axis] >= 0 && from[1+axis] < x.Shape()[1+axis]
			}
			if inside && (best < 0 || !near(max(at(x, from), get(x, best)), get(x, best), 0)) {
				best = offset(x.Shape(), from)
			}
		}
		places[i] = best
	}
	return places
}

func TestMaxPooling(t *testing.T) {
	r := newSource(40)
	for range 400 {
		w, shape := r.pooling()
		x := r.sprinkle(r.array(prim.Float32, shape), oneOf(r, 2, 30), nan, -inf, -inf, inf)
		pooled, err := infer(prim.MaxPool{Window: w}, arrays(x))
		if err != nil {
			continue
		}
		places := winners(w, x, pooled.Shape)
		read := func(a *prim.Array, none float64) func(int, []int) float64 {
			return func(i int, _ []int) float64 {
				if places[i] < 0 {
					return none
				}
				return get(a, places[i])
			}
		}
		v, y := r.array(prim.Float32, shape), r.array(prim.Float32, pooled.Shape)
		expect(t, prim.MaxPool{Window: w}, arrays(x), 0, read(x, math.Inf(-1)))
		expect(t, prim.MaxPoolGather{Window: w}, arrays(x, v), 0, read(v, 0))
		sums := make([]float64, x.Size())
		for i, place := range places {
			if place >= 0 {
				sums[place] += get(y, i)
			}
		}
		expect(t, prim.MaxPoolScatter{Window: w}, arrays(x, y), 0, func(i int, _ []int) float64 { return sums[i] })
	}
}
