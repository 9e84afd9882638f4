// Package onnx translates a model's forward pass into ONNX operators.
//
// What depends on weights alone is computed here. Convolutions and poolings need their channels
// first, and what lies between them stays in that layout, so a runtime sees the chains that it fuses.
// Each step is emitted in whatever forms a later one may want, and the unused forms are pruned.
package onnx

import (
	"fmt"

	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

// The versions of the default operator set. The later is asked for only by models that work on text.
var (
	numericVersion = version{opset: 18, ir: 8}
	textVersion    = version{opset: 20, ir: 9}
)

const mlOpset = 3

type version struct{ opset, ir int }

// value is a tensor of the ONNX graph.
type value struct {
	name string
	typ  prim.Type
	// constant is set if the elements are known now.
	constant *prim.Array
	// planar is the same tensor with its last axis moved to second place, if it has been made.
	planar *value
	// bornPlanar is set if the tensor was computed as planar, so that name costs a transposition.
	bornPlanar bool
	// parts are the results of a Scan.
	parts []string
}

// step is a node with its operands translated. Its op and type differ from the node's in the planar layout.
type step struct {
	node *inference.Node
	op   prim.Op
	in   []*value
	typ  prim.Type
}

// Translate returns the model. What ONNX cannot express is added to the graph's Problems, and the
// result is then of no use.
func Translate(g *inference.Graph) *pb.Model {
	t := newTranslator(g)
	for _, in := range g.Inputs {
		for axis, n := range in.Node.Type.Shape {
			if n < 0 && axis == 0 {
				t.dimNames[n] = "batch"
			} else if n < 0 {
				t.dimNames[n] = fmt.Sprintf("%s_%d", in.Name, axis)
			}
		}
		t.taken[in.Name] = 1
		t.values[in.Node] = &value{name: in.Name, typ: in.Node.Type}
		t.top.Inputs = append(t.top.Inputs, t.describe(in.Name, in.Node.Type))
	}
	for _, out := range g.Outputs {
		if in := t.values[out.Node]; t.taken[out.Name] > 0 && (in == nil || in.name != out.Name) {
			g.Refuse(out.Name, "is the name of an input and of an output, which ONNX cannot tell apart")
		}
		t.taken[out.Name] = 1
	}
	t.translate(g.Nodes)
	for _, out := range g.Outputs {
		if name := t.values[out.Node].name; name != out.Name {
			t.add(&pb.Node{Op: "Identity", Inputs: []string{name}, Outputs: []string{out.Name}})
		}
		t.top.Outputs = append(t.top.Outputs, t.describe(out.Name, out.Node.Type))
	}
	t.top.Prune()
	opsets := []pb.Opset{{Version: t.version.opset}}
	if t.usesML {
		opsets = append(opsets, pb.Opset{Domain: pb.MLDomain, Version: mlOpset})
	}
	return &pb.Model{IRVersion: t.version.ir, Producer: "argali", Opsets: opsets, Graph: t.top}
}

func (t *translator) translate(nodes []*inference.Node) {
	for _, n := range nodes {
		if t.values[n] == nil {
			t.layer = n.Layer
			t.values[n] = t.node(n)
		}
	}
}

func (t *translator) node(n *inference.Node) *value {
	s := step{node: n, op: n.Op, typ: n.Type}
	for _, in := range n.Inputs {
		s.in = append(s.in, t.values[in])
	}
	switch op := n.Op.(type) {
	case inference.Variable:
		return t.initializer(op.Path, op.Value)
	case prim.Constant:
		return t.known(op.Value)
	case *inference.Scan:
		return t.scan(op, s)
	}
	if folded := fold(s); folded != nil {
		return t.known(folded)
	}
	switch op := n.Op.(type) {
	case prim.Conv:
		return t.fromPlanar(t.conv(op, s), n.Type)
	case prim.ConvTranspose:
		return t.fromPlanar(t.convTranspose(op, s), n.Type)
	case prim.MaxPool:
		return t.fromPlanar(t.maxPool(op, s), n.Type)
	}
	s = t.recognize(s)
	if planar, ok := t.inPlanes(s); ok {
		return t.fromPlanar(t.emit(planar), n.Type)
	}
	return &value{name: t.emit(s), typ: n.Type}
}

// maxGrowth is how many elements a folded constant may have beyond those of its operands.
const maxGrowth = 1 << 16

// fold computes a step whose operands are all constants, or returns nil.
func fold(s step) *prim.Array {
	switch s.op.(type) {
	case prim.Random, prim.Dynamic, inference.Refused:
		return nil
	}
	operands, room := make([]*prim.Array, len(s.in)), maxGrowth
	for i, in := range s.in {
		if operands[i] = in.constant; in.constant == nil {
			return nil
		}
		room += in.constant.Size()
	}
	if size := s.typ.Shape.Size(); size <= 0 || size > room || len(s.node.Symbols) > 0 {
		return nil
	}
	if _, reshapes := s.op.(prim.Reshape); reshapes {
		return operands[0].Reshaped(s.typ.Shape)
	}
	// A step that fails is left for the runtime to fail in.
	if result, err := graph.Evaluate(s.op, operands, s.typ); err == nil {
		return result
	}
	return nil
}

// emit translates a step that has one result, and returns the name of that.
func (t *translator) emit(s step) string {
	switch op := s.op.(type) {
	case inference.Refused:
		return t.fresh("refused")
	case inference.Part:
		return s.in[0].parts[op.Index]
	case inference.Dim:
		return t.op("Squeeze", t.length(s.in[0], op.Axis))
	case prim.Func:
		return t.elementwise(op, s)
	case clip:
		return t.op("Clip", s.in[0].name, t.float(op.low), t.float(op.high))
	case prim.Cast:
		return t.convert(s.in[0].name, s.in[0].typ.DType, op.To)
	case prim.CheckRange:
		return t.checkRange(op, s)
	case prim.Random:
		return t.random(op, s)
	case prim.Reduce:
		return t.reduce(op, s)
	case prim.ArgMax:
		return t.argMax(s.in[0])
	case prim.Softmax:
		return t.op(op.Name(), s.in[0].name)
	case prim.MatMul:
		return t.op("MatMul", t.matrices(s.in[0], op.TransposeA), t.matrices(s.in[1], op.TransposeB))
	}
	return t.move(s)
}

// scan emits a loop. Its body reads the captured values under their names outside.
func (t *translator) scan(op *inference.Scan, s step) *value {
	own := op.Carries + op.Sequences
	loop := &pb.Node{Op: "Scan", Body: &pb.Graph{Name: t.fresh("body")}}
	for i, p := range op.Parameters {
		if i >= own {
			captured := *s.in[i] // a copy, since what the body derives from it is not visible outside
			t.values[p] = &captured
			continue
		}
		t.values[p] = &value{name: t.fresh("parameter"), typ: p.Type}
		loop.Inputs = append(loop.Inputs, s.in[i].name)
		loop.Body.Inputs = append(loop.Body.Inputs, t.describe(t.values[p].name, p.Type))
	}
	t.within(loop.Body, func() {
		t.translate(op.Nodes)
		t.layer = s.node.Layer
		for _, result := range op.Results {
			loop.Body.Outputs = append(loop.Body.Outputs, t.describe(t.op("Identity", t.values[result].name), result.Type))
			loop.Outputs = append(loop.Outputs, t.fresh("Scan"))
		}
	})
	loop.Attributes = []pb.Attribute{pb.Int("num_scan_inputs", op.Sequences)}
	if op.Reverse {
		loop.Attributes = append(loop.Attributes, pb.Ints("scan_input_directions", ones(op.Sequences)))
		if emitted := len(op.Results) - op.Carries; emitted > 0 {
			loop.Attributes = append(loop.Attributes, pb.Ints("scan_output_directions", ones(emitted)))
		}
	}
	t.add(loop)
	return &value{parts: loop.Outputs}
}
