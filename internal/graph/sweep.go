package graph

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// gradients sweeps the graph backwards from ys, whose gradients are seeds, and returns the gradient
// of each of xs. gorgonia's own Grad is wrong for a second loss and for second derivatives.
func (g *Graph) gradients(ys, seeds, xs G.Nodes) G.Nodes {
	nodes := g.Nodes()
	// A node matters if a gradient can flow from it into one of xs.
	matters := make([]bool, len(nodes))
	for _, x := range xs {
		matters[x.ID()] = true
	}
	leadsOn := func(op *Op) bool {
		for i, flows := range op.DiffWRT(len(op.Operands)) {
			if flows && matters[op.Operands[i].ID()] {
				return true
			}
		}
		return false
	}
	for id, n := range nodes {
		if op := OpOf(n); op != nil && leadsOn(op) {
			matters[id] = true
		}
	}

	sums := make(G.Nodes, len(nodes))
	for i, y := range ys {
		sums[y.ID()] = g.accumulate(sums[y.ID()], seeds[i])
	}
	for id, n := range slices.Backward(nodes) {
		op := OpOf(n)
		if sums[id] == nil || op == nil || !leadsOn(op) {
			continue
		}
		g.gradientOf = op.Prim
		gradients, err := op.SymDiff(op.Operands, n, sums[id])
		if err != nil {
			panic(failure{err})
		}
		for i, operand := range op.Operands {
			if matters[operand.ID()] {
				sums[operand.ID()] = g.accumulate(sums[operand.ID()], gradients[i])
			}
		}
	}
	g.gradientOf, g.sweeps = nil, append(g.sweeps, sums)

	found := make(G.Nodes, len(xs))
	for i, x := range xs {
		if found[i] = sums[x.ID()]; found[i] == nil {
			found[i] = g.fill(0, g.shape(x))
		}
	}
	return found
}

// accumulate adds two gradients, of which nil ones are zero.
func (g *Graph) accumulate(a, b *G.Node) *G.Node {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case OpOf(a) == nil || OpOf(a).Parts == nil:
		return g.apply(prim.Add, a, b)
	}
	parts := unpack(a)
	for i, part := range unpack(b) {
		parts[i] = g.accumulate(parts[i], part)
	}
	return g.pack(parts)
}

// pack is the gradient of an op with several results: its operands are the gradients of those
// results that have one.
type pack struct {
	compound
	present []bool
}

func (pack) Name() string { return "Pack" }

func (g *Graph) pack(parts G.Nodes) *G.Node {
	present := make([]bool, len(parts))
	var operands G.Nodes
	for i, part := range parts {
		if present[i] = part != nil; present[i] {
			operands = append(operands, part)
		}
	}
	return g.add(&Op{Prim: pack{present: present}, Operands: operands, Parts: g.typesOf(operands)})
}

func unpack(n *G.Node) G.Nodes {
	op := OpOf(n)
	present := op.Prim.(pack).present
	parts, next := make(G.Nodes, len(present)), 0
	for i := range parts {
		if present[i] {
			parts[i] = op.Operands[next]
			next++
		}
	}
	return parts
}
