package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// Kernel says that a kind of device implements an op type. Those are the primitives that the functions of package
// ops are made of, so ops.Multiply is "Mul", and ops.Mean has none of its own.
type Kernel struct {
	Op string
	// Device is "cpu" or "gpu".
	Device string
	// DTypes holds the types that it takes for its main operand or, if it has none, gives.
	DTypes []engine.DType

	_ struct{}
}

// Kernels returns all kernels, by op type and device. It learns them by having each back end plan each op type
// for each dtype, so those of the GPU are there only if one can be used.
func Kernels() []Kernel {
	kernels := slices.Clone(surveyed().kernels)
	for i, k := range kernels {
		kernels[i].DTypes = slices.Clone(k.DTypes)
	}
	return kernels
}

// KernelsFor returns those of [Kernels] that implement one op type. It fails if there is none.
func KernelsFor(op string) ([]Kernel, error) {
	if found := slices.DeleteFunc(Kernels(), func(k Kernel) bool { return k.Op != op }); len(found) > 0 {
		return found, nil
	}
	var names []string
	for _, k := range Kernels() {
		names = append(names, k.Op)
	}
	return nil, fmt.Errorf("there is no kernel for %q among the op types, which are the primitives that ops are made of%s", op, codec.Suggest(op, slices.Compact(names)))
}

// survey finds out what the devices implement.
type survey struct {
	devices []*device
	kernels []Kernel
	// ops holds each op that has a kernel.
	ops []prim.Op
}

var surveyed = sync.OnceValue(func() *survey {
	s := &survey{devices: []*device{newCPU(0, 1)}}
	if d, err := openGPU(0); err == nil {
		// With no room, the back end goes as far as choosing the kernels, and compiles none.
		d.backEnd = cuda.Controlled(d.backEnd, cuda.Controls{})
		s.devices = append(s.devices, d)
	}
	for _, sample := range samples() {
		for dtype := range prim.Uint64 + 1 {
			s.try(sample, dtype)
		}
	}
	slices.SortFunc(s.kernels, func(a, b Kernel) int { return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.Device, b.Device)) })
	return s
})

func (s *survey) try(sample sample, dtype prim.DType) {
	trace := graph.NewTrace()
	result, inputs, err := sample.record(trace, dtype)
	if err != nil {
		return
	}
	if !slices.ContainsFunc(sample.operands, func(t prim.Type) bool { return t.DType == each }) {
		dtype = result.Type.DType
	}
	if _, runsItself := sample.op.(prim.Dynamic); runsItself {
		s.note(sample.op, cpu, dtype)
		return
	}
	// Some kernels are reached only as the gradients of others.
	outputs := []*graph.Node{result}
	if gradients, err := graph.Gradients(result, inputs[:min(1, len(inputs))]); err == nil {
		outputs = append(outputs, gradients...)
	}
	var shapes []prim.Shape
	for _, in := range inputs {
		shapes = append(shapes, in.Type.Shape)
	}
	for _, d := range s.devices {
		g, err := trace.BindFused(inputs, shapes, outputs, d.backEnd.Fuses)
		if err != nil {
			g, err = trace.BindFused(inputs, shapes, outputs[:1], d.backEnd.Fuses)
		}
		if err != nil {
			continue
		}
		nodes := g.Nodes()
		for id, needed := range g.Between(nil, g.Outputs) {
			if op := graph.OpOf(nodes[id]); needed && !s.has(op.Prim, d.kind, dtype) && isKernel(op, sample) && d.plans(g, nodes[id]) {
				s.note(op.Prim, d.kind, dtype)
			}
		}
	}
}

// isKernel picks the sample's own op, and those that only its gradient has: fused ones and Go code.
func isKernel(op *graph.Op, sample sample) bool {
	switch op.Prim.(type) {
	case prim.Fused, prim.Host:
		return true
	}
	return op.Prim.Name() == sample.op.Name()
}

// plans reports whether the device's back end makes a program of one node.
func (d *device) plans(g *graph.Graph, n *G.Node) bool {
	op := graph.OpOf(n)
	var inputs, outputs G.Nodes
	for _, other := range g.Nodes() {
		if slices.Contains(op.Operands, other) {
			inputs = append(inputs, other)
		}
		if part := graph.OpOf(other); op.Parts == nil && other == n || op.Parts != nil && part != nil && slices.Contains(part.Operands, n) {
			outputs = append(outputs, other)
		}
	}
	var dtypes []prim.DType
	for _, value := range slices.Concat(inputs, outputs) {
		dtypes = append(dtypes, g.Type(value).DType)
	}
	if !d.takes(op.Prim, dtypes) {
		return false
	}
	err := guard.Run(func() error {
		p, err := d.backEnd.Compile(g.Cut(inputs, outputs), nil)
		if err != nil {
			return err
		}
		return p.Close()
	})
	_, onlyRoom := errors.AsType[*cuda.NoRoomError](err)
	return err == nil || onlyRoom
}

func (s *survey) find(op prim.Op, kind string) int {
	return slices.IndexFunc(s.kernels, func(k Kernel) bool { return k.Op == op.Name() && k.Device == kind })
}

func (s *survey) has(op prim.Op, kind string, dtype prim.DType) bool {
	at := s.find(op, kind)
	return at >= 0 && slices.Contains(s.kernels[at].DTypes, dtype)
}

func (s *survey) note(op prim.Op, kind string, dtype prim.DType) {
	if s.find(op, kind) < 0 {
		s.kernels = append(s.kernels, Kernel{Op: op.Name(), Device: kind})
	}
	if k := &s.kernels[s.find(op, kind)]; !slices.Contains(k.DTypes, dtype) {
		k.DTypes, s.ops = append(k.DTypes, dtype), append(s.ops, op)
		slices.Sort(k.DTypes)
	}
}
