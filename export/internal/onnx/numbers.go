package onnx

import (
	"math"

	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

// clip is a rectifier with a ceiling, which runtimes fuse into the convolution before it.
type clip struct {
	prim.Op
	low, high float32
}

// recognize turns Select(c <= y, c, y), where y is Relu(x), into a clip of x. The condition may be on x itself.
func (t *translator) recognize(s step) step {
	if s.op != prim.Select {
		return s
	}
	condition, rectified := s.node.Inputs[0], s.node.Inputs[2]
	if condition.Op != prim.LessEqual || rectified.Op != prim.Relu {
		return s
	}
	x, compared, ceiling := rectified.Inputs[0], condition.Inputs[1], t.scalar(s.node.Inputs[1])
	if compared != x && compared != rectified || !(ceiling > 0) || ceiling != t.scalar(condition.Inputs[0]) {
		return s
	}
	s.op, s.in = clip{Op: s.op, high: ceiling}, []*value{t.values[x]}
	return s
}

// scalar returns the value of a float32 constant of rank 0, and NaN for any other node.
func (t *translator) scalar(n *inference.Node) float32 {
	if a := t.values[n].constant; a != nil && a.Type().Equal(prim.Type{DType: prim.Float32}) {
		return a.Floats()[0]
	}
	return nan
}

func (t *translator) elementwise(f prim.Func, s step) string {
	dtype := s.in[len(s.in)-1].typ.DType
	// Runtimes have few kernels for bytes, and no Where for booleans.
	widen := dtype == prim.Uint8 || dtype == prim.Bool && f == prim.Select
	in := make([]string, len(s.in))
	for i, v := range s.in {
		if in[i] = v.name; widen && (f != prim.Select || i > 0) {
			in[i] = t.cast(v.name, prim.Int32)
		}
	}
	if widen {
		return t.cast(t.function(f, in, prim.Int32), s.typ.DType)
	}
	return t.function(f, in, dtype)
}

func (t *translator) function(f prim.Func, in []string, dtype prim.DType) string {
	x, floats := in[0], dtype == prim.Float32
	switch {
	case f == prim.Select:
		return t.op("Where", in...)
	case f == prim.LessEqual:
		return t.op("LessOrEqual", in...)
	case f == prim.Equal && dtype == prim.String:
		t.version = textVersion
	case f == prim.Gate:
		return t.op("Where", t.op("Greater", x, t.float(0)), in[1], t.float(0))
	case f == prim.Sign && floats:
		return t.op("Where", t.op("IsNaN", x), x, t.op("Sign", x))
	// ONNX Runtime 1.24 gets these three wrong for an int64 between 2^31 and 2^32.
	case f == prim.Max && dtype == prim.Int64:
		return t.op("Where", t.op("Less", in...), in[1], x)
	case f == prim.Min && dtype == prim.Int64:
		return t.op("Where", t.op("Less", in...), x, in[1])
	case f == prim.Sign && dtype == prim.Int64:
		return t.op("Sub", t.cast(t.op("Greater", x, t.int64(0)), dtype), t.cast(t.op("Less", x, t.int64(0)), dtype))
	case f == prim.Expm1:
		// This identity keeps the digits that Exp(x) - 1 loses near 0.
		return t.op("Mul", t.op("Tanh", t.op("Mul", x, t.float(0.5))), t.op("Add", t.op("Exp", x), t.float(1)))
	case f == prim.Log1p:
		return t.log1p(x)
	case f == prim.Mod && floats:
		rest := t.with("Mod", in, pb.Int("fmod", 1))
		return t.op("Where", t.roundedUp(rest, in[1], dtype), t.op("Add", rest, in[1]), rest)
	case (f == prim.Mod || f == prim.Div) && !floats:
		return t.divideIntegers(f, x, in[1], dtype)
	}
	return t.op(f.Name(), in...)
}

// log1p corrects Log(1 + x) by the rounding of the sum.
func (t *translator) log1p(x string) string {
	one := t.float(1)
	sum := t.op("Add", x, one)
	corrected := t.op("Mul", t.op("Log", sum), t.op("Div", x, t.op("Sub", sum, one)))
	return t.op("Where", t.op("Or", t.op("Equal", sum, one), t.op("Equal", sum, t.float(infinity))), x, corrected)
}

// roundedUp tells, from the remainder of a division that truncates, whether its quotient is above the true one.
func (t *translator) roundedUp(rest, divisor string, dtype prim.DType) string {
	zero := t.number(0, dtype)
	return t.op("And", t.not(t.op("Equal", rest, zero)), t.op("Xor", t.op("Less", rest, zero), t.op("Less", divisor, zero)))
}

// divideIntegers rounds down, where ONNX truncates. A divisor of 0 or -1 can trap the runtime's
// process, so 1 stands in for it; the quotient is then a * b.
func (t *translator) divideIntegers(f prim.Func, a, b string, dtype prim.DType) string {
	traps := t.op("Or", t.op("Equal", b, t.number(0, dtype)), t.op("Equal", b, t.number(-1, dtype)))
	safe := t.op("Where", traps, t.number(1, dtype), b)
	if f == prim.Mod {
		return t.op("Mod", a, safe)
	}
	quotient := t.op("Div", a, safe)
	rest := t.op("Sub", a, t.op("Mul", quotient, safe))
	return t.op("Where", traps, t.op("Mul", a, b), t.op("Sub", quotient, t.cast(t.roundedUp(rest, safe, dtype), dtype)))
}

// convert saturates and takes NaN for 0, both of which ONNX leaves undefined.
func (t *translator) convert(x string, from, to prim.DType) string {
	if from != prim.Float32 || !prim.IsInteger(to) {
		return t.cast(x, to)
	}
	highest := map[prim.DType]int64{prim.Uint8: math.MaxUint8, prim.Int32: math.MaxInt32, prim.Int64: math.MaxInt64}[to]
	lowest := -highest - 1
	if to == prim.Uint8 {
		lowest = 0
	}
	beyond := t.op("GreaterOrEqual", x, t.float(float32(highest)))
	tame := t.op("Where", t.op("Or", beyond, t.op("IsNaN", x)), t.float(0), t.op("Max", x, t.float(float32(lowest))))
	return t.op("Where", beyond, t.number(highest, to), t.cast(tame, to))
}

func (t *translator) checkRange(op prim.CheckRange, s step) string {
	x, dtype := s.in[0].name, s.typ.DType
	whole := t.convert(x, dtype, prim.Int64)
	good := t.op("And", t.op("GreaterOrEqual", whole, t.int64(0)), t.op("Less", whole, t.dim(s, op.Limit)))
	if dtype == prim.Float32 {
		good = t.op("And", good, t.op("Equal", t.op("Floor", x), x))
	}
	return t.unless(t.not(good), x, dtype, op.What+" is out of range")
}

// random draws from the runtime's own generator, within the open interval.
func (t *translator) random(op prim.Random, s step) string {
	const least = 1.0 / (1 << 24)
	drawn := t.op("RandomUniformLike", t.op("ConstantOfShape", t.dims(s, op.Shape...)))
	return t.op("Clip", drawn, t.float(least), t.float(1-least))
}

func (t *translator) reduce(op prim.Reduce, s step) string {
	x, dtype := s.in[0].name, s.typ.DType
	if len(op.Axes) == 0 {
		return x
	}
	axes := t.ints(op.Axes...)
	switch {
	case op.Func == prim.Add && dtype == prim.Uint8:
		return t.cast(t.op("ReduceSum", t.cast(x, prim.Int64), axes), dtype)
	case op.Func == prim.Add:
		return t.op("ReduceSum", x, axes)
	case dtype != prim.Float32:
		return t.op(op.Name(), x, axes)
	}
	// ONNX does not say what becomes of a NaN.
	nans := t.op("ReduceSum", t.cast(t.op("IsNaN", x), prim.Float32), axes)
	return t.op("Where", t.op("Greater", nans, t.float(0)), t.float(nan), t.op(op.Name(), x, axes))
}

func (t *translator) argMax(x *value) string {
	first := func(x string) string { return t.with("ArgMax", list(x), pb.Int("axis", -1), pb.Int("keepdims", 0)) }
	place := first(x.name)
	if x.typ.DType == prim.Float32 {
		nans := t.cast(t.op("IsNaN", x.name), prim.Float32)
		count := t.with("ReduceSum", list(nans, t.ints(len(x.typ.Shape)-1)), pb.Int("keepdims", 0))
		place = t.op("Where", t.op("Greater", count, t.float(0)), first(nans), place)
	}
	return t.cast(place, prim.Int32)
}

// matrices returns an operand of a product.
func (t *translator) matrices(x *value, transposed bool) string {
	if !transposed {
		return x.name
	}
	rank := len(x.typ.Shape)
	return t.permuted(x, append(axesOf(rank-2), rank-1, rank-2)).name
}
