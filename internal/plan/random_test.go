package plan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

type nodes = []*graph.Node

func apply(op prim.Op, in ...*graph.Node) *graph.Node { return kit.Must(graph.Apply(op, in...)) }

func number(v float32) *graph.Node { return apply(prim.Constant{Value: prim.Scalar(v)}) }

// builder makes a graph and values for its inputs.
type builder struct {
	*rand.Rand
	trace  *graph.Trace
	inputs nodes
	values []*prim.Array
	made   nodes
}

func newBuilder(seed uint64) *builder {
	return &builder{Rand: rand.New(rand.NewPCG(seed, 0)), trace: graph.NewTrace()}
}

func (b *builder) feed(a *prim.Array) *graph.Node {
	b.inputs, b.values = append(b.inputs, b.trace.Placeholder(fmt.Sprint("x", len(b.inputs)), a.Type())), append(b.values, a)
	return b.inputs[len(b.inputs)-1]
}

func (b *builder) input(shape ...int) *graph.Node {
	a := prim.NewArray(prim.Float32, shape)
	for i := range a.Floats() {
		a.Floats()[i] = 2*b.Float32() - 1
	}
	return b.feed(a)
}

func (b *builder) bind(outputs ...*graph.Node) *graph.Graph {
	var shapes []prim.Shape
	for _, a := range b.values {
		shapes = append(shapes, a.Shape())
	}
	return kit.Must(b.trace.Bind(b.inputs, shapes, outputs))
}

// compile plans g and feeds it.
func (b *builder) compile(g *graph.Graph, threads int, states ...plan.State) *plan.Program {
	p := kit.Must(plan.Compile(g, states, parallel.NewPool(threads)))
	for i, a := range b.values {
		p.Feed(i, a)
	}
	return p
}

func (b *builder) recent() *graph.Node { return b.made[max(0, len(b.made)-1-b.IntN(4))] }

// like returns an earlier value that broadcasts to x's shape, or a new one.
func (b *builder) like(x *graph.Node) *graph.Node {
	shape := x.Type.Shape
	for _, at := range b.Perm(len(b.made)) {
		if both, err := prim.BroadcastShapes(shape, b.made[at].Type.Shape); b.IntN(4) > 0 && err == nil && slices.Equal(both, shape) {
			return b.made[at]
		}
	}
	switch b.IntN(4) {
	case 0:
		return number(float32(b.IntN(3)))
	case 1:
		return b.input(shape[2])
	}
	return b.input(shape.With(b.IntN(3), 1)...)
}

func choose[T any](b *builder, options ...T) T { return options[b.IntN(len(options))] }

// grow returns a new value of rank 3, made in one of the ways that the planner treats specially.
func (b *builder) grow() *graph.Node {
	x := b.recent()
	shape, axis := x.Type.Shape, b.IntN(3)
	window := prim.Window{Size: []int{2}, Strides: []int{1 + b.IntN(2)}, Dilations: []int{1}, Same: true}
	switch b.IntN(17) {
	case 0, 1:
		return apply(choose(b, prim.Tanh, prim.Relu, prim.Sigmoid, prim.Neg, prim.Sin, prim.Copy), x)
	case 2, 3, 4:
		operands := nodes{x, b.like(x)}
		b.Shuffle(2, func(i, j int) { operands[i], operands[j] = operands[j], operands[i] })
		return apply(choose(b, prim.Add, prim.Sub, prim.Mul), operands...)
	case 5:
		return apply(prim.Select, apply(prim.Less, b.input(shape...), number(0)), x, b.like(x))
	case 6, 7:
		units := 1 + b.IntN(4)
		y := apply(prim.MatMul{}, x, b.input(shape[2], units))
		if b.IntN(2) == 0 {
			y = apply(prim.Conv{Window: window, Groups: 1}, x, b.input(2, shape[2], units))
		}
		for _, f := range []prim.Func{prim.Add, prim.Relu, prim.Add}[b.IntN(2):][:1+b.IntN(2)] {
			if b.IntN(4) == 0 {
				b.made = append(b.made, y)
			}
			y = apply(f, nodes{y, b.input(units)}[:f.Arity()]...)
		}
		return y
	case 8:
		return apply(prim.MaxPool{Window: window}, apply(prim.Relu, apply(prim.Add, x, b.input(shape...))))
	case 9:
		return apply(prim.Broadcast{Shape: shape.With(axis, choose(b, 1, shape[axis], 3))}, apply(prim.Reduce{Func: prim.Add, Axes: []int{axis}}, x))
	case 10:
		return apply(prim.Reshape{Shape: prim.Shape{shape[2], shape[0], shape[1]}}, x)
	case 11:
		return apply(prim.Transpose{Axes: b.Perm(3)}, x)
	case 12:
		ranges := slices.Repeat([]prim.Range{prim.Whole}, 3)
		ranges[axis] = choose(b, prim.Whole, prim.Reversed, prim.Range{Stop: prim.End, Step: 2})
		return apply(prim.Concat{Axis: axis}, nodes{apply(prim.Slice{Ranges: ranges}, x), x}[:1+b.IntN(2)]...)
	case 13:
		return apply(choose[prim.Op](b, prim.Softmax{}, prim.Softmax{Log: true}, prim.StopGradient{}, prim.Copy), x)
	case 14:
		return apply(prim.Pow, apply(prim.Tanh, x), number(float32(1+b.IntN(3))))
	case 15:
		places := b.feed(prim.Wrap([]int32{int32(shape[axis] - 1), 0}, prim.Shape{2}))
		return apply(prim.Gather{Axis: axis}, x, places)
	}
	kernel := b.input(shape[2], shape[2])
	last, stacked, err := graph.Scan(nodes{b.input(shape[1:]...), b.input(shape[1:]...)}, nodes{x}, b.IntN(2) == 0,
		func(carries, elements nodes) (next, emitted nodes, err error) {
			state := apply(prim.Tanh, apply(prim.Add, apply(prim.MatMul{}, carries[1], kernel), elements[0]))
			return choose(b, nodes{state, carries[0]}, nodes{carries[0], state}, nodes{state, state}), nodes{choose(b, state, carries[0])}, nil
		})
	if err != nil {
		panic(err)
	}
	return choose(b, stacked[0], apply(prim.Add, x, last[0]))
}

func checkClose(t *testing.T, what string, got, want *prim.Array) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.Shape()) {
		t.Fatalf("%s: shape %v, want %v", what, got.Shape(), want.Shape())
	}
	scale := 1.0
	for i := range want.Size() {
		scale = max(scale, math.Abs(want.Float64(i)))
	}
	for i := range want.Size() {
		if !(math.Abs(got.Float64(i)-want.Float64(i)) <= 1e-4*scale) {
			t.Fatalf("%s, element %d: %g, but TapeMachine gives %g", what, i, got.Float64(i), want.Float64(i))
		}
	}
}

// Each graph is a small training step: values, their gradients, and updates of some inputs.
func TestProgramsAgreeWithTapeMachine(t *testing.T) {
	for seed := range uint64(400) {
		b := newBuilder(seed)
		b.made = nodes{b.input(1+b.IntN(3), 1+b.IntN(4), 1+b.IntN(4))}
		for range 2 + b.IntN(12) {
			b.made = append(b.made, b.grow())
		}
		loss := b.made[len(b.made)-1]
		outputs := nodes{loss, choose(b, b.made...)}
		var states []plan.State
		floats := slices.DeleteFunc(slices.Clone(b.inputs), func(n *graph.Node) bool { return n.Type.DType != prim.Float32 })
		for i, gradient := range kit.Must(graph.Gradients(apply(prim.Mul, loss, loss), floats)) {
			x := floats[i]
			state := plan.State{Input: slices.Index(b.inputs, x), Output: len(outputs)}
			state.Array = b.values[state.Input].Clone()
			updated := apply(prim.Sub, x, apply(prim.Mul, apply(prim.Tanh, gradient), number(0.1)))
			// Some states take the old value of another.
			twin := floats[slices.IndexFunc(floats, func(n *graph.Node) bool { return n.Type.Equal(x.Type) })]
			outputs = append(outputs, choose(b, updated, updated, updated, gradient, twin))
			if b.IntN(4) > 0 {
				states = append(states, state)
			}
		}
		g := b.bind(outputs...)
		p := b.compile(g, 1+int(seed%3), states...)
		for run := range 2 {
			values := slices.Clone(b.values)
			for _, state := range states {
				values[state.Input] = state.Array.Clone()
			}
			want := kit.Must(g.Interpret(values))
			if err := p.RunAll(); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for i := range want {
				checkClose(t, fmt.Sprintf("seed %d, run %d, output %d", seed, run, i), p.Output(i), want[i])
			}
			for _, state := range states {
				checkClose(t, fmt.Sprintf("seed %d, run %d, state %d", seed, run, state.Input), state.Array, want[state.Output])
			}
		}
	}
}
