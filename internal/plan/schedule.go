package plan

import (
	"errors"

	"github.com/argali-ml/argali/internal/prim"
)

// schedule is a program in the making. Each pass rewrites it.
type schedule struct {
	nodes           []*node // in the order in which they run
	inputs, outputs []*value
}

// node is one kernel call. An operand or a result that the call does without is nil.
type node struct {
	op      prim.Op
	in, out []*value
	scope   string
	// These are for profiles.
	operations  float64
	merged      []string
	allocations []Allocation
}

// notPrimitive is embedded by the ops that only the planner makes.
type notPrimitive struct{}

func (notPrimitive) Infer([]prim.Type) (prim.Type, error) {
	return prim.Type{}, errors.New("not a primitive")
}

// value is an array that is computed, fed, constant, or another one under a new shape.
type value struct {
	typ      prim.Type
	id       int
	producer *node
	base     *value // the value whose memory this one views
	input    int    // its place among the inputs, or notInput
	constant bool
	memory   *prim.Array
	version  func() uint64 // of an input that seldom changes
}

const notInput = -1

// root returns the value that owns v's memory.
func (v *value) root() *value {
	for v.base != nil {
		v = v.base
	}
	return v
}

// emit appends a node with one new result, and returns that.
func (s *schedule) emit(op prim.Op, scope string, typ prim.Type, in ...*value) *value {
	n := &node{op: op, in: in, scope: scope}
	n.out = []*value{{typ: typ, producer: n, input: notInput}}
	s.nodes = append(s.nodes, n)
	return n.out[0]
}

// uses counts the reads of each root, the program's outputs included.
func (s *schedule) uses() map[*value]int {
	counts := map[*value]int{}
	count := func(values []*value) {
		for _, v := range values {
			if v != nil {
				counts[v.root()]++
			}
		}
	}
	for _, n := range s.nodes {
		count(n.in)
	}
	count(s.outputs)
	return counts
}

// lastReads returns, for each root, the place of the last node that reads it.
func (s *schedule) lastReads() map[*value]int {
	last := map[*value]int{}
	for at, n := range s.nodes {
		for _, v := range n.in {
			if v != nil {
				last[v.root()] = at
			}
		}
	}
	return last
}
