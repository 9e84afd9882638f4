package plan

import (
	"slices"
	"unsafe"

	"github.com/argali-ml/argali/internal/prim"
)

// Block is memory that the planner has set aside for a result.
type Block struct {
	// Allocator is "arena", which values share by their lifetimes; "state", for an update in place; "cache", for
	// what lasts until a state changes; or "heap", for strings.
	Allocator string
	Offset    int // in the arena
	Bytes     int
	// Shared is set if several values refer to the block: a state, a view under another shape, or a result
	// that overwrites its operand.
	Shared bool
}

// Allocation is where a kernel writes one result.
type Allocation struct {
	Type prim.Type
	// Requested is the size of the elements. Of strings, only the headers count.
	Requested int
	*Block
}

// account notes in each node where its results lie, once all have their places.
func (s *schedule) account(spans map[*value]span) {
	states, blocks := map[*prim.Array]bool{}, map[*value]*Block{}
	for _, in := range s.inputs {
		states[in.memory] = true
	}
	noteViews := func(values []*value) {
		for _, v := range values {
			if v != nil && v.base != nil && blocks[v.root()] != nil {
				blocks[v.root()].Shared = true
			}
		}
	}
	for _, n := range s.nodes {
		noteViews(n.in)
		for _, v := range n.out {
			if v == nil {
				continue
			}
			requested := v.typ.Bytes()
			if v.typ.DType == prim.String {
				requested = v.typ.Shape.Size() * int(unsafe.Sizeof(""))
			}
			place, inArena := spans[v]
			overwritten := slices.IndexFunc(n.in, func(old *value) bool { return old != nil && spans[old.root()] == place })
			switch {
			case inArena && overwritten >= 0:
				blocks[v] = blocks[n.in[overwritten].root()]
				blocks[v].Shared = true
			case inArena:
				blocks[v] = &Block{Allocator: "arena", Offset: 4 * place.start, Bytes: 4 * place.size}
			case states[v.memory]:
				blocks[v] = &Block{Allocator: "state", Bytes: requested, Shared: true}
			case v.typ.Bytes() == 0:
				blocks[v] = &Block{Allocator: "heap", Bytes: requested}
			default:
				blocks[v] = &Block{Allocator: "cache", Bytes: (requested + 3) / 4 * 4}
			}
			n.allocations = append(n.allocations, Allocation{v.typ, requested, blocks[v]})
		}
	}
	noteViews(s.outputs)
}

// Kernel describes the call.
func (c *Call) Kernel() Kernel { return c.node.describe() }
