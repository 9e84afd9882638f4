// Package series holds the numbers from which every instruction set computes the transcendental
// functions and Winograd's transforms. The polynomials start with their constant term. They are minimax fits whose error is
// under a quarter of an ulp of the result.
package series

import "math"

const (
	// Ln2High has so few bits that its product with any exponent is exact.
	Ln2High = 0.693359375
	// Ln2Low is the rest of the logarithm of 2.
	Ln2Low = math.Ln2 - Ln2High
	// Rounder leaves the nearest integer in the low bits when it is added to a small float.
	Rounder = 0x1.8p23
	// ExpLowest is where exp has rounded to 0.
	ExpLowest = -104
	// ExpHighest is where exp has overflowed.
	ExpHighest = 89
)

var (
	// Exp is (exp(r) - 1 - r) / r², for |r| up to half the logarithm of 2.
	Exp = []float64{0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646}
	// Log is (log(1+f) - f) / f², for 1+f between the square roots of a half and of two.
	Log = []float64{-0.49999988, 0.33333325, -0.25001603, 0.20002007, -0.16608667, 0.14180936, -0.13245289, 0.12910962, -0.07624563}
	// Erf is erf(x)/x - 1 as a polynomial in x², for |x| up to 1.
	Erf = []float64{0.12837917, -0.3761263, 0.11283618, -0.026855126, 0.005190734, -0.00080307614, 7.920368e-05}
	// LogErfc is log(1 - erf(x)) as a polynomial in x-1, for x from 1 to 4.
	LogErfc = []float64{-1.8496056, -2.638963, -0.8431687, -0.041279305, 0.009484585, -0.0015062098, 9.700624e-05}
)
