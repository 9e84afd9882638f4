package main

import (
	"github.com/argali-ml/argali/tools/asm/neon/a64"
	"github.com/argali-ml/argali/tools/asm/series"
)

func winograd() {
	arithmetic := series.Arithmetic[value]{
		Add:    func(a, b value) value { return apply(a64.FADD, a, b) },
		Sub:    func(a, b value) value { return apply(a64.FSUB, a, b) },
		Scaled: func(x value, factor float64) value { return apply(a64.FMUL, x, number(factor)) },
		ScaledPlus: func(x value, factor float64, y value) value {
			return apply(a64.ORR, y, y).set(a64.FMLA, x, number(factor))
		},
	}
	for _, t := range arithmetic.Winograd() {
		function(t.Name, "dst, src, zeros []float32, width, count, dstStride, srcStride, dstStep, srcStep, first, stop int", func() { transform(t) })
	}
}

func transform(t series.Transform[value]) {
	next, srcStride, first, stop := base("src"), inBytes(argument("srcStride")), argument("first"), argument("stop")
	lines := make([]a64.General, t.Inputs)
	for i := range lines {
		lines[i] = base("zeros")
		a64.If(first, "<=", i, func() {
			a64.If(stop, ">=", i+1, func() { a64.Op("MOVD", next, lines[i]) })
			a64.Add(srcStride, next)
		})
	}
	dst, dstStride, width := base("dst"), inBytes(argument("dstStride")), argument("width")
	// The pointers pass a group's floats, so these are what is left of the steps.
	dstGap, srcGap := inBytes(a64.Result("SUB", width, argument("dstStep"))), inBytes(a64.Result("SUB", width, argument("srcStep")))
	a64.Repeat(argument("count"), func() {
		cover(a64.Get(width), []int{1}, func(s strip) {
			in, to := make([]value, len(lines)), a64.Get(dst)
			for i, line := range lines {
				in[i] = s.load(line)
			}
			t.Formulas(in, func(results ...value) {
				for _, result := range results {
					s.store(result, to)
					a64.Add(dstStride, to)
				}
			})
			s.pass(append(lines, dst)...)
		})
		a64.Add(dstGap, dst)
		a64.Add(srcGap, lines...)
	})
}
