package function

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// programsPerCaller is what each further caller adds to maxPrograms: a program for each power of two up to 128.
const programsPerCaller = 8

// copiesOfWeights allows for a kernel that is folded, then transformed for Winograd's method, and padded.
const copiesOfWeights = 8

// Frozen is a function on its own copy of the variables. Any number of goroutines may run it at once.
type Frozen struct {
	function    *Function
	device      CPU
	seed        int64
	callers     int
	weightBytes int
	memory      int64
	runs        atomic.Int64

	mutex sync.Mutex
	idle  []*frozenProgram // the one that ran last comes last
	bytes int              // of the idle programs
}

type frozenProgram struct {
	program
	of  *Function   // the function or one of its segments
	key *prim.Array // nil unless it draws random numbers
}

// Freeze copies the variables that f reads, and takes f over. It refuses a function that assigns any.
// Enough programs are kept for so many callers at a time. Each may take so many bytes, and more for its
// packed copies of the weights.
func (f *Function) Freeze(device CPU, seed int64, callers int, memory int64) (*Frozen, error) {
	if len(f.assigned) > 0 {
		return nil, fmt.Errorf("each batch changes %s", f.assigned[0].Path())
	}
	z := &Frozen{function: f, device: device, seed: seed, callers: callers, memory: min(memory, prim.MostMemory())}
	copies, err := internals.Declare(nil, func(b *engine.Build) error {
		for i, v := range f.Variables() {
			b.AddWeight(engine.Weight{Name: fmt.Sprint("copy_", i), Shape: v.Shape(), DType: v.DType(), Trainable: new(false)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, access := range f.accesses {
		value, err := internals.Storage(access.Variable)
		if err != nil {
			return nil, err
		}
		internals.Overwrite(copies[i]).CopyFrom(value)
		access.Variable = copies[i]
		z.weightBytes += len(value.Bytes())
	}
	return z, nil
}

// RowsIndependent reports whether a batch can be cut, or joined to another, without changing an answer.
func (z *Frozen) RowsIndependent() bool {
	f := z.function
	return graph.RowsIndependent(f.results, f.placeholders[0].Type.Shape[0])
}

// ValueError is a failure that the inputs' values caused, and not their shapes. Err may quote them.
type ValueError struct {
	// Scope is the layer that failed, if that is known, and Inputs are those that reach the place.
	Scope  string
	Inputs []int
	Err    error
}

func (e *ValueError) Error() string { return e.Err.Error() }

// Run computes the outputs, which last while use runs. Once the shapes have been seen, it allocates
// nothing, unless the function has dynamic ops.
func (z *Frozen) Run(inputs []*prim.Array, use func(outputs []*prim.Array) error) error {
	for _, s := range z.function.segments {
		err := z.run(s.Function, inputs, func(operands []*prim.Array) error {
			return z.blame(guard.Run(func() error {
				result, err := s.node.Op.(prim.Dynamic).Compute(operands)
				if err != nil {
					return fmt.Errorf("%s: %w", s.node.Scope, err)
				}
				inputs = append(slices.Clip(inputs), result)
				return nil
			}))
		})
		if err != nil {
			return err
		}
	}
	return z.run(z.function, inputs, use)
}

func (z *Frozen) run(f *Function, inputs []*prim.Array, use func([]*prim.Array) error) (err error) {
	p := z.take(f, inputs)
	if p == nil {
		if p, err = z.plan(f, inputs); err != nil {
			return err
		}
	}
	defer z.giveBack(p)
	if p.key != nil {
		prim.Values[int64](p.key)[prim.RandomStep] = -z.runs.Add(1)
	}
	for i, in := range inputs {
		p.Feed(i, in)
	}
	if err := guard.Run(p.RunAll); err != nil {
		return z.blame(err)
	}
	return use(p.outputs)
}

func (z *Frozen) plan(f *Function, inputs []*prim.Array) (_ *frozenProgram, err error) {
	defer guard.Recover(&err)
	p := &frozenProgram{of: f}
	for _, in := range inputs {
		p.shapes = append(p.shapes, slices.Clone(in.Shape()))
	}
	g, states, err := f.bind(p.shapes, z.device.Fuses)
	if err != nil {
		return nil, err
	}
	for i, state := range states {
		if state.Array == f.key {
			p.key = f.key.Clone()
			prim.Values[int64](p.key)[prim.RandomSeed] = z.seed
			states[i] = plan.State{Input: state.Input, Array: p.key, Output: plan.ReadOnly}
		}
	}
	if p.Program, err = plan.CompileWithin(g, states, z.device.pool, z.memory+copiesOfWeights*int64(z.weightBytes)); err != nil {
		return nil, err
	}
	for i := range f.outputs {
		p.outputs = append(p.outputs, p.Output(i))
	}
	return p, nil
}

// take removes a program for the inputs from the idle ones, or returns nil.
func (z *Frozen) take(f *Function, inputs []*prim.Array) *frozenProgram {
	z.mutex.Lock()
	defer z.mutex.Unlock()
	for i, p := range slices.Backward(z.idle) {
		if p.of == f && p.serves(inputs) {
			z.remove(i)
			return p
		}
	}
	return nil
}

// giveBack drops the programs that have been idle for longest once there are too many, or they are too large.
func (z *Frozen) giveBack(p *frozenProgram) {
	z.mutex.Lock()
	defer z.mutex.Unlock()
	z.idle, z.bytes = append(z.idle, p), z.bytes+z.cost(p)
	least := max(minPrograms, z.callers) * (1 + len(z.function.segments))
	for len(z.idle) > least && (len(z.idle) > maxPrograms+programsPerCaller*(z.callers-1) || z.bytes > maxArenaBytes) {
		z.remove(0)
	}
}

func (z *Frozen) remove(i int) {
	z.bytes -= z.cost(z.idle[i])
	z.idle = slices.Delete(z.idle, i, i+1)
}

// cost allows for the packed copy of the weights that a program may keep.
func (z *Frozen) cost(p *frozenProgram) int { return p.ArenaBytes() + z.weightBytes }

// blame finds the layer that a kernel's error starts with, and the inputs that reach its checks.
func (z *Frozen) blame(err error) error {
	if _, tooLarge := errors.AsType[*prim.MemoryError](err); err == nil || tooLarge {
		return err
	}
	f, blamed, message := z.function, &ValueError{Err: err}, err.Error()
	var checks []*graph.Node
	graph.Walk(f.results, func(n *graph.Node) {
		_, dynamic := n.Op.(prim.Dynamic)
		if (dynamic || prim.CanFail(n.Op)) && strings.HasPrefix(message, n.Scope+": ") {
			blamed.Scope, checks = n.Scope, append(checks, n)
		}
	})
	graph.Walk(checks, func(n *graph.Node) {
		if at := slices.Index(f.placeholders[:f.inputs-len(f.segments)], n); at >= 0 {
			blamed.Inputs = append(blamed.Inputs, at)
		}
	})
	slices.Sort(blamed.Inputs)
	return blamed
}
