package plan

import (
	"time"

	"github.com/argali-ml/argali/internal/prim"
)

// Kernel describes a call of a program.
type Kernel struct {
	Scope, Name string
	// Result is the shape of its first result.
	Result prim.Shape
	// Operations counts the multiplications and additions of its matrix products, done the plain way.
	Operations float64
	// Merged holds the scopes of the nodes that were fused into it, if any were.
	Merged      []string
	Allocations []Allocation
}

// Stopwatch is told how long a kernel has taken, each time that it runs.
type Stopwatch func(took time.Duration)

// Time has the program report to the stopwatch that it gets for each kernel. A loop reports its body.
func (p *Program) Time(stopwatchFor func(Kernel) Stopwatch) {
	for i := range p.calls {
		c := &p.calls[i]
		if c.body != nil {
			c.body.Time(stopwatchFor)
			continue
		}
		run, stopwatch := c.run, stopwatchFor(c.Kernel)
		c.run = func() error {
			start := time.Now()
			err := run()
			stopwatch(time.Since(start))
			return err
		}
	}
}

// countOperations is called before factors are rearranged, which hides their shapes.
func (n *node) countOperations() {
	op := n.op
	if fused, ok := op.(*fusedProduct); ok {
		op = fused.Op
	}
	in := func(operand int) prim.Shape { return n.in[operand].typ.Shape }
	// perFilter is how many products go into each element of a convolution's result.
	perFilter := func(kernel prim.Shape) int { return kernel[:len(kernel)-1].Size() }
	var outputs, depth int
	switch op := op.(type) {
	case prim.MatMul:
		if outputs, depth = n.out[0].typ.Shape.Size(), in(0)[len(in(0))-1]; op.TransposeA {
			depth = in(0)[len(in(0))-2]
		}
	case prim.Conv:
		outputs, depth = n.out[0].typ.Shape.Size(), perFilter(in(1))
	case prim.ConvTranspose:
		outputs, depth = in(0).Size(), perFilter(in(1))
	case prim.ConvFilter:
		outputs, depth = in(1).Size(), perFilter(n.out[0].typ.Shape)
	case prim.Recurrence, prim.RecurrenceGradient:
		outputs, depth = in(0)[:2].Size(), in(prim.RecurrenceKernel).Size()
	case prim.Attention, prim.AttentionGradient:
		queries, values := in(prim.AttentionQueries), in(prim.AttentionValues)
		if outputs, depth = queries[:3].Size()*values[1], queries[3]+values[3]; len(n.out) > 1 {
			depth *= 2
		}
	}
	n.operations = 2 * float64(outputs) * float64(depth)
}

func (n *node) describe() Kernel {
	k := Kernel{Scope: n.scope, Name: n.op.Name(), Operations: n.operations, Merged: n.merged, Allocations: n.allocations}
	for _, v := range n.out {
		if v != nil {
			k.Result = v.typ.Shape
			break
		}
	}
	return k
}
