package session

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

var _ function.Resident = (*task)(nil)

// KeepsVariables makes the task a [function.Resident]: its programs fetch only what the processor reads.
func (*task) KeepsVariables() {}

// Fuses holds if it does for all devices in use, since a fused primitive may stand for nodes on any.
func (t *task) Fuses(op prim.Fused) bool {
	for _, d := range t.devices {
		if !d.backEnd.Fuses(op) {
			return false
		}
	}
	return true
}

// Compile cuts g into pieces, and has each planned by its device.
func (t *task) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	s := &splitter{program: &program{task: t, fed: make([]*prim.Array, len(g.Inputs))}, graph: g, homes: map[*G.Node]*piece{}}
	s.divide()
	s.connect(states)
	t.programs[s.program] = true
	for _, p := range slices.Concat(s.stages...) {
		if err := t.compile(p, g.Cut(p.inputs, p.outputs)); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s.program, nil
}

// splitter makes a program's pieces.
type splitter struct {
	*program
	graph *graph.Graph
	// homes holds the piece that computes each node. Inputs and constants have none.
	homes map[*G.Node]*piece
}

// divide puts each node into the earliest stage that follows those of its operands on other devices.
func (s *splitter) divide() {
	nodes := s.graph.Nodes()
	for id, needed := range s.graph.Between(nil, s.graph.Outputs) {
		op := graph.OpOf(nodes[id])
		if !needed {
			continue
		}
		if _, constant := op.Prim.(prim.Constant); constant {
			continue
		}
		d, stage := s.deviceOf(op), 0
		for _, operand := range op.Operands {
			if from := s.homes[operand]; from != nil && from.device == d {
				stage = max(stage, from.stage)
			} else if from != nil {
				stage = max(stage, from.stage+1)
			}
		}
		home := s.pieceAt(stage, d)
		s.homes[nodes[id]] = home
		for _, operand := range op.Operands {
			s.supply(home, operand)
		}
		if op.GradientOf != nil {
			markGradient(op)
		}
	}
}

// deviceOf keeps a node that the graph does not know, and a part of a result, with its operand.
func (s *splitter) deviceOf(op *graph.Op) *device {
	d := s.task.devices[op.Scope]
	if _, isPart := op.Prim.(graph.Part); (isPart || d == nil) && len(op.Operands) > 0 && s.homes[op.Operands[0]] != nil {
		return s.homes[op.Operands[0]].device
	}
	return cmp.Or(d, s.task.session.firstCPU())
}

func (s *Session) firstCPU() *device {
	return s.devices[slices.IndexFunc(s.devices, func(d *device) bool { return d.kind == cpu })]
}

const gradientPrefix = "gradients/"

func markGradient(op *graph.Op) {
	if !strings.HasPrefix(op.Scope, gradientPrefix) {
		op.Scope = gradientPrefix + op.Scope
	}
	if loop, ok := op.Prim.(*graph.Loop); ok {
		for _, n := range loop.Body.Nodes() {
			if inner := graph.OpOf(n); inner != nil {
				markGradient(inner)
			}
		}
	}
}

func (s *splitter) pieceAt(stage int, d *device) *piece {
	if stage == len(s.stages) {
		s.stages = append(s.stages, nil)
	}
	for _, p := range s.stages[stage] {
		if p.device == d {
			return p
		}
	}
	p := &piece{device: d, stage: stage, inputOf: map[*G.Node]int{}, outputOf: map[*G.Node]int{}}
	s.stages[stage] = append(s.stages[stage], p)
	return p
}

// supply makes a node an input of a piece, unless the piece can compute it.
func (s *splitter) supply(p *piece, n *G.Node) {
	from := s.homes[n]
	if _, has := p.inputOf[n]; has || from == p || from == nil && graph.OpOf(n) != nil {
		return
	}
	p.inputOf[n], p.inputs = len(p.inputs), append(p.inputs, n)
	if from != nil {
		p.links = append(p.links, link{p.inputOf[n], from.give(n)})
	}
}

func (p *piece) give(n *G.Node) source {
	if _, gives := p.outputOf[n]; !gives {
		p.outputOf[n], p.outputs = len(p.outputs), append(p.outputs, n)
	}
	return source{p, p.outputOf[n]}
}

// connect finds the sources of the graph's outputs, and lets the pieces read its inputs and states.
func (s *splitter) connect(states []plan.State) {
	if len(s.stages) == 0 {
		s.pieceAt(0, s.task.session.firstCPU())
	}
	last := s.stages[len(s.stages)-1]
	stateOf, writerOf := map[*G.Node]plan.State{}, map[int]plan.State{}
	for _, state := range states {
		stateOf[s.graph.Inputs[state.Input]], writerOf[state.Output] = state, state
	}
	// A piece may store a variable itself only if no other can still fail, or read it.
	stored := map[*G.Node]int{}
	for i, out := range s.graph.Outputs {
		p := cmp.Or(s.homes[out], last[0])
		s.supply(p, out)
		state, writes := writerOf[i]
		if writes && len(last) == 1 && p == last[0] {
			s.supply(p, s.graph.Inputs[state.Input])
			stored[s.graph.Inputs[state.Input]], p.outputs = len(p.outputs), append(p.outputs, out)
			s.outputs = append(s.outputs, source{p, len(p.outputs) - 1})
			continue
		}
		if s.outputs = append(s.outputs, p.give(out)); writes {
			s.copied = append(s.copied, state)
		}
	}
	for _, p := range slices.Concat(s.stages...) {
		for i, in := range s.graph.Inputs {
			at, reads := p.inputOf[in]
			state, isState := stateOf[in]
			switch {
			case reads && isState:
				state.Input, state.Output = at, plan.ReadOnly
				if output, stores := stored[in]; stores && p == last[0] {
					state.Output = output
				}
				p.states = append(p.states, state)
			case reads:
				p.links = append(p.links, link{at, source{output: i}})
			}
		}
	}
}

// limitError is a program that would pass a GPU's limit.
type limitError struct {
	device        string
	needed, limit int
}

func (e *limitError) Error() string {
	return fmt.Sprintf("%s needs at least %d bytes for the session's variables and this run, but GPUMemoryLimit is %d", e.device, e.needed, e.limit)
}

func (t *task) compile(p *piece, g *graph.Graph) (err error) {
	d, stopwatchFor := p.device, t.log.stopwatches(p.device)
	if processor, ok := d.backEnd.(function.CPU); ok {
		p.Program, err = processor.CompileTimed(g, p.states, stopwatchFor)
		return err
	}
	limit, used := cmp.Or(t.session.config.GPUMemoryLimit, math.MaxInt), d.used
	for _, state := range p.states {
		if state.Ledger != nil && !d.holds[state.Ledger] {
			used += len(state.Array.Bytes())
		}
	}
	if used > limit {
		return &limitError{d.name, used, limit}
	}
	// The variables stay on the GPU even if the program is refused.
	d.used = used
	for _, state := range p.states {
		d.holds[state.Ledger] = true
	}
	p.Program, err = cuda.Controlled(d.backEnd, cuda.Controls{Room: limit - used, StopwatchFor: stopwatchFor}).Compile(g, p.states)
	if tooLarge, ok := errors.AsType[*cuda.NoRoomError](err); ok {
		return &limitError{d.name, used + tooLarge.Bytes, limit}
	}
	if err == nil {
		p.charged = p.ArenaBytes()
		d.used += p.charged
	}
	return err
}
