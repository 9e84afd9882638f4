package vector

import (
	"math"

	"github.com/argali-ml/argali/internal/prim"
)

// Map computes an elementwise function into dst. An operand has one element, which then stands for
// all, or at least as many as dst: nothing checks that. It may be the very memory of dst, but must
// not overlap it otherwise. Operands beyond the function's arity are ignored.
type Map func(dst, a, b, c []float32)

// MapOf returns the Map for f. Truth values are 0 and 1, and anything but 0 counts as true.
func MapOf(f prim.Func) Map { return active.maps[f] }

// MulAdd returns the Map for a*b + c, which may round only once.
func MulAdd() Map { return active.mulAdd }

// Apply computes f of single numbers.
func Apply(f prim.Func, a, b, c float32) float32 {
	switch f {
	case prim.Copy:
		return a
	case prim.Neg:
		return -a
	case prim.Sqrt:
		return sqrt(a)
	case prim.Relu:
		return max(a, 0)
	case prim.Not:
		return truth(a == 0)
	case prim.Add:
		return a + b
	case prim.Sub:
		return a - b
	case prim.Mul:
		return a * b
	case prim.Div:
		return a / b
	case prim.Mod:
		return mod(a, b)
	case prim.Pow:
		return float32(math.Pow(float64(a), float64(b)))
	case prim.Max:
		return max(a, b)
	case prim.Min:
		return min(a, b)
	case prim.Gate:
		return pick(a > 0, b, 0)
	case prim.Equal:
		return truth(a == b)
	case prim.Less:
		return truth(a < b)
	case prim.LessEqual:
		return truth(a <= b)
	case prim.And:
		return truth(a != 0 && b != 0)
	case prim.Or:
		return truth(a != 0 || b != 0)
	case prim.Select:
		return pick(a != 0, b, c)
	}
	return float32(inFloat64[f](float64(a)))
}

var inFloat64 = [...]func(float64) float64{
	prim.Abs: math.Abs, prim.Sign: sign, prim.Exp: math.Exp, prim.Expm1: math.Expm1, prim.Log: math.Log,
	prim.Log1p: math.Log1p, prim.Tanh: math.Tanh, prim.Sigmoid: sigmoid, prim.Erf: math.Erf,
	prim.Sin: math.Sin, prim.Cos: math.Cos, prim.Floor: math.Floor, prim.Round: math.RoundToEven,
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

func sign(x float64) float64 {
	if x > 0 || x < 0 {
		return math.Copysign(1, x)
	}
	return x
}

func mod(a, b float32) float32 {
	r := float32(math.Mod(float64(a), float64(b)))
	if r != 0 && (r < 0) != (b < 0) {
		r += b
	}
	return r
}

func truth(condition bool) float32 { return pick(condition, 1, 0) }

// pick chooses between integers, for which the compiler needs no branch.
func pick(condition bool, a, b float32) float32 {
	yes, no := math.Float32bits(a), math.Float32bits(b)
	if condition {
		no = yes
	}
	return math.Float32frombits(no)
}

// portableMaps gives the functions that dominate training a loop of their own.
func portableMaps() [prim.Select + 1]Map {
	maps := [prim.Select + 1]Map{
		prim.Copy: copyOrFill, prim.Sqrt: squareRoot, prim.Relu: relu, prim.Add: add, prim.Sub: subtract,
		prim.Mul: multiply, prim.Div: divide, prim.Max: maximum, prim.Min: minimum, prim.Gate: gate,
	}
	for f := range prim.Select + 1 {
		if maps[f] == nil {
			maps[f] = applyEach(f)
		}
	}
	return maps
}

func applyEach(f prim.Func) Map {
	arity := f.Arity()
	return func(dst, a, b, c []float32) {
		if arity < 2 {
			b = a
		}
		if arity < 3 {
			c = a
		}
		ma, mb, mc := indexMask(a), indexMask(b), indexMask(c)
		for i := range dst {
			dst[i] = Apply(f, a[i&ma], b[i&mb], c[i&mc])
		}
	}
}

// indexMask turns every index into 0 for an operand of one element, and keeps it for others.
func indexMask(operand []float32) int { return (1 - len(operand)) >> 63 }

// each is small enough for the compiler to inline, and f with it.
func each(dst, a, b []float32, f func(x, y float32) float32) {
	ma, mb := indexMask(a), indexMask(b)
	for i := range dst {
		dst[i] = f(a[i&ma], b[i&mb])
	}
}

func copyOrFill(dst, a, _, _ []float32) {
	if len(a) == 1 {
		spread(dst, a, len(dst))
		return
	}
	copy(dst, a)
}

func squareRoot(dst, a, _, _ []float32) {
	each(dst, a, a, func(x, _ float32) float32 { return sqrt(x) })
}

func relu(dst, a, _, _ []float32) { each(dst, a, a, func(x, _ float32) float32 { return max(x, 0) }) }

func add(dst, a, b, _ []float32) { each(dst, a, b, func(x, y float32) float32 { return x + y }) }

func subtract(dst, a, b, _ []float32) { each(dst, a, b, func(x, y float32) float32 { return x - y }) }

func multiply(dst, a, b, _ []float32) { each(dst, a, b, func(x, y float32) float32 { return x * y }) }

func divide(dst, a, b, _ []float32) { each(dst, a, b, func(x, y float32) float32 { return x / y }) }

func maximum(dst, a, b, _ []float32) {
	each(dst, a, b, func(x, y float32) float32 { return max(x, y) })
}

func minimum(dst, a, b, _ []float32) {
	each(dst, a, b, func(x, y float32) float32 { return min(x, y) })
}

func gate(dst, a, b, _ []float32) {
	each(dst, a, b, func(y, g float32) float32 { return pick(y > 0, g, 0) })
}

func mulAdd(dst, a, b, c []float32) {
	ma, mb, mc := indexMask(a), indexMask(b), indexMask(c)
	for i := range dst {
		dst[i] = a[i&ma]*b[i&mb] + c[i&mc]
	}
}
