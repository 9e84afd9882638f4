package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// fuse returns tensors equal to plain, which a device may compute with op instead. A zero operand
// is left out. Where anything has gone wrong, plain already says what.
func fuse(op prim.Fused, operands engine.Tensors, plain ...engine.Tensor) engine.Tensors {
	var nodes []*graph.Node
	for _, t := range slices.Concat(operands, plain) {
		if t.IsZero() {
			t = ops.Scalar(float32(0))
		}
		node, err := internals.Node(t)
		if err != nil {
			return plain
		}
		nodes = append(nodes, node)
	}
	nodes, err := graph.Fuse(op, nodes[:len(operands)], nodes[len(operands):])
	if err != nil {
		return plain
	}
	fused := make(engine.Tensors, len(plain))
	for i, node := range nodes {
		fused[i] = internals.Tensor(node)
	}
	return fused
}
