package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func truth(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func choose(condition bool, a, b float64) float64 {
	if condition {
		return a
	}
	return b
}

var unaries = map[prim.Func]func(float64) float64{
	prim.Abs: math.Abs, prim.Sqrt: math.Sqrt, prim.Exp: math.Exp, prim.Expm1: math.Expm1, prim.Log: math.Log,
	prim.Log1p: math.Log1p, prim.Tanh: math.Tanh, prim.Erf: math.Erf, prim.Sin: math.Sin, prim.Cos: math.Cos,
	prim.Floor: math.Floor, prim.Round: math.RoundToEven,
	prim.Copy:    func(x float64) float64 { return x },
	prim.Neg:     func(x float64) float64 { return -x },
	prim.Sign:    func(x float64) float64 { return choose(x > 0, 1, choose(x < 0, -1, x)) },
	prim.Sigmoid: func(x float64) float64 { return 0.5 + math.Tanh(x/2)/2 },
	prim.Relu:    func(x float64) float64 { return choose(x < 0, 0, x) },
	prim.Not:     func(x float64) float64 { return truth(x == 0) },
}

var binaries = map[prim.Func]func(a, b float64) float64{
	prim.Pow:       math.Pow,
	prim.Add:       func(a, b float64) float64 { return a + b },
	prim.Sub:       func(a, b float64) float64 { return a - b },
	prim.Mul:       func(a, b float64) float64 { return a * b },
	prim.Div:       func(a, b float64) float64 { return a / b },
	prim.Max:       func(a, b float64) float64 { return max(a, b) },
	prim.Min:       func(a, b float64) float64 { return min(a, b) },
	prim.Gate:      func(a, b float64) float64 { return choose(a > 0, b, 0) },
	prim.Equal:     func(a, b float64) float64 { return truth(a == b) },
	prim.Less:      func(a, b float64) float64 { return truth(a < b) },
	prim.LessEqual: func(a, b float64) float64 { return truth(a <= b) },
	prim.And:       func(a, b float64) float64 { return truth(a != 0 && b != 0) },
	prim.Or:        func(a, b float64) float64 { return truth(a != 0 || b != 0) },
	prim.Mod: func(a, b float64) float64 {
		r := math.Mod(a, b)
		return choose(r*b < 0, r+b, r)
	},
}

// reference computes f in float64 and rounds the result to float32.
func reference(f prim.Func, args []float64) float64 {
	switch len(args) {
	case 1:
		return float64(float32(unaries[f](args[0])))
	case 2:
		return float64(float32(binaries[f](args[0], args[1])))
	}
	return choose(args[0] != 0, args[1], args[2])
}

func integerReference(f prim.Func, dtype prim.DType, args []float64) float64 {
	if (f == prim.Div || f == prim.Mod) && args[1] == 0 {
		return 0
	}
	v := int64(math.Floor(reference(f, args)))
	if dtype == prim.Uint8 {
		v &= 255
	}
	return float64(v)
}

func TestFuncs(t *testing.T) {
	r := newSource(10)
	for f := range prim.Select + 1 {
		for _, dtype := range slices.Repeat(allTypes, 8) {
			shape, in := r.shape(0), make([]*prim.Array, f.Arity())
			for i := range in {
				in[i] = r.sprinkle(r.array(dtype, r.part(shape)), 4, oddNumbers...)
			}
			if f == prim.Select {
				in[0] = r.array(prim.Bool, in[0].Shape())
			}
			if _, err := infer(f, in); err != nil {
				continue
			}
			args := make([]float64, len(in))
			expect(t, f, in, 4e-7, func(_ int, index []int) float64 {
				for i, a := range in {
					args[i] = at(a, index)
				}
				if prim.IsInteger(dtype) {
					return integerReference(f, dtype, args)
				}
				return reference(f, args)
			})
		}
	}
}

func TestIntegersAreExact(t *testing.T) {
	const big = int64(1)<<60 + 1
	a, b := vectorOf(big, -big, math.MinInt64), vectorOf(big-1, 2, -1)
	expectValues(t, prim.Sub, arrays(a, b), 1, -big-2, math.MinInt64+1)
	expectValues(t, prim.Div, arrays(a, b), 1, -big/2-1, math.MinInt64)
	expectValues(t, prim.Mod, arrays(a, b), int64(1), 1, 0)
	expectValues(t, prim.Equal, arrays(a, b), false, false, false)
	expectValues(t, prim.LessEqual, arrays(a, b), false, true, true)
	expectValues(t, prim.Select, arrays(vectorOf(true, true, false), a, b), big, -big, -1)
	expectValues(t, prim.Reduce{Func: prim.Add, Axes: []int{0}}, arrays(vectorOf(big, 2)), big+2)
	expectValues(t, prim.ArgMax{}, arrays(vectorOf(big-1, big)), int32(1))
	expectValues(t, prim.Cast{To: prim.Int64}, arrays(vectorOf[int32](1<<30+1)), int64(1<<30+1))
}

func TestCast(t *testing.T) {
	r := newSource(11)
	for range 250 {
		x, to := r.array(oneOf(r, flatTypes...), r.shape(0)), oneOf(r, flatTypes...)
		expect(t, prim.Cast{To: to}, arrays(x), 0, func(i int, _ []int) float64 {
			switch v := get(x, i); {
			case to == prim.Float32:
				return v
			case to == prim.Bool:
				return truth(v != 0)
			case to == prim.Uint8 && x.DType() == prim.Float32:
				return max(0, math.Trunc(v))
			case to == prim.Uint8:
				return float64(int64(v) & 255)
			default:
				return math.Trunc(v)
			}
		})
	}
	x := arrays(vectorOf(nan, inf, -inf, 1<<31, 1<<63, 255.9, -0.9))
	expectValues(t, prim.Cast{To: prim.Uint8}, x, uint8(0), 255, 0, 255, 255, 255, 0)
	expectValues(t, prim.Cast{To: prim.Int32}, x, int32(0), math.MaxInt32, math.MinInt32, math.MaxInt32, math.MaxInt32, 255, 0)
	expectValues(t, prim.Cast{To: prim.Int64}, x, int64(0), math.MaxInt64, math.MinInt64, 1<<31, math.MaxInt64, 255, 0)
	expectValues(t, prim.Cast{To: prim.Bool}, arrays(vectorOf(nan, 0, -1e-40)), true, false, true)
}
