package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An AVX-512 tile computes faster than the processor fetches by itself, so it asks for what comes
// next. Many lines at once would hold up its own reads, so it asks every stepsApart steps of depth,
// in which a row of A moves on by a line.
const stepsApart = panelWidth

// ahead is the places on the stack that say what to ask for.
type ahead struct {
	// nextA is the bytes from the rows of A to those below. It is 0 after the first tile.
	nextA operand.Mem
	// startOfC is the tile's column in C, and the entries of cRows from rowOfC up to endOfC are still to come.
	startOfC, rowOfC, endOfC operand.Mem
}

// busy reports whether a tile has enough sums to be bound by arithmetic.
func (k kernel) busy(t tile) bool { return !k.lanes && t.height > tileHeight/2 }

func (k kernel) fetches(t tile) bool { return k.busy(t) && t.width > 1 }

// fetchC leaves the tile's part of C to fetchAhead, or asks for all of it if that will not get to it.
func (k kernel) fetchC(t tile) {
	if !k.fetches(t) {
		return
	}
	k.pointAtC()
	later := k.label("later")
	if !t.masked {
		k.MOVQ(c, k.startOfC)
		k.MOVQ(table, k.rowOfC)
		k.LEAQ(at(table, t.height*intBytes), offset)
		k.MOVQ(offset, k.endOfC)
		k.CMPQ(field("aStep"), number(0))
		k.unless(k.JE, func() {
			k.CMPQ(length("aColumns"), number(tileHeight*stepsApart))
			k.JGE(later)
		})
		k.MOVQ(offset, k.rowOfC)
	}
	k.eachPlace(t, c, func(_ int, place operand.Mem, _ reg.Register) { k.PREFETCHT0(place) })
	k.place(later)
}

// fetchAhead is emitted at the top of an inner loop.
func (k kernel) fetchAhead(t tile, aStep int) {
	switch {
	case !k.fetches(t):
	case k.wide:
		k.fetchRows(t, aStep)
	default:
		k.PREFETCHT1(at(cursor, 0))
		k.ADDQ(field("aheadPace"), cursor)
	}
}

// fetchRows asks now and then for a line of each of the next rows of A, and for a row of C. It
// overwrites table.
func (k kernel) fetchRows(t tile, aStep int) {
	done := k.label("fetched")
	k.TESTQ(number((stepsApart-1)*aStep), offset)
	k.JNE(done)
	if aStep == 1 {
		k.MOVQ(k.nextA, table)
		k.LEAQ(element(table, offset), table)
		for _, row := range rowsOfA[:t.height] {
			k.PREFETCHT1(at(row, 0).Idx(table, 1))
		}
	}
	k.MOVQ(k.rowOfC, table)
	k.CMPQ(table, k.endOfC)
	k.JE(done)
	k.ADDQ(number(intBytes), k.rowOfC)
	k.MOVQ(at(table, 0), table)
	k.SHLQ(operand.U8(2), table)
	k.ADDQ(k.startOfC, table)
	for v := range t.width {
		k.PREFETCHT0(at(table, k.span(v)))
	}
	k.place(done)
}
