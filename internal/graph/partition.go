package graph

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// Share is a replica's part of a batch.
type Share struct {
	// First and Count are its rows. It has at least one.
	First, Count int
	// Sum is the op that adds a float32 or int64 value over the replicas.
	Sum prim.Op
}

// Partition is a graph for a whole batch, gradients and all, as replicas divide it by rows. What adds over
// the rows becomes a Sum, and what needs the rows of others in any other way gets them, so all outputs are
// those of the graph itself, on every replica.
type Partition struct {
	layout *layout
	// Rowed lists the inputs that hold rows.
	Rowed []int
}

// Partition divides g, of which the given inputs may hold the rows of a batch.
func (g *Graph) Partition(rows int, fed []int) (p Partition, err error) {
	defer catch(&err)
	inputs := make([]placement, len(g.Inputs))
	for _, i := range fed {
		if shape := g.shape(g.Inputs[i]); rows > 1 && shape.Size() > 0 && len(shape) > 0 && shape[0] == rows {
			inputs[i], p.Rowed = cutAlong(0, 1), append(p.Rowed, i)
		}
	}
	p.layout = newLayout(g, rows, inputs, false)
	return p, nil
}

// For returns the graph of one replica. Its inputs are those of the whole graph, and then the replica's
// rows of those in Rowed. The graphs of all shares differ in their shapes and constants alone.
func (p Partition) For(share Share) (_ *Graph, err error) {
	defer catch(&err)
	r := newPartitioner(p.layout, share)
	for _, in := range r.Inputs {
		r.made[held{in, placement{}}] = r.local.input(in.Name(), r.Type(in))
	}
	for _, i := range p.Rowed {
		r.input(r.Inputs[i])
	}
	r.run(make([]placement, len(r.Outputs)))
	return r.local, nil
}

// partitioner writes the graph of one replica.
type partitioner struct {
	*layout
	share    Share
	local    *Graph
	made     map[held]*G.Node
	outcomes map[attempt]G.Nodes
	// exchanges is set once the replica has needed the others.
	exchanges bool
}

// held is a node of the whole graph in some form.
type held struct {
	node *G.Node
	placement
}

// attempt is an op that is computed as the layout has chosen, or else whole.
type attempt struct {
	node    *G.Node
	divided bool
}

func newPartitioner(l *layout, share Share) *partitioner {
	return &partitioner{layout: l, share: share, local: newGraph(), made: map[held]*G.Node{}, outcomes: map[attempt]G.Nodes{}}
}

func (r *partitioner) input(n *G.Node) {
	p := r.placed[n.ID()]
	r.made[held{n, p}] = r.local.input(n.Name(), prim.Type{DType: r.Type(n).DType, Shape: r.shapeAs(n, p)})
}

// run keeps the order of all that is divided. What is whole is written where it is needed, and only as much of it.
func (r *partitioner) run(outputs []placement) {
	for id, n := range r.Nodes() {
		if !r.divisions[id].isWhole() {
			r.computed(n, true)
		}
	}
	for i, out := range r.Outputs {
		r.local.Outputs = append(r.local.Outputs, r.as(out, outputs[i]))
	}
}

func (r *partitioner) body(loop *Loop) *Graph {
	for _, in := range r.Inputs {
		r.input(in)
	}
	r.run(r.results(loop))
	return r.local
}

func (r *partitioner) shapeAs(n *G.Node, p placement) prim.Shape {
	shape := r.shape(n)
	if p.form != cut {
		return shape
	}
	return shape.With(p.axis, shape[p.axis]/r.rows*r.share.Count)
}

// as returns the replica's part of n in the given form.
func (r *partitioner) as(n *G.Node, want placement) *G.Node {
	if r.made[held{n, want}] == nil {
		r.made[held{n, want}] = r.convert(n, want)
	}
	return r.made[held{n, want}]
}

func (r *partitioner) convert(n *G.Node, want placement) *G.Node {
	source, result := sourceOf(n)
	op, have := OpOf(source), r.placed[n.ID()]
	if op != nil {
		have = r.divisions[source.ID()].out[result]
	}
	switch {
	case op != nil && have == want:
		return r.computed(source, !r.divisions[source.ID()].isWhole())[result]
	case want.form == summed:
		// The replica with the first row counts it.
		x := r.as(n, placement{})
		return r.local.apply(prim.Select, r.local.flag(r.share.First == 0), x, r.local.constant(prim.NewArray(r.Type(n).DType, nil)))
	case want.form == cut:
		if op != nil && have.form == whole && r.placed[n.ID()].form == whole {
			if d, ok := r.piece(op, want); ok {
				return r.compute(n, d)[0]
			}
		}
		return r.ownRows(r.as(n, placement{}), r.shapeAs(n, want), want)
	case have.form == summed:
		return r.sum(r.as(n, have))
	case op != nil && (r.fromBatch[n.ID()] || r.Type(n).DType == prim.String):
		return r.computed(source, false)[result]
	}
	return r.allRows(r.as(n, have), r.shape(n), have)
}

func (r *partitioner) computed(n *G.Node, divided bool) G.Nodes {
	if r.outcomes[attempt{n, divided}] == nil {
		d := undivided(OpOf(n))
		if divided {
			d = r.divisions[n.ID()]
		}
		r.outcomes[attempt{n, divided}] = r.compute(n, d)
	}
	return r.outcomes[attempt{n, divided}]
}

func (r *partitioner) compute(n *G.Node, d division) G.Nodes {
	op, g := OpOf(n), r.local
	in := make(G.Nodes, len(op.Operands))
	_, needsOwnMoments := op.Prim.(shareNormGradient)
	for i, operand := range op.Operands {
		if !needsOwnMoments || i != 2 && i != 3 {
			in[i] = r.as(operand, d.in[i])
		}
	}
	g.scope = op.Scope
	own := op.Prim
	switch p := op.Prim.(type) {
	case *Loop:
		return r.loop(p, in, d)
	case prim.BatchNorm:
		// The replica's own moments follow those that the whole graph knows.
		results := g.fused(p, in...)
		weight := g.number(float32(g.shape(in[0]).Size()) / float32(r.shape(op.Operands[0]).Size()))
		return G.Nodes{results[0], g.mul(results[1], weight), g.mul(results[2], weight), results[1], results[2]}
	case shareNormGradient:
		norm, _ := sourceOf(op.Operands[2])
		moments := r.computed(norm, !d.isWhole())[3:]
		return g.batchNormGradients(p.BatchNorm, in[0], in[1], moments[0], moments[1], in[4])
	case prim.Fused:
		return g.fused(p, in...)
	case prim.Reshape:
		own = prim.Reshape{Shape: r.shapeAs(n, d.out[0])}
	case prim.Broadcast:
		own = prim.Broadcast{Shape: r.shapeAs(n, d.out[0])}
	case prim.Random:
		if d.out[0].form == cut {
			// The key of a whole batch says that it starts at row 0, and counts it as one row.
			shift := [prim.RandomKeyLength]int64{prim.RandomFirstRow: int64(r.share.First), prim.RandomRows: int64(r.share.Count - 1)}
			own = prim.Random{Shape: r.shapeAs(n, d.out[0]), Stream: p.Stream, PerRow: true}
			in[0] = g.apply(prim.Add, in[0], g.constant(prim.Wrap(shift[:], prim.Shape{len(shift)})))
		}
	case prim.Gather:
		if p.OwnRows && !d.isWhole() {
			in[1] = r.fromOwnStart(in[1], r.shape(op.Operands[0])[p.Axis])
		}
	case prim.ScatterAdd:
		if p.OwnRows && !d.isWhole() {
			in[1], p.Length = r.fromOwnStart(in[1], p.Length), r.shapeAs(n, d.out[0])[p.Axis]
			own = p
		}
	}
	return G.Nodes{g.apply(own, in...)}
}

func (r *partitioner) loop(loop *Loop, in G.Nodes, d division) (results G.Nodes) {
	own := *loop
	if !d.isWhole() {
		own.Body = newPartitioner(r.loops[loop], r.share).body(loop)
	}
	all := r.local.loop(&own, in)
	for i := range OpOf(all).Parts {
		results = append(results, r.local.part(all, i))
	}
	return results
}

// fromOwnStart counts indices into an axis of the given length from the start of the replica's piece.
func (r *partitioner) fromOwnStart(indices *G.Node, length int) *G.Node {
	g := r.local
	start := g.constant(prim.Scalar(int64(length / r.rows * r.share.First)))
	return g.apply(prim.Sub, indices, g.apply(prim.Cast{To: g.Type(indices).DType}, start))
}

// byRows gives a value that has so many rows three axes, of which the rows are the second.
func (r *partitioner) byRows(x *G.Node, p placement, rows int) *G.Node {
	before := r.local.shape(x)[:p.axis].Size() * p.outer
	return r.local.apply(prim.Reshape{Shape: prim.Shape{before, rows, prim.Unknown}}, x)
}

func (r *partitioner) ownRows(x *G.Node, shape prim.Shape, p placement) *G.Node {
	rows := prim.Range{Start: r.share.First, Stop: r.share.First + r.share.Count, Step: 1}
	x = r.local.apply(prim.Slice{Ranges: []prim.Range{prim.Whole, rows, prim.Whole}}, r.byRows(x, p, r.rows))
	return r.local.apply(prim.Reshape{Shape: shape}, x)
}

// allRows has each replica put its rows among zeros, and adds that up.
func (r *partitioner) allRows(x *G.Node, shape prim.Shape, p placement) *G.Node {
	g, dtype := r.local, r.local.Type(x).DType
	if dtype == prim.String { // only in a loop, which is then given up
		r.exchanges = true
		return g.apply(prim.Broadcast{Shape: shape}, g.constant(prim.Scalar("")))
	}
	margins := []prim.Margin{1: {Before: r.share.First, After: r.rows - r.share.First - r.share.Count}, 2: {}}
	x = g.apply(prim.Pad{Margins: margins}, r.byRows(r.summable(x), p, r.share.Count))
	return g.apply(prim.Reshape{Shape: shape}, g.apply(prim.Cast{To: dtype}, r.sum(x)))
}

func (r *partitioner) sum(x *G.Node) *G.Node {
	r.exchanges = true
	total := r.local.apply(r.share.Sum, r.summable(x))
	return r.local.apply(prim.Cast{To: r.local.Type(x).DType}, total)
}

func (r *partitioner) summable(x *G.Node) *G.Node {
	if slices.Contains([]prim.DType{prim.Float32, prim.Int64}, r.local.Type(x).DType) {
		return x
	}
	return r.local.apply(prim.Cast{To: prim.Int64}, x)
}

func (g *Graph) constant(a *prim.Array) *G.Node { return g.apply(prim.Constant{Value: a}) }

func (g *Graph) flag(on bool) *G.Node { return g.constant(prim.Scalar(on)) }
