package main

import (
	"math"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

// fold combines two vectors lane by lane, or the neighbouring lanes of each.
type fold struct {
	name            string
	identity        float64
	lanes, adjacent a64.Instruction
}

// foldWidth is the number of vectors that are folded side by side.
const foldWidth = 8

func folds() {
	for _, f := range []fold{
		{"sum", 0, a64.FADD, a64.FADDP},
		{"max", math.Inf(-1), a64.FMAX, a64.FMAXP},
		{"min", math.Inf(1), a64.FMIN, a64.FMINP},
	} {
		function(f.name+"Rows", "dst, src []float32, width int", f.rows)
		function(f.name+"Columns", "dst, src []float32, rows, stride int", f.columns)
	}
}

func (f fold) rows() {
	dst, src := base("dst"), base("src")
	take := func(s strip, into value) func() {
		return func() {
			into.update(f.lanes, s.load(src))
			s.pass(src)
		}
	}
	a64.Repeat(length("dst"), func() {
		left, total := argument("width"), copies(f.identity, 1)
		a64.If(left, ">=", foldWidth*lanes, func() {
			parts := copies(f.identity, foldWidth)
			a64.CountDown(left, foldWidth*lanes, take(vectors(foldWidth), parts))
			for len(parts) > 1 {
				parts = pairwise(f.lanes, parts)
			}
			total.update(f.lanes, parts)
		})
		a64.CountDown(left, lanes, take(vectors(1), total))
		total.update(f.adjacent, total).update(f.adjacent, total)
		// From here on only the first lane counts.
		first := strip{oneFloat}
		a64.Repeat(left, take(first, total))
		first.store(total, dst)
		first.pass(dst)
	})
}

func (f fold) columns() {
	dst, src, stride := base("dst"), base("src"), inBytes(argument("stride"))
	further := a64.Result("SUB", a64.Imm(1), argument("rows"))
	cover(length("dst"), []int{foldWidth, 4, 2, 1}, func(s strip) {
		row, total := a64.Get(src), s.load(src)
		a64.Repeat(a64.Get(further), func() {
			a64.Add(stride, row)
			total.update(f.lanes, s.load(row))
		})
		s.store(total, dst)
		s.pass(dst, src)
	})
}
