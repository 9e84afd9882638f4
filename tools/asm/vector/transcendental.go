package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"

	"github.com/argali-ml/argali/tools/asm/series"
)

// transcendentals lists each function with as many vectors a turn as the registers hold.
var transcendentals = []struct {
	name    string
	vectors int
	compute func(value) value
}{
	{"exp", 2, exp}, {"expm1", 2, expm1}, {"sigmoid", 2, sigmoid}, {"tanh", 2, tanh},
	{"log", 2, log}, {"log1p", 2, log1p}, {"erf", 2, erf},
}

const mantissaBits = 23

// clamp passes a NaN on.
func clamp(x value, low, high float64) value { return lesser(number(high), greater(number(low), x)) }

// splitExp returns q and n, an integer in the low bits, for which exp(x) = (1 + q) * 2^n.
func splitExp(x value) (q, n value) {
	n = number(series.Rounder).copies(len(x)).plusTimes(x, number(math.Log2E))
	whole := sub(n, number(series.Rounder))
	r := x.copies(len(x)).plusTimes(whole, number(-series.Ln2High)).plusTimes(whole, number(-series.Ln2Low))
	square := mul(r, r)
	return polynomial(r, series.Exp...).timesPlus(square, r), n
}

// power returns 2^(n + more) for the integer in the low nine bits of n. It must be a normal float.
func power(n value, more int) value {
	return addInts(shift(build.VPSLLD, n, mantissaBits), number(math.Ldexp(1, more)))
}

// exp scales in two steps, which reaches both subnormal results and infinity. Lanes that vanish are
// multiplied by 0 instead, since an underflow is slow on some processors.
func exp(x value) value {
	vanishes := compare(x, less, number(series.ExpLowest))
	q, n := splitExp(clamp(x, series.ExpLowest, series.ExpHighest))
	half := shift(build.VPSRAD, n, 1)
	first, second := power(half, 0), without(vanishes, power(subInts(n, half), 0))
	return mul(q.timesPlus(first, first), second)
}

// expm1 works on half of its result, because 2^n itself may overflow. That would cost a subnormal
// x a bit, but a tiny x is its own result.
func expm1(x value) value {
	q, n := splitExp(clamp(x, -20, series.ExpHighest))
	scale := power(n, -1)
	half := q.timesPlus(scale, sub(scale, number(0.5)))
	return where(compare(abs(x), less, number(0x1p-25)), x, add(half, half))
}

func sigmoid(x value) value {
	small := exp(or(x, bits(signBit)))
	return div(where(signed(x), small, number(1)), add(small, number(1)))
}

// tanh is t / (t + 2) for t = expm1(2|x|), which cancels nowhere.
func tanh(x value) value {
	size := lesser(number(10), abs(x))
	q, n := splitExp(add(size, size))
	scale := power(n, 0)
	t := q.timesPlus(scale, sub(scale, number(1)))
	return withSign(div(t, add(t, number(2))), x)
}

// log splits x into (1 + f) * 2^n, with 1 + f between the square roots of a half and of two.
func log(x value) value {
	subnormal := compare(x, less, number(0x1p-126))
	normal := where(subnormal, mul(x, number(1<<mantissaBits)), x)
	exponent := shift(build.VPSRAD, subInts(normal, number(math.Sqrt2/2)), mantissaBits)
	f := sub(subInts(normal, shift(build.VPSLLD, exponent, mantissaBits)), number(1))
	n := sub(unary(build.VCVTDQ2PS, exponent), only(subnormal, number(mantissaBits)))
	y := polynomial(f, series.Log...)
	y = add(y.timesPlus(mul(f, f), mul(n, number(series.Ln2Low))), f).plusTimes(n, number(series.Ln2High))

	y = where(compare(x, notLess, number(math.Inf(1))), x, y)
	y = where(compare(x, equal, zero()), number(math.Inf(-1)), y)
	return y.spoil(compare(x, less, zero()))
}

// log1p makes up, to first order, for what 1 + x rounds away.
func log1p(x value) value {
	sum := add(x, number(1))
	correction := div(sub(x, sub(sum, number(1))), sum)
	correction = without(isNaN(correction), correction)
	return add(log(sum), correction)
}

// erf is an odd polynomial below 1. Above, the logarithm of its complement is a polynomial, and
// from 4 on it rounds to 1.
func erf(x value) value {
	beyond := sub(clamp(abs(x), 1, 4), number(1))
	q, n := splitExp(polynomial(beyond, series.LogErfc...))
	scale := power(n, 0)
	large := withSign(sub(number(1), q.timesPlus(scale, scale)), x)
	square := mul(x, x)
	small := polynomial(square, series.Erf...)
	return where(compare(square, less, number(1)), small.timesPlus(x, x), large)
}
