package plan

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// steady returns the roots that stay the same for as long as the versions of the states do, and are
// small enough to be kept that long.
func (s *schedule) steady() map[*value]bool {
	steady := map[*value]bool{}
	for _, in := range s.inputs {
		steady[in] = in.version != nil
	}
	for _, n := range s.nodes {
		holds, growth := !canFail(n.op), 0
		for _, v := range n.in {
			if v != nil {
				steady[v.root()] = steady[v.root()] || v.root().constant
				holds, growth = holds && steady[v.root()], growth-v.typ.Bytes()
			}
		}
		results := slices.DeleteFunc(slices.Clone(n.out), func(v *value) bool { return v == nil })
		for _, v := range results {
			holds, growth = holds && v.typ.DType != prim.String, growth+v.typ.Bytes()
		}
		_, arranges := n.op.(arrangement)
		for _, v := range results {
			steady[v] = holds && (growth <= 0 || arranges)
		}
	}
	return steady
}

// hoistSteady moves the nodes whose results are steady to the front, and returns their number.
// What the others read of those results gets memory of its own, whose size is returned too.
func (s *schedule) hoistSteady(w *parallel.Workspace) (count, bytes int) {
	steady := s.steady()
	var (
		front, rest []*node
		read        []*value
	)
	for _, n := range s.nodes {
		if slices.ContainsFunc(n.out, func(v *value) bool { return steady[v] }) {
			front = append(front, n)
		} else {
			rest, read = append(rest, n), append(read, n.in...)
		}
	}
	// They lie in one piece, which can have huge pages, and in the order of their use, so that a kernel
	// that asks for memory past its own weights gets those of the next.
	starts, floats := map[*value]int{}, 0
	for _, v := range append(read, s.outputs...) {
		if v == nil {
			continue
		}
		if v = v.root(); steady[v] && v.producer != nil && v.memory == nil {
			w.Spend(v.typ.Footprint())
			v.memory, starts[v] = prim.Header(v.typ), floats
			floats += floatsInWholeLines(v.typ)
		}
	}
	memory := prim.Wrap(parallel.Aligned(floats), prim.Shape{floats})
	for v, start := range starts {
		v.memory.Point(memory, start)
	}
	s.nodes = slices.Concat(front, rest)
	return len(front), memory.Type().Bytes()
}

// prologue is the calls at the front of a program that are repeated only after a state has changed.
type prologue struct {
	calls    int
	versions []func() uint64
	// seen is the sum of the versions when the calls last ran, plus 1. Versions only grow.
	seen uint64
}

// skipped returns how many calls this run can do without.
func (p *prologue) skipped() int {
	if p.calls == 0 {
		return 0
	}
	now := uint64(1)
	for _, version := range p.versions {
		now += version()
	}
	if now == p.seen {
		return p.calls
	}
	p.seen = now
	return 0
}
