package conformance

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

// lateStates get their new values after the last check, so a planner has any op write them in place.
func lateStates(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 60)
	indices := r.below(5, prim.Int32, 4)
	rows := apply(prim.Gather{}, r.floats(5, 4), indices)
	r.want(rows)
	last, _ := scan(nodes{r.floats(4)}, nodes{rows}, false, func(carries, elements nodes) (next, _ nodes) {
		return nodes{apply(prim.Add, carries[0], elements[0])}, nil
	})
	for _, next := range (nodes{apply(prim.MatMul{}, rows, r.floats(4, 3)), apply(prim.Transpose{Axes: []int{1, 0}}, rows), last[0]}) {
		r.keep(r.floats(next.Type.Shape...), next)
	}
	p, good := r.compile(), r.values[0]
	for range 2 {
		r.values[0] = good.Clone()
		store(r.values[0], 2, 5)
		kit.WantError(t, p.expectFailure(), "index is 5")
		r.values[0] = good
		p.expect(sumTolerance)
	}
	kit.Check(t, p.program.Close())
}

// extremes are beyond what a planner folds, what cuDNN takes, and what fits into 4 KiB of a kernel's arguments.
func extremes(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 61)
	r.want(apply(prim.Iota{Length: 20001}))

	ones := slices.Repeat([]int{1}, 4)
	window := prim.Window{Size: []int{2, 1, 2, 3}, Strides: []int{1, 2, 1, 2}, Dilations: ones, Pads: [][2]int{{0, 1}, {0, 0}, {1, 1}, {1, 0}}}
	conv := prim.Conv{Window: window, Groups: 2}
	x, kernel := r.floats(2, 3, 3, 2, 4, 4), r.floats(2, 1, 2, 3, 2, 6)
	result := apply(conv, x, kernel)
	y := r.floats(result.Type.Shape...)
	r.want(result, apply(prim.ConvFilter(conv), x, y), apply(prim.ConvTranspose(conv), y, kernel))

	sum := r.floats()
	for range 520 {
		sum = apply(prim.Add, sum, r.floats())
	}
	r.want(sum)
	r.check(sumTolerance)
}
