package plan

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// foldLimit is the most elements of a value that is computed while planning. Larger ones would
// take memory for good, outside the arena.
const foldLimit = 1 << 14

// lowering reads the live nodes of a graph into a schedule, simplifying as it goes.
type lowering struct {
	schedule
	known  map[string]*value // by op and operands, so that nothing is computed twice
	lastID int
	scope  string
	transfers
}

func lower(g *graph.Graph, wanted []bool) *schedule {
	l := &lowering{known: map[string]*value{}}
	live := findLive(g, wanted)
	values := make([][]*value, len(g.Nodes()))
	for i, in := range g.Inputs {
		l.inputs = append(l.inputs, l.numbered(&value{typ: g.Type(in), input: i}))
		values[in.ID()] = l.inputs[i : i+1]
	}
	read := func(n *G.Node) []*value {
		op := graph.OpOf(n)
		if part, ok := op.Prim.(graph.Part); ok {
			return values[op.Operands[0].ID()][part.Index:]
		}
		in := make([]*value, len(op.Operands))
		for i, operand := range op.Operands {
			if live.nodes[operand.ID()] {
				in[i] = values[operand.ID()][0]
			}
		}
		if l.scope = op.Scope; op.Parts != nil {
			return l.several(op.Prim, in, op.Parts, live.parts[n])
		}
		return []*value{l.apply(op.Prim, g.Type(n), in...)}
	}
	for _, round := range inRounds(g, live.nodes) {
		for _, n := range round {
			values[n.ID()] = read(n)
		}
		l.endRound()
	}
	l.outputs = make([]*value, len(g.Outputs))
	for i, out := range g.Outputs {
		if !wanted[i] {
			continue
		}
		// An output must outlast its input, which may be updated in place or fed anew.
		if l.outputs[i] = values[out.ID()][0]; l.outputs[i].root().input != notInput {
			l.outputs[i] = l.numbered(l.emit(prim.Copy, "", l.outputs[i].typ, l.outputs[i]))
		}
	}
	l.prune()
	return &l.schedule
}

func (l *lowering) numbered(v *value) *value {
	l.lastID++
	v.id = l.lastID
	return v
}

// several returns the results of a loop or a fused primitive, of which those that it can leave out may be nil.
func (l *lowering) several(op prim.Op, in []*value, types []prim.Type, needed []bool) []*value {
	if norm, ok := op.(prim.BatchNorm); ok {
		return l.batchNorm(norm, in[0], in[1], in[2])
	}
	n := &node{op: op, in: in, out: make([]*value, len(types)), scope: l.scope}
	fused, isFused := op.(prim.Fused)
	for i, typ := range types {
		if needed[i] || isFused && !cpu.Optional(fused, i) {
			n.out[i] = l.numbered(&value{typ: typ, producer: n, input: notInput})
		}
	}
	l.nodes = append(l.nodes, n)
	return n.out
}

// apply returns the value of op, computing it anew only if nothing simpler serves.
func (l *lowering) apply(op prim.Op, typ prim.Type, in ...*value) *value {
	switch op := op.(type) {
	case prim.Constant:
		return l.constant(op.Value)
	case Sum:
		return l.sum(op, in[0])
	case graph.ShareMean:
		return l.shareMean(typ, in[0])
	}
	if same := unchangedOperand(op, typ, in); same != nil {
		return l.view(same, typ)
	}
	if _, ok := op.(prim.Host); ok {
		return l.numbered(l.emit(op, l.scope, typ, in...))
	}
	if folded := fold(op, typ, in); folded != nil {
		return l.constant(folded)
	}
	if rewritten := l.rewrite(op, typ, in); rewritten != nil {
		return rewritten
	}
	key := fmt.Appendf(nil, "%T%v", op, op)
	for _, v := range in {
		key = fmt.Append(key, " ", v.id)
	}
	return l.once(string(key), func() *value { return l.emit(op, l.scope, typ, in...) })
}

func (l *lowering) once(key string, create func() *value) *value {
	if l.known[key] == nil {
		l.known[key] = l.numbered(create())
	}
	return l.known[key]
}

func (l *lowering) constant(a *prim.Array) *value {
	key := fmt.Sprintf("%p", a)
	if a.Size() == 1 && a.DType() != prim.String {
		key = fmt.Sprintf("%v %x", a.Type(), a.Bytes())
	}
	return l.once(key, func() *value { return &value{typ: a.Type(), input: notInput, constant: true, memory: a} })
}

func (l *lowering) view(v *value, typ prim.Type) *value {
	root := v.root()
	if root.typ.Equal(typ) {
		return root
	}
	return l.once(fmt.Sprint("view", root.id, typ), func() *value { return &value{typ: typ, base: root, input: notInput} })
}

// unchangedOperand returns the operand whose elements op leaves as they are, if there is one.
func unchangedOperand(op prim.Op, typ prim.Type, in []*value) *value {
	keeps := func(v *value) bool { return v.typ.DType == typ.DType && v.typ.Shape.Size() == typ.Shape.Size() }
	unchanged := false
	switch op := op.(type) {
	case prim.Reshape, prim.StopGradient, prim.Broadcast, prim.Reduce, prim.Cast, prim.Pad, prim.Concat:
		unchanged = true
	case prim.Slice:
		unchanged = !slices.ContainsFunc(op.Ranges, func(r prim.Range) bool { return r.Step < 0 })
	case prim.Transpose:
		unchanged = slices.IsSorted(slices.DeleteFunc(slices.Clone(op.Axes), func(axis int) bool { return in[0].typ.Shape[axis] == 1 }))
	case prim.Func:
		if op == prim.Mul && isNumber(in[0], 1) && keeps(in[1]) {
			return in[1]
		}
		unchanged = op == prim.Copy || (op == prim.Mul || op == prim.Div || op == prim.Pow) && isNumber(in[1], 1)
	}
	if unchanged && keeps(in[0]) {
		return in[0]
	}
	return nil
}

func isNumber(v *value, number float64) bool {
	root := v.root()
	return root.constant && root.memory.Size() == 1 && root.memory.Float64(0) == number
}

// fold computes a small op whose operands are all constant. A failure is left for the run to report.
func fold(op prim.Op, typ prim.Type, in []*value) *prim.Array {
	_, repeats := op.(prim.Broadcast)
	if repeats || typ.Shape.Size() > foldLimit {
		return nil
	}
	operands := make([]*prim.Array, len(in))
	for i, v := range in {
		if !v.root().constant {
			return nil
		}
		operands[i] = v.root().memory.Reshaped(v.typ.Shape)
	}
	result, err := graph.Evaluate(op, operands, typ)
	if err != nil {
		return nil
	}
	return result
}

func producedBy[Op prim.Op](v *value) bool {
	if v.producer == nil {
		return false
	}
	_, ok := v.producer.op.(Op)
	return ok
}
