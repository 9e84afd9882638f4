// Package debugger finds where a step's NaNs and infinities come from, and dumps what layers compute.
//
// A step runs as planned, with a check of all that it would store. Only if that fails is it replayed
// op by op, with each element that is not finite traced to its cause. So what a model masks away is never blamed.
package debugger

import (
	"errors"
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// Hook is the [function.Wrapper] of a callback that debugs.
type Hook struct {
	report func(Finding) error
	dumper *Dumper
}

// NewHook returns a hook that ends a bad step with the error of report. dumper is nil if nothing is watched.
func NewHook(report func(Finding) error, dumper *Dumper) Hook { return Hook{report, dumper} }

var _ function.Wrapper = (*Hook)(nil)

// WrapDevice returns a device that checks each step of inner.
func (h *Hook) WrapDevice(inner function.Device) function.Device {
	if _, ok := inner.(function.Resident); ok {
		return resident{device{h, inner}}
	}
	return device{h, inner}
}

// resident spares a GPU's variables the way to the host. They are read only through programs.
type resident struct{ device }

func (resident) KeepsVariables() {}

type device struct {
	hook  *Hook
	inner function.Device
}

// Fuses is false so that every op can be replayed and named.
func (device) Fuses(prim.Fused) bool { return false }

// checked tells the failure of the check from that of a label.
const checked = "the count of NaNs and infinities"

func (d device) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	p := &program{device: d, graph: g, states: states, feeds: make([]*prim.Array, len(g.Inputs))}
	for _, state := range states {
		if state.Output != plan.ReadOnly {
			p.assigned, p.stored = append(p.assigned, g.Inputs[state.Input].Name()), append(p.stored, g.Outputs[state.Output])
		}
	}
	if len(p.stored) == 0 { // a prelude to the step, which may hand on what that masks
		return d.inner.Compile(g, states)
	}
	err := g.RequireFinite(p.stored, checked)
	if err == nil {
		p.Program, err = d.inner.Compile(g, states)
	}
	return p, err
}

// program is a step with its check.
type program struct {
	function.Program
	device
	graph  *graph.Graph
	states []plan.State
	feeds  []*prim.Array // nil for a state
	// stored are the new values of the variables that are named in assigned.
	stored   G.Nodes
	assigned []string

	watch *watch
}

// watch is a second program, which computes what a Dumper wants and stores nothing.
type watch struct {
	function.Program
	dumper *Dumper
	names  []string
}

func (p *program) Feed(input int, a *prim.Array) {
	p.feeds[input] = a
	p.Program.Feed(input, a)
}

func (p *program) RunAll() error {
	due := p.hook.dumper.due()
	if due {
		if err := p.dump(); err != nil {
			return err
		}
	}
	err := p.Program.RunAll()
	if bad, ok := errors.AsType[*prim.RangeError](err); !ok || bad.What != checked {
		return err
	}
	finding, err := p.investigate()
	if err == nil {
		err = p.hook.report(finding)
	}
	if !due && p.hook.dumper.active() {
		return errors.Join(err, p.dump())
	}
	return err
}

func (p *program) Close() error { return errors.Join(p.unwatch(), p.Program.Close()) }

func (p *program) unwatch() error {
	old := p.watch
	if p.watch = nil; old == nil {
		return nil
	}
	return old.Close()
}

// probe plans the computation of some nodes. It is also the way to variables, wherever the device keeps them.
func (p *program) probe(nodes G.Nodes) (function.Program, error) {
	states := slices.Clone(p.states)
	for i := range states {
		states[i].Output = plan.ReadOnly
	}
	return p.inner.Compile(p.graph.WithOutputs(nodes), states)
}

func (p *program) run(probe function.Program) error {
	for i, feed := range p.feeds {
		if feed != nil {
			probe.Feed(i, feed)
		}
	}
	return probe.RunAll()
}

func (p *program) dump() error {
	dumper := p.hook.dumper
	if p.watch == nil || p.watch.dumper != dumper {
		nodes, names := dumper.choose(p.graph, p.stored, p.states)
		probe, err := p.probe(nodes)
		if err = errors.Join(err, p.unwatch()); err != nil {
			return err
		}
		p.watch = &watch{probe, dumper, names}
	}
	if err := p.run(p.watch); err != nil {
		return err
	}
	for i, name := range p.watch.names {
		if err := dumper.write(name, p.watch.Output(i)); err != nil {
			return err
		}
	}
	return nil
}

// investigate replays a step that has failed its check, and so has changed nothing.
func (p *program) investigate() (_ Finding, err error) {
	reader, err := p.probe(p.graph.Inputs)
	if err != nil {
		return Finding{}, err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	if err := p.run(reader); err != nil {
		return Finding{}, err
	}
	var r replay
	inputs := make([]traced, len(p.feeds))
	for i, in := range p.graph.Inputs {
		stage, name := Variable, in.Name()
		if p.feeds[i] != nil {
			stage = Input
			_, _ = fmt.Sscanf(in.Name(), "column %q", &name) // any other name stays as it is
		}
		inputs[i] = r.source(stage, name, reader.Output(i))
	}
	results, err := r.graph(p.graph.WithOutputs(p.stored), inputs, notInLoop)
	if err != nil {
		return Finding{}, err
	}
	return r.conclude(results, p.assigned), nil
}
