package main

import (
	"math"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

func pooling() {
	function("poolMax", "dst, x []float32, w *Windows", func() {
		eachWindow(base("dst"), func(w window) { w.store(w.greatest, w.pooled) })
	})
	route("poolSet", func(_ strip, share value, _ a64.General) value { return share })
	route("poolAdd", func(s strip, share value, place a64.General) value { return share.update(a64.FADD, s.load(place)) })
}

// window is a strip of the channels of one of a vector.Windows.
type window struct {
	strip
	windows structure
	// x is where the strip starts in the image, and pooled where it does among the results.
	x, pooled a64.General
	greatest  value
}

func eachWindow(pooled a64.General, body func(window)) {
	windows, origin := structure{argument("w"), "Windows"}, base("x")
	step := inBytes(windows.get("Step"))
	a64.Repeat(windows.get("Count"), func() {
		x := a64.Get(origin)
		cover(windows.get("Channels"), wideThenNarrow, func(s strip) {
			w := window{s, windows, x, pooled, copies(math.Inf(-1), len(s))}
			w.eachTap(func(place a64.General) { w.greatest.update(a64.FMAX, s.load(place)) })
			body(w)
			s.pass(x, pooled)
		})
		a64.Add(step, origin)
	})
}

func (w window) eachTap(body func(place a64.General)) {
	taps := w.windows.get("Taps")
	a64.Repeat(w.windows.length("Taps"), func() { body(element(w.x, a64.Result("MOVD.P", a64.At(taps, intBytes)))) })
}

// route writes to each place of dst what result makes of its share of y. That is all of y for the
// first place that is greatest or a NaN, and zero for the others.
func route(name string, result func(s strip, share value, place a64.General) value) {
	function(name, "dst, x, y []float32, w *Windows", func() {
		toDst := a64.Result("SUB", base("x"), base("dst"))
		eachWindow(base("y"), func(w window) {
			unclaimed := w.load(w.pooled)
			w.eachTap(func(place a64.General) {
				x := w.load(place)
				claims := apply(a64.FCMEQ, x, w.greatest).update(a64.ORN, isNumber(x))
				a64.Add(toDst, place)
				w.store(result(w.strip, apply(a64.AND, unclaimed, claims), place), place)
				unclaimed.update(a64.BIC, claims)
			})
		})
	})
}
