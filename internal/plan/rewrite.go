package plan

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// rewrite returns a cheaper way to the same value, or nil.
func (l *lowering) rewrite(op prim.Op, typ prim.Type, in []*value) *value {
	switch op := op.(type) {
	case prim.Func:
		return l.rewriteFunc(op, typ, in)
	case prim.Conv:
		if conv, x := absorbPad(op, in[0]); x != nil {
			return l.apply(conv, typ, x, in[1])
		}
	case prim.ConvFilter:
		if conv, x := absorbPad(prim.Conv(op), in[0]); x != nil {
			return l.apply(prim.ConvFilter(conv), typ, x, in[1])
		}
	}
	return nil
}

// absorbPad returns the convolution that pads by itself, and its input, if x is a border of zeros around that.
func absorbPad(op prim.Conv, x *value) (prim.Conv, *value) {
	if !producedBy[prim.Pad](x) || x.producer.in[0].typ.Shape.Size() == 0 {
		return op, nil
	}
	op.Window = op.Window.Explicit(x.typ.Shape)
	op.Window.Pads = slices.Clone(op.Window.Pads)
	for axis, m := range x.producer.op.(prim.Pad).Margins {
		spatial := axis > 0 && axis <= len(op.Window.Pads)
		if m.Between != 0 || min(m.Before, m.After) < 0 || !spatial && m != (prim.Margin{}) {
			return op, nil
		}
		if spatial {
			op.Window.Pads[axis-1][0] += m.Before
			op.Window.Pads[axis-1][1] += m.After
		}
	}
	return op, x.producer.in[0]
}

func (l *lowering) rewriteFunc(f prim.Func, typ prim.Type, in []*value) *value {
	// An elementwise op broadcasts by itself, so repeating can wait until after it, or be dropped.
	if at := slices.IndexFunc(in, producedBy[prim.Broadcast]); at >= 0 {
		narrow := slices.Clone(in)
		narrow[at] = in[at].producer.in[0]
		types := make([]prim.Type, len(in))
		for i, v := range narrow {
			types[i] = v.typ
		}
		if small, err := f.Infer(types); err == nil {
			return l.apply(prim.Broadcast{Shape: typ.Shape}, typ, l.apply(f, small, narrow...))
		}
	}
	switch {
	case f == prim.Pow && isNumber(in[1], 2) && in[0].typ.Equal(typ):
		return l.apply(prim.Mul, typ, in[0], in[0])
	case f == prim.Gate && producedBy[prim.MaxPoolScatter](in[1]) && in[1].producer.in[0] == in[0]:
		// The gradient lands where x equals its pooled value, so it can be gated while it is small.
		scatter := in[1].producer
		x, gradient := scatter.in[0], scatter.in[1]
		pooled := l.apply(prim.MaxPool(scatter.op.(prim.MaxPoolScatter)), gradient.typ, x)
		return l.apply(scatter.op, typ, x, l.apply(prim.Gate, gradient.typ, pooled, gradient))
	case f == prim.Select && capsRelu(in[0], in[1], in[2]):
		return l.apply(prim.Min, typ, in[2], in[1])
	case f == prim.Add && in[0].base != nil && producedBy[prim.MatMul](in[0].base) && spansColumns(in[1].typ.Shape, typ.Shape, in[0].base.typ.Shape):
		// A bias can fuse with the product if it is added before that is reshaped.
		product, bias := in[0].base, l.view(in[1], prim.Type{DType: typ.DType, Shape: prim.Shape{in[1].typ.Shape.Size()}})
		return l.view(l.apply(prim.Add, product.typ, product, bias), typ)
	}
	return nil
}

// spansColumns reports whether a bias has the last axes of a reshaped product, and those are its columns.
func spansColumns(bias, reshaped, product prim.Shape) bool {
	return reshaped.Size() == product.Size() && bias.Size() == product[len(product)-1] && slices.Equal(bias, reshaped[len(reshaped)-len(bias):])
}

// capsRelu reports whether Select(reached, ceiling, y) is the lesser of a Relu and a positive number.
func capsRelu(reached, ceiling, y *value) bool {
	applies := func(v *value, f prim.Func) bool { return producedBy[prim.Func](v) && v.producer.op == f }
	if !applies(y, prim.Relu) || !applies(reached, prim.LessEqual) || positiveNumber(ceiling) == 0 {
		return false
	}
	limit, compared := reached.producer.in[0], reached.producer.in[1]
	return limit == ceiling && (compared == y || compared == y.producer.in[0])
}

// batchNorm leaves the moments to a kernel, and the rest to elementwise nodes, which fuse with what follows.
func (l *lowering) batchNorm(op prim.BatchNorm, x, gamma, beta *value) []*value {
	moments := l.several(prim.Moments{}, []*value{x}, []prim.Type{gamma.typ, gamma.typ}, []bool{true, true})
	deviation := l.apply(prim.Sqrt, gamma.typ, l.apply(prim.Add, gamma.typ, moments[1], l.constant(prim.Scalar(op.Epsilon))))
	scale := l.apply(prim.Div, gamma.typ, gamma, deviation)
	scaled := l.apply(prim.Mul, x.typ, l.apply(prim.Sub, x.typ, x, moments[0]), scale)
	return append([]*value{l.apply(prim.Add, x.typ, scaled, beta)}, moments...)
}
