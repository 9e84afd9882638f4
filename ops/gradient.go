package ops

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// StopGradient returns x, through which no gradient flows.
func StopGradient(x Tensor) Tensor {
	return lift("StopGradient", x, func(x Tensor) Tensor { return apply(prim.StopGradient{}, x) })
}

// Gradients returns the gradient of the sum of y with respect to each of xs, which is zero where y
// was not computed from it. The results can be differentiated again.
func Gradients(y Tensor, xs ...Tensor) Tensors {
	nodes, err := nodesOf(append([]Tensor{y}, xs...))
	if err == nil {
		nodes, err = graph.Gradients(nodes[0], nodes[1:])
	}
	return tensorsOf(nodes, len(xs), err)
}

func nodesOf(tensors []Tensor) ([]*graph.Node, error) {
	nodes := make([]*graph.Node, len(tensors))
	for i, t := range tensors {
		var err error
		if nodes[i], err = internals.Node(t); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// tensorsOf wraps nodes, or else returns count tensors that carry err.
func tensorsOf(nodes []*graph.Node, count int, err error) Tensors {
	if err != nil {
		return slices.Repeat(Tensors{engine.Errorf("%w", err)}, count)
	}
	tensors := make(Tensors, len(nodes))
	for i, n := range nodes {
		tensors[i] = internals.Tensor(n)
	}
	return tensors
}
