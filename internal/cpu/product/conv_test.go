package product

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

// convTerms calls term with the places in x, the kernel and y of each product in a convolution.
func convTerms(w prim.Window, x, kernel, y prim.Shape, term func(x, kernel, y int)) {
	rank := len(w.Size)
	inputs, filters := kernel[rank], kernel[rank+1]
	perGroup := filters / (last(x) / inputs)
	xStrides, yStrides, tapStrides := x.Strides(), y.Strides(), prim.Shape(w.Size).Strides()
	for pixel := 0; pixel < y.Size(); pixel += filters {
	taps:
		for tap := range prim.Shape(w.Size).Size() {
			source := pixel / yStrides[0] * xStrides[0]
			for axis := range rank {
				position, shift := pixel/yStrides[1+axis]%y[1+axis], tap/tapStrides[axis]%w.Size[axis]
				at := position*w.Strides[axis] + shift*w.Dilations[axis] - w.Pads[axis][0]
				if at < 0 || at >= x[1+axis] {
					continue taps
				}
				source += at * xStrides[1+axis]
			}
			for f := range filters {
				group := source + f/perGroup*inputs
				for c := range inputs {
					term(group+c, (tap*inputs+c)*filters+f, pixel+f)
				}
			}
		}
	}
}

// convPasses returns a Conv, its ConvTranspose and its ConvFilter, or nothing if the window does not fit.
func convPasses(op prim.Conv, x prim.Shape, filters int) []example {
	kernel := slices.Concat(op.Window.Size, prim.Shape{last(x) / op.Groups, filters})
	result, err := op.Infer([]prim.Type{header(x).Type(), header(kernel).Type()})
	if err != nil {
		return nil
	}
	y, w := result.Shape, op.Window.Explicit(x)
	back := prim.ConvTranspose{Window: w, Groups: op.Groups}
	back.Window.Pads = slices.Clone(w.Pads)
	for axis, pads := range w.Pads {
		back.Window.Pads[axis][1] = (y[1+axis]-1)*w.Strides[axis] + w.Extent(axis) - pads[0] - x[1+axis]
	}
	return []example{
		{op: op, a: x, b: kernel, out: y, terms: func(term func(a, b, out int)) {
			convTerms(w, x, kernel, y, term)
		}},
		{op: back, a: y, b: kernel, out: x, terms: func(term func(a, b, out int)) {
			convTerms(w, x, kernel, y, func(x, kernel, y int) { term(y, kernel, x) })
		}},
		{op: prim.ConvFilter(op), a: x, b: y, out: kernel, terms: func(term func(a, b, out int)) {
			convTerms(w, x, kernel, y, func(x, kernel, y int) { term(x, y, kernel) })
		}},
	}
}

// layer is a convolution of square images.
type layer struct {
	batch, side, channels, filters, size, stride, groups int
	same                                                 bool
}

func (l layer) passes() []example {
	w := prim.Window{
		Size: []int{l.size, l.size}, Strides: []int{l.stride, l.stride}, Dilations: []int{1, 1},
		Pads: make([][2]int, 2), Same: l.same,
	}
	return convPasses(prim.Conv{Window: w, Groups: l.groups}, prim.Shape{l.batch, l.side, l.side, l.channels}, l.filters)
}

// checkPasses checks all three passes, and both forms of ConvTranspose, whichever New prefers.
func checkPasses(t *testing.T, r *rand.Rand, passes []example) {
	t.Helper()
	for _, e := range passes {
		e.check(t, r)
	}
	if e := passes[1]; e.a.Size() > 0 {
		c := describe(prim.Conv(e.op.(prim.ConvTranspose)), e.out, e.a)
		e.build = func(j job) func() { return c.scatter(j.Threads()).kernel(j) }
		e.check(t, r)
		e.build = func(j job) func() {
			g := c.backwardGather()
			return g.kernel(j, g.divide(j.Threads()))
		}
		e.check(t, r)
	}
}

func TestConvolutionsOfRandomShapes(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 1))
	for checked := 0; checked < 200; {
		rank := oneOf(r, 1, 2, 2, 3)
		w := prim.Window{Same: r.IntN(4) == 0}
		x := prim.Shape{oneOf(r, 0, 1, 1, 1, 2, 3, 7)}
		for range rank {
			x = append(x, 1+r.IntN([]int{60, 12, 5}[rank-1]))
			w.Size = append(w.Size, 1+r.IntN(5-rank))
			w.Strides = append(w.Strides, oneOf(r, 1, 1, 2, 3))
			w.Dilations = append(w.Dilations, oneOf(r, 1, 1, 2, 3))
			w.Pads = append(w.Pads, oneOf(r, [2]int{}, [2]int{r.IntN(7) - 2, r.IntN(7) - 2}))
		}
		groups, inputs, outputs := oneOf(r, 1, 1, 2, 3), 1+r.IntN(18), 1+r.IntN(20)
		if r.IntN(3) == 0 {
			groups, inputs, outputs = 2+r.IntN(40), 1, oneOf(r, 1, 1, 2, 5)
		}
		if passes := convPasses(prim.Conv{Window: w, Groups: groups}, append(x, groups*inputs), groups*outputs); passes != nil {
			checkPasses(t, r, passes)
			checked++
		}
	}
}

// Some processors have a kernel for these alone.
func TestDepthwiseWindowsOfThreeByThree(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 3))
	for checked := 0; checked < 150; {
		w := prim.Window{Size: []int{3, 3}}
		for range w.Size {
			w.Strides, w.Dilations = append(w.Strides, oneOf(r, 1, 1, 1, 2, 2, 3)), append(w.Dilations, oneOf(r, 1, 1, 1, 1, 2))
			w.Pads = append(w.Pads, [2]int{oneOf(r, -2, 0, 0, 1, 1, 1, 2), oneOf(r, -1, 0, 0, 1, 1, 1, 2)})
		}
		x := prim.Shape{1 + r.IntN(3), 1 + r.IntN(9), 1 + r.IntN(9), oneOf(r, 16, 17, 32, 15+r.IntN(50))}
		if passes := convPasses(prim.Conv{Window: w, Groups: last(x)}, x, last(x)); passes != nil {
			passes[0].check(t, r)
			passes[1].check(t, r)
			checked++
		}
	}
}

func TestConvolutionsAcrossChunksAndBlocks(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, l := range []layer{
		{1, 71, 3, 8, 3, 1, 1, true},
		{2, 135, 2, 3, 3, 2, 1, false},
		{1, 139, 2, 3, 3, 2, 1, true},
		{101, 9, 1, 17, 3, 1, 1, false},
		{3, 6, 64, 40, 3, 1, 1, true},
		{1, 3, 40, 350, 3, 1, 1, true},
		{2, 9, 64, 24, 1, 2, 1, false},
		{3, 9, 24, 40, 1, 1, 1, true},
		{1, 41, 40, 40, 3, 1, 40, true},
		{3, 30, 21, 21, 3, 2, 21, true},
		{2, 29, 9, 9, 5, 1, 9, true},
		{2, 21, 100, 200, 3, 2, 100, true},
		{2, 14, 20, 20, 7, 7, 20, false},
		{1, 3, 3100, 3100, 2, 1, 3100, true},
	} {
		checkPasses(t, r, l.passes())
	}
}
