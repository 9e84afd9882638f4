package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func compounds() {
	elementwise("gelu", 1, 2, func(v []value) value {
		below, _ := normal(v[0])
		return mul(below, v[0])
	})
	elementwise("geluGradient", 2, 2, func(v []value) value {
		below, bell := normal(v[0])
		return mul(below.plusTimes(mul(bell, v[0]), number(1/math.Sqrt(2*math.Pi))), v[1])
	})
	adam()
	softmax()
	softmaxGradient()
}

// decay is exp for an x that is not positive. It gives 0 where the result would be subnormal.
func decay(x value) value {
	const lowest = -87
	vanishes := compare(x, less, number(lowest))
	q, n := splitExp(greater(number(lowest), x))
	scale := without(vanishes, power(n, 0))
	return q.timesPlus(scale, scale)
}

// normal returns the standard normal distribution function, and exp(-x*x/2). Its tail is that bell
// times a polynomial, to within 7.5e-8 (Abramowitz and Stegun, 26.2.17).
func normal(x value) (below, bell value) {
	bell = decay(mul(mul(x, number(-0.5)), x))
	t := div(number(1), number(1).copies(len(x)).plusTimes(abs(x), number(0.2316419)))
	terms := []float64{0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429}
	for i := range terms {
		terms[i] /= math.Sqrt(2 * math.Pi)
	}
	tail := mul(mul(polynomial(t, terms...), t), bell)
	return where(signed(x), tail, sub(number(1), tail)), bell
}

// adam follows the steps that the same chain takes one at a time, so it rounds as they do.
func adam() {
	const signature = "to, from *[3][]float32, gradient []float32, factors *[4]float32"
	function("adam", signature, func() {
		var to, from [3]reg.Register
		for i := range to {
			to[i] = build.Load(build.Dereference(build.Param("to")).Index(i).Base(), build.GP64())
			from[i] = build.Load(build.Dereference(build.Param("from")).Index(i).Base(), build.GP64())
		}
		gradient, factors, offset := base("gradient"), integer("factors"), build.GP64()
		factor := func(i int) value { return unary(build.VBROADCASTSS, value{at(factors).Offset(4 * i)}) }
		momentumShare, velocityShare, rate, epsilon := factor(0), factor(1), factor(2), factor(3)
		build.XORQ(offset, offset)
		strips(length("gradient"), []int{1}, func(s strip) {
			load := func(array reg.Register) value { return s.load(indexed(array, offset, 1)) }
			g, weight, momentum, velocity := load(gradient), load(from[0]), load(from[1]), load(from[2])
			momentum.plusTimes(sub(g, momentum), momentumShare)
			velocity.plusTimes(sub(mul(g, g), velocity), velocityShare)
			weight = sub(weight, div(mul(momentum, rate), add(unary(build.VSQRTPS, velocity), epsilon)))
			for i, result := range []value{weight, momentum, velocity} {
				s.store(result, indexed(to[i], offset, 1))
			}
			s.advance(offset)
		})
	})
}

const rowArguments = "rows, width, pitch int, scale float32"

// overRows calls body for each row. Its along calls do for the strips of the row, with their offset.
func overRows(pointers []reg.Register, body func(scale value, along func(do func(s strip, offset reg.Register)))) {
	scale := fresh(1)
	build.VBROADCASTSS(build.Load(build.Param("scale"), build.XMM()), scale[0])
	countDown(integer("rows"), 1, func() {
		body(scale, func(do func(strip, reg.Register)) {
			offset := build.GP64()
			build.XORQ(offset, offset)
			strips(integer("width"), []int{2, 1}, func(s strip) {
				do(s, offset)
				s.advance(offset)
			})
		})
		for _, p := range pointers {
			build.ADDQ(distance("pitch"), p)
		}
	})
}

// everywhere folds two vectors, and returns the result in every lane.
func everywhere(pair value, fold folder) value {
	all := fresh(1)
	build.VBROADCASTSS(foldLanes(fold(pair[:1], pair[1:]), fold), all[0])
	return all
}

func softmax() {
	// A NaN need not win here, since it spoils the sum.
	greatest := func(accumulator, x value) value { return instruction(build.VMAXPS).into(accumulator, accumulator, x) }
	lowest := func() value { return number(math.Inf(-1)) }
	function("softmax", "x []float32, "+rowArguments, func() {
		x := base("x")
		overRows([]reg.Register{x}, func(scale value, along func(func(strip, reg.Register))) {
			// Lanes beyond the row count as the lowest number.
			load := func(s strip, offset reg.Register) value {
				if s.mask != nil {
					return where(mask{s.mask}, s.load(indexed(x, offset, 1)), lowest())
				}
				return s.load(indexed(x, offset, 1))
			}
			tops := lowest().copies(2)
			along(func(s strip, offset reg.Register) { greatest(tops[:s.vectors], load(s, offset)) })
			top, sums := everywhere(tops, greatest), zero().copies(2)
			along(func(s strip, offset reg.Register) {
				weights := decay(mul(sub(load(s, offset), top), scale))
				s.store(weights, indexed(x, offset, 1))
				sumInto(sums[:s.vectors], weights)
			})
			share := div(number(1), everywhere(sums, sumInto))
			along(func(s strip, offset reg.Register) {
				s.store(mul(share, s.read(indexed(x, offset, 1))), indexed(x, offset, 1))
			})
		})
	})
}

func softmaxGradient() {
	function("softmaxGradient", "d, weights []float32, "+rowArguments, func() {
		d, weights := base("d"), base("weights")
		place := func(row, offset reg.Register) operand.Mem { return indexed(row, offset, 1) }
		overRows([]reg.Register{d, weights}, func(scale value, along func(func(strip, reg.Register))) {
			sums := zero().copies(2)
			along(func(s strip, offset reg.Register) {
				sums[:s.vectors].plusTimes(s.read(place(d, offset)), s.read(place(weights, offset)))
			})
			mean := everywhere(sums, sumInto)
			along(func(s strip, offset reg.Register) {
				s.store(mul(mul(sub(s.read(place(d, offset)), mean), scale), s.read(place(weights, offset))), place(d, offset))
			})
		})
	})
}
