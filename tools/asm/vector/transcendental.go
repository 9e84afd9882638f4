package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
)

// transcendentals lists each function with as many vectors a turn as the registers hold. The
// polynomials are minimax fits whose error is under a quarter of an ulp of the result.
var transcendentals = []struct {
	name    string
	vectors int
	compute func(value) value
}{
	{"exp", 2, exp}, {"expm1", 2, expm1}, {"sigmoid", 2, sigmoid}, {"tanh", 2, tanh},
	{"log", 2, log}, {"log1p", 2, log1p}, {"erf", 2, erf},
}

const (
	// ln2High has so few bits that its product with any exponent is exact.
	ln2High = 0.693359375
	ln2Low  = math.Ln2 - ln2High
	// rounder, added to a small float, leaves the nearest integer in the low bits.
	rounder = 0x1.8p23

	mantissaBits = 23
	// Beyond these, exp rounds to 0 and overflows.
	expLowest, expHighest = -104, 89
)

// clamp passes a NaN on.
func clamp(x value, low, high float64) value { return lesser(number(high), greater(number(low), x)) }

// splitExp returns q and n, an integer in the low bits, for which exp(x) = (1 + q) * 2^n.
func splitExp(x value) (q, n value) {
	n = number(rounder).copies(len(x)).plusTimes(x, number(math.Log2E))
	whole := sub(n, number(rounder))
	r := x.copies(len(x)).plusTimes(whole, number(-ln2High)).plusTimes(whole, number(-ln2Low))
	square := mul(r, r)
	return polynomial(r, 0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646).timesPlus(square, r), n
}

// power returns 2^(n + more) for the integer in the low nine bits of n. It must be a normal float.
func power(n value, more int) value {
	return addInts(shift(build.VPSLLD, n, mantissaBits), number(math.Ldexp(1, more)))
}

// exp scales in two steps, which reaches both subnormal results and infinity. Lanes that vanish are
// multiplied by 0 instead, since an underflow is slow on some processors.
func exp(x value) value {
	vanishes := compare(x, less, number(expLowest))
	q, n := splitExp(clamp(x, expLowest, expHighest))
	half := shift(build.VPSRAD, n, 1)
	first, second := power(half, 0), without(vanishes, power(subInts(n, half), 0))
	return mul(q.timesPlus(first, first), second)
}

// expm1 works on half of its result, because 2^n itself may overflow. That would cost a subnormal
// x a bit, but a tiny x is its own result.
func expm1(x value) value {
	q, n := splitExp(clamp(x, -20, expHighest))
	scale := power(n, -1)
	half := q.timesPlus(scale, sub(scale, number(0.5)))
	return where(compare(abs(x), less, number(0x1p-25)), x, add(half, half))
}

func sigmoid(x value) value {
	small := exp(or(x, bits(signBit)))
	return div(where(x, small, number(1)), add(small, number(1)))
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
	n := sub(unary(build.VCVTDQ2PS, exponent), and(subnormal, number(mantissaBits)))
	y := polynomial(f, -0.49999988, 0.33333325, -0.25001603, 0.20002007, -0.16608667, 0.14180936, -0.13245289, 0.12910962, -0.07624563)
	y = add(y.timesPlus(mul(f, f), mul(n, number(ln2Low))), f).plusTimes(n, number(ln2High))

	y = where(compare(x, notLess, number(math.Inf(1))), x, y)
	y = where(compare(x, equal, zero()), number(math.Inf(-1)), y)
	return or(y, compare(x, less, zero()))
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
	q, n := splitExp(polynomial(beyond, -1.8496056, -2.638963, -0.8431687, -0.041279305, 0.009484585, -0.0015062098, 9.700624e-05))
	scale := power(n, 0)
	large := withSign(sub(number(1), q.timesPlus(scale, scale)), x)
	square := mul(x, x)
	small := polynomial(square, 0.12837917, -0.3761263, 0.11283618, -0.026855126, 0.005190734, -0.00080307614, 7.920368e-05)
	return where(compare(square, less, number(1)), small.timesPlus(x, x), large)
}
