package product

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// Prepared is a product whose second operand is first rearranged by a kernel of its own.
type Prepared struct {
	// Floats is the size of the rearranged operand.
	Floats  int
	op      prim.Op
	arrange func(w *parallel.Workspace, b, dst *prim.Array) func()
	build   func(job) func()
}

// Prepare returns how to compute a product in two kernels, or nil if [New] does as well. steady says
// that b seldom changes, so that rearranging it costs next to nothing.
func Prepare(op prim.Op, a, b, out prim.Shape, steady bool) *Prepared {
	if a.Size() == 0 || b.Size() == 0 || out.Size() == 0 {
		return nil
	}
	var p *Prepared
	switch op := op.(type) {
	case prim.MatMul:
		if steady && len(b) == 2 && !op.TransposeA {
			p = packedMatrices(sides{out.Size() / last(out), last(out), last(a)}, op.TransposeB)
		}
	case prim.Conv:
		c := describe(op, a, out)
		if p = c.winograd(false).prepared(steady); p == nil && steady && c.groups == 1 {
			p = c.packed()
		}
	case prim.ConvTranspose:
		p = describe(prim.Conv(op), out, a).winograd(true).prepared(steady)
	}
	if p != nil {
		p.op = op
	}
	return p
}

// Arrange returns the kernel that rearranges b into dst.
func (p *Prepared) Arrange(w *parallel.Workspace, b, dst *prim.Array) func() {
	return p.arrange(w, b, dst)
}

// New is the function [New] for a rearranged b.
func (p *Prepared) New(w *parallel.Workspace, a, b, out *prim.Array, e Epilogue) (func(), error) {
	return newProduct(job{Workspace: w, a: a, b: b, out: out, Epilogue: e}, p.op, p.build)
}

// inPanels returns a Prepared that packs its operand, or nil if a product would read that in place.
func inPanels(size sides, transposed bool, build func(job) func()) *Prepared {
	g := matrixGemm(prim.MatMul{TransposeB: transposed}, size, size, false)
	if !g.packB || size.columns < panelWidth {
		return nil
	}
	columns := cut{size.columns, panelWidth, ceilDiv(size.columns, panelWidth)}
	return &Prepared{
		Floats: Panels{size.depth, size.columns}.Floats(), build: build,
		arrange: func(w *parallel.Workspace, b, dst *prim.Array) func() {
			return spread(w, columns.parts, float64(size.depth*panelWidth)*copyCycles, func(_, panel int) {
				g.b.pack(dst.Floats()[panel*panelWidth*size.depth:], b.Floats(), upTo(size.depth), columns.span(panel))
			})
		},
	}
}

func packedMatrices(size sides, transposed bool) *Prepared {
	if size.rows <= dotVectors {
		return nil
	}
	return inPanels(size, transposed, func(j job) func() {
		return matrixWorkload(size, 1).divide(j.Threads()).matrices(j, prim.MatMul{}, size, true)
	})
}

func (c convolution) packed() *Prepared {
	size := sides{c.batch * c.y.Size(), c.filters, c.taps() * c.channels}
	if c.pointwise() {
		return packedMatrices(size, false)
	}
	return inPanels(size, false, func(j job) func() {
		g := c.forwardGather()
		g.weights = layout{packedDepth: size.depth, distant: true}
		return g.kernel(j, g.divide(j.Threads()))
	})
}
