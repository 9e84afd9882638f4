package conformance

import (
	"math"
	"math/big"

	"github.com/argali-ml/argali/internal/prim"
)

var mathematical = map[prim.Func]func(float64) float64{
	prim.Sqrt: math.Sqrt, prim.Exp: math.Exp, prim.Expm1: math.Expm1, prim.Log: math.Log, prim.Log1p: math.Log1p,
	prim.Sin: math.Sin, prim.Cos: math.Cos, prim.Tanh: math.Tanh, prim.Erf: math.Erf, prim.Floor: math.Floor,
	prim.Round:   math.RoundToEven,
	prim.Sigmoid: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
}

func defineFunc(f prim.Func, in arrays, out *prim.Array) {
	each(out.Shape(), func(i int, index []int) {
		first, last := in[0], in[len(in)-1]
		a, b := offset(first.Shape(), index), offset(last.Shape(), index)
		switch {
		case f == prim.Select && integer(first, a) != 0:
			move(out, i, in[1], offset(in[1].Shape(), index))
		case f == prim.Select || f == prim.Copy:
			move(out, i, last, b)
		case first.DType() == prim.String:
			store(out, i, when(prim.Values[string](first)[a] == prim.Values[string](last)[b], 1.0, 0))
		case first.DType() == prim.Float32:
			store(out, i, onFloats(f, first.Float64(a), last.Float64(b)))
		default:
			storeInteger(out, i, onIntegers(f, integer(first, a), integer(last, b)))
		}
	})
}

func onFloats(f prim.Func, a, b float64) float64 {
	switch f {
	case prim.Div:
		return a / b
	case prim.Mod:
		rest := math.Mod(a, b)
		return when(rest != 0 && (rest < 0) != (b < 0), rest+b, rest)
	case prim.Pow:
		return math.Pow(a, b)
	case prim.Relu:
		return max(a, 0)
	case prim.Gate:
		return when(a > 0, b, 0)
	}
	if g := mathematical[f]; g != nil {
		return g(a)
	}
	return onNumbers(f, a, b)
}

func onIntegers(f prim.Func, a, b int64) int64 {
	switch f {
	case prim.Div, prim.Mod:
		if b == 0 {
			return 0
		}
		quotient, rest := a/b, a%b
		if rest != 0 && (rest < 0) != (b < 0) {
			quotient, rest = quotient-1, rest+b
		}
		return when(f == prim.Div, quotient, rest)
	case prim.Not:
		return 1 - a
	case prim.And:
		return a & b
	case prim.Or:
		return a | b
	}
	return onNumbers(f, a, b)
}

func onNumbers[T int64 | float64](f prim.Func, a, b T) T {
	switch f {
	case prim.Neg:
		return -a
	case prim.Abs:
		return max(a, -a)
	case prim.Sign:
		return when(a > 0, 1, when(a < 0, -1, a))
	case prim.Add:
		return a + b
	case prim.Sub:
		return a - b
	case prim.Mul:
		return a * b
	case prim.Max:
		return max(a, b)
	case prim.Min:
		return min(a, b)
	case prim.Equal, prim.Less, prim.LessEqual:
		return when[T](a == b && f != prim.Less || a < b && f != prim.Equal, 1, 0)
	}
	panic("the reference lacks the function " + f.Name())
}

var limits = map[prim.DType][2]int64{
	prim.Int32: {math.MinInt32, math.MaxInt32}, prim.Int64: {math.MinInt64, math.MaxInt64}, prim.Uint8: {0, math.MaxUint8},
}

func defineCast(x, out *prim.Array) {
	for i := range x.Size() {
		switch v := x.Float64(i); {
		case out.DType() == prim.Bool:
			store(out, i, when(v != 0, 1.0, 0))
		case x.DType() != prim.Float32:
			storeInteger(out, i, integer(x, i))
		case out.DType() == prim.Float32:
			store(out, i, v)
		case !math.IsNaN(v):
			whole, _ := big.NewFloat(v).Int64() // which saturates
			storeInteger(out, i, min(max(whole, limits[out.DType()][0]), limits[out.DType()][1]))
		}
	}
}

// defineRandom fixes the bits, so that a seed gives the same dropout on every device. The seed, the step, the
// stream and the index's upper half go through SplitMix64, and key a triple32 hash of the lower half.
func defineRandom(op prim.Random, key []int64, out *prim.Array) {
	first := int64(0)
	if op.PerRow && key[prim.RandomRows] > 0 {
		first = key[prim.RandomFirstRow] * int64(out.Size()) / key[prim.RandomRows]
	}
	for i := range out.Size() {
		index, state := uint64(first)+uint64(i), uint64(0)
		for _, word := range []uint64{uint64(key[prim.RandomSeed]), uint64(key[prim.RandomStep]), op.Stream, index >> 32} {
			state = state ^ word + 0x9e3779b97f4a7c15
			state = (state ^ state>>30) * 0xbf58476d1ce4e5b9
			state = (state ^ state>>27) * 0x94d049bb133111eb
			state ^= state >> 31
		}
		hash := uint32(index + state)
		hash = (hash^hash>>17)*0xed5ad4bb ^ uint32(state>>32)
		hash = (hash ^ hash>>11) * 0xac4c1b51
		hash = (hash ^ hash>>15) * 0x31848bab
		store(out, i, (float64((hash^hash>>14)>>9)+0.5)/(1<<23))
	}
}
