package graph

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

// Walk visits each node that the given ones depend on, after its inputs. It includes the bodies of loops.
func Walk(nodes []*Node, visit func(*Node)) {
	seen := map[*Node]bool{}
	var walk func([]*Node)
	walk = func(nodes []*Node) {
		for _, n := range nodes {
			if seen[n] {
				continue
			}
			seen[n] = true
			walk(n.Inputs)
			if loop, ok := n.Op.(*tracedLoop); ok {
				walk(loop.results)
			}
			visit(n)
		}
	}
	walk(nodes)
}

// RowsIndependent reports whether each row of the results is sure to depend on no other row of the batch,
// whose size is the given symbol. Then a batch can be cut or joined to another without changing an answer.
func RowsIndependent(results []*Node, batch int) bool {
	rows, independent := rowSymbols{batch}, true
	Walk(results, func(n *Node) { independent = independent && rows.keptApart(n) })
	return independent && !slices.ContainsFunc(results, func(n *Node) bool { return rows.axis(n.Type.Shape) != 0 })
}

// rowSymbols are the batch size, then the dimensions that a reshape has merged it into.
type rowSymbols []int

func (r rowSymbols) has(dimension int) bool { return slices.Contains(r, dimension) }

func (r rowSymbols) axis(shape prim.Shape) int { return slices.IndexFunc(shape, r.has) }

// keptApart follows the axis of the rows through a node. An op that folds, cuts or extends that axis
// loses its symbol, so only those that can mix rows and keep the shape need a test of their own.
// One that is not listed, such as a user's gorgonia function, is taken to mix them.
func (r *rowSymbols) keptApart(n *Node) bool {
	shape := n.Type.Shape
	at := r.axis(shape)
	if at >= 0 && r.axis(shape[at+1:]) >= 0 {
		return false
	}
	readsRows := slices.ContainsFunc(n.Inputs, func(in *Node) bool { return r.axis(in.Type.Shape) >= 0 })
	switch op := n.Op.(type) {
	case fusion:
		return true
	case *tracedLoop:
		return r.axis(n.Inputs[op.carries].Type.Shape) != 0
	case prim.Dynamic: // pads to the longest row
		return false
	case prim.Size:
		return r.axis(op.Dims) < 0
	case prim.Iota:
		return at < 0
	case prim.Reshape:
		return r.reshaped(n.Inputs[0].Type.Shape, shape)
	case prim.Softmax:
		return at < 0 || at < len(shape)-1
	case prim.Slice:
		if at >= 0 && op.Ranges[at] != prim.Whole {
			return false
		}
	case prim.Gather:
		if r.axis(n.Inputs[0].Type.Shape) == op.Axis {
			return false
		}
	case prim.MatMul:
		left := n.Inputs[0].Type.Shape
		if op.TransposeA && r.has(left[len(left)-2]) || !op.TransposeA && r.has(left[len(left)-1]) {
			return false
		}
	case prim.Conv, prim.ConvTranspose, prim.MaxPool:
		if at > 0 {
			return false
		}
	case Part, prim.Func, prim.Cast, prim.StopGradient, prim.CheckRange, prim.Random, prim.Reduce, prim.ArgMax,
		prim.Broadcast, prim.Transpose, prim.Pad, prim.Concat:
	case token.Lookup[string], token.Lookup[int64], token.ReverseLookup[string], token.ReverseLookup[int64], token.Classes,
		token.Count, token.Bucketize, token.Hash, token.Cross,
		token.Lower, token.Strip, token.RegexReplace, token.FirstTokens, token.BagOfTokens:
	default:
		return !readsRows
	}
	return at >= 0 || !readsRows
}

func (r *rowSymbols) reshaped(from, to prim.Shape) bool {
	before, after := r.axis(from), r.axis(to)
	switch {
	case before < 0:
		return after < 0
	case after >= 0:
		return from[before] != to[after] || from[:before].Size() == to[:after].Size()
	}
	merged := slices.IndexFunc(to, func(n int) bool { return n < 0 && !slices.Contains(from, n) })
	if merged >= 0 {
		*r = append(*r, to[merged])
	}
	return merged >= 0
}
