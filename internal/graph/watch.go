package graph

import (
	"math"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// RequireFinite adds an output whose computation fails, with a *prim.RangeError about what, if one
// of the nodes holds a NaN or an infinity.
func (g *Graph) RequireFinite(nodes G.Nodes, what string) (err error) {
	defer catch(&err)
	g.scope = ""
	zero, one, infinity := g.number(0), g.number(1), g.number(float32(math.Inf(1)))
	count := zero
	for _, n := range nodes {
		if g.Type(n).DType != prim.Float32 {
			continue
		}
		bad := g.apply(prim.Select, g.apply(prim.Less, g.apply(prim.Abs, n), infinity), zero, one)
		count = g.apply(prim.Add, count, g.sumTo(bad, nil))
	}
	g.Outputs = append(g.Outputs, g.apply(prim.CheckRange{Limit: 1, What: what}, count))
	return nil
}

// WithOutputs returns a view of g that computes other nodes. Neither may grow afterwards.
func (g *Graph) WithOutputs(outputs G.Nodes) *Graph {
	view := *g
	view.Outputs = outputs
	return &view
}

// GradientsOf returns the gradient of each loss that has one with respect to n.
func (g *Graph) GradientsOf(n *G.Node) (gradients G.Nodes) {
	for _, sums := range g.sweeps {
		if id := int(n.ID()); id < len(sums) && sums[id] != nil {
			gradients = append(gradients, sums[id])
		}
	}
	return gradients
}
