package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (k kernel) pointAtC() {
	k.pointAtRows("cRows")
	k.MOVQ(field("c"), c)
	k.LEAQ(element(c, column), c)
}

// eachPlace visits the sums in row-major order, with their places in a matrix laid out as C is.
func (k kernel) eachPlace(t tile, base reg.Register, do func(vector int, place operand.Mem, sum reg.Register)) {
	for i := range t.height {
		k.MOVQ(at(table, i*intBytes), offset)
		for v := range t.width {
			do(v, element(base, offset).Offset(k.span(v)), k.sum(t, i, v))
		}
	}
}

// ifGiven emits body for when a slice of the block is not nil, with pointer at the current column.
func (k kernel) ifGiven(slice string, pointer reg.Register, body func()) {
	k.MOVQ(field(slice), pointer)
	k.TESTQ(pointer, pointer)
	k.unless(k.JE, func() {
		k.LEAQ(element(pointer, column), pointer)
		body()
	})
}

func (k kernel) store(t tile) {
	add := func(v int, place operand.Mem, sum reg.Register) { k.VADDPS(k.source(t, v, place), sum, sum) }
	write := func(v int, place operand.Mem, sum reg.Register) {
		switch {
		case !t.partial(v):
			k.VMOVUPS(sum, place)
		case k.wide:
			k.VMOVUPS(sum, tailLanes, place)
		default:
			k.VMASKMOVPS(sum, mask, place)
		}
	}
	end := k.label("stored")
	k.pointAtC()
	k.ifGiven("bias", counter, func() {
		for v := range t.width {
			k.load(t, v, at(counter, k.span(v)), k.temporary)
			for i := range t.height {
				k.VADDPS(k.temporary, k.sum(t, i, v), k.sum(t, i, v))
			}
		}
	})
	k.CMPB(field("accumulate"), operand.U8(0))
	k.unless(k.JE, func() {
		k.MOVBQZX(field("relu"), offset)
		k.ORQ(field("gate"), offset)
		k.unless(k.JNE, func() {
			k.Comment("Each sum is written before the next is read, since rows may overlap.")
			k.eachPlace(t, c, func(v int, place operand.Mem, sum reg.Register) {
				add(v, place, sum)
				write(v, place, sum)
			})
			k.JMP(end)
		})
		k.eachPlace(t, c, add)
	})
	k.VXORPS(k.zero, k.zero, k.zero)
	k.CMPB(field("relu"), operand.U8(0))
	k.unless(k.JE, func() {
		// Of a NaN and a number, VMAXPS gives the operand that is written first.
		k.eachSum(t, func(sum reg.Register) { k.VMAXPS(sum, k.zero, sum) })
		k.CMPL(field("ceiling"), operand.U8(0))
		k.unless(k.JE, func() {
			k.VBROADCASTSS(field("ceiling"), k.temporary)
			k.eachSum(t, func(sum reg.Register) { k.VMINPS(sum, k.temporary, sum) })
		})
	})
	k.ifGiven("gate", gate, func() {
		k.eachPlace(t, gate, func(v int, place operand.Mem, sum reg.Register) {
			if k.wide {
				k.VCMPPS(operand.U8(lessThan), k.source(t, v, place), k.zero, openLanes)
				k.VMOVAPS_Z(sum, openLanes, sum)
				return
			}
			k.VCMPPS(operand.U8(lessThan), k.source(t, v, place), k.zero, k.temporary)
			k.VANDPS(k.temporary, sum, sum)
		})
	})
	k.eachPlace(t, c, write)
	k.place(end)
}
