package graph

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// placement says how the replicas hold a value. In the zero placement each has all of it.
type placement struct {
	form form
	// A value that is cut has the batch within this axis, whose length is outer * rows * some number.
	axis, outer int
}

type form uint8

const (
	whole  form = iota
	cut         // each replica has its rows
	summed      // each replica has a term, and the value is their sum
)

func cutAlong(axis, outer int) placement {
	if axis == noAxis {
		return placement{}
	}
	return placement{cut, axis, outer}
}

// division says in which form an op takes its operands and gives its results.
type division struct{ in, out []placement }

func (d division) isWhole() bool {
	return !slices.ContainsFunc(d.in, func(p placement) bool { return p.form != whole }) &&
		!slices.ContainsFunc(d.out, func(p placement) bool { return p.form != whole })
}

// layout is how the replicas divide the work of a graph. Whichever is chosen, they get the values of one
// device; a good one only saves work and transfers.
type layout struct {
	*Graph
	rows   int
	inLoop bool
	// By node: how it is computed, and the form in which its readers would best take it.
	divisions []division
	placed    []placement
	// fromBatch is set where a node needs only the batch, which every replica has whole.
	fromBatch []bool
	loops     map[*Loop]*layout
}

func newLayout(g *Graph, rows int, inputs []placement, inLoop bool) *layout {
	count := len(g.Nodes())
	l := &layout{
		Graph: g, rows: rows, inLoop: inLoop, loops: map[*Loop]*layout{},
		divisions: make([]division, count), placed: make([]placement, count), fromBatch: make([]bool, count),
	}
	for i, in := range g.Inputs {
		l.placed[in.ID()], l.fromBatch[in.ID()] = inputs[i], !inLoop && inputs[i].form == cut
	}
	for id, live := range g.Between(nil, g.Outputs) {
		if n := g.Nodes()[id]; live {
			l.place(n, OpOf(n))
		}
	}
	return l
}

// sourceOf returns the node that computes n, and which of its results n is.
func sourceOf(n *G.Node) (source *G.Node, result int) {
	if op := OpOf(n); op != nil {
		if part, ok := op.Prim.(Part); ok {
			return op.Operands[0], part.Index
		}
	}
	return n, 0
}

func (l *layout) place(n *G.Node, op *Op) {
	have, fromBatch := make([]placement, len(op.Operands)), !dependsOnShares(op.Prim)
	for i, operand := range op.Operands {
		have[i], fromBatch = l.placed[operand.ID()], fromBatch && l.fromBatch[operand.ID()]
	}
	l.fromBatch[n.ID()] = fromBatch
	source, result := sourceOf(n)
	if source == n {
		l.divisions[n.ID()] = l.divide(op, have)
	}
	if op.Parts != nil {
		return
	}
	d, shape := l.divisions[source.ID()], l.shape(n)
	l.placed[n.ID()] = d.out[result]
	// After an op that has needed all rows, the replicas part again.
	wasCut := func(operand *G.Node) bool { return l.placed[operand.ID()].form == cut }
	if d.isWhole() && l.fits(shape, 0, 1) && slices.ContainsFunc(OpOf(source).Operands, wasCut) {
		l.placed[n.ID()] = cutAlong(0, 1)
	}
}

func dependsOnShares(op prim.Op) bool {
	switch op.(type) {
	case ShareMean, prim.BatchNorm, shareNormGradient:
		return true
	}
	return false
}

// fits reports whether an axis can hold the batch. A single row is not worth dividing.
func (l *layout) fits(shape prim.Shape, axis, outer int) bool {
	return l.rows > 1 && axis < len(shape) && shape.Size() > 0 && shape[axis]%(outer*l.rows) == 0
}

func (l *layout) shapesOf(op *Op) (in, out []prim.Shape) {
	for _, operand := range op.Operands {
		in = append(in, l.shape(operand))
	}
	if op.Parts == nil {
		return in, []prim.Shape{op.result.Shape}
	}
	for _, part := range op.Parts {
		out = append(out, part.Shape)
	}
	return in, out
}

func undivided(op *Op) division {
	return division{make([]placement, len(op.Operands)), make([]placement, max(len(op.Parts), 1))}
}

// divide chooses how to compute an op whose operands lie as given.
func (l *layout) divide(op *Op, have []placement) division {
	if loop, ok := op.Prim.(*Loop); ok {
		return l.divideLoop(op, loop, have)
	}
	if l.keepsTerms(op.Prim, have) {
		terms := slices.Repeat([]placement{{form: summed}}, len(have))
		return division{terms, terms[:1]}
	}
	in, out := l.shapesOf(op)
	if dependsOnShares(op.Prim) {
		if have = have[:1]; have[0].form != cut || have[0].axis != 0 {
			have = []placement{cutAlong(0, 1)}
		}
	}
	for i, p := range have {
		if p.form != cut {
			continue
		}
		if _, ok := op.Prim.(prim.Reshape); ok {
			if to, ok := l.reshaped(p, in[0], out[0]); ok {
				return division{have, []placement{to}}
			}
		}
		if d, ok := l.follow(op, p, func(w way) int { return w.in[i] }); ok {
			return d
		}
	}
	return undivided(op)
}

// keepsTerms reports whether the sum over the replicas can wait until after a linear op. In a loop it must.
func (l *layout) keepsTerms(op prim.Op, have []placement) bool {
	count := map[form]int{}
	for _, p := range have {
		count[p.form]++
	}
	if count[summed] == 0 || count[cut] > 0 || count[whole] > 0 && !l.inLoop {
		return false
	}
	switch op := op.(type) {
	case prim.Reshape, prim.Transpose, prim.StopGradient:
		return true
	case prim.Slice, prim.Pad, prim.Concat:
		return l.inLoop
	case prim.Reduce:
		return op.Func == prim.Add
	case prim.Func:
		return op == prim.Add || op == prim.Sub || op == prim.Neg
	}
	return false
}

// piece returns how to compute only a piece of the result of an op that would else be computed whole.
func (l *layout) piece(op *Op, want placement) (division, bool) {
	if op.Parts != nil || dependsOnShares(op.Prim) {
		return division{}, false
	}
	if _, ok := op.Prim.(prim.Reshape); ok {
		from, ok := l.reshaped(want, op.result.Shape, l.shape(op.Operands[0]))
		return division{[]placement{from}, []placement{want}}, ok
	}
	return l.follow(op, want, func(w way) int { return w.out[0] })
}

// follow finds the way of an op in which the value that axisOf picks is cut as p says.
func (l *layout) follow(op *Op, p placement, axisOf func(way) int) (d division, ok bool) {
	in, out := l.shapesOf(op)
	ways := waysOf(op.Prim, in, out)
	at := slices.IndexFunc(ways, func(w way) bool { return axisOf(w) == p.axis })
	if at < 0 || p.outer > 1 && countsRows(op.Prim) {
		return d, false
	}
	ok = true
	for i, axis := range ways[at].in {
		d.in, ok = append(d.in, cutAlong(axis, p.outer)), ok && (axis == noAxis || l.fits(in[i], axis, p.outer))
	}
	for i, axis := range ways[at].out {
		if axis == noAxis {
			d.out = append(d.out, placement{form: summed})
		} else {
			d.out, ok = append(d.out, cutAlong(axis, p.outer)), ok && l.fits(out[i], axis, p.outer)
		}
	}
	return d, ok
}

// countsRows reports whether an op works with the places of elements, so that a replica's must lie together.
func countsRows(op prim.Op) bool {
	switch op := op.(type) {
	case prim.Random:
		return true
	case prim.Gather:
		return op.OwnRows
	case prim.ScatterAdd:
		return op.OwnRows
	}
	return false
}

// reshaped finds the batch in the new shape of a value.
func (l *layout) reshaped(p placement, from, to prim.Shape) (placement, bool) {
	before := from[:p.axis].Size() * p.outer
	for axis := range to {
		if passed := to[:axis].Size(); passed > 0 && before%passed == 0 && l.fits(to, axis, before/passed) {
			return cutAlong(axis, before/passed), true
		}
	}
	return placement{}, false
}

// divideLoop lets each replica run the loop on its rows, if no turn needs those of another.
func (l *layout) divideLoop(op *Op, loop *Loop, have []placement) division {
	in, inner := slices.Clone(have), make([]placement, len(have))
	for i := range in {
		isSequence := i >= loop.Carries && i < loop.Carries+loop.Sequences
		if in[i].form == summed || isSequence && in[i].axis == 0 {
			in[i] = placement{}
		}
		if inner[i] = in[i]; isSequence && in[i].form == cut {
			inner[i].axis--
		}
	}
	// A carry that starts whole takes the form that a turn gives it.
	var body *layout
	for settled := false; !settled; {
		body, settled = newLayout(loop.Body, l.rows, inner, true), true
		for i, next := range loop.Body.Outputs[:loop.Carries] {
			if p := body.placed[next.ID()]; inner[i].form == whole && p.form != whole {
				in[i], inner[i], settled = p, p, false
			}
		}
	}
	d := division{in: in, out: slices.Clone(in[:loop.Carries])}
	for _, p := range body.results(loop) {
		if p.form == cut {
			p.axis++
		}
		d.out = append(d.out, p)
	}
	if d.isWhole() || !body.standsAlone(loop) {
		return undivided(op)
	}
	l.loops[loop] = body
	return d
}

// results returns the forms of the outputs of a loop's body.
func (l *layout) results(loop *Loop) (forms []placement) {
	for _, n := range slices.Concat(l.Inputs[:loop.Carries], l.Outputs[loop.Carries:]) {
		forms = append(forms, l.placed[n.ID()])
	}
	return forms
}

// standsAlone reports whether a replica can run a loop's body with no word from the others.
func (l *layout) standsAlone(loop *Loop) bool {
	trial := newPartitioner(l, Share{Count: 1, Sum: prim.StopGradient{}})
	trial.body(loop)
	return !trial.exchanges
}
