package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

type node = wiring.Node[Layer, Tensor]

// wire is an output of a node.
type wire struct {
	from  *node
	index int
	typ   prim.Type  // unknown dimensions are all prim.Unknown
	mask  *prim.Type // of the mask that the value will carry
	// passesMask says that this is the mask of the node's first input, unchanged.
	passesMask bool
}

// lastSerial only orders nodes; no name or result depends on its value.
var lastSerial atomic.Int64

// Apply wires a layer to t, and to any further arguments, and returns its output.
func (t Tensor) Apply(layer Layer, more ...Argument) Tensor {
	return connect(nil, layer, slices.Concat([]Argument{t}, more))
}

// connect records a node. It finds the outputs' shapes, and any mistake, by tracing the layer alone.
func connect(budget *graph.Budget, layer Layer, args []Argument) Tensor {
	a, err := gather(args)
	if _, located := errors.AsType[*wiring.Error](err); located {
		return Tensor{err: err}
	}
	var outputs Tensors
	var firstMask Tensor
	switch {
	case isNil(layer):
		err = checkPresent(layer)
	case err != nil:
		err = fmt.Errorf("%s: %w", describe(layer), err)
	default:
		outputs, firstMask, err = rehearse(budget, layer, a)
	}
	if err != nil {
		return Tensor{err: &wiring.Error{Site: guard.Caller(), Err: err}}
	}
	n := &node{Layer: layer, Inputs: a.inputs, Named: a.named}
	for _, y := range outputs {
		w := addOutput(n, y.typ())
		if y.mask != nil {
			w.mask, w.passesMask = new(forgetSymbols(y.mask.typ())), y.mask.node == firstMask.node
		}
	}
	return Tuple(n.Outputs...)
}

func addOutput(n *node, typ prim.Type) *wire {
	w := &wire{from: n, index: len(n.Outputs), typ: forgetSymbols(typ)}
	n.Outputs, n.Serial = append(n.Outputs, Tensor{wire: w}), lastSerial.Add(1)
	return w
}

func forgetSymbols(t prim.Type) prim.Type {
	t.Shape = slices.Clone(t.Shape)
	for axis, n := range t.Shape {
		t.Shape[axis] = max(n, prim.Unknown)
	}
	return t
}

// rehearse traces a layer on placeholders, in training mode, which builds it.
func rehearse(budget *graph.Budget, layer Layer, args arguments) (outputs Tensors, firstMask Tensor, err error) {
	c := newCall(true)
	c.trace.Budget = budget
	batch := graph.NewSymbol()
	stray := false
	standIns := args.mapTensors(func(t Tensor) Tensor {
		if t.wire == nil {
			stray = true
			return t
		}
		typ := prim.Type{DType: t.DType(), Shape: t.Shape()}
		if t.Dim(0) < 0 && t.Rank() > 0 {
			typ.Shape[0] = batch
		}
		x := Tensor{node: c.trace.Placeholder("input", typ)}
		if mask := t.wire.mask; mask != nil {
			steps := slices.Clone(mask.Shape)
			if len(steps) <= x.Rank() && steps.Fits(x.Shape()[:len(steps)]) {
				steps = x.Shape()[:len(steps)]
			}
			x = x.WithMask(Tensor{node: c.trace.Placeholder("mask", prim.Type{DType: Bool, Shape: steps})})
		}
		return x
	})
	if stray {
		return nil, Tensor{}, fmt.Errorf("%s: got a tensor that does not come from an Input; inside a layer's Call, use c.Apply", describe(layer))
	}
	out := c.invoke(layer, standIns)
	if out.err != nil {
		return nil, Tensor{}, out.err
	}
	for _, y := range out.Unpack() {
		if prim.IsBitPattern(y.DType()) {
			return nil, Tensor{}, fmt.Errorf("%s: gives %v, which cannot pass between layers; cast or bitcast it first", describe(layer), y.DType())
		}
	}
	declared := map[*Base]bool{}
	walk(layer, func(inner Layer) { declared[inner.base()] = true })
	for _, a := range c.accesses {
		if !declared[a.Variable.owner] {
			return nil, Tensor{}, fmt.Errorf("%s: uses the weight %q of a layer that it did not declare; call b.AddLayer in Build", describe(layer), a.Variable.Name())
		}
	}
	return out.Unpack(), standIns.inputs[0].Mask(), nil
}
