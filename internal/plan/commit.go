package plan

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// commit arranges for each state to get its new value. That is computed in place if by then nothing
// can fail and nothing else needs the old value. Otherwise it is copied in at the very end.
func (s *schedule) commit(states []State) {
	lastFailure, places := -1, map[*node]int{}
	for at, n := range s.nodes {
		places[n] = at
		if canFail(n.op) {
			lastFailure = at
		}
	}
	lastReads := s.lastReads()
	for _, state := range states {
		old := s.inputs[state.Input]
		old.memory = state.Array
		if state.Output == ReadOnly {
			continue
		}
		updated := s.outputs[state.Output].root()
		at, computed := places[updated.producer]
		lastRead, read := lastReads[old]
		// A chain alone may overwrite what it reads.
		unread := !read || lastRead < at || lastRead == at && producedBy[*chain](updated) && old.typ.DType == prim.Float32
		if computed && updated.memory == nil && at > lastFailure && unread {
			updated.memory = state.Array
		} else {
			s.emit(prim.Copy, "", updated.typ, updated).memory = state.Array
		}
	}
}

func canFail(op prim.Op) bool {
	loop, ok := op.(*graph.Loop)
	if !ok {
		return prim.CanFail(op) || exchanges(op)
	}
	return slices.ContainsFunc(loop.Body.Nodes(), func(n *G.Node) bool {
		inner := graph.OpOf(n)
		return inner != nil && canFail(inner.Prim)
	})
}
