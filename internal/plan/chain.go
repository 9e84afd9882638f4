package plan

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/prim"
)

// chain is elementwise nodes of one shape, run in one pass over memory.
type chain struct {
	notPrimitive
	cpu.Chain
}

func (*chain) Name() string { return "Elementwise" }

// chainFunc returns what n does in a chain, which computes in float32 and so cannot hold integers.
func chainFunc(n *node) (prim.Func, bool) {
	exact := func(v *value) bool { return v.typ.DType == prim.Float32 || v.typ.DType == prim.Bool }
	switch op := n.op.(type) {
	case prim.Func:
		return op, exact(n.out[0]) && exact(n.in[len(n.in)-1])
	case prim.Broadcast:
		return prim.Copy, exact(n.out[0])
	case prim.Cast:
		return prim.Copy, op.To == prim.Float32
	}
	return 0, false
}

// group collects the nodes of a chain. It stays open to more until something outside it reads one
// of its values, and runs just before that reader, so groups never wait for each other in a circle.
type group struct{ members []*node }

type chaining struct {
	uses  map[*value]int
	open  map[*node]*group
	nodes []*node
}

func (s *schedule) fuseChains() {
	c := chaining{uses: s.uses(), open: map[*node]*group{}}
	for _, n := range s.nodes {
		_, elementwise := chainFunc(n)
		for _, v := range n.in {
			if v != nil && (!elementwise || v.base != nil || !slices.Equal(v.typ.Shape, n.out[0].typ.Shape)) {
				c.close(c.open[v.root().producer])
			}
		}
		if elementwise {
			c.join(n)
		} else {
			c.nodes = append(c.nodes, n)
		}
	}
	// What only the outputs read runs last, which lets it update state in place.
	for _, n := range s.nodes {
		c.close(c.open[n])
	}
	s.nodes = c.nodes
}

// join puts n and the open groups of its operands into one group.
func (c *chaining) join(n *node) {
	joined := &group{}
	for _, v := range n.in {
		other := c.open[v.producer]
		if other == nil || other == joined {
			continue
		}
		if len(other.members) > len(joined.members) {
			joined, other = other, joined
		}
		joined.members = append(joined.members, other.members...)
		for _, member := range other.members {
			c.open[member] = joined
		}
	}
	joined.members = append(joined.members, n)
	c.open[n] = joined
}

// close turns a group into one node.
func (c *chaining) close(g *group) {
	if g == nil {
		return
	}
	code := &chain{}
	fused := &node{op: code, scope: g.members[len(g.members)-1].scope}
	numbers, readsInside := map[*value]int{}, map[*value]int{}
	for _, member := range g.members {
		for _, v := range member.in {
			readsInside[v]++
			if _, seen := numbers[v]; !seen && c.open[v.producer] != g {
				numbers[v] = len(fused.in)
				fused.in = append(fused.in, v)
			}
		}
	}
	for _, member := range g.members {
		delete(c.open, member)
		fused.merged = append(fused.merged, member.scope)
		instruction := cpu.Instruction{}
		instruction.Func, _ = chainFunc(member)
		for _, v := range member.in {
			instruction.Args = append(instruction.Args, numbers[v])
		}
		result := member.out[0]
		numbers[result] = len(fused.in) + len(code.Code)
		code.Code = append(code.Code, instruction)
		if c.uses[result] > readsInside[result] {
			result.producer = fused
			code.Results = append(code.Results, numbers[result])
			fused.out = append(fused.out, result)
		}
	}
	c.nodes = append(c.nodes, fused)
}
