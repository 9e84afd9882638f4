package session

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/hostop"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

// each stands in a sample for the dtype that is being tried.
const each prim.DType = math.MaxUint8

// sample is a question for the back ends: an op with the shapes of its operands. It says nothing of the answer.
type sample struct {
	op       prim.Op
	operands []prim.Type
}

// record applies the op to placeholders. It fails if the op does not take the dtype.
func (s sample) record(trace *graph.Trace, dtype prim.DType) (result *graph.Node, inputs []*graph.Node, err error) {
	types := slices.Clone(s.operands)
	for i := range types {
		if types[i].DType == each {
			types[i].DType = dtype
		}
		inputs = append(inputs, trace.Placeholder("operand", types[i]))
	}
	var results []*graph.Node
	switch op := s.op.(type) {
	case prim.Fused:
		// A device that does not fuse it gets this stand-in for the plain primitives.
		plain := trace.Placeholder("plain", op.Results(types)[0])
		results, err = graph.Fuse(op, inputs, []*graph.Node{plain})
		inputs = append(inputs, plain)
	case *graph.Loop:
		_, results, err = graph.Scan(nil, inputs, false, func(_, elements []*graph.Node) (_, _ []*graph.Node, _ error) { return nil, elements, nil })
	default:
		result, err = graph.Apply(op, inputs...)
		return result, inputs, err
	}
	if err != nil {
		return nil, nil, err
	}
	return results[0], inputs, nil
}

// samples has one for each op type that a graph can hold. A test finds any that is missing.
func samples() []sample {
	of := func(dtype prim.DType, shape ...int) prim.Type { return prim.Type{DType: dtype, Shape: shape} }
	floats := func(shape ...int) prim.Type { return of(prim.Float32, shape...) }
	var all []sample
	add := func(operands []prim.Type, ops ...prim.Op) {
		for _, op := range ops {
			all = append(all, sample{op, operands})
		}
	}
	matrix, indices := of(each, 2, 2), of(prim.Int32, 2)
	for f := range prim.Select {
		add(slices.Repeat([]prim.Type{matrix}, f.Arity()), f)
	}
	add([]prim.Type{of(prim.Bool, 2, 2), matrix, matrix}, prim.Select)
	add(nil, prim.Iota{Length: 1 << 15}) // too long for the planner to work out itself
	add([]prim.Type{of(prim.Int64, prim.RandomKeyLength)}, prim.Random{Shape: prim.Shape{2}})
	add([]prim.Type{of(each, 2)}, hostop.Extent{})
	add([]prim.Type{matrix},
		prim.Cast{To: prim.Int32}, prim.StopGradient{}, prim.CheckRange{Limit: 2}, &graph.Loop{},
		prim.Reshape{Shape: prim.Shape{4}}, prim.Broadcast{Shape: prim.Shape{2, 2, 2}}, prim.Transpose{Axes: []int{1, 0}},
		prim.Slice{Ranges: []prim.Range{prim.Whole, prim.Reversed}}, prim.Pad{Margins: []prim.Margin{{}, {After: 1}}},
		prim.Reduce{Func: prim.Add, Axes: []int{0}}, prim.Reduce{Func: prim.Max, Axes: []int{0}}, prim.Reduce{Func: prim.Min, Axes: []int{0}},
		prim.ArgMax{}, prim.Softmax{}, prim.Softmax{Log: true},
		hostop.Bitcast{To: prim.Uint8}, hostop.CastUnsigned{To: prim.Uint64},
		token.Lower{}, token.Strip{}, token.RegexReplace{}, token.FirstTokens{Length: 1}, token.AllTokens{}, token.BagOfTokens{},
		token.Hash{Bins: 1}, token.Cross{Bins: 1}, token.Count{Depth: 1}, token.Bucketize{},
		token.Lookup[string]{}, token.Lookup[int64]{}, token.ReverseLookup[string]{})
	add([]prim.Type{matrix, matrix}, prim.Concat{}, prim.MatMul{}, hostop.TriangularSolve{},
		hostop.Difference, hostop.Intersection, hostop.Union, hostop.SetSize{})
	add([]prim.Type{matrix, indices}, prim.Gather{}, prim.ScatterAdd{Length: 2})

	window := prim.Window{Size: []int{2}, Strides: []int{1}, Dilations: []int{1}, Pads: [][2]int{{0, 0}}}
	conv, x, y, kernel := prim.Conv{Window: window, Groups: 1}, of(each, 1, 3, 2), of(each, 1, 2, 2), of(each, 2, 2, 2)
	add([]prim.Type{x, kernel}, conv, prim.ConvTranspose(conv))
	add([]prim.Type{x, y}, prim.ConvFilter(conv), prim.MaxPoolScatter{Window: window})
	add([]prim.Type{x}, prim.MaxPool{Window: window})
	add([]prim.Type{x, x}, prim.MaxPoolGather{Window: window})

	heads, absent := floats(1, 2, 1, 2), of(prim.Bool)
	add([]prim.Type{floats(2)}, prim.Gelu{})
	add([]prim.Type{floats(2, 2), floats(2), floats(2)}, prim.BatchNorm{}, prim.LayerNorm{})
	add([]prim.Type{heads, heads, heads, absent, floats()}, prim.Attention{})
	for _, cell := range []prim.Cell{prim.LSTM, prim.GRU} {
		operands := []prim.Type{floats(2, 1, cell.Gates()), floats(1, cell.Gates()), absent, floats()}
		add(append(operands, slices.Repeat([]prim.Type{floats(1, 1)}, cell.States())...), prim.Recurrence{Cell: cell})
	}
	return all
}
