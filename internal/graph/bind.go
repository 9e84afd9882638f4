package graph

import (
	"errors"
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// Bind builds the gorgonia graph that computes outputs from inputs, placeholders of t that take the
// given concrete shapes.
func (t *Trace) Bind(inputs []*Node, shapes []prim.Shape, outputs []*Node) (*Graph, error) {
	return t.BindFused(inputs, shapes, outputs, nil)
}

// BindFused is Bind with those fused primitives that fuses accepts in place of their plain ones.
func (t *Trace) BindFused(inputs []*Node, shapes []prim.Shape, outputs []*Node, fuses func(prim.Fused) bool) (*Graph, error) {
	g, err := t.bind(inputs, shapes, outputs, fuses)
	if errors.Is(err, errNeedsPlain) {
		return t.bind(inputs, shapes, outputs, nil)
	}
	return g, err
}

func (t *Trace) bind(inputs []*Node, shapes []prim.Shape, outputs []*Node, fuses func(prim.Fused) bool) (g *Graph, err error) {
	defer catch(&err)
	b := &binder{fuses: fuses, origins: t.origins, graph: newGraph(), symbols: map[int]int{}, bound: map[*Node]G.Nodes{}}
	b.graph.shared = t.Shared
	for i, in := range inputs {
		b.input(in, shapes[i])
	}
	b.graph.Outputs = b.nodes(outputs)
	return b.graph, nil
}

type binder struct {
	origins map[int]*Node // of the symbols that start in this graph
	graph   *Graph
	fuses   func(prim.Fused) bool // nil for none
	symbols map[int]int
	bound   map[*Node]G.Nodes // one node, or all results of a derivative or a fusion
	outer   *binder           // for a loop's body
}

func (b *binder) input(n *Node, shape prim.Shape) {
	b.graph.scope = n.Scope
	if !n.Type.Shape.Fits(shape) {
		b.graph.fail(fmt.Errorf("needs shape %v, but got %v", n.Type.Shape, shape))
	}
	b.note(n, b.graph.input(n.Scope, prim.Type{DType: n.Type.DType, Shape: shape}))
}

// note records what n is bound to, and learns the values of the symbols in its shape.
func (b *binder) note(n *Node, bound *G.Node) {
	b.bound[n] = G.Nodes{bound}
	shape := b.graph.shape(bound)
	for axis, symbol := range n.Type.Shape {
		if symbol >= 0 {
			continue
		}
		if known, ok := b.symbols[symbol]; ok && known != shape[axis] {
			b.graph.fail(fmt.Errorf("axis %d of shape %v should be %d", axis, shape, known))
		}
		b.symbols[symbol] = shape[axis]
	}
}

func (b *binder) value(symbol int) int {
	if _, known := b.symbols[symbol]; !known {
		owner := b
		for owner.origins[symbol] == nil && owner.outer != nil {
			owner = owner.outer
		}
		// The origin of a symbol need not be among the operands of the node that uses it.
		origin := owner.origins[symbol]
		if _, started := owner.bound[origin]; origin == nil || started {
			b.graph.fail(errors.New("a negative dimension was not taken from a tensor of this call; to compute with an unknown one, use ops.Size"))
		}
		owner.node(origin)
	}
	return b.symbols[symbol]
}

func (b *binder) nodes(nodes []*Node) G.Nodes {
	bound := make(G.Nodes, len(nodes))
	for i, n := range nodes {
		bound[i] = b.node(n)[0]
	}
	return bound
}

func (b *binder) node(n *Node) G.Nodes {
	if bound := b.bound[n]; bound != nil {
		return bound
	}
	b.bound[n] = nil
	g := b.graph
	if part, ok := n.Op.(Part); ok {
		whole := b.node(n.Inputs[0])
		g.scope = n.Scope
		if _, isLoop := n.Inputs[0].Op.(*tracedLoop); isLoop {
			b.note(n, g.part(whole[0], part.Index))
		} else {
			b.note(n, whole[part.Index])
		}
		return b.bound[n]
	}
	if f, ok := n.Op.(fusion); ok {
		b.bound[n] = b.fusion(f, n)
		return b.bound[n]
	}
	operands := b.nodes(n.Inputs)
	g.scope = n.Scope
	switch op := n.Op.(type) {
	case nil:
		g.fail(errors.New("is used, but is not an input of the computation"))
	case derivative:
		b.bound[n] = g.gradients(operands[:1], G.Nodes{g.fill(1, g.shape(operands[0]))}, operands[1:])
	case *tracedLoop:
		b.bound[n] = G.Nodes{b.loop(op, n.Inputs, operands)}
	case prim.Symbolic:
		resolved := op.Resolve(b.value)
		g.scope = n.Scope
		b.note(n, g.apply(resolved, operands...))
	default:
		b.note(n, g.apply(op, operands...))
	}
	return b.bound[n]
}

func (b *binder) loop(traced *tracedLoop, inputs []*Node, operands G.Nodes) *G.Node {
	body := &binder{fuses: b.fuses, origins: traced.origins, graph: newGraph(), symbols: b.symbols, bound: map[*Node]G.Nodes{}, outer: b}
	loop := &Loop{
		Body:      body.graph,
		Carries:   traced.carries,
		Sequences: len(traced.parameters) - traced.carries,
		Length:    b.graph.shape(operands[traced.carries])[0],
		Reverse:   traced.reverse,
	}
	for i, n := range slices.Concat(traced.parameters, inputs[len(traced.parameters):]) {
		shape := b.graph.shape(operands[i])
		if i >= loop.Carries && i < len(traced.parameters) {
			if shape[0] != loop.Length {
				b.graph.fail(fmt.Errorf("sequences of %d and %d elements cannot be scanned together", loop.Length, shape[0]))
			}
			shape = shape[1:]
		}
		body.input(n, shape)
	}
	body.graph.Outputs = body.nodes(traced.results)
	return b.graph.loop(loop, operands)
}
