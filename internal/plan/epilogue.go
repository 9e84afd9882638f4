package plan

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu/product"
	"github.com/argali-ml/argali/internal/prim"
)

// fusedProduct is a matrix product or a convolution that also adds a bias, applies Relu up to some
// ceiling or is gated, while its result is still in registers.
type fusedProduct struct {
	prim.Op
	relu    bool
	ceiling float32
	// prepared is not nil if the second factor has been rearranged.
	prepared *product.Prepared
}

// The operands of a fusedProduct that follow its two factors.
const (
	biasOperand = 2 + iota
	gateOperand
)

// asProduct returns copies of a product's op and operands in fused form, or nothing for another node.
func asProduct(n *node) (*fusedProduct, []*value) {
	fused := fusedProduct{Op: n.op}
	switch op := n.op.(type) {
	case *fusedProduct:
		fused = *op
	case prim.MatMul, prim.Conv, prim.ConvTranspose:
	default:
		return nil, nil
	}
	in := make([]*value, gateOperand+1)
	copy(in, n.in)
	return &fused, in
}

// fuseEpilogues moves each elementwise node that can be an epilogue into its product. The product
// then runs in that node's place, where the further operand is known.
func (s *schedule) fuseEpilogues() {
	uses, steady, nodes := s.uses(), s.steady(), s.nodes
	s.nodes = nil
	for _, n := range nodes {
		if f, ok := n.op.(prim.Func); ok && f.Arity() < 3 {
			for i, v := range n.in {
				if v.producer != nil && uses[v] == 1 && v.typ.Equal(n.out[0].typ) && s.absorb(n, f, i, steady) {
					break
				}
			}
		}
		s.nodes = append(s.nodes, n)
	}
	s.prune()
}

// absorb turns n, which applies f, into the product that is its given operand, if that can do f too.
func (s *schedule) absorb(n *node, f prim.Func, operand int, steady map[*value]bool) bool {
	source, other := n.in[operand].producer, n.in[len(n.in)-1-operand]
	fused, in := asProduct(source)
	if fused == nil || in[gateOperand] != nil || fused.ceiling != 0 || fused.relu && f != prim.Min {
		return false
	}
	_, conv := fused.Op.(prim.Conv)
	_, transposed := fused.Op.(prim.ConvTranspose)
	perColumn := !transposed && isRowOf(other.typ.Shape, n.out[0].typ.Shape)
	// with combines a factor or the bias with other, which has an element for each of its columns.
	with := func(v *value) *value {
		row := &value{typ: prim.Type{DType: prim.Float32, Shape: prim.Shape{other.typ.Shape.Size()}}, base: other.root(), input: notInput}
		result := s.emit(f, n.scope, v.typ, v, row)
		steady[result] = steady[v.root()] && steady[other.root()]
		return result
	}
	switch {
	case f == prim.Relu && !transposed:
		fused.relu = true
	case f == prim.Min && fused.relu && positiveNumber(other) > 0:
		fused.ceiling = positiveNumber(other)
	case f == prim.Add && perColumn && in[biasOperand] == nil:
		in[biasOperand] = other
	case f == prim.Add && perColumn && steady[in[biasOperand].root()] && steady[other.root()]:
		in[biasOperand] = with(in[biasOperand])
	case f == prim.Mul && perColumn && steady[in[1].root()] && steady[other.root()] && (conv || fused.Op == prim.MatMul{}):
		// This folds a BatchNormalization into the weights before it.
		if in[1] = with(in[1]); in[biasOperand] != nil {
			in[biasOperand] = with(in[biasOperand])
		}
	case f == prim.Gate && !conv && operand == 1 && in[biasOperand] == nil && other.typ.Equal(n.out[0].typ):
		in[gateOperand] = other
	default:
		return false
	}
	n.op, n.in, n.scope, n.merged = fused, in, source.scope, slices.Concat(source.merged, []string{n.scope})
	return true
}

// isRowOf reports whether a shape has just the last axis of another.
func isRowOf(row, whole prim.Shape) bool {
	return len(row) > 0 && row.Size() == row[len(row)-1] && row.Size() == whole[len(whole)-1]
}

// positiveNumber returns v if it is a single constant above zero, and otherwise 0.
func positiveNumber(v *value) float32 {
	if root := v.root(); root.constant && root.memory.Size() == 1 && root.memory.Float64(0) > 0 {
		return float32(root.memory.Float64(0))
	}
	return 0
}

// arrangement rearranges the second factor of a product.
type arrangement struct {
	notPrimitive
	*product.Prepared
}

func (arrangement) Name() string { return "Arrange" }

// arrangeFactors splits each product that is faster on a rearranged factor into two nodes.
func (s *schedule) arrangeFactors() {
	steady, nodes := s.steady(), s.nodes
	s.nodes = nil
	for _, n := range nodes {
		if fused, in := asProduct(n); fused != nil {
			fused.prepared = product.Prepare(fused.Op, in[0].typ.Shape, in[1].typ.Shape, n.out[0].typ.Shape, steady[in[1].root()])
			if fused.prepared != nil {
				typ := prim.Type{DType: prim.Float32, Shape: prim.Shape{fused.prepared.Floats}}
				in[1] = s.emit(arrangement{Prepared: fused.prepared}, n.scope, typ, in[1])
				n.op, n.in = fused, in
			}
		}
		s.nodes = append(s.nodes, n)
	}
}
