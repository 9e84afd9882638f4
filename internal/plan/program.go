// Package plan turns a gorgonia graph into a program: it prunes, simplifies and fuses the nodes,
// lays every intermediate into one arena, and leaves a flat list of kernel calls.
package plan

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/product"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// State is an input of the graph that stays in place from run to run.
type State struct {
	Input int
	Array *prim.Array
	// Output is the output of the graph that becomes the new value when a run succeeds, or ReadOnly.
	Output int
	// Version, unless it is nil, grows whenever the value may have changed. What is computed from such
	// states alone, if they are ReadOnly, is kept from run to run.
	Version func() uint64
	// Ledger, if set, lets a device with a memory of its own keep the value there between runs.
	Ledger *residence.Ledger
}

// ReadOnly is the Output of a State that the program does not change.
const ReadOnly = -1

// Program is a planned graph. It serves one goroutine at a time.
type Program struct {
	calls    []call
	prologue prologue
	feeds    [][]*prim.Array // for each input, the views that kernels read it through
	outputs  []*prim.Array
	bytes    int
}

var _ G.VM = (*Program)(nil)

type call struct {
	Kernel
	run  cpu.Kernel
	body *Program // of a loop
}

// Compile plans g. Inputs that are not among the states must be fed before each run.
func Compile(g *graph.Graph, states []State, pool *parallel.Pool) (*Program, error) {
	return CompileWithin(g, states, pool, prim.MostMemory())
}

// CompileWithin is [Compile] for a program of at most so many bytes. A larger one is a [*prim.MemoryError].
func CompileWithin(g *graph.Graph, states []State, pool *parallel.Pool, bytes int64) (_ *Program, err error) {
	defer guard.Recover(&err)
	w := parallel.NewWorkspace(pool)
	w.Limit = min(w.Limit, bytes)
	wanted := make([]bool, len(g.Outputs))
	for i := range wanted {
		wanted[i] = true
	}
	return compile(g, wanted, states, w)
}

func compile(g *graph.Graph, wanted []bool, states []State, w *parallel.Workspace) (*Program, error) {
	s := lower(g, wanted)
	s.refuseOverflow(w)
	p := &Program{feeds: make([][]*prim.Array, len(s.inputs))}
	for _, state := range states {
		if state.Output == ReadOnly && state.Version != nil {
			s.inputs[state.Input].version, p.prologue.versions = state.Version, append(p.prologue.versions, state.Version)
		}
	}
	s.fuseEpilogues()
	s.fuseChains()
	for _, n := range s.nodes {
		n.countOperations()
	}
	s.arrangeFactors()
	p.prologue.calls, p.bytes = s.hoistSteady(w)
	s.shareBuckets()
	s.commit(states)
	p.bytes += s.allocate(w)
	arrays := func(values []*value) []*prim.Array {
		views := make([]*prim.Array, len(values))
		for i, v := range values {
			if v == nil {
				continue
			}
			views[i] = prim.Header(v.typ)
			if root := v.root(); root.memory != nil {
				views[i].Point(root.memory, 0)
			} else {
				p.feeds[root.input] = append(p.feeds[root.input], views[i])
			}
		}
		return views
	}
	for _, n := range s.nodes {
		c, err := n.call(w, arrays(n.in), arrays(n.out))
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", n.scope, n.op.Name(), err)
		}
		p.calls = append(p.calls, c)
	}
	p.outputs = arrays(s.outputs)
	return p, nil
}

func (n *node) call(w *parallel.Workspace, in, out []*prim.Array) (c call, err error) {
	c.Kernel = n.describe()
	if loop, ok := n.op.(*graph.Loop); ok {
		c.run, c.body, err = newLoop(w, loop, in, out)
	} else {
		c.run, err = n.kernel(w, in, out)
	}
	return c, err
}

func (n *node) kernel(w *parallel.Workspace, in, out []*prim.Array) (cpu.Kernel, error) {
	switch op := n.op.(type) {
	case *chain:
		return cpu.NewChain(w, op.Chain, in, out)
	case *fusedProduct:
		e := product.Epilogue{Bias: in[biasOperand], Relu: op.relu, Ceiling: op.ceiling, Gate: in[gateOperand]}
		if op.prepared != nil {
			return infallible(op.prepared.New(w, in[0], in[1], out[0], e))
		}
		return infallible(product.New(w, op.Op, in[0], in[1], out[0], e))
	case arrangement:
		return infallible(op.Arrange(w, in[0], out[0]), nil)
	case Send:
		return op.kernel(in), nil
	case Receive:
		return op.kernel(out), nil
	case prim.Fused:
		return cpu.NewFused(w, op, in, out)
	case prim.Host:
		return func() error { return op.Run(in, out[0]) }, nil
	}
	return cpu.New(w, n.op, in, out[0])
}

func infallible(run func(), err error) (cpu.Kernel, error) {
	return func() error { run(); return nil }, err
}

// Feed points an input at an array of its type, which must not change until the run ends.
func (p *Program) Feed(input int, a *prim.Array) { p.feedFrom(input, a, 0) }

func (p *Program) feedFrom(input int, a *prim.Array, element int) {
	for _, view := range p.feeds[input] {
		view.Point(a, element)
	}
}

// RunAll runs the program once. If it fails, no State has changed.
func (p *Program) RunAll() error {
	for i := p.prologue.skipped(); i < len(p.calls); i++ {
		if err := p.calls[i].run(); err != nil {
			return p.calls[i].explain(err)
		}
	}
	return nil
}

func (c *call) explain(err error) error {
	if _, explained := err.(*scopedError); explained || c.Scope == "" { //nolint:errorlint // only a loop's own error is passed on as it is
		return err
	}
	return &scopedError{c.Scope, err}
}

type scopedError struct {
	scope string
	err   error
}

func (e *scopedError) Error() string { return e.scope + ": " + e.err.Error() }

func (e *scopedError) Unwrap() error { return e.err }

// Output returns a result of the last run, which the next run overwrites.
func (p *Program) Output(i int) *prim.Array { return p.outputs[i] }

// Kernels returns the names of the kernels, in the order in which they run.
func (p *Program) Kernels() []string {
	names := make([]string, len(p.calls))
	for i, c := range p.calls {
		names[i] = c.Name
	}
	return names
}

// ArenaBytes returns the memory that the intermediates share, and that which steady values keep.
func (p *Program) ArenaBytes() int { return p.bytes }

// Reset does nothing: a run depends on no earlier one but through its States.
func (p *Program) Reset() {}

// Close does nothing: the garbage collector frees all that a program holds.
func (p *Program) Close() error { return nil }
