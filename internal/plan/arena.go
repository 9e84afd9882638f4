package plan

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// span is a stretch of the arena, in floats.
type span struct{ start, size int }

// arena hands out spans and takes them back, to learn how much memory a program needs at once.
type arena struct {
	free []span // by start, never touching
	size int
}

// take returns the smallest free span that is large enough, or else grows the arena.
func (a *arena) take(size int) span {
	best := -1
	for i, s := range a.free {
		if s.size >= size && (best < 0 || s.size < a.free[best].size) {
			best = i
		}
	}
	if best < 0 {
		if best = len(a.free) - 1; best < 0 || a.free[best].start+a.free[best].size != a.size {
			best, a.free = best+1, append(a.free, span{start: a.size})
		}
		a.free[best].size, a.size = size, a.free[best].start+size
	}
	taken := span{a.free[best].start, size}
	if a.free[best] = (span{taken.start + size, a.free[best].size - size}); a.free[best].size == 0 {
		a.free = slices.Delete(a.free, best, best+1)
	}
	return taken
}

func (a *arena) release(s span) {
	at, _ := slices.BinarySearchFunc(a.free, s.start, func(free span, start int) int { return free.start - start })
	if at < len(a.free) && s.start+s.size == a.free[at].start {
		s.size += a.free[at].size
		a.free = slices.Delete(a.free, at, at+1)
	}
	if at > 0 && a.free[at-1].start+a.free[at-1].size == s.start {
		a.free[at-1].size += s.size
		return
	}
	a.free = slices.Insert(a.free, at, s)
}

// place finds a span for every computed value that has no memory, and returns the arena's floats.
func (s *schedule) place() (map[*value]span, int) {
	lastReads := s.lastReads()
	for _, v := range s.outputs {
		if v != nil {
			lastReads[v.root()] = len(s.nodes)
		}
	}
	var space arena
	spans, held := map[*value]span{}, map[*value]bool{}
	for at, n := range s.nodes {
		var dying []*value
		for _, v := range n.in {
			if v != nil && held[v.root()] && lastReads[v.root()] == at {
				held[v.root()] = false
				dying = append(dying, v.root())
			}
		}
		for _, v := range n.out {
			if v == nil || v.memory != nil {
				continue
			}
			if v.typ.DType == prim.String || v.typ.Bytes() == 0 {
				v.memory = prim.NewArray(v.typ.DType, v.typ.Shape)
				continue
			}
			held[v] = true
			if i := slices.IndexFunc(dying, func(old *value) bool { return canOverwrite(v, old) }); i >= 0 {
				spans[v] = spans[dying[i]]
				dying = slices.Delete(dying, i, i+1)
			} else {
				spans[v] = space.take(floatsInWholeLines(v.typ))
			}
		}
		for _, v := range dying {
			space.release(spans[v])
		}
	}
	s.account(spans)
	return spans, space.size
}

func floatsInWholeLines(typ prim.Type) int {
	return (typ.Bytes() + parallel.CacheLine - 1) / parallel.CacheLine * parallel.CacheLine / 4
}

// allocate gives memory to every computed value that has none, and returns the arena's bytes.
func (s *schedule) allocate(w *parallel.Workspace) int {
	for _, n := range s.nodes {
		for _, v := range n.out {
			if v != nil && v.typ.DType == prim.String {
				w.Spend(v.typ.Footprint())
			}
		}
	}
	spans, size := s.place()
	w.Spend(4 * float64(size))
	memory := prim.Wrap(parallel.Aligned(size), prim.Shape{size})
	for v, place := range spans {
		v.memory = prim.Header(v.typ)
		v.memory.Point(memory, place.start)
	}
	return memory.Type().Bytes()
}

// refuseOverflow ends the planning if a value is so large that sums of sizes might not fit an int.
func (s *schedule) refuseOverflow(w *parallel.Workspace) {
	for _, n := range s.nodes {
		for _, v := range n.out {
			if v != nil && v.typ.Footprint() > min(1<<42, math.MaxInt) {
				w.Spend(v.typ.Footprint())
			}
		}
	}
}

// canOverwrite reports whether v may take the memory of an operand that nothing reads later, which
// is still in the cache.
func canOverwrite(v, operand *value) bool {
	n := v.producer
	overwrites := producedBy[*chain](v)
	if fused, ok := n.op.(prim.Fused); ok {
		at := cpu.Overwritable(fused, slices.Index(n.out, v))
		overwrites = at >= 0 && n.in[at].root() == operand
	}
	return overwrites && v.typ.DType == prim.Float32 && operand.typ.DType == prim.Float32 && v.typ.Shape.Size() == operand.typ.Shape.Size()
}
