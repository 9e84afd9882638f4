// Package function traces Go code on tensors once, and runs it on arrays of any shape that fits,
// keeping a planned program for each of the shapes that it has seen lately.
package function

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

var internals = enginedoor.Open()

// The cache drops the program that has been unused for longest once it exceeds either bound. Two
// always stay: those for a full batch and for the last one.
const (
	maxPrograms   = 32
	maxArenaBytes = 1 << 30
	minPrograms   = 2
)

// Input describes an argument of a function. A first dimension that is prim.Unknown is the batch size,
// which all such inputs share. A symbol stays as it is.
type Input struct {
	Name string
	Type prim.Type
}

// Body computes a function's outputs.
type Body func(c *engine.Call, inputs []engine.Tensor) ([]engine.Tensor, error)

// Function is a traced computation. It serves one goroutine at a time.
type Function struct {
	trace *graph.Trace
	// placeholders are the inputs, then the variables, then the random key if one is read.
	placeholders []*graph.Node
	// results are the outputs, then the new values of the assigned variables.
	results         []*graph.Node
	inputs, outputs int
	accesses        []*wiring.Access[*engine.Variable]
	assigned        []*engine.Variable
	key             *prim.Array
	segments        []segment

	device   Device
	programs []*program // most recently used first
	running  Queue      // the one that may have runs under way
}

type program struct {
	Program
	shapes  []prim.Shape
	outputs []*prim.Array
	states  []plan.State
}

// Trace runs body on placeholders.
func Trace(inputs []Input, training bool, body Body) (_ *Function, err error) {
	defer guard.Recover(&err)
	c := internals.NewCall(training)
	f := &Function{trace: internals.Trace(c), inputs: len(inputs), key: prim.NewArray(prim.Int64, prim.Shape{prim.RandomKeyLength})}
	prim.Values[int64](f.key)[prim.RandomRows] = 1 // one replica, whose rows start at 0
	batch := graph.NewSymbol()
	tensors := make([]engine.Tensor, len(inputs))
	for i, in := range inputs {
		if len(in.Type.Shape) > 0 && in.Type.Shape[0] == prim.Unknown {
			in.Type.Shape = in.Type.Shape.With(0, batch)
		}
		f.placeholders = append(f.placeholders, f.trace.Placeholder(in.Name, in.Type))
		tensors[i] = internals.Tensor(f.placeholders[i])
	}
	outputs, err := body(c, tensors)
	if err != nil {
		return nil, err
	}
	for _, out := range outputs {
		node, err := internals.Node(out)
		if err != nil {
			return nil, err
		}
		f.results = append(f.results, node)
	}
	f.outputs = len(outputs)
	accesses, key, err := internals.Effects(c)
	if err != nil {
		return nil, err
	}
	f.accesses = accesses
	for _, a := range accesses {
		f.placeholders = append(f.placeholders, a.First)
		if a.Latest != a.First {
			f.results, f.assigned = append(f.results, a.Latest), append(f.assigned, a.Variable)
		}
	}
	if key != nil {
		f.placeholders = append(f.placeholders, key)
	}
	f.cutSegments()
	return f, nil
}

// Bind returns the gorgonia graph for Feeds of the given shapes, and the arrays that its further
// inputs stand for: the variables and the random key.
func (f *Function) Bind(shapes []prim.Shape) (*graph.Graph, []plan.State, error) {
	g, states, err := f.bind(shapes, nil)
	if err != nil {
		return nil, nil, err
	}
	return g, states, fetch(states)
}

// fetch brings the host's copies up to date.
func fetch(states []plan.State) error {
	for i := range states {
		if state := &states[i]; state.Ledger != nil {
			if err := state.Ledger.Fetch(state.Array); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Function) bind(shapes []prim.Shape, fuses func(prim.Fused) bool) (*graph.Graph, []plan.State, error) {
	var states []plan.State
	next := f.outputs
	for i, a := range f.accesses {
		home, ledger, err := internals.Home(a.Variable)
		if err != nil {
			return nil, nil, err
		}
		state := plan.State{Input: f.inputs + i, Array: home, Output: plan.ReadOnly, Ledger: ledger, Version: ledger.Version}
		if done := next - f.outputs; done < len(f.assigned) && f.assigned[done] == a.Variable {
			state.Output = next
			next++
		}
		states = append(states, state)
	}
	if at := f.inputs + len(states); at < len(f.placeholders) {
		states = append(states, plan.State{Input: at, Array: f.key, Output: plan.ReadOnly})
	}
	shapes = slices.Clone(shapes)
	for _, state := range states {
		shapes = append(shapes, state.Array.Shape())
	}
	g, err := f.trace.BindFused(f.placeholders, shapes, f.results, fuses)
	return g, states, err
}

// Variables returns those that the function reads or assigns, in the order of first use.
func (f *Function) Variables() []*engine.Variable {
	variables := make([]*engine.Variable, len(f.accesses))
	for i, a := range f.accesses {
		variables[i] = a.Variable
	}
	return variables
}

// Step says where a run stands, which is all that its random numbers depend on.
type Step struct{ Seed, Number int64 }

// Run computes the outputs and stores the assignments. The outputs last until the next run. Once
// the shapes have been seen, it allocates nothing.
func (f *Function) Run(device Device, step Step, inputs []*prim.Array) (_ []*prim.Array, err error) {
	defer guard.Recover(&err)
	if err := f.Wait(); err != nil {
		return nil, err
	}
	p, err := f.ready(device, step, inputs)
	if err == nil {
		err = p.note(p.RunAll())
	}
	if err != nil {
		return nil, err
	}
	return p.outputs, nil
}

// ready returns the program for the inputs, with all that it reads in place.
func (f *Function) ready(device Device, step Step, inputs []*prim.Array) (_ *program, err error) {
	if inputs, err = f.Feeds(device, step, inputs); err != nil {
		return nil, err
	}
	p, err := f.program(device, inputs)
	if err != nil {
		return nil, err
	}
	key := prim.Values[int64](f.key)
	key[prim.RandomSeed], key[prim.RandomStep] = step.Seed, step.Number
	for i, in := range inputs {
		if want := f.placeholders[i]; in.DType() != want.Type.DType {
			return nil, fmt.Errorf("%s: needs %v, but got %v", want.Scope, want.Type.DType, in.DType())
		}
		p.Feed(i, in)
	}
	if _, resident := device.(Resident); resident {
		return p, nil
	}
	return p, fetch(p.states)
}

// note records the writes of a run that ended with err, unless a device has, and returns err.
func (p *program) note(err error) error {
	if _, noted := p.Program.(Bookkeeper); noted || err != nil {
		return err
	}
	for i := range p.states {
		if state := &p.states[i]; state.Output != plan.ReadOnly && !state.Ledger.Ahead() {
			state.Ledger.HostWrote()
		}
	}
	return nil
}

func (p *program) serves(inputs []*prim.Array) bool {
	return slices.EqualFunc(p.shapes, inputs, func(s prim.Shape, a *prim.Array) bool { return slices.Equal(s, a.Shape()) })
}

// Prepare plans the program for inputs of these shapes, and changes no variable.
func (f *Function) Prepare(device Device, inputs []*prim.Array) (err error) {
	defer guard.Recover(&err)
	if inputs, err = f.Feeds(device, Step{}, inputs); err == nil {
		_, err = f.program(device, inputs)
	}
	return err
}

func (f *Function) program(device Device, inputs []*prim.Array) (*program, error) {
	if device == f.device && len(f.programs) > 0 && f.programs[0].serves(inputs) {
		return f.programs[0], nil
	}
	// One program would not know that a run of another has failed.
	if err := f.Wait(); err != nil {
		return nil, err
	}
	if device != f.device {
		f.device = device
		if err := f.keep(0); err != nil {
			return nil, err
		}
	}
	for i, p := range f.programs {
		if p.serves(inputs) {
			copy(f.programs[1:], f.programs[:i])
			f.programs[0] = p
			return p, nil
		}
	}
	if len(inputs) != f.inputs {
		return nil, fmt.Errorf("needs %d inputs, but got %d", f.inputs, len(inputs))
	}
	p := &program{}
	for _, in := range inputs {
		p.shapes = append(p.shapes, slices.Clone(in.Shape()))
	}
	g, states, err := f.bind(p.shapes, device.Fuses)
	if err != nil {
		return nil, err
	}
	if p.Program, err = device.Compile(g, states); err != nil {
		return nil, err
	}
	for i := range f.outputs {
		p.outputs = append(p.outputs, p.Output(i))
	}
	p.states = states
	return p, f.remember(p)
}

func (f *Function) remember(p *program) error {
	f.programs = slices.Insert(f.programs, 0, p)
	bytes := 0
	for i, kept := range f.programs {
		if bytes += kept.ArenaBytes(); i >= maxPrograms || i >= minPrograms && bytes > maxArenaBytes {
			return f.keep(i)
		}
	}
	return nil
}

// keep closes all but the first so many programs.
func (f *Function) keep(count int) (err error) {
	for _, p := range f.programs[count:] {
		err = errors.Join(err, p.Close())
	}
	f.programs = slices.Delete(f.programs, count, len(f.programs))
	return err
}

// Once traces body for the given arrays, runs it on one thread, and returns its outputs.
func Once(training bool, step Step, arrays []*prim.Array, body Body) ([]*prim.Array, error) {
	inputs := make([]Input, len(arrays))
	for i, a := range arrays {
		inputs[i] = Input{fmt.Sprint("input ", i), a.Type()}
	}
	f, err := Trace(inputs, training, body)
	if err != nil {
		return nil, err
	}
	return f.Run(NewCPU(1), step, arrays)
}
