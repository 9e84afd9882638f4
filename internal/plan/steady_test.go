package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

// counted returns a function that runs p, and lists the kernels that took part.
func counted(t *testing.T, p *plan.Program) func() []string {
	t.Helper()
	var ran []string
	p.Time(func(k plan.Kernel) plan.Stopwatch { return func(time.Duration) { ran = append(ran, k.Name) } })
	return func() []string {
		ran = nil
		kit.Check(t, p.RunAll())
		return ran
	}
}

func TestInferenceFoldsIntoOneKernelUntilAWeightChanges(t *testing.T) {
	for _, c := range []struct{ channels, filters, size, stride, groups int }{{24, 40, 3, 1, 1}, {100, 90, 1, 1, 1}, {30, 50, 3, 2, 1}, {20, 20, 3, 2, 20}} {
		b := newBuilder(1)
		x := b.input(2, 14, 14, c.channels)
		window := prim.Window{Size: []int{c.size, c.size}, Strides: []int{c.stride, c.stride}, Dilations: []int{1, 1}, Pads: make([][2]int, 2)}
		padded := apply(prim.Pad{Margins: []prim.Margin{{}, {After: 1}, {Before: 1, After: 1}, {}}}, x)
		y := apply(prim.Conv{Window: window, Groups: c.groups}, padded, b.input(c.size, c.size, c.channels/c.groups, c.filters))
		y = apply(prim.Mul, apply(prim.Add, y, b.input(c.filters)), apply(prim.Exp, b.input(1, 1, 1, c.filters)))
		y = apply(prim.Relu, apply(prim.Add, y, b.input(c.filters)))
		g := b.bind(apply(prim.Select, apply(prim.LessEqual, number(6), y), number(6), y))

		var (
			version uint64
			states  []plan.State
		)
		for i := 1; i < len(b.values); i++ {
			states = append(states, plan.State{Input: i, Array: b.values[i], Output: plan.ReadOnly, Version: func() uint64 { return version }})
		}
		p := b.compile(g, 2, states...)
		run := counted(t, p)
		for _, changed := range b.values[1:] {
			changed.Floats()[3] += 0.5
			version++
			if ran := run(); len(ran) < 2 {
				t.Errorf("%+v: after a change only %v ran", c, ran)
			}
			if ran := run(); !slices.Equal(ran, []string{"Conv"}) {
				t.Errorf("%+v: with the same weights %v ran", c, ran)
			}
			kit.WantClose(t, "the result", p.Output(0).Floats(), kit.Must(g.Interpret(b.values))[0].Floats(), 1e-4)
		}
	}
}

func TestKernelsTellTheirArithmetic(t *testing.T) {
	b := newBuilder(1)
	b.trace.Scope = "dense"
	var kernels []plan.Kernel
	b.compile(b.bind(apply(prim.MatMul{TransposeA: true}, b.input(7, 3), b.input(7, 5))), 1).Time(func(k plan.Kernel) plan.Stopwatch {
		kernels = append(kernels, k)
		return nil
	})
	if len(kernels) != 1 || kernels[0].Scope != "dense" || kernels[0].Operations != 2*3*5*7 || !slices.Equal(kernels[0].Result, prim.Shape{3, 5}) {
		t.Errorf("got %+v", kernels)
	}
}
