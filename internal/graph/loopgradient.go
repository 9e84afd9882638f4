package graph

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// loopGradients differentiates a loop with a second one that runs the other way. Each of its turns
// repeats the forward turn from the carries' history, then sweeps it. It carries the gradients of
// the carries, and a running sum for each captured value.
func (g *Graph) loopGradients(l *Loop, operands G.Nodes, whole *G.Node, seeds G.Nodes) G.Nodes {
	firstCaptured := l.Carries + l.Sequences
	var carried, emitted []int // operands whose gradient the second loop carries, or emits
	for i, operand := range operands {
		switch {
		case g.Type(operand).DType != prim.Float32:
		case i >= l.Carries && i < firstCaptured:
			emitted = append(emitted, i)
		default:
			carried = append(carried, i)
		}
	}

	body := newGraph()
	var outer G.Nodes
	pass := func(n *G.Node) *G.Node {
		outer = append(outer, n)
		return body.input("value", g.Type(n))
	}
	passElement := func(sequence *G.Node) *G.Node {
		outer = append(outer, sequence)
		typ := g.Type(sequence)
		return body.input("element", prim.Type{DType: typ.DType, Shape: typ.Shape[1:]})
	}
	incoming := make(G.Nodes, len(operands))
	for _, i := range carried {
		if i < l.Carries && seeds[i] != nil {
			incoming[i] = pass(seeds[i])
		} else {
			incoming[i] = pass(g.fill(0, g.shape(operands[i])))
		}
	}
	// stackSeeds line up with the forward body's outputs: histories first, then emitted values.
	stackSeeds := make(G.Nodes, len(seeds)-l.Carries)
	for i, seed := range seeds[l.Carries:] {
		if seed != nil {
			stackSeeds[i] = passElement(seed)
		}
	}
	inputs := make(G.Nodes, len(operands))
	for i, operand := range operands[:firstCaptured] {
		if i < l.Carries {
			operand = g.part(whole, l.Carries+i)
		}
		inputs[i] = passElement(operand)
	}
	backward := &Loop{Body: body, Carries: len(carried), Sequences: len(outer) - len(carried), Length: l.Length, Reverse: !l.Reverse}
	for i := firstCaptured; i < len(operands); i++ {
		inputs[i] = pass(operands[i])
	}

	wanted := slices.Concat(carried, emitted)
	var xs G.Nodes
	for _, i := range wanted {
		xs = append(xs, inputs[i])
	}
	outputSeeds := slices.Concat(incoming[:l.Carries], stackSeeds[l.Carries:])
	body.Outputs = body.gradients(body.inline(l.Body, inputs), outputSeeds, xs)
	for k, i := range carried {
		if i < l.Carries {
			body.Outputs[k] = body.accumulate(body.Outputs[k], stackSeeds[i])
		} else {
			body.Outputs[k] = body.accumulate(incoming[i], body.Outputs[k])
		}
	}

	results := g.loop(backward, outer)
	gradients := make(G.Nodes, len(operands))
	for k, i := range wanted {
		if k >= len(carried) {
			k += len(carried) // past the histories
		}
		gradients[i] = g.part(results, k)
	}
	return gradients
}
