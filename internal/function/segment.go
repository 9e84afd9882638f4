package function

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// segment computes the operands of a dynamic op, whose result is a further input of all that follows.
type segment struct {
	*Function
	node *graph.Node
}

// cutSegments ends a segment at each dynamic op that the results depend on.
func (f *Function) cutSegments() {
	seen := map[*graph.Node]bool{}
	var visit func(nodes []*graph.Node)
	visit = func(nodes []*graph.Node) {
		for _, n := range nodes {
			if seen[n] {
				continue
			}
			seen[n] = true
			visit(n.Inputs)
			if _, dynamic := n.Op.(prim.Dynamic); !dynamic {
				continue
			}
			before := *f
			before.results, before.outputs, before.assigned, before.segments = n.Inputs, len(n.Inputs), nil, nil
			f.segments = append(f.segments, segment{&before, n})
			f.placeholders = slices.Insert(slices.Clone(f.placeholders), f.inputs, n)
			f.inputs++
		}
	}
	visit(f.results)
}

// Feeds returns the inputs followed by the results of the dynamic ops, if there are any.
func (f *Function) Feeds(device Device, step Step, inputs []*prim.Array) ([]*prim.Array, error) {
	for _, s := range f.segments {
		operands, err := s.Run(device, step, inputs)
		if err != nil {
			return nil, err
		}
		result, err := s.node.Op.(prim.Dynamic).Compute(operands)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.node.Scope, err)
		}
		inputs = append(slices.Clip(inputs), result)
	}
	return inputs, nil
}
