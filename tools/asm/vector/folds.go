package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func folds() {
	for _, f := range []struct {
		name     string
		identity float64
		fold     folder
	}{{"sum", 0, sumInto}, {"max", math.Inf(-1), maxInto}, {"min", math.Inf(1), minInto}} {
		foldRows(f.name+"Rows", f.identity, f.fold)
		foldColumns(f.name+"Columns", f.fold)
	}
}

// foldStrip folds the strip at m into an accumulator of as many vectors.
func foldStrip(s strip, accumulator value, m operand.Mem, fold folder) {
	s.each(func(one strip, i int) { fold(accumulator[i:i+1], one.load(m.Offset(i*vectorBytes))) })
}

func foldRows(name string, identity float64, fold folder) {
	const together = 4
	function(name, "dst, src []float32, width int", func() {
		dst, src, rows, width := base("dst"), base("src"), length("dst"), integer("width")
		rest := copyOf(width)
		build.ANDQ(operand.U8(lanes-1), rest)
		tail := strip{1, firstLanes(rest)}
		padding := without(mask{tail.mask}, number(identity))
		countDown(rows, 1, func() {
			count, total := copyOf(width), number(identity).copies(1)
			build.CMPQ(count, operand.U8(together*lanes))
			unless(build.JL, func() {
				parts := number(identity).copies(together)
				foldWhole(strip{vectors: together}, parts, src, count, fold)
				fold(total, fold(parts[:2], parts[2:])[:1])
				fold(total, parts[1:2])
			})
			foldWhole(strip{vectors: 1}, total, src, count, fold)
			build.TESTQ(rest, rest)
			unless(build.JZ, func() {
				fold(total, or(tail.load(at(src)), padding))
				build.LEAQ(indexed(src, rest, 4), src)
			})
			build.VMOVSS(foldLanes(total, fold), at(dst))
			build.ADDQ(operand.U8(4), dst)
		})
	})
}

// foldWhole folds as many strips of a row as count still has.
func foldWhole(s strip, accumulator value, src, count reg.Register, fold folder) {
	countDown(count, s.vectors*lanes, func() {
		foldStrip(s, accumulator, at(src), fold)
		s.advance(src)
	})
}

// foldLanes returns a register whose first lane is the fold of all.
func foldLanes(v value, fold folder) operand.Op {
	other := fresh(1)
	orders := []uint8{0b01001110, 0b10110001}
	if *wide {
		for _, order := range orders {
			build.VSHUFF32X4(operand.U8(order), v[0], v[0], other[0])
			fold(v, other)
		}
	} else {
		build.VPERM2F128(operand.U8(1), v[0], v[0], other[0])
		fold(v, other)
	}
	for _, order := range orders {
		build.VPERMILPS(operand.U8(order), v[0], other[0])
		fold(v, other)
	}
	return low(v[0])
}

func low(vector operand.Op) operand.Op { return vector.(reg.Vec).AsX() }

func foldColumns(name string, fold folder) {
	function(name, "dst, src []float32, rows, stride int", func() {
		dst, src, rows, stride := base("dst"), base("src"), integer("rows"), distance("stride")
		build.DECQ(rows)
		strips(length("dst"), []int{8, 4, 2, 1}, func(s strip) {
			row, total := copyOf(src), s.load(at(src))
			countDown(copyOf(rows), 1, func() {
				build.ADDQ(stride, row)
				foldStrip(s, total, at(row), fold)
			})
			s.store(total, at(dst))
			s.advance(dst, src)
		})
	})
}
