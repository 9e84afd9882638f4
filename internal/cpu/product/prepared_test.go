package product

import (
	"math/rand/v2"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func TestWinogradAcrossChunks(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 1))
	for checked := 0; checked < 40; {
		w := prim.Window{Size: []int{3, 3}, Strides: []int{1, 1}, Dilations: []int{1, 1}, Pads: [][2]int{{r.IntN(3), r.IntN(3)}, {r.IntN(3), r.IntN(3)}}}
		x, filters := prim.Shape{1 + r.IntN(5), 1 + r.IntN(13), 1 + r.IntN(13), 8 + r.IntN(20)}, 8+r.IntN(30)
		switch checked % 10 {
		case 0:
			x[0], x[1], x[2], x[3] = 1, 5, 400+r.IntN(20), 8
		case 1:
			x[0], x[3], filters = 2, 65+r.IntN(20), 65+r.IntN(20)
		case 2:
			x[0], x[3], filters = 40, 8, 16
		}
		passes := convPasses(prim.Conv{Window: w, Groups: 1}, x, filters)
		if passes == nil {
			continue
		}
		c := describe(prim.Conv{Window: w, Groups: 1}, x, passes[0].out)
		for i, e := range passes {
			form := c.winograd(i == 1)
			e.transformed, e.build = true, form.filterKernel
			if i < 2 {
				e.build = twoKernels(&Prepared{Floats: planes * form.weights().Floats(), arrange: form.arrange, build: form.kernel})
			}
			e.check(t, r)
		}
		checked++
	}
}

func TestWinogradIsChosenWhereItSavesWork(t *testing.T) {
	for l, want := range map[layer]bool{
		{8, 56, 64, 64, 3, 1, 1, true}: true, {32, 20, 24, 40, 3, 1, 1, false}: true,
		{8, 56, 3, 64, 3, 1, 1, true}: false, {8, 56, 64, 64, 3, 2, 1, true}: false, {8, 56, 64, 64, 3, 1, 64, true}: false,
		{64, 1, 64, 64, 3, 1, 1, true}: false, {1, 7, 512, 512, 3, 1, 1, true}: false,
	} {
		e := l.passes()[0]
		if got := Prepare(e.op, e.a, e.b, e.out, false) != nil; got != want {
			t.Errorf("%+v: chosen is %v, want %v", l, got, want)
		}
	}
}

func TestSteadyOperandsArePackedAhead(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 2))
	for _, e := range []example{
		matMul(prim.MatMul{}, nil, sides{49, 70, 700}),
		matMul(prim.MatMul{}, nil, sides{13, 400, 150}),
		matMul(prim.MatMul{TransposeB: true}, nil, sides{30, 19, 333}),
		layer{1, 7, 100, 90, 1, 1, 1, true}.passes()[0],
		layer{2, 11, 40, 50, 3, 2, 1, true}.passes()[0],
	} {
		p := Prepare(e.op, e.a, e.b, e.out, true)
		if p == nil {
			t.Fatalf("%v is not packed ahead", e)
		}
		e.build = twoKernels(p)
		e.check(t, r)
	}
}
