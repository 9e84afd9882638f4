package plan_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/allocs"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

func TestADenseStepIsFewKernelsAndAllocatesNothing(t *testing.T) {
	b := newBuilder(1)
	x, w1, b1, w2 := b.input(8, 5), b.input(5, 6), b.input(6), b.input(6, 3)
	y := apply(prim.MatMul{}, apply(prim.Relu, apply(prim.Add, apply(prim.MatMul{}, x, w1), b1)), w2)
	var updates nodes
	var states []plan.State
	weights := nodes{w1, b1, w2}
	for i, gradient := range kit.Must(graph.Gradients(apply(prim.Tanh, y), weights)) {
		updates = append(updates, apply(prim.Sub, weights[i], apply(prim.Mul, gradient, number(0.1))))
		states = append(states, plan.State{Input: 1 + i, Output: i, Array: b.values[1+i]})
	}
	p := b.compile(b.bind(updates...), 2, states...)
	// Bias, Relu and its gradient are inside the products, x has no gradient, and nothing is copied.
	want := "MatMul MatMul Elementwise MatMul MatMul ReduceAdd MatMul Elementwise Elementwise Elementwise"
	if got := p.Kernels(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(strings.Fields(want)))) {
		t.Errorf("kernels %v, want %s", got, want)
	}
	if allocations := allocs.PerRun(20, func() { _ = p.RunAll() }); allocations != 0 {
		t.Errorf("a run makes %v allocations", allocations)
	}
}

func TestTheArenaDoesNotGrowWithDepth(t *testing.T) {
	b := newBuilder(1)
	x, kernel := b.input(16, 16), b.input(16, 16)
	for range 50 {
		x = apply(prim.Tanh, apply(prim.MatMul{}, x, kernel))
	}
	if got, want := b.compile(b.bind(x), 1).ArenaBytes(), 2*x.Type.Bytes(); got != want {
		t.Errorf("an arena of %d bytes, want %d", got, want)
	}
}

func TestAFailedCheckChangesNoState(t *testing.T) {
	b := newBuilder(1)
	weight := b.input(4)
	label := b.feed(prim.Wrap([]int32{1, 7}, prim.Shape{2}))
	updated := apply(prim.Add, weight, number(1))
	// The update is complete before the check is reached.
	total := apply(prim.Reduce{Func: prim.Add, Axes: []int{0}}, updated)
	b.trace.Scope = "loss"
	checked := apply(prim.CheckRange{Limit: 5, What: "label"}, label)
	before := b.values[0].Clone()
	p := b.compile(b.bind(updated, total, checked), 1, plan.State{Array: b.values[0]})
	err := p.RunAll()
	if bad, ok := errors.AsType[*prim.RangeError](err); !ok || bad.Value != 7 || !strings.HasPrefix(err.Error(), "loss: label is 7") {
		t.Fatalf("got %v", err)
	}
	if !slices.Equal(b.values[0].Floats(), before.Floats()) {
		t.Error("the failed run changed the state")
	}
	prim.Values[int32](b.values[1])[1] = 4
	if err := p.RunAll(); err != nil || b.values[0].Floats()[0] != before.Floats()[0]+1 {
		t.Errorf("the good run gave %v and %v", err, b.values[0].Floats())
	}
}

func TestALoopDropsWhatNothingReads(t *testing.T) {
	b := newBuilder(1)
	sequence, table := b.input(6, 2), b.input(3)
	last, _, err := graph.Scan(nodes{b.input(2), b.input()}, nodes{sequence}, false, func(carries, elements nodes) (_, _ nodes, _ error) {
		outOfRange := apply(prim.Cast{To: prim.Int32}, apply(prim.Add, carries[1], number(100)))
		return nodes{apply(prim.Add, carries[0], elements[0]), apply(prim.Gather{}, table, outOfRange)}, elements, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := b.compile(b.bind(last[0]), 1).RunAll(); err != nil {
		t.Errorf("the unread carry was computed: %v", err)
	}
	if err := b.compile(b.bind(last[1]), 1).RunAll(); err == nil {
		t.Error("the bad index inside the loop went unreported")
	}
}

func TestStringsPassThroughAProgram(t *testing.T) {
	b := newBuilder(1)
	words := b.feed(prim.Wrap([]string{"a", "b", "c"}, prim.Shape{3}))
	reversed := apply(prim.Slice{Ranges: []prim.Range{prim.Reversed}}, words)
	p := b.compile(b.bind(apply(prim.Reshape{Shape: prim.Shape{3, 1}}, reversed), apply(prim.Equal, words, reversed)), 1)
	if err := p.RunAll(); err != nil {
		t.Fatal(err)
	}
	got, equal := prim.Values[string](p.Output(0)), prim.Values[bool](p.Output(1))
	if !slices.Equal(got, []string{"c", "b", "a"}) || !slices.Equal(equal, []bool{false, true, false}) {
		t.Errorf("got %q and %v", got, equal)
	}
}
