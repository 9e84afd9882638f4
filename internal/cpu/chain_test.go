package cpu_test

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// chain draws instructions whose results are exact, so that a fused multiply-add changes nothing.
func (r source) chain(inputs int) cpu.Chain {
	var chain cpu.Chain
	for i := range 1 + r.IntN(14) {
		f := oneOf(r, prim.Add, prim.Add, prim.Mul, prim.Mul, prim.Sub, prim.Copy, prim.Neg, prim.Max, prim.Gate,
			prim.Less, prim.Or, prim.Select, prim.Floor)
		args := make([]int, f.Arity())
		for j := range args {
			if args[j] = oneOf(r, inputs+i-1, r.IntN(inputs+i)); f == prim.Mul {
				args[j] = r.IntN(inputs)
			}
		}
		chain.Code = append(chain.Code, cpu.Instruction{Func: f, Args: args})
	}
	for range 1 + r.IntN(3) {
		chain.Results = append(chain.Results, inputs+oneOf(r, len(chain.Code)-1, r.IntN(len(chain.Code))))
	}
	return chain
}

func interpret(chain cpu.Chain, in []*prim.Array, shape prim.Shape) [][]float64 {
	results := make([][]float64, len(chain.Results))
	var values, args []float64
	for _, index := range indices(shape) {
		values = values[:0]
		for _, a := range in {
			values = append(values, at(a, index))
		}
		for _, instruction := range chain.Code {
			args = args[:0]
			for _, arg := range instruction.Args {
				args = append(args, values[arg])
			}
			values = append(values, reference(instruction.Func, args))
		}
		for i, result := range chain.Results {
			results[i] = append(results[i], values[result])
		}
	}
	return results
}

func TestChains(t *testing.T) {
	r := newSource(20)
	for range 1000 {
		shape, in := r.shape(0), make([]*prim.Array, 1+r.IntN(5))
		for i := range in {
			in[i] = r.array(oneOf(r, prim.Float32, oneOf(r, flatTypes...)), r.part(shape))
		}
		chain := r.chain(len(in))
		want := interpret(chain, in, shape)
		out := make([]*prim.Array, len(want))
		for i := range out {
			out[i] = prim.Header(prim.Type{DType: oneOf(r, prim.Float32, prim.Float32, prim.Bool), Shape: shape})
		}
		w, operands := parallel.NewWorkspace(oneOf(r, pools...)), headers(in)
		kernel, err := cpu.NewChain(w, chain, operands, out)
		if err != nil {
			t.Fatal(err)
		}
		for _, inPlace := range []bool{false, true, false} {
			memory := r.place(in, operands, out, inPlace)
			poisonScratch(w)
			if err := kernel(); err != nil {
				t.Fatal(err)
			}
			if slices.ContainsFunc(memory, func(a *prim.Array) bool { return !guardsHold(a) }) {
				t.Fatalf("%v on shape %v wrote outside its outputs", chain, shape)
			}
			for i, a := range out {
				for j, v := range want[i] {
					if got := get(a, j); got != choose(a.DType() == prim.Bool, truth(v != 0), v) {
						t.Fatalf("%v, %s, in place %v: output %d has %v at %d, not %v", chain, describe(prim.Copy, in), inPlace, i, got, j, v)
					}
				}
			}
		}
	}
}

// place gives the operands the inputs' values and the outputs guarded memory, shared if it may be.
func (r source) place(in, operands, out []*prim.Array, inPlace bool) (memory []*prim.Array) {
	for _, a := range out {
		memory = append(memory, guarded(a))
	}
	for next, i := range r.Perm(len(in)) {
		if inPlace && next < len(out) && in[i].DType() == prim.Float32 && in[i].Type().Equal(out[next].Type()) {
			operands[i].Point(out[next], 0)
			operands[i].CopyFrom(in[i])
		} else {
			operands[i].Point(in[i], 0)
		}
	}
	return memory
}

func TestBadChainsAreRefused(t *testing.T) {
	x, neg := vectorOf[float32](1, 2), []cpu.Instruction{{Func: prim.Neg, Args: []int{0}}}
	good := cpu.Chain{Code: neg, Results: []int{1}}
	for name, c := range map[string]struct {
		chain   cpu.Chain
		in, out *prim.Array
	}{
		"no result":        {cpu.Chain{Code: neg}, x, x},
		"input as result":  {cpu.Chain{Code: neg, Results: []int{0}}, x, x},
		"later operand":    {cpu.Chain{Code: []cpu.Instruction{{Func: prim.Neg, Args: []int{1}}}, Results: []int{1}}, x, x},
		"too few operands": {cpu.Chain{Code: []cpu.Instruction{{Func: prim.Add, Args: []int{0}}}, Results: []int{1}}, x, x},
		"strings":          {good, vectorOf("a"), x},
		"integer output":   {good, x, vectorOf[int32](1, 2)},
		"larger input":     {good, x, vectorOf[float32](1)},
	} {
		if _, err := cpu.NewChain(parallel.NewWorkspace(pools[0]), c.chain, arrays(c.in), arrays(c.out)); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
