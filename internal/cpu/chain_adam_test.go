package cpu

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// The inputs of adamChain. Those from firstFactor on are single numbers.
const (
	weightInput = iota
	momentumInput
	velocityInput
	gradientInput
	firstFactor
	adamInputs = firstFactor + 4
)

// adamChain returns the update, and the value that sets the velocity apart from the squared gradient.
// A surrounded one has instructions before and after it.
func adamChain(surrounded bool) (chain Chain, inner int) {
	emit := func(f prim.Func, args ...int) int {
		chain.Code = append(chain.Code, Instruction{f, args})
		return adamInputs + len(chain.Code) - 1
	}
	weight, gradient := weightInput, gradientInput
	if surrounded {
		weight, gradient = emit(prim.Mul, weight, firstFactor), emit(prim.Min, gradient, firstFactor+1)
	}
	momentum := emit(prim.Add, momentumInput, emit(prim.Mul, emit(prim.Sub, gradient, momentumInput), firstFactor))
	inner = emit(prim.Sub, emit(prim.Mul, gradient, gradient), velocityInput)
	velocity := emit(prim.Add, velocityInput, emit(prim.Mul, inner, firstFactor+1))
	step := emit(prim.Div, emit(prim.Mul, momentum, firstFactor+2), emit(prim.Add, emit(prim.Sqrt, velocity), firstFactor+3))
	weight = emit(prim.Sub, weight, step)
	if surrounded {
		weight = emit(prim.Max, emit(prim.Add, weight, gradient), momentumInput)
	}
	chain.Results = []int{weight, momentum, velocity}
	return chain, inner
}

func TestAdamInOneLoopGivesTheBitsOfItsSteps(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 1))
	for trial := range 200 {
		shape, in := prim.Shape{2 + r.IntN(1<<(1+r.IntN(14)))}, make([]*prim.Array, adamInputs)
		for i := range in {
			if in[i] = prim.NewArray(prim.Float32, shape); i >= firstFactor {
				in[i] = prim.NewArray(prim.Float32, nil)
			}
			for j := range in[i].Floats() {
				in[i].Floats()[j] = r.Float32()
			}
		}
		run := func(chain Chain, out []*prim.Array, oneLoop bool) {
			w := parallel.NewWorkspace(parallel.NewPool(1 + trial%3))
			if fused := compileChain(w, chain, in, out).adamRooms != nil; fused != oneLoop {
				t.Fatalf("%v: one loop is %v", chain, fused)
			}
			kernel, err := NewChain(w, chain, in, out)
			if err != nil || kernel() != nil {
				t.Fatal("the chain failed", err)
			}
		}
		fresh := func() *prim.Array { return prim.NewArray(prim.Float32, shape) }
		chain, inner := adamChain(trial%2 == 0)
		// A step that is wanted for itself keeps the update apart.
		want := []*prim.Array{fresh(), fresh(), fresh(), fresh()}
		run(Chain{chain.Code, append(slices.Clone(chain.Results), inner)}, want, false)

		homes, got := append(slices.Clone(in[:firstFactor]), fresh(), fresh()), make([]*prim.Array, len(chain.Results))
		for i, home := range r.Perm(len(homes))[:len(got)] {
			got[i] = homes[home]
		}
		run(chain, got, vector.HasAdam())
		for i := range got {
			if !slices.Equal(got[i].Floats(), want[i].Floats()) {
				t.Fatalf("trial %d, shape %v: result %d differs", trial, shape, i)
			}
		}
	}
}
