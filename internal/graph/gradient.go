package graph

import (
	"fmt"
	"math"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// hasGradient reports whether an op's float32 result varies smoothly with a float32 operand.
func hasGradient(op prim.Op, operand int) bool {
	switch op := op.(type) {
	case prim.StopGradient, pack:
		return false
	case prim.MaxPoolScatter, prim.MaxPoolGather:
		return operand == 1
	case prim.Func:
		return op != prim.Sign && op != prim.Floor && op != prim.Round && (op != prim.Gate || operand == 1)
	}
	return true
}

// gradient is the table of all gradients. Given d, the gradient of y = op(in...), it returns that
// of in[i]. Every rule is written in primitives, so it can be differentiated again.
func (g *Graph) gradient(op prim.Op, in G.Nodes, y, d *G.Node, i int) *G.Node {
	x, shape := in[i], g.shape(in[i])
	switch op := op.(type) {
	case prim.Func:
		return g.sumTo(g.funcGradient(op, in, y, d, i), shape)
	case prim.Cast, prim.CheckRange:
		return d
	case ShareMean:
		return g.apply(op, d)
	case Part:
		parts := make(G.Nodes, len(OpOf(x).Parts))
		parts[op.Index] = d
		return g.pack(parts)

	case prim.Reduce:
		if op.Func == prim.Add {
			return g.apply(prim.Broadcast{Shape: shape}, d)
		}
		winners := g.apply(prim.Cast{To: prim.Float32}, g.apply(prim.Equal, x, y))
		return g.mul(winners, g.div(d, g.apply(prim.Reduce{Func: prim.Add, Axes: op.Axes}, winners)))
	case prim.Softmax:
		sum := prim.Reduce{Func: prim.Add, Axes: []int{len(shape) - 1}}
		if op.Log {
			return g.sub(d, g.mul(g.apply(prim.Exp, y), g.apply(sum, d)))
		}
		return g.mul(y, g.sub(d, g.apply(sum, g.mul(d, y))))

	case prim.Reshape:
		return g.reshape(d, shape)
	case prim.Broadcast:
		return g.sumTo(d, shape)
	case prim.Transpose:
		back := make([]int, len(op.Axes))
		for to, from := range op.Axes {
			back[from] = to
		}
		return g.apply(prim.Transpose{Axes: back}, d)
	case prim.Slice:
		return g.unslice(d, op.Ranges, shape)
	case prim.Pad:
		ranges := make([]prim.Range, len(shape))
		for axis, m := range op.Margins {
			ranges[axis] = prim.Range{Start: m.Before, Stop: g.shape(y)[axis] - m.After, Step: m.Between + 1}
		}
		return g.apply(prim.Slice{Ranges: ranges}, d)
	case prim.Concat:
		start := 0
		for _, earlier := range in[:i] {
			start += g.shape(earlier)[op.Axis]
		}
		ranges := slices.Repeat([]prim.Range{prim.Whole}, len(shape))
		ranges[op.Axis] = prim.Range{Start: start, Stop: start + shape[op.Axis], Step: 1}
		return g.apply(prim.Slice{Ranges: ranges}, d)
	case prim.Gather:
		return g.apply(prim.ScatterAdd{Axis: op.Axis, Length: shape[op.Axis], OwnRows: op.OwnRows}, d, in[1])
	case prim.ScatterAdd:
		return g.apply(prim.Gather{Axis: op.Axis, OwnRows: op.OwnRows}, d, in[1])

	case prim.MatMul:
		return g.matMulGradient(op, in[0], in[1], d, i)
	case prim.Conv:
		if i == 0 {
			return g.convInput(op, d, in[1], shape)
		}
		return g.apply(prim.ConvFilter(op), in[0], d)
	case prim.ConvTranspose:
		if i == 0 {
			return g.apply(prim.Conv(op), d, in[1])
		}
		return g.apply(prim.ConvFilter(op), d, in[0])
	case prim.ConvFilter:
		if i == 0 {
			return g.convInput(prim.Conv(op), in[1], d, shape)
		}
		return g.apply(prim.Conv(op), in[0], d)
	case prim.MaxPool:
		return g.apply(prim.MaxPoolScatter(op), x, d)
	case prim.MaxPoolScatter:
		return g.apply(prim.MaxPoolGather(op), in[0], d)
	case prim.MaxPoolGather:
		return g.apply(prim.MaxPoolScatter(op), in[0], d)

	case prim.Differentiable:
		return g.apply(op.Gradient(i), slices.Concat(in, G.Nodes{d})...)
	}
	g.fail(fmt.Errorf("%s has no gradient", op.Name()))
	return nil
}

// funcGradient returns the gradient of an elementwise operand, in the shape of the result.
func (g *Graph) funcGradient(f prim.Func, in G.Nodes, y, d *G.Node, i int) *G.Node {
	x := in[i]
	switch f {
	case prim.Copy, prim.Add:
		return d
	case prim.Neg:
		return g.neg(d)
	case prim.Abs:
		return g.mul(d, g.apply(prim.Sign, x))
	case prim.Sqrt:
		return g.div(g.mul(d, g.number(0.5)), y)
	case prim.Exp:
		return g.mul(d, y)
	case prim.Expm1:
		return g.mul(d, g.apply(prim.Exp, x))
	case prim.Log:
		return g.div(d, x)
	case prim.Log1p:
		return g.div(d, g.apply(prim.Add, x, g.number(1)))
	case prim.Tanh:
		return g.mul(d, g.sub(g.number(1), g.mul(y, y)))
	case prim.Sigmoid:
		return g.mul(d, g.mul(y, g.sub(g.number(1), y)))
	case prim.Erf:
		return g.mul(d, g.mul(g.number(2/math.SqrtPi), g.apply(prim.Exp, g.neg(g.mul(x, x)))))
	case prim.Sin:
		return g.mul(d, g.apply(prim.Cos, x))
	case prim.Cos:
		return g.neg(g.mul(d, g.apply(prim.Sin, x)))
	case prim.Relu:
		// Gating on y rather than x lets the planner drop x.
		return g.apply(prim.Gate, y, d)
	case prim.Gate:
		return g.apply(prim.Gate, in[0], d)
	case prim.Sub:
		if i == 0 {
			return d
		}
		return g.neg(d)
	case prim.Mul:
		return g.mul(d, in[1-i])
	case prim.Div:
		if i == 0 {
			return g.div(d, in[1])
		}
		return g.neg(g.mul(g.div(d, x), y))
	case prim.Mod:
		if i == 0 {
			return d
		}
		return g.neg(g.mul(d, g.apply(prim.Floor, g.div(in[0], x))))
	case prim.Pow:
		// x^0 is constant in x, and 0^x in x, though the formulas give NaN there.
		if i == 0 {
			return g.mul(d, g.mul(in[1], g.apply(prim.Pow, x, g.sub(g.zeroToOne(in[1]), g.number(1)))))
		}
		return g.mul(d, g.mul(y, g.apply(prim.Log, g.zeroToOne(in[0]))))
	case prim.Max, prim.Min:
		share := g.apply(prim.Select, g.apply(prim.Equal, in[0], in[1]), g.mul(d, g.number(0.5)), d)
		return g.apply(prim.Select, g.apply(prim.Equal, x, y), share, g.number(0))
	case prim.Select:
		if i == 1 {
			return g.apply(prim.Select, in[0], d, g.number(0))
		}
		return g.apply(prim.Select, in[0], g.number(0), d)
	}
	g.fail(fmt.Errorf("%s has no gradient", f))
	return nil
}

func (g *Graph) matMulGradient(op prim.MatMul, a, b, d *G.Node, i int) *G.Node {
	if i == 0 {
		if op.TransposeA {
			return g.apply(prim.MatMul{TransposeA: op.TransposeB, TransposeB: true}, b, d)
		}
		return g.apply(prim.MatMul{TransposeB: !op.TransposeB}, d, b)
	}
	if len(g.shape(b)) == 2 {
		a, d = g.matrix(a), g.matrix(d)
	}
	if op.TransposeB {
		return g.apply(prim.MatMul{TransposeA: true, TransposeB: op.TransposeA}, d, a)
	}
	return g.apply(prim.MatMul{TransposeA: !op.TransposeA}, a, d)
}

// convInput returns the gradient of a convolution's input, which has the given shape.
func (g *Graph) convInput(op prim.Conv, d, kernel *G.Node, shape prim.Shape) *G.Node {
	w := op.Window.Explicit(shape)
	w.Pads = slices.Clone(w.Pads)
	for axis := range w.Pads {
		reach := (g.shape(d)[1+axis]-1)*w.Strides[axis] + w.Extent(axis)
		w.Pads[axis][1] = reach - w.Pads[axis][0] - shape[1+axis]
	}
	return g.apply(prim.ConvTranspose{Window: w, Groups: op.Groups}, d, kernel)
}

// unslice puts d back at the places that ranges picked from the given shape, among zeros.
func (g *Graph) unslice(d *G.Node, ranges []prim.Range, shape prim.Shape) *G.Node {
	margins := make([]prim.Margin, len(shape))
	forwards := slices.Repeat([]prim.Range{prim.Whole}, len(shape))
	for axis, r := range ranges {
		first, count := r.Clamp(shape[axis])
		if count == 0 {
			return g.fill(0, shape)
		}
		last, step := first+(count-1)*r.Step, r.Step
		if step < 0 {
			first, last, step, forwards[axis] = last, first, -step, prim.Reversed
		}
		margins[axis] = prim.Margin{Before: first, After: shape[axis] - 1 - last, Between: step - 1}
	}
	if slices.Contains(forwards, prim.Reversed) {
		d = g.apply(prim.Slice{Ranges: forwards}, d)
	}
	return g.apply(prim.Pad{Margins: margins}, d)
}

// sumTo undoes broadcasting from the given shape.
func (g *Graph) sumTo(d *G.Node, shape prim.Shape) *G.Node {
	var axes []int
	added := len(g.shape(d)) - len(shape)
	for axis, n := range g.shape(d) {
		if n != 1 && (axis < added || shape[axis-added] == 1) {
			axes = append(axes, axis)
		}
	}
	if axes != nil {
		d = g.apply(prim.Reduce{Func: prim.Add, Axes: axes}, d)
	}
	return g.reshape(d, shape)
}

func (g *Graph) reshape(x *G.Node, shape prim.Shape) *G.Node {
	if slices.Equal(g.shape(x), shape) {
		return x
	}
	return g.apply(prim.Reshape{Shape: shape}, x)
}

func (g *Graph) matrix(x *G.Node) *G.Node {
	shape := g.shape(x)
	last := len(shape) - 1
	return g.reshape(x, prim.Shape{shape[:last].Size(), shape[last]})
}

func (g *Graph) zeroToOne(x *G.Node) *G.Node {
	return g.apply(prim.Select, g.apply(prim.Equal, x, g.number(0)), g.number(1), x)
}

func (g *Graph) number(value float32) *G.Node {
	return g.constant(prim.Scalar(value))
}

func (g *Graph) fill(value float32, shape prim.Shape) *G.Node {
	return g.apply(prim.Broadcast{Shape: shape}, g.number(value))
}

func (g *Graph) neg(x *G.Node) *G.Node    { return g.apply(prim.Neg, x) }
func (g *Graph) sub(a, b *G.Node) *G.Node { return g.apply(prim.Sub, a, b) }
func (g *Graph) mul(a, b *G.Node) *G.Node { return g.apply(prim.Mul, a, b) }
func (g *Graph) div(a, b *G.Node) *G.Node { return g.apply(prim.Div, a, b) }
