package graph

import (
	"errors"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// fusion offers two ways to the same values. Its inputs are the operands of a fused primitive, then
// the results of the plain ones.
type fusion struct {
	compound
	fused    prim.Fused
	operands int
}

func (f fusion) Name() string { return f.fused.Name() }

// Fuse returns values equal to plain, which op computes from operands if the device prefers that.
func Fuse(op prim.Fused, operands, plain []*Node) ([]*Node, error) {
	return recordCompound(fusion{fused: op, operands: len(operands)}, slices.Concat(operands, plain), typesOf(plain))
}

// Plain returns the node of the plain primitives for a result of [Fuse], and any other as it is.
func Plain(n *Node) *Node {
	if part, ok := n.Op.(Part); ok {
		if f, ok := n.Inputs[0].Op.(fusion); ok {
			return Plain(n.Inputs[0].Inputs[f.operands+part.Index])
		}
	}
	return n
}

// errNeedsPlain ends a binding that would differentiate the gradient of a fused primitive.
var errNeedsPlain = errors.New("a fused primitive has no second derivative")

// fusion binds one of the two ways, and returns its results.
func (b *binder) fusion(f fusion, n *Node) G.Nodes {
	g, plain := b.graph, n.Inputs[f.operands:]
	if b.fuses == nil || !b.fuses(f.fused) {
		return b.nodes(plain)
	}
	operands := b.nodes(n.Inputs[:f.operands])
	types := g.typesOf(operands)
	if slices.ContainsFunc(types, func(t prim.Type) bool { return t.Shape.Size() == 0 }) || f.fused.Results(types) == nil {
		return b.nodes(plain)
	}
	g.scope = n.Scope
	return g.fused(f.fused, operands...)[:len(plain)]
}

// fused adds a fused primitive and returns its results.
func (g *Graph) fused(op prim.Fused, operands ...*G.Node) G.Nodes {
	whole := g.add(&Op{Prim: op, Operands: operands, Parts: op.Results(g.typesOf(operands))})
	results := make(G.Nodes, len(OpOf(whole).Parts))
	for i := range results {
		results[i] = g.part(whole, i)
	}
	return results
}

// fusedGradients returns the gradients of the first operands, given those of the results, which may be nil.
func (g *Graph) fusedGradients(op prim.Fused, in G.Nodes, whole *G.Node, seeds G.Nodes) G.Nodes {
	differentiable := 1
	if r, ok := op.(prim.Recurrence); ok {
		differentiable += r.Cell.States()
	}
	if slices.ContainsFunc(seeds[differentiable:], func(seed *G.Node) bool { return seed != nil }) {
		g.fail(errNeedsPlain)
	}
	switch op := op.(type) {
	case prim.Gelu:
		return g.fused(prim.GeluGradient{}, in[0], seeds[0])
	case prim.LayerNorm:
		return g.fused(prim.LayerNormGradient{LayerNorm: op}, in[0], in[1], seeds[0])
	case prim.Attention:
		return g.fused(prim.AttentionGradient{Attention: op}, slices.Concat(in, seeds)...)
	case prim.BatchNorm:
		if g.shared {
			return g.fused(shareNormGradient{op}, in[0], in[1], g.part(whole, 1), g.part(whole, 2), seeds[0])
		}
		return g.batchNormGradients(op, in[0], in[1], g.part(whole, 1), g.part(whole, 2), seeds[0])
	case prim.Recurrence:
		return g.recurrenceGradients(op, in, whole, seeds)
	}
	g.fail(errNeedsPlain)
	return nil
}

func (g *Graph) batchNormGradients(op prim.BatchNorm, x, gamma, mean, variance, d *G.Node) G.Nodes {
	sums := g.fused(prim.CenteredSums{}, x, mean, d)
	inverse := g.div(g.number(1), g.apply(prim.Sqrt, g.apply(prim.Add, variance, g.number(op.Epsilon))))
	dGamma, dBeta, scale := g.mul(sums[1], inverse), sums[0], g.mul(gamma, inverse)
	share := g.mul(scale, g.number(-float32(g.shape(mean).Size())/float32(g.shape(x).Size())))
	correction := g.apply(prim.Add, g.mul(g.sub(x, mean), g.mul(g.mul(dGamma, inverse), share)), g.mul(dBeta, share))
	return G.Nodes{g.apply(prim.Add, g.mul(d, scale), correction), dGamma, dBeta}
}

func (g *Graph) recurrenceGradients(op prim.Recurrence, in G.Nodes, whole *G.Node, seeds G.Nodes) G.Nodes {
	states := op.Cell.States()
	gates, histories := 1+states, 2+states
	operands := G.Nodes{g.part(whole, gates), in[prim.RecurrenceKernel], in[prim.RecurrenceMask], g.part(whole, histories+states-1)}
	for i, seed := range seeds[:gates] {
		if seed == nil && i == 0 {
			seed = g.number(0)
		} else if seed == nil {
			seed = g.fill(0, g.shape(in[prim.RecurrenceStates]))
		}
		operands = append(operands, seed)
	}
	results := g.fused(prim.RecurrenceGradient{Recurrence: op}, operands...)
	dInputs, dProduct := results[0], results[1]
	if op.Cell == prim.LSTM {
		dProduct = dInputs
	}
	dKernel := g.apply(prim.MatMul{TransposeA: true}, g.matrix(g.part(whole, histories)), g.matrix(dProduct))
	return append(G.Nodes{dInputs, dKernel, nil, g.sumTo(dProduct, g.shape(in[prim.RecurrenceBias]))}, results[2:]...)
}
