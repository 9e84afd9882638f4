package plan

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// fusedProduct is a matrix product or a convolution that also adds a bias, applies Relu or is gated,
// while its result is still in registers.
type fusedProduct struct {
	prim.Op
	relu bool
}

// The operands of a fusedProduct that follow its two factors.
const (
	biasOperand = 2 + iota
	gateOperand
)

// fuseEpilogues moves each elementwise node that can be an epilogue into its product. The product
// then runs in that node's place, where the further operand is known.
func (s *schedule) fuseEpilogues() {
	uses := s.uses()
	for _, n := range s.nodes {
		f, _ := n.op.(prim.Func)
		if f != prim.Add && f != prim.Relu && f != prim.Gate {
			continue
		}
		for i, v := range n.in {
			if v.producer != nil && uses[v] == 1 && v.typ.Equal(n.out[0].typ) && absorb(n, f, i) {
				break
			}
		}
	}
	s.prune()
}

// absorb turns n, which applies f, into the product that is its given operand, if that can do f too.
func absorb(n *node, f prim.Func, operand int) bool {
	source := n.in[operand].producer
	fused := fusedProduct{Op: source.op}
	if earlier, ok := source.op.(*fusedProduct); ok {
		fused = *earlier
	}
	_, matMul := fused.Op.(prim.MatMul)
	_, conv := fused.Op.(prim.Conv)
	_, transposed := fused.Op.(prim.ConvTranspose)
	in := make([]*value, gateOperand+1)
	copy(in, source.in)
	if !matMul && !conv && !transposed || fused.relu || in[gateOperand] != nil {
		return false
	}
	shape := n.out[0].typ.Shape
	switch {
	case f == prim.Relu && !transposed:
		fused.relu = true
	case f == prim.Add && !transposed && in[biasOperand] == nil && slices.Equal(n.in[1-operand].typ.Shape, shape[len(shape)-1:]):
		in[biasOperand] = n.in[1-operand]
	case f == prim.Gate && !conv && operand == 1 && in[biasOperand] == nil && n.in[0].typ.Equal(n.out[0].typ):
		in[gateOperand] = n.in[0]
	default:
		return false
	}
	n.op, n.in, n.scope = &fused, in, source.scope
	return true
}
