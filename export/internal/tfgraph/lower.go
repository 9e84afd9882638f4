// Package tfgraph turns a model's forward pass into a graph of TensorFlow's ops, keeping to what its CPU
// kernels take and mending where they mean something else than the primitives do.
package tfgraph

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/format/savedmodel"
	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

type (
	value = savedmodel.Value
	attrs = savedmodel.Attrs
)

// Lower returns the SavedModel of a forward pass, and notes in g what cannot be part of one.
func Lower(g *inference.Graph) *savedmodel.Model {
	m := savedmodel.New()
	l := lowering{&m.Graph, &shared{source: g, model: m, values: map[*inference.Node][]value{}, tables: map[tableKey]value{}}}
	for _, in := range g.Inputs {
		l.values[in.Node] = []value{m.Input(in.Name, in.Node.Type)}
	}
	l.nodes(g.Nodes)
	for _, out := range g.Outputs {
		m.Output(out.Name, l.of(out.Node), out.Node.Type.Shape)
	}
	m.MainOp(m.TableInitializers()...)
	return m
}

// lowering adds to the model's graph, or to the body of a loop.
type lowering struct {
	*savedmodel.Graph
	*shared
}

type shared struct {
	source *inference.Graph
	model  *savedmodel.Model
	values map[*inference.Node][]value // only a Scan has several
	tables map[tableKey]value
}

func (l lowering) of(n *inference.Node) value { return l.values[n][0] }

func (l lowering) all(nodes []*inference.Node) []value {
	values := make([]value, len(nodes))
	for i, n := range nodes {
		values[i] = l.of(n)
	}
	return values
}

func (l lowering) nodes(nodes []*inference.Node) {
	for _, n := range nodes {
		l.Scope = n.Layer
		switch op := n.Op.(type) {
		case inference.Input:
		case *inference.Scan:
			l.values[n] = l.scan(n, op)
		default:
			l.values[n] = []value{l.node(n, l.all(n.Inputs))}
		}
	}
}

// refuse returns a stand-in, so that the rest is looked at too.
func (l lowering) refuse(n *inference.Node, format string, args ...any) value {
	l.source.Refuse(n.Layer, fmt.Sprintf(format, args...))
	return l.zero(n.Type.DType)
}

// mostAxes returns the greatest rank that TensorFlow has kernels for.
func mostAxes(op prim.Op) int {
	if _, ok := op.(prim.ArgMax); ok {
		return 7
	}
	return 8
}

func (l lowering) node(n *inference.Node, in []value) value {
	rank := rankOf(n)
	for _, operand := range n.Inputs {
		rank = max(rank, rankOf(operand))
	}
	if most := mostAxes(n.Op); rank > most && len(in) > 0 {
		return l.refuse(n, "uses %s on %d axes, but TensorFlow takes at most %d", n.Op.Name(), rank, most)
	}
	switch op := n.Op.(type) {
	case inference.Refused:
		return l.zero(n.Type.DType)
	case inference.Variable:
		if op.Value.DType() == prim.String {
			return l.Const(op.Value)
		}
		return l.model.Variable(op.Path, op.Value, op.Trainable)
	case inference.Dim:
		return l.dim(in[0], op.Axis)
	case inference.Part:
		return l.values[n.Inputs[0]][op.Index]
	case prim.Constant:
		return l.Const(op.Value)
	case prim.Iota:
		return l.cast(l.upTo(l.size(n, op.Length)), tfproto.Int32)
	case prim.Random:
		const least = 1.0 / (1 << 24) // the interval is open
		return l.Op("Maximum", l.With("RandomUniform", attrs{"dtype": tfproto.Float32}, l.sizes(n, op.Shape)), l.float(least))
	case prim.CheckRange:
		return l.checkRange(in[0], l.size(n, op.Limit), op.What)
	case prim.Func:
		return l.elementwise(n, op, in)
	case prim.Cast:
		return l.convert(in[0], op.To)
	case prim.Reduce:
		name := map[prim.Func]string{prim.Add: "Sum", prim.Max: "Max", prim.Min: "Min"}[op.Func]
		return l.cast(l.With(name, attrs{"keep_dims": true}, l.widened(in[0]), l.axes(op.Axes...)), in[0].Type)
	case prim.ArgMax:
		return l.argMax(in[0])
	case prim.Softmax:
		return l.Op(op.Name(), in[0])
	case prim.MatMul:
		if rankOf(n) == 2 {
			return l.With("MatMul", attrs{"transpose_a": op.TransposeA, "transpose_b": op.TransposeB}, in...)
		}
		return l.With("BatchMatMulV2", attrs{"adj_x": op.TransposeA, "adj_y": op.TransposeB}, in...)
	case prim.Conv:
		return l.conv(op, in[0], in[1], n.Inputs[1].Type.Shape)
	case prim.ConvTranspose:
		return l.convTranspose(op, in[0], in[1], n.Inputs[1].Type.Shape)
	case prim.MaxPool:
		return l.maxPool(op.Window, in[0])
	}
	return l.layout(n, in)
}

func rankOf(n *inference.Node) int { return len(n.Type.Shape) }

// scan makes a While that reads the sequences by index, and gathers what is emitted in tensor lists.
func (l lowering) scan(n *inference.Node, op *inference.Scan) []value {
	in, emitted := l.all(n.Inputs), op.Results[op.Carries:]
	turns := l.cast(l.dim(in[op.Carries], 0), tfproto.Int32)
	carried, shapes, types := slices.Clone(in[:op.Carries]), make([]value, len(emitted)), make([]attrs, len(emitted))
	for i, e := range emitted {
		shapes[i], types[i] = l.elementShape(n, e.Type.Shape), attrs{"element_dtype": tfproto.DataTypeOf(e.Type.DType)}
		carried = append(carried, l.With("TensorListReserve", types[i], shapes[i], turns))
	}
	last := l.Repeat(turns, carried, func(g *savedmodel.Graph, at value, carried []value) []value {
		body := lowering{g, l.shared}
		if op.Reverse {
			at = body.Op("Sub", body.Op("Sub", turns, at), body.like(at, 1))
		}
		for i, p := range op.Parameters {
			switch {
			case i < op.Carries:
				l.values[p] = carried[i : i+1]
			case i < op.Carries+op.Sequences:
				l.values[p] = []value{body.gather(in[i], at, 0)}
			default:
				l.values[p] = in[i : i+1]
			}
		}
		body.nodes(op.Nodes)
		next := body.all(op.Results)
		for i := op.Carries; i < len(next); i++ {
			next[i] = body.Op("TensorListSetItem", carried[i], at, next[i])
		}
		return next
	})
	for i := range emitted {
		last[op.Carries+i] = l.With("TensorListStack", types[i], last[op.Carries+i], shapes[i])
	}
	return last
}

// elementShape returns as much of an emitted value's shape as the loop's operands tell. A loop without
// turns has nothing else to go by.
func (l lowering) elementShape(loop *inference.Node, shape prim.Shape) value {
	dims := make([]value, len(shape))
	for i, size := range shape {
		holder := slices.IndexFunc(loop.Inputs, func(in *inference.Node) bool { return slices.Contains(in.Type.Shape, size) })
		if size >= 0 || holder < 0 {
			dims[i] = l.int(max(size, prim.Unknown))
		} else {
			dims[i] = l.dim(l.of(loop.Inputs[holder]), slices.Index(loop.Inputs[holder].Type.Shape, size))
		}
	}
	return l.cast(l.vector(dims...), tfproto.Int32)
}
