package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const windowArguments = "taps []int, count, step, channels int"

func pooling() {
	function("poolMax", "dst, x []float32, "+windowArguments, func() {
		overWindows("dst", func(s strip, _, dst reg.Register, best value) { s.store(best, at(dst)) })
	})
	scatter("poolSet", func(s strip, share value, m operand.Mem) { s.store(share, m) })
	scatter("poolAdd", func(s strip, share value, m operand.Mem) { s.store(add(share, s.read(m)), m) })
}

// overWindows calls body for each strip of each window's channels, with where it starts in x and
// in the slice of one place a window, and with the greatest values in it.
func overWindows(pooled string, body func(s strip, x, pooled reg.Register, best value)) {
	window, results := base("x"), base(pooled)
	countDown(integer("count"), 1, func() {
		x, result := copyOf(window), copyOf(results)
		strips(integer("channels"), []int{4, 1}, func(s strip) {
			best := number(math.Inf(-1)).copies(s.vectors)
			overTaps(func(tap reg.Register) { foldStrip(s, best, indexed(x, tap, 4), maxInto) })
			body(s, x, result, best)
			s.advance(x, result)
		})
		build.ADDQ(distance("step"), window)
		build.ADDQ(distance("channels"), results)
	})
}

func overTaps(body func(tap reg.Register)) {
	taps := base("taps")
	countDown(length("taps"), 1, func() {
		body(copyOf(at(taps)))
		build.ADDQ(operand.U8(8), taps)
	})
}

// scatter hands each place its share of y. The first greatest place takes all and leaves zero.
func scatter(name string, write func(s strip, share value, m operand.Mem)) {
	function(name, "dst, x, y []float32, "+windowArguments, func() {
		apart := base("dst")
		build.SUBQ(base("x"), apart)
		overWindows("y", func(s strip, x, y reg.Register, best value) {
			left, dst := s.load(at(y)), copyOf(x)
			build.ADDQ(apart, dst)
			overTaps(func(tap reg.Register) {
				s.each(func(one strip, i int) {
					v := one.load(indexed(x, tap, 4).Offset(i * vectorBytes))
					wins := compare(v, equal, best[i:i+1]).or(isNaN(v))
					write(one, only(wins, left[i:i+1]), indexed(dst, tap, 4).Offset(i*vectorBytes))
					left[i : i+1].erase(wins)
				})
			})
		})
	})
}
