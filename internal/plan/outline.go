package plan

import (
	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// Outline is a graph after the passes that suit any device: what to call, in which order, and where
// each value lies. A back end other than the processor makes its program from it.
type Outline struct {
	Calls []*Call
	// An output that is not wanted is nil.
	Inputs, Outputs []*Operand
	ArenaBytes      int
}

// Call is one primitive, chain or loop. An operand or a result that it does without is nil.
//
// No call that writes a [Kept] memory comes before one that can fail. Only a chain's result may share
// memory with an operand, and then exactly.
type Call struct {
	Op      prim.Op
	In, Out []*Operand
	Scope   string
	// Chain is set in place of a primitive for fused elementwise work.
	Chain *cpu.Chain
	// Body is set for a *graph.Loop. The carries that it needs are its Kept inputs, which its outputs update.
	Body *Outline

	node *node
}

// Operand is a memory seen under a shape.
type Operand struct {
	prim.Type
	Memory *Memory
}

// Memory holds one value, or one State.
type Memory struct {
	Kind   MemoryKind
	Type   prim.Type
	Offset int         // in bytes, for InArena
	Input  int         // for Fed and Kept
	Array  *prim.Array // for Constant and Apart, and for Kept outside a loop
}

// MemoryKind says where a memory is.
type MemoryKind uint8

// The kinds of memory.
const (
	InArena MemoryKind = iota // shared with values that are not needed at the same time
	Apart                     // strings, or no elements
	Constant
	Fed
	Kept // a State
)

// NewOutline plans g, which holds no fused primitives. It allocates no arena.
func NewOutline(g *graph.Graph, states []State) *Outline {
	wanted := make([]bool, len(g.Outputs))
	for i := range wanted {
		wanted[i] = true
	}
	return outline(g, wanted, states)
}

func outline(g *graph.Graph, wanted []bool, states []State) *Outline {
	s := lower(g, wanted)
	s.fuseChains()
	s.commit(states)
	spans, floats := s.place()

	kept, memories := map[*prim.Array]*Memory{}, map[*value]*Memory{}
	for _, state := range states {
		kept[state.Array] = &Memory{Kind: Kept, Type: state.Array.Type(), Input: state.Input, Array: state.Array}
	}
	memoryOf := func(root *value) *Memory {
		place, inArena := spans[root]
		switch {
		case inArena:
			return &Memory{Kind: InArena, Type: root.typ, Offset: 4 * place.start}
		case root.constant:
			return &Memory{Kind: Constant, Type: root.typ, Array: root.memory}
		case root.memory == nil:
			return &Memory{Kind: Fed, Type: root.typ, Input: root.input}
		case kept[root.memory] != nil:
			return kept[root.memory]
		}
		return &Memory{Kind: Apart, Type: root.typ, Array: root.memory}
	}
	operands := func(values []*value) []*Operand {
		list := make([]*Operand, len(values))
		for i, v := range values {
			if v == nil {
				continue
			}
			if memories[v.root()] == nil {
				memories[v.root()] = memoryOf(v.root())
			}
			list[i] = &Operand{v.typ, memories[v.root()]}
		}
		return list
	}

	o := &Outline{Inputs: operands(s.inputs), Outputs: operands(s.outputs), ArenaBytes: 4 * floats}
	for _, n := range s.nodes {
		c := &Call{Op: n.op, In: operands(n.in), Out: operands(n.out), Scope: n.scope, node: n}
		switch op := n.op.(type) {
		case *chain:
			c.Chain = &op.Chain
		case *graph.Loop:
			c.Body = outlineBody(op, n)
		}
		o.Calls = append(o.Calls, c)
	}
	return o
}

func outlineBody(loop *graph.Loop, n *node) *Outline {
	needed := make([]bool, len(n.out))
	for i, result := range n.out {
		needed[i] = result != nil
	}
	_, wanted := loopNeeds(loop, needed)
	var carries []State
	for i, first := range n.in[:loop.Carries] {
		if wanted[i] {
			carries = append(carries, State{Input: i, Output: i, Array: prim.Header(first.typ)})
		}
	}
	return outline(loop.Body, wanted, carries)
}

// OnHost returns the processor's kernel for the call, for what a device cannot do itself. The arrays
// stand for In and Out. Its errors name the scope.
func (c *Call) OnHost(w *parallel.Workspace, in, out []*prim.Array) (cpu.Kernel, error) {
	scoped, err := c.node.call(w, in, out)
	if err != nil {
		return nil, err
	}
	return func() error {
		if err := scoped.run(); err != nil {
			return scoped.explain(err)
		}
		return nil
	}, nil
}
