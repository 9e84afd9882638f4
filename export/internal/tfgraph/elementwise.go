package tfgraph

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

// renamed holds the functions that TensorFlow has under another name.
var renamed = map[prim.Func]string{
	prim.Add: "AddV2", prim.Div: "RealDiv", prim.Mod: "FloorMod", prim.Max: "Maximum", prim.Min: "Minimum",
	prim.Not: "LogicalNot", prim.And: "LogicalAnd", prim.Or: "LogicalOr", prim.Select: "SelectV2", prim.Copy: "Identity",
}

// mostBroadcastAxes is as far as TensorFlow's kernels broadcast.
const mostBroadcastAxes = 5

func (l lowering) elementwise(n *inference.Node, f prim.Func, in []value) value {
	if f == prim.Add && isBias(n.Inputs[0].Type, n.Inputs[1].Type) {
		// This is what TensorFlow fuses with the product before it.
		return l.Op("BiasAdd", in...)
	}
	if rankOf(n) > mostBroadcastAxes && len(in) > 1 {
		l.matchShapes(n, in)
	}
	for i := range in {
		in[i] = l.widened(in[i])
	}
	return l.cast(l.function(f, in), tfproto.DataTypeOf(n.Type.DType))
}

func isBias(x, bias prim.Type) bool {
	rank := len(x.Shape)
	return x.DType == prim.Float32 && rank >= 2 && x.Shape[rank-1] > 0 && slices.Equal(bias.Shape, x.Shape[rank-1:])
}

// matchShapes broadcasts the operands to the result's shape, but for scalars.
func (l lowering) matchShapes(n *inference.Node, in []value) {
	shape := l.shape(in[0])
	for _, x := range in[1:] {
		shape = l.Op("BroadcastArgs", shape, l.shape(x))
	}
	for i, operand := range n.Inputs {
		if rankOf(operand) > 0 && !slices.Equal(operand.Type.Shape, n.Type.Shape) {
			in[i] = l.broadcast(in[i], rankOf(operand), shape, rankOf(n))
		}
	}
}

func (l lowering) function(f prim.Func, in []value) value {
	name := renamed[f]
	switch {
	case f == prim.Gate:
		return l.choose(l.Op("Less", l.float(0), in[0]), in[1], l.float(0))
	case (f == prim.Div || f == prim.Mod) && in[0].Type != tfproto.Float32:
		return l.divide(f, in[0], in[1])
	case name == "":
		name = f.Name()
	}
	return l.Op(name, in...)
}

// divide gives 0 for a divisor of 0, where TensorFlow fails, and keeps -1 from overflowing.
func (l lowering) divide(f prim.Func, a, b value) value {
	special := l.Op("LogicalOr", l.Op("Equal", b, l.like(b, 0)), l.Op("Equal", b, l.like(b, -1)))
	divisor := l.choose(special, l.like(b, 1), b)
	if f == prim.Mod {
		return l.Op("FloorMod", a, divisor)
	}
	return l.Op("Mul", l.Op("FloorDiv", a, divisor), l.choose(special, b, l.like(b, 1)))
}

// convert is prim.Cast. TensorFlow leaves undefined what becomes of a float that the integers lack.
func (l lowering) convert(x value, to prim.DType) value {
	if x.Type != tfproto.Float32 || to == prim.Float32 {
		return l.cast(x, tfproto.DataTypeOf(to))
	}
	var low, beyond float64
	var high *prim.Array
	switch to {
	case prim.Uint8:
		low, beyond, high = 0, 1<<8, prim.Scalar[uint8](math.MaxUint8)
	case prim.Int32:
		low, beyond, high = -1<<31, 1<<31, prim.Scalar[int32](math.MaxInt32)
	case prim.Int64:
		low, beyond, high = -1<<63, 1<<63, prim.Scalar[int64](math.MaxInt64)
	default:
		return l.Op("NotEqual", x, l.float(0))
	}
	tame := l.choose(l.Op("Less", x, l.float(beyond)), l.Op("Maximum", x, l.float(low)), l.float(0))
	return l.choose(l.Op("LessEqual", l.float(beyond), x), l.Const(high), l.cast(tame, tfproto.DataTypeOf(to)))
}

// argMax looks for the first of the greatest elements or of the NaNs, which TensorFlow's would pass over.
func (l lowering) argMax(x value) value {
	if x = l.widened(x); x.Type == tfproto.Float32 {
		greatest := l.With("Max", attrs{"keep_dims": true}, x, l.axis(-1))
		x = l.cast(l.Op("LogicalOr", l.Op("IsNan", x), l.Op("Equal", x, greatest)), tfproto.Int32)
	}
	return l.With("ArgMax", attrs{"output_type": tfproto.Int32}, x, l.axis(-1))
}
