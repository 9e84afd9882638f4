package plan

import (
	"cmp"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// bucketBytes is the size from which a bucket leaves while the program goes on. A collective of that size
// takes far longer than its latency, and a large model still has many.
const bucketBytes = 4 << 20

// Sum is the op that adds a value over the replicas. The planner gathers them into buckets.
type Sum struct {
	Link Link
	// Idle is set on a replica that has no rows. It adds zeros, and so computes nothing.
	Idle bool
}

func (Sum) Name() string { return "Sum" }

func (Sum) Infer(in []prim.Type) (prim.Type, error) { return in[0], nil }

// Link sums the buckets of one program with those of the other replicas, in the host's memory.
type Link interface {
	// Open is called for each bucket in turn while planning. It returns where Send finds the terms, and
	// where Receive leaves the sums.
	Open(b *Bucket) (terms, sums *prim.Array)
	Send(b *Bucket)
	Receive(b *Bucket) error
}

// Bucket is values that are summed over the replicas in one collective. The programs of all replicas have
// the same buckets, and send and receive them in the same order.
type Bucket struct {
	// Index counts a program's buckets from 0.
	Index int
	// DType is float32 or int64, and Size the elements of all its values together.
	DType prim.DType
	Size  int
	// Early is set if the program has work to do between Send and Receive.
	Early bool

	link        Link
	terms, sums *prim.Array
}

// Send starts to sum its operands over the replicas. It has no results.
type Send struct {
	notPrimitive
	*Bucket
}

func (Send) Name() string { return "Send" }

// Receive waits for the Send of its bucket. It has no operands, and its results are the sums. It fails
// if any replica has failed before that Send.
type Receive struct {
	notPrimitive
	*Bucket
}

func (Receive) Name() string { return "Receive" }

// pieces returns views of the stretches of memory that hold values of the given types, one after another.
func pieces(memory *prim.Array, arrays []*prim.Array) []*prim.Array {
	views, at := make([]*prim.Array, len(arrays)), 0
	for i, a := range arrays {
		views[i] = prim.Header(a.Type())
		views[i].Point(memory, at)
		at += a.Size()
	}
	return views
}

func (op Send) kernel(in []*prim.Array) cpu.Kernel {
	terms := pieces(op.terms, in)
	return func() error {
		for i, term := range terms {
			copyUnlessThere(term, in[i])
		}
		op.link.Send(op.Bucket)
		return nil
	}
}

func (op Receive) kernel(out []*prim.Array) cpu.Kernel {
	sums := pieces(op.sums, out)
	return func() error {
		if err := op.link.Receive(op.Bucket); err != nil {
			return err
		}
		for i, sum := range sums {
			copyUnlessThere(out[i], sum)
		}
		return nil
	}
}

func copyUnlessThere(to, from *prim.Array) {
	if to.Size() > 0 && &to.Bytes()[0] != &from.Bytes()[0] {
		to.CopyFrom(from)
	}
}

// shareBuckets has kernels write terms straight into their buckets, and read the sums there.
func (s *schedule) shareBuckets() {
	uses := s.uses()
	lodge := func(values []*value, memory *prim.Array, free func(root *value) bool) {
		at := 0
		for _, v := range values {
			if root := v.root(); root.producer != nil && root.memory == nil && root.typ.Bytes() > 0 && free(root) {
				root.memory = prim.Header(root.typ)
				root.memory.Point(memory, at)
			}
			at += v.typ.Shape.Size()
		}
	}
	for _, n := range s.nodes {
		switch op := n.op.(type) {
		case Send:
			lodge(n.in, op.terms, func(root *value) bool { return uses[root] == 1 })
		case Receive:
			lodge(n.out, op.sums, func(*value) bool { return true })
		}
	}
}

// inRounds returns the live nodes so that the replicas seldom wait for each other: a round has all that
// can be computed from the sums of the rounds before, and each Sum right after its operand.
//
// The order depends on the graph alone, and not on what lowering makes of its shapes, so all replicas agree on it.
func inRounds(g *graph.Graph, live []bool) (rounds []G.Nodes) {
	known, after := make([]int, len(live)), make([]int64, len(live))
	for id, n := range g.Nodes() {
		op := graph.OpOf(n)
		if op == nil || !live[id] {
			continue
		}
		round := 0
		for _, operand := range op.Operands {
			round = max(round, known[operand.ID()])
		}
		for len(rounds) <= round {
			rounds = append(rounds, nil)
		}
		rounds[round], known[id], after[id] = append(rounds[round], n), round, n.ID()
		if _, ok := op.Prim.(Sum); ok {
			known[id], after[id] = round+1, op.Operands[0].ID()
		}
	}
	for _, round := range rounds {
		slices.SortStableFunc(round, func(a, b *G.Node) int { return cmp.Compare(after[a.ID()], after[b.ID()]) })
	}
	return rounds
}

// transfer is a bucket while it is filled.
type transfer struct {
	*Bucket
	send, receive *node
}

// transfers are those of the round that is being lowered.
type transfers struct {
	open, sent []transfer
	buckets    int
}

// sum puts a term into a bucket, and returns the value that it has in the next round.
func (l *lowering) sum(op Sum, term *value) *value {
	at := slices.IndexFunc(l.open, func(t transfer) bool { return t.DType == term.typ.DType })
	if at < 0 {
		b := &Bucket{DType: term.typ.DType, link: op.Link}
		at, l.open = len(l.open), append(l.open, transfer{b, &node{op: Send{Bucket: b}}, &node{op: Receive{Bucket: b}}})
	}
	if op.Idle {
		term = l.apply(prim.Broadcast{Shape: term.typ.Shape}, term.typ, l.constant(prim.NewArray(term.typ.DType, nil)))
	}
	t := l.open[at]
	total := l.numbered(&value{typ: term.typ, producer: t.receive, input: notInput})
	t.send.in, t.receive.out, t.Size = append(t.send.in, term), append(t.receive.out, total), t.Size+term.typ.Shape.Size()
	if t.Early = t.Size*prim.Width(t.DType) >= bucketBytes; t.Early {
		l.open = slices.Delete(l.open, at, at+1)
		l.send(t)
	}
	return total
}

func (l *lowering) send(t transfer) {
	t.Index = l.buckets
	t.terms, t.sums = t.link.Open(t.Bucket)
	l.nodes, l.sent, l.buckets = append(l.nodes, t.send), append(l.sent, t), l.buckets+1
}

func (l *lowering) endRound() {
	for _, t := range l.open {
		l.send(t)
	}
	for _, t := range l.sent {
		l.nodes = append(l.nodes, t.receive)
	}
	l.open, l.sent = nil, nil
}

// exchanges reports whether other replicas count on the op, even if this one has no use for it.
func exchanges(op prim.Op) bool {
	switch op.(type) {
	case Send, Receive:
		return true
	}
	return false
}

// shareMean is the mean over all rows at hand, for each of them.
func (l *lowering) shareMean(typ prim.Type, x *value) *value {
	row := prim.Type{DType: typ.DType, Shape: typ.Shape.With(0, 1)}
	total := l.apply(prim.Reduce{Func: prim.Add, Axes: []int{0}}, row, x)
	return l.apply(prim.Broadcast{Shape: typ.Shape}, typ, l.apply(prim.Div, row, total, l.constant(prim.Scalar(float32(typ.Shape[0])))))
}
