package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

type (
	node  = *graph.Node
	nodes = []*graph.Node
)

var (
	numberTypes = []prim.DType{prim.Float32, prim.Int32, prim.Int64, prim.Uint8}
	flatTypes   = append(slices.Clone(numberTypes), prim.Bool)
	allTypes    = append(slices.Clone(flatTypes), prim.String)
	nan, inf    = float32(math.NaN()), float32(math.Inf(1))
)

// Tolerances. An error is measured against the wanted value, or 1 if that is more. One of sumTolerance
// or above is measured against the greatest wanted value, since the terms of a sum may cancel.
const (
	funcTolerance  = 1e-6
	sumTolerance   = 2e-5 // which a product in TF32 misses
	graphTolerance = 1e-4
)

// trial is a graph in the making, with values for its inputs. It holds many cases, since a GPU compiles once a graph.
type trial struct {
	*rand.Rand
	t       *testing.T
	device  function.Device
	trace   *graph.Trace
	inputs  nodes
	values  []*prim.Array
	outputs nodes
	states  []plan.State
	// fixed holds the inputs whose elements keep their places from run to run.
	fixed map[node]bool
}

func newTrial(t *testing.T, device function.Device, seed uint64) *trial {
	t.Helper()
	return &trial{Rand: rand.New(rand.NewPCG(seed, 6)), t: t, device: device, trace: graph.NewTrace(), fixed: map[node]bool{}}
}

func apply(op prim.Op, in ...node) node { return kit.Must(graph.Apply(op, in...)) }

func constant[T prim.Element](value T) node { return apply(prim.Constant{Value: prim.Scalar(value)}) }

func pick[T any](r *trial, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *trial) feed(a *prim.Array) node {
	n := r.trace.Placeholder(fmt.Sprint("input ", len(r.inputs)), a.Type())
	r.inputs, r.values = append(r.inputs, n), append(r.values, a)
	return n
}

func given[T prim.Element](r *trial, values ...T) node {
	return r.feed(prim.Wrap(values, prim.Shape{len(values)}))
}

func (r *trial) filled(dtype prim.DType, shape prim.Shape, draw func() float64) node {
	a := prim.NewArray(dtype, shape)
	for i := range a.Size() {
		store(a, i, draw())
	}
	return r.feed(a)
}

// floats lie between -1 and 1, and use all their bits.
func (r *trial) floats(shape ...int) node {
	return r.filled(prim.Float32, shape, func() float64 { return 2*r.Float64() - 1 })
}

// coarse values often tie, and their sums are exact. A float is one of the odd values now and then.
func (r *trial) coarse(dtype prim.DType, shape prim.Shape, odd ...float32) node {
	rarity := pick(r, 3, 40)
	return r.filled(dtype, shape, func() float64 {
		if dtype == prim.Float32 && len(odd) > 0 && r.IntN(rarity) == 0 {
			return float64(pick(r, odd...))
		}
		return float64(r.IntN(25)-12) / 2
	})
}

func (r *trial) below(limit int, dtype prim.DType, shape ...int) node {
	return r.filled(dtype, shape, func() float64 { return float64(r.IntN(limit)) })
}

// shape has at most about 600 elements, and now and then none.
func (r *trial) shape(rank int) prim.Shape {
	shape, room := make(prim.Shape, rank), 600
	for _, axis := range r.Perm(rank) {
		shape[axis] = min(room, pick(r, 1, 2, 3, 4, 5, 7, 16, 33, 257))
		room /= shape[axis]
	}
	if rank > 0 && r.IntN(12) == 0 {
		shape[r.IntN(rank)] = 0
	}
	return shape
}

// within returns a shape that broadcasts to the given one.
func (r *trial) within(shape prim.Shape) prim.Shape {
	kept := slices.Clone(shape[pick(r, 0, 0, r.IntN(len(shape)+1)):])
	for range r.IntN(len(kept) + 1) {
		kept[r.IntN(len(kept))] = 1
	}
	return kept
}

// want adds outputs to compare.
func (r *trial) want(outputs ...node) { r.outputs = append(r.outputs, outputs...) }

// try adds an op as an output if it takes these operands.
func (r *trial) try(op prim.Op, in ...node) (node, bool) {
	n, err := graph.Apply(op, in...)
	if err == nil {
		r.want(n)
	}
	return n, err == nil
}

// keep makes an input a state, which takes the value next after each run, or with nil stays as it is.
func (r *trial) keep(input, next node) {
	state := plan.State{Input: slices.Index(r.inputs, input), Output: plan.ReadOnly}
	state.Array = r.values[state.Input].Clone()
	if next != nil {
		state.Output = len(r.outputs)
		r.want(next)
	}
	r.states, r.fixed[input] = append(r.states, state), true
}

// compiled is a trial on its device.
type compiled struct {
	*trial
	program function.Program
	plain   *graph.Graph
}

func (r *trial) compile() compiled {
	r.t.Helper()
	if len(r.outputs) == 0 {
		r.t.Fatal("there is nothing to compare")
	}
	shapes := make([]prim.Shape, len(r.values))
	for i, a := range r.values {
		shapes[i] = a.Shape()
	}
	program, err := r.device.Compile(kit.Must(r.trace.BindFused(r.inputs, shapes, r.outputs, r.device.Fuses)), r.states)
	kit.Check(r.t, err)
	return compiled{r, program, kit.Must(r.trace.Bind(r.inputs, shapes, r.outputs))}
}

// check runs the graph three times, since a device may record one run and replay it. The inputs differ each time.
func (r *trial) check(tolerance float64) { r.t.Helper(); r.checkRuns(3, tolerance) }

func (r *trial) checkRuns(runs int, tolerance float64) {
	r.t.Helper()
	c := r.compile()
	for range runs {
		c.expect(tolerance)
		for i, a := range r.values {
			if !r.fixed[r.inputs[i]] {
				r.values[i] = rotated(a)
			}
		}
	}
	kit.Check(r.t, c.program.Close())
}

func rotated(a *prim.Array) *prim.Array {
	out := prim.NewArray(a.DType(), a.Shape())
	for i := range a.Size() {
		move(out, i, a, (i+1)%a.Size())
	}
	return out
}

// run feeds copies, and fails the test if the device changes one.
func (c compiled) run() error {
	c.t.Helper()
	fed := map[int]*prim.Array{}
	for i, a := range c.values {
		if !slices.ContainsFunc(c.states, func(s plan.State) bool { return s.Input == i }) {
			fed[i] = a.Clone()
			c.program.Feed(i, fed[i])
		}
	}
	err := c.program.RunAll()
	for i, a := range fed {
		if fault := differ(a, c.values[i], 0); fault != "" {
			c.t.Errorf("the run changed input %d: %s", i, fault)
		}
	}
	return err
}

// expect runs once and compares the outputs and the states with the interpreter's.
func (c compiled) expect(tolerance float64) {
	c.t.Helper()
	want := interpret(c.plain, c.values)
	kit.Check(c.t, c.run())
	isState := map[int]bool{}
	for _, state := range c.states {
		next := c.values[state.Input]
		if state.Output != plan.ReadOnly {
			next, isState[state.Output] = want[state.Output], true
		}
		if fault := differ(state.Array, next, tolerance); fault != "" {
			c.t.Errorf("the state that is input %d: %s", state.Input, fault)
		}
		c.values[state.Input] = state.Array.Clone()
	}
	for i, n := range c.outputs {
		if isState[i] {
			continue
		}
		if fault := differ(c.program.Output(i), want[i], tolerance); fault != "" {
			c.t.Errorf("output %d, %s: %s", i, describe(n), fault)
		}
	}
	if c.t.Failed() {
		c.t.FailNow()
	}
}

func describe(n node) string {
	if n.Op == nil {
		return n.Scope
	}
	text := fmt.Sprintf("%s %+v of", n.Op.Name(), n.Op)
	for _, in := range n.Inputs {
		text += " " + in.Type.String()
	}
	return text
}

// differ says how two arrays differ, or nothing. Only floats have a tolerance.
func differ(got, want *prim.Array, tolerance float64) string {
	switch {
	case !got.Type().Equal(want.Type()):
		return fmt.Sprintf("is %v, want %v", got.Type(), want.Type())
	case want.DType() == prim.String:
		if a, b := prim.Values[string](got), prim.Values[string](want); !slices.Equal(a, b) {
			return fmt.Sprintf("is %q, want %q", a, b)
		}
	case want.DType() == prim.Float32:
		return differFloats(got.Floats(), want.Floats(), tolerance)
	default:
		for i := range want.Size() {
			if a, b := integer(got, i), integer(want, i); a != b {
				return fmt.Sprintf("element %d is %d, want %d", i, a, b)
			}
		}
	}
	return ""
}

func differFloats(got, want []float32, tolerance float64) string {
	finite := func(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
	scale := 1.0
	for _, v := range want {
		if size := math.Abs(float64(v)); tolerance >= sumTolerance && finite(size) {
			scale = max(scale, size)
		}
	}
	for i := range want {
		a, b := float64(got[i]), float64(want[i])
		if a != b && (!math.IsNaN(a) || !math.IsNaN(b)) && (!finite(a-b) || math.Abs(a-b) > tolerance*max(scale, math.Abs(b))) {
			return fmt.Sprintf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
	return ""
}
