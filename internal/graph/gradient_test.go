package graph_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

type nodes = []*graph.Node

func apply(op prim.Op, in ...*graph.Node) *graph.Node { return kit.Must(graph.Apply(op, in...)) }

func constant[T prim.Element](shape prim.Shape, values ...T) *graph.Node {
	return apply(prim.Constant{Value: prim.Wrap(values, shape)})
}

// spaced returns distinct values around 0, or above it, that lie apart from each other and from whole
// numbers, so that no finite difference crosses a kink.
func spaced(rng *rand.Rand, shape prim.Shape, positive bool, shift float32) *prim.Array {
	a := prim.NewArray(prim.Float32, shape)
	for i, rank := range rng.Perm(a.Size()) {
		if !positive {
			rank -= a.Size() / 2
		} else {
			rank += 8
		}
		a.Floats()[i] = float32(rank)/16 + shift
	}
	return a
}

type gradientCase struct {
	name     string
	shapes   []prim.Shape
	positive bool
	build    func(in nodes) *graph.Node
}

func primitive(op prim.Op, shapes ...prim.Shape) gradientCase {
	return gradientCase{fmt.Sprintf("%s%+v", op.Name(), op), shapes, false, func(in nodes) *graph.Node { return apply(op, in...) }}
}

func onPositive(c gradientCase) gradientCase {
	c.positive = true
	return c
}

func scanCase(reverse bool) gradientCase {
	return gradientCase{fmt.Sprint("Scan reverse=", reverse), []prim.Shape{{2, 3}, {4, 2, 3}, {3, 3}}, false, func(in nodes) *graph.Node {
		count := constant(nil, int32(0))
		last, stacked, err := graph.Scan(nodes{in[0], count}, in[1:2], reverse, func(carries, elements nodes) (next, emitted nodes, err error) {
			state := apply(prim.Tanh, apply(prim.Add, apply(prim.MatMul{}, carries[0], apply(prim.Sin, in[2])), elements[0]))
			weighed := apply(prim.Mul, state, apply(prim.Cast{To: prim.Float32}, carries[1]))
			return nodes{state, apply(prim.Add, carries[1], constant(nil, int32(1)))}, nodes{weighed, carries[0]}, nil
		})
		if err != nil {
			panic(err)
		}
		return apply(prim.Add, apply(prim.Mul, stacked[0], constant(nil, float32(0.3))), last[0])
	}}
}

func gradientCases() []gradientCase {
	type shape = prim.Shape
	window := prim.Window{Size: []int{2, 3}, Strides: []int{2, 1}, Dilations: []int{1, 2}, Pads: [][2]int{{1, 0}, {1, 2}}}
	same := prim.Window{Size: []int{2}, Strides: []int{3}, Dilations: []int{1}, Same: true}
	pool := prim.Window{Size: []int{3, 2}, Strides: []int{2, 2}, Dilations: []int{1, 1}, Same: true}
	indices := constant(shape{2, 2}, int32(2), 0, 2, 1)
	cases := []gradientCase{
		primitive(prim.Reduce{Func: prim.Add, Axes: []int{0, 2}}, shape{2, 3, 2}),
		primitive(prim.Reduce{Func: prim.Max, Axes: []int{1}}, shape{2, 3, 2}),
		primitive(prim.Reduce{Func: prim.Min, Axes: []int{0, 1}}, shape{2, 3, 2}),
		primitive(prim.Softmax{}, shape{2, 4}),
		primitive(prim.Softmax{Log: true}, shape{2, 4}),
		primitive(prim.Cast{To: prim.Float32}, shape{3}),
		primitive(prim.Reshape{Shape: shape{3, -1}}, shape{2, 3}),
		primitive(prim.Broadcast{Shape: shape{2, 3, 2}}, shape{3, 1}),
		primitive(graph.ShareMean{}, shape{3, 2}),
		primitive(prim.Transpose{Axes: []int{1, 2, 0}}, shape{2, 3, 2}),
		primitive(prim.Slice{Ranges: []prim.Range{{Start: 1, Stop: prim.End, Step: 2}, {Start: -2, Stop: -prim.End, Step: -2}}}, shape{4, 5}),
		primitive(prim.Pad{Margins: []prim.Margin{{Before: 1, Between: 2}, {After: 2}}}, shape{2, 3}),
		primitive(prim.Concat{Axis: 1}, shape{2, 1}, shape{2, 3}, shape{2, 2}),
		primitive(prim.MatMul{}, shape{2, 2, 3}, shape{3, 2}),
		primitive(prim.MatMul{TransposeB: true}, shape{2, 2, 3}, shape{4, 3}),
		primitive(prim.MatMul{TransposeA: true}, shape{2, 3, 2}, shape{2, 3, 4}),
		primitive(prim.MatMul{TransposeA: true, TransposeB: true}, shape{3, 2}, shape{4, 3}),
		primitive(prim.Conv{Window: window, Groups: 1}, shape{1, 4, 3, 2}, shape{2, 3, 2, 2}),
		primitive(prim.Conv{Window: same, Groups: 2}, shape{1, 6, 4}, shape{2, 2, 2}),
		primitive(prim.ConvTranspose{Window: window, Groups: 2}, shape{1, 2, 2, 2}, shape{2, 3, 1, 2}),
		primitive(prim.ConvFilter{Window: same, Groups: 1}, shape{2, 4, 2}, shape{2, 2, 3}),
		primitive(prim.MaxPool{Window: pool}, shape{1, 5, 3, 2}),
		primitive(prim.MaxPoolScatter{Window: pool}, shape{1, 5, 3, 2}, shape{1, 3, 2, 2}),
		primitive(prim.MaxPoolGather{Window: pool}, shape{1, 5, 3, 2}, shape{1, 5, 3, 2}),
		{"Gather", []shape{{2, 3, 2}}, false, func(in nodes) *graph.Node { return apply(prim.Gather{Axis: 1}, in[0], indices) }},
		{"ScatterAdd", []shape{{2, 2, 3}}, false, func(in nodes) *graph.Node { return apply(prim.ScatterAdd{Length: 4}, in[0], indices) }},
		{"Select", []shape{{2, 3}, {3}}, false, func(in nodes) *graph.Node {
			return apply(prim.Select, constant(shape{2, 1}, true, false), in[0], in[1])
		}},
		{"Mod", []shape{{3}, {1}}, true, func(in nodes) *graph.Node {
			return apply(prim.Mod, apply(prim.Add, in[0], constant(nil, float32(0.8))), in[1])
		}},
		{"FanOut", []shape{{3}}, false, func(in nodes) *graph.Node { return apply(prim.Mul, in[0], apply(prim.Mul, in[0], in[0])) }},
		scanCase(false), scanCase(true),
	}
	for f := range prim.Select {
		c := primitive(f, []shape{{2, 1, 3}, {2, 3}}[:f.Arity()]...)
		switch f {
		case prim.Not, prim.And, prim.Or, prim.Equal, prim.Less, prim.LessEqual, prim.Mod:
		case prim.Sqrt, prim.Log, prim.Log1p, prim.Div, prim.Pow:
			cases = append(cases, onPositive(c))
		default:
			cases = append(cases, c)
		}
	}
	return cases
}

// weigh returns a sum of x in which each element has its own weight and some curvature, so that
// second derivatives pass through linear ops too.
func weigh(rng *rand.Rand, x *graph.Node) *graph.Node {
	weights := prim.NewArray(prim.Float32, x.Type.Shape)
	for i := range weights.Floats() {
		weights.Floats()[i] = 0.2 + 0.4*rng.Float32()
	}
	flat := apply(prim.Reshape{Shape: prim.Shape{-1}}, apply(prim.Sin, apply(prim.Mul, x, apply(prim.Constant{Value: weights}))))
	return apply(prim.Reduce{Func: prim.Add, Axes: []int{0}}, flat)
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for _, c := range gradientCases() {
		for order := 1; order <= 2; order++ {
			t.Run(fmt.Sprint(c.name, " order ", order), func(t *testing.T) { checkGradient(t, c, order) })
		}
	}
}

func checkGradient(t *testing.T, c gradientCase, order int) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	trace := graph.NewTrace()
	var inputs nodes
	var values []*prim.Array
	for i, shape := range c.shapes {
		inputs = append(inputs, trace.Placeholder(fmt.Sprint("x", i), prim.Type{Shape: shape}))
		values = append(values, spaced(rng, shape, c.positive, 0.02*float32(i+1)))
	}
	loss := weigh(rng, c.build(inputs))
	if order == 2 {
		first := kit.Must(graph.Gradients(loss, inputs))
		loss = weigh(rng, first[0])
		for _, gradient := range first[1:] {
			loss = apply(prim.Add, loss, weigh(rng, gradient))
		}
	}
	gradients := kit.Must(kit.Must(trace.Bind(inputs, c.shapes, kit.Must(graph.Gradients(loss, inputs)))).Interpret(values))
	forward := kit.Must(trace.Bind(inputs, c.shapes, nodes{loss}))
	const h = 4e-3
	for i, x := range values {
		// A few elements of each operand, since each costs two runs of the interpreter.
		for _, at := range rng.Perm(x.Size())[:min(x.Size(), 5)] {
			lossAt := func(offset float32) float64 {
				moved := slices.Clone(values)
				moved[i] = x.Clone()
				moved[i].Floats()[at] += offset
				return kit.Must(forward.Interpret(moved))[0].Float64(0)
			}
			want, got := (lossAt(h)-lossAt(-h))/(2*h), gradients[i].Float64(at)
			if !(math.Abs(got-want) <= 1e-3+5e-3*math.Abs(want)) {
				t.Errorf("operand %d, element %d: gradient %g, finite difference %g", i, at, got, want)
			}
		}
	}
}

func TestGradientsAtTheEdges(t *testing.T) {
	number := func(v float32) *graph.Node { return constant(nil, v) }
	for name, c := range map[string]struct {
		at, want []float32
		build    func(x *graph.Node) *graph.Node
	}{
		"unconnected": {[]float32{3}, []float32{0}, func(*graph.Node) *graph.Node { return number(1) }},
		"stopped":     {[]float32{3}, []float32{3}, func(x *graph.Node) *graph.Node { return apply(prim.Mul, x, apply(prim.StopGradient{}, x)) }},
		"relu at 0":   {[]float32{0}, []float32{0}, func(x *graph.Node) *graph.Node { return apply(prim.Relu, x) }},
		"0^x":         {[]float32{2}, []float32{0}, func(x *graph.Node) *graph.Node { return apply(prim.Pow, number(0), x) }},
		"x^0 at 0":    {[]float32{0}, []float32{0}, func(x *graph.Node) *graph.Node { return apply(prim.Pow, x, number(0)) }},
		"max(x, x)":   {[]float32{2}, []float32{1}, func(x *graph.Node) *graph.Node { return apply(prim.Max, x, x) }},
		"checked":     {[]float32{2}, []float32{1}, func(x *graph.Node) *graph.Node { return apply(prim.CheckRange{Limit: 3}, x) }},
		"tied maxima": {[]float32{2, 1, 2}, []float32{0.5, 0, 0.5}, func(x *graph.Node) *graph.Node {
			return apply(prim.Reduce{Func: prim.Max, Axes: []int{0}}, x)
		}},
		"second loss": {[]float32{3}, []float32{27}, func(x *graph.Node) *graph.Node {
			square := apply(prim.Mul, x, x)
			return apply(prim.Mul, square, apply(prim.Div, kit.Must(graph.Gradients(square, nodes{x}))[0], number(2)))
		}},
	} {
		trace, shape := graph.NewTrace(), prim.Shape{len(c.at)}
		x := trace.Placeholder("x", prim.Type{Shape: shape})
		g := kit.Must(trace.Bind(nodes{x}, []prim.Shape{shape}, kit.Must(graph.Gradients(c.build(x), nodes{x}))))
		if got := kit.Must(g.Interpret([]*prim.Array{prim.Wrap(c.at, shape)}))[0].Floats(); !slices.Equal(got, c.want) {
			t.Errorf("%s: gradient %v, want %v", name, got, c.want)
		}
	}
}
