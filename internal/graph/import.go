package graph

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
)

// lastSerial only orders nodes; no name or result depends on its value.
var lastSerial atomic.Int64

// Now returns a moment: the nodes that are made after it have a greater Serial.
func Now() int64 { return lastSerial.Load() }

// Serial orders the nodes by when they were made.
func (n *Node) Serial() int64 { return n.serial }

// Needs returns all that binding the given nodes of t may touch, oldest first: what they are computed from,
// the bodies of loops, and the nodes that unknown dimensions are taken from.
func (t *Trace) Needs(nodes []*Node) []*Node {
	seen := map[*Node]bool{}
	var visit func(nodes []*Node)
	visit = func(nodes []*Node) {
		for _, n := range nodes {
			if seen[n] {
				continue
			}
			seen[n] = true
			visit(n.Inputs)
			visit(originsOf(n.Op, t.origins))
			if loop, ok := n.Op.(*tracedLoop); ok {
				visit(slices.Concat(loop.parameters, loop.results, slices.Collect(maps.Values(loop.origins))))
			}
		}
	}
	visit(nodes)
	return slices.SortedFunc(maps.Keys(seen), func(a, b *Node) int { return cmp.Compare(a.serial, b.serial) })
}

// Import copies into t the nodes that [Trace.Needs] gave of another trace, and notes each copy in copies. A node
// that is already there stands for itself, and must have the same type. edit may change a copy's Op and Scope.
func (t *Trace) Import(source *Trace, nodes []*Node, copies map[*Node]*Node, edit func(original, copied *Node)) {
	lookUp := func(originals []*Node) []*Node {
		found := make([]*Node, len(originals))
		for i, n := range originals {
			found[i] = copies[n]
		}
		return found
	}
	for _, n := range nodes {
		if copies[n] != nil {
			continue
		}
		copied := &Node{Op: n.Op, Inputs: lookUp(n.Inputs), Type: n.Type, Scope: n.Scope, trace: t, serial: n.serial}
		if loop, ok := n.Op.(*tracedLoop); ok {
			own := *loop
			own.parameters, own.results, own.origins = lookUp(loop.parameters), lookUp(loop.results), map[int]*Node{}
			for symbol, origin := range loop.origins {
				own.origins[symbol] = copies[origin]
			}
			copied.Op = &own
		}
		for _, size := range n.Type.Shape {
			if size < 0 && (source.origins[size] == n || t.origins[size] == nil) {
				t.origins[size] = copied
			}
		}
		edit(n, copied)
		copies[n] = copied
	}
}

// InsideOf returns the nodes that a loop computes anew in each turn, or nothing if n is no loop.
func InsideOf(n *Node) (inside []*Node) {
	loop, ok := n.Op.(*tracedLoop)
	if !ok {
		return nil
	}
	varies := map[*Node]bool{}
	for _, p := range loop.parameters {
		varies[p] = true
	}
	Walk(loop.results, func(n *Node) {
		if slices.ContainsFunc(n.Inputs, func(in *Node) bool { return varies[in] }) {
			varies[n], inside = true, append(inside, n)
		}
	})
	return inside
}
