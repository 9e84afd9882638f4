package plan

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/graph"
)

// liveness says which nodes the wanted outputs of a graph need.
type liveness struct {
	nodes []bool             // by ID
	parts map[*G.Node][]bool // the needed results of each loop
}

func findLive(g *graph.Graph, wanted []bool) liveness {
	live := liveness{nodes: make([]bool, len(g.Nodes())), parts: map[*G.Node][]bool{}}
	for i, out := range g.Outputs {
		if wanted[i] {
			live.nodes[out.ID()] = true
		}
	}
	for id, n := range slices.Backward(g.Nodes()) {
		op := graph.OpOf(n)
		if !live.nodes[id] || op == nil {
			continue
		}
		var needed []bool // nil for all operands
		switch p := op.Prim.(type) {
		case graph.Part:
			whole := op.Operands[0]
			if live.parts[whole] == nil {
				live.parts[whole] = make([]bool, len(graph.OpOf(whole).Parts))
			}
			live.parts[whole][p.Index] = true
		case *graph.Loop:
			needed, _ = loopNeeds(p, live.parts[n])
		}
		for i, operand := range op.Operands {
			if needed == nil || needed[i] {
				live.nodes[operand.ID()] = true
			}
		}
	}
	return live
}

// loopNeeds returns the inputs and outputs of a loop's body that the given results need. A carry is
// needed if anything needed reads it, which may in turn need other carries.
func loopNeeds(l *graph.Loop, results []bool) (inputs, outputs []bool) {
	outputs = slices.Clone(results[l.Carries:])
	for i := range l.Carries {
		outputs[i] = outputs[i] || results[i]
	}
	for grew := true; grew; {
		grew = false
		live := findLive(l.Body, outputs)
		inputs = make([]bool, len(l.Body.Inputs))
		for i, in := range l.Body.Inputs {
			inputs[i] = live.nodes[in.ID()]
			if i < l.Carries {
				grew = grew || inputs[i] && !outputs[i]
				inputs[i] = inputs[i] || outputs[i]
				outputs[i] = inputs[i]
			}
		}
	}
	return inputs, outputs
}

// prune drops the nodes that a rewrite has left without a reader.
func (s *schedule) prune() {
	uses := s.uses()
	var kept []*node
	for _, n := range slices.Backward(s.nodes) {
		if exchanges(n.op) || slices.ContainsFunc(n.out, func(v *value) bool { return uses[v] > 0 }) {
			kept = append(kept, n)
			continue
		}
		for _, v := range n.in {
			if v != nil {
				uses[v.root()]--
			}
		}
	}
	slices.Reverse(kept)
	s.nodes = kept
}
