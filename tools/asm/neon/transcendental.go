package main

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
	"github.com/argali-ml/argali/tools/asm/series"
)

// transcendentals lean on FMAX and FMIN passing a NaN on, and on subnormal numbers costing no more
// than others. Each may overwrite its operand.
func transcendentals() {
	unary("exp", exp)
	unary("expm1", expm1)
	unary("sigmoid", sigmoid)
	unary("tanh", tanh)
	unary("erf", erf)
	// The registers hold only half as many of these.
	elementwise("log", 1, wide/2, func(x []value) value { return logarithm(x[0]) })
	elementwise("log1p", 1, wide/2, func(x []value) value { return log1p(x[0]) })
}

// fractionBits is where the exponent of a float starts.
const fractionBits = 23

// horner evaluates a polynomial. An FMLA overwrites its addend, so each coefficient is loaded anew.
func horner(coefficients []float64, x value) value {
	last := len(coefficients) - 1
	sum := number(coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = copies(c, len(x)).set(a64.FMLA, sum, x)
	}
	return sum
}

func (v value) within(low, high float64) value {
	return v.update(a64.FMAX, number(low)).update(a64.FMIN, number(high))
}

// exponential is the number (1 + excess) * 2^n, with n in the low bits of exponent.
type exponential struct{ excess, exponent value }

// reduce finds the exponential of x, which it overwrites.
func reduce(x value) exponential {
	exponent := copies(series.Rounder, len(x)).set(a64.FMLA, x, number(math.Log2E))
	n := apply(a64.FSUB, exponent, number(series.Rounder))
	x.set(a64.FMLS, n, number(series.Ln2High)).set(a64.FMLS, n, number(series.Ln2Low))
	return exponential{x.set(a64.FMLA, horner(series.Exp, x), apply(a64.FMUL, x, x)), exponent}
}

// scaled returns factor * 2^n, which must be a normal float.
func scaled(factor float64, exponent value) value {
	return apply(a64.SHL(fractionBits), exponent).update(a64.ADD, number(factor))
}

// timesPlus returns factor * e + addend, where factor is a power of two.
func (e exponential) timesPlus(factor, addend float64) value {
	scale := scaled(factor, e.exponent)
	return apply(a64.FADD, scale, number(addend)).set(a64.FMLA, e.excess, scale)
}

// exp multiplies by each half of the power in turn, since the whole may not be a normal float.
func exp(x value) value {
	e := reduce(x.within(series.ExpLowest, series.ExpHighest))
	half := apply(a64.SSHR(1), e.exponent)
	y := scaled(1, half)
	return y.set(a64.FMLA, e.excess, y).update(a64.FMUL, scaled(1, e.exponent.update(a64.SUB, half)))
}

// expm1 doubles half of its result, as 2^n may overflow. The halving would cost the tiniest x a bit.
func expm1(x value) value {
	y := reduce(apply(a64.FMAX, x, number(-20)).update(a64.FMIN, number(series.ExpHighest))).timesPlus(0.5, -0.5)
	return y.update(a64.FADD, y).replace(apply(a64.FACGT, number(0x1p-25), x), x)
}

// sigmoid takes the exponential of -|x|, which cannot overflow.
func sigmoid(x value) value {
	negative := apply(a64.FCMLTZero, x)
	e := exp(x.update(a64.ORR, signBit()))
	denominator := apply(a64.FADD, e, number(1))
	return e.keep(negative, number(1)).update(a64.FDIV, denominator)
}

// tanh divides expm1(2|x|) by 2 more than that, and is 1 from 10 on.
func tanh(x value) value {
	t := reduce(apply(a64.FADD, x, x).update(a64.FABS).update(a64.FMIN, number(20))).timesPlus(1, -1)
	return t.update(a64.FDIV, apply(a64.FADD, t, number(2))).replace(signBit(), x)
}

// logarithm takes a power of two out of x that leaves it near 1. A subnormal x is first made normal
// by reading its bits as an integer, which multiplies it by 2^149.
func logarithm(x value) value {
	normal := apply(a64.FCMGE, x, number(0x1p-126))
	f := apply(a64.SCVTF, x).replace(normal, x)
	n := apply(a64.SUB, f, number(math.Sqrt2/2)).update(a64.SSHR(fractionBits))
	f.update(a64.SUB, apply(a64.SHL(fractionBits), n)).update(a64.FSUB, number(1))
	n.update(a64.SUB, normal.set(a64.BIC, word(149), normal)).update(a64.SCVTF)

	curve := horner(series.Log, f)
	y := apply(a64.FMUL, n, number(series.Ln2Low)).set(a64.FMLA, curve, apply(a64.FMUL, f, f))
	y.update(a64.FADD, f).set(a64.FMLA, n, number(series.Ln2High))

	infinity := math.Inf(1)
	y.keep(apply(a64.FCMGT, number(infinity), x), x).replace(isZero(x), number(-infinity))
	// A mask of ones is a NaN.
	return y.update(a64.ORR, x.update(a64.FCMLTZero))
}

// log1p adds the slope of the logarithm times what 1 + x lost, unless that is 0/0 or has infinities.
func log1p(x value) value {
	rounded := apply(a64.FADD, x, number(1))
	x.update(a64.FSUB, apply(a64.FSUB, rounded, number(1))).update(a64.FDIV, rounded)
	x.update(a64.AND, isNumber(x))
	return logarithm(rounded).update(a64.FADD, x)
}

// erf computes both of its series, and chooses by whether |x| is below 1.
func erf(x value) value {
	distance := apply(a64.FABS, x).within(1, 4).update(a64.FSUB, number(1))
	y := reduce(horner(series.LogErfc, distance)).timesPlus(-1, 1).replace(signBit(), x)
	ratio := horner(series.Erf, apply(a64.FMUL, x, x))
	near := apply(a64.FACGT, number(1), x)
	return y.replace(near, x.set(a64.FMLA, ratio, x))
}
