package graph

import (
	"slices"

	G "gorgonia.org/gorgonia"
)

// Between marks, by ID, the nodes that compute outputs when the values of inputs are given.
func (g *Graph) Between(inputs, outputs G.Nodes) []bool {
	needed, given := make([]bool, len(g.types)), make([]bool, len(g.types))
	for _, n := range inputs {
		given[n.ID()] = true
	}
	for _, n := range outputs {
		needed[n.ID()] = true
	}
	for id, n := range slices.Backward(g.Nodes()) {
		op := OpOf(n)
		if needed[id] = needed[id] && op != nil && !given[id]; needed[id] {
			for _, operand := range op.Operands {
				needed[operand.ID()] = true
			}
		}
	}
	return needed
}

// Cut returns the graph of the nodes [Graph.Between] inputs and outputs. The inputs must include each of
// g's own that is reached.
func (g *Graph) Cut(inputs, outputs G.Nodes) *Graph {
	cut, copies := newGraph(), make(G.Nodes, len(g.types))
	lookUp := func(nodes G.Nodes) G.Nodes {
		found := make(G.Nodes, len(nodes))
		for i, n := range nodes {
			found[i] = copies[n.ID()]
		}
		return found
	}
	for _, in := range inputs {
		copies[in.ID()] = cut.input("value", g.Type(in))
	}
	nodes := g.Nodes()
	for id, needed := range g.Between(inputs, outputs) {
		if op := OpOf(nodes[id]); needed {
			cut.scope, cut.gradientOf = op.Scope, op.GradientOf
			copies[id] = cut.add(&Op{Prim: op.Prim, Operands: lookUp(op.Operands), Parts: op.Parts, result: op.result})
		}
	}
	cut.Outputs = lookUp(outputs)
	return cut
}
