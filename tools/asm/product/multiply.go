package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	tileHeight = 6
	// unroll is the number of steps along the depth in one turn of the inner loop.
	unroll = 4
	// lessThan is the predicate of VCMPPS that is false for a NaN.
	lessThan = 0x11
)

var (
	arguments = reg.RDI
	rowsOfA   = []reg.Register{reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13}
	column    = reg.R14
	offset    = reg.RAX
	table     = reg.RBX
	counter   = reg.RCX

	// The inner loop and the store take turns with these two.
	b, bStride = reg.RSI, reg.RDX
	c, gate    = reg.RSI, reg.RDX

	// Y0 to Y11 hold the sums.
	temporary, zero, mask = reg.Y14, reg.Y13, reg.Y15
)

// kernel emits one function, which walks a block's tiles from left to right, then downwards.
type kernel struct {
	*generator
	lanes bool
	// These live on the stack.
	row, panel, tailMask operand.Mem
}

// tile is the part of C that is held in registers. If it is masked, its last vector is partial.
type tile struct {
	height, width int
	masked        bool
}

func (t tile) sum(row, vector int) reg.Register { return vectors[row*t.width+vector] }

func (t tile) partial(vector int) bool { return t.masked && vector == t.width-1 }

func (t tile) eachSum(do func(sum reg.Register)) {
	for _, sum := range vectors[:t.height*t.width] {
		do(sum)
	}
}

func (g *generator) multiply(name string, lanes bool) {
	if lanes {
		g.function(name, "computes a block whose lanes field is set.")
	} else {
		g.function(name, "computes a block whose lanes field is not set.")
	}
	g.takeBlock()
	k := kernel{g, lanes, g.AllocLocal(intBytes), g.AllocLocal(intBytes), g.AllocLocal(vectorBytes)}
	g.MOVQ(field("columns"), counter)
	g.ANDQ(number(vectorWidth-1), counter)
	g.loadMask(counter, offset, mask)
	g.VMOVUPS(mask, k.tailMask)
	g.MOVQ(number(0), k.row)

	next := g.label("nextRows")
	var heights [tileHeight + 1]operand.LabelRef
	for height := range heights {
		heights[height] = g.label("height")
	}
	g.place(next)
	g.MOVQ(length("aRows"), counter)
	g.SUBQ(k.row, counter)
	g.Comment("Fewer than four rows cannot hide the latency of an FMA, so 7 to 9 are halved.")
	g.CMPQ(counter, number(tileHeight+4))
	g.JGE(heights[tileHeight])
	g.CMPQ(counter, number(tileHeight))
	g.unless(g.JLE, func() {
		g.INCQ(counter)
		g.SHRQ(operand.U8(1), counter)
	})
	for height := range tileHeight {
		g.CMPQ(counter, number(height))
		g.JE(heights[height])
	}
	for height := tileHeight; height > 0; height-- {
		g.place(heights[height])
		k.rows(height)
		g.ADDQ(number(height), k.row)
		g.JMP(next)
	}
	g.place(heights[0])
	g.VZEROUPPER()
	g.RET()
}

// rows emits all the tiles of so many rows.
func (k kernel) rows(height int) {
	k.pointAtRows("aRows")
	k.MOVQ(field("a"), counter)
	for i, row := range rowsOfA[:height] {
		k.MOVQ(at(table, i*intBytes), offset)
		k.LEAQ(element(counter, offset), row)
	}
	k.MOVQ(field("b"), b)
	k.MOVQ(b, k.panel)
	k.XORQ(column, column)

	if !k.lanes && height <= tileHeight/2 {
		k.Comment("Where the panels of B lie side by side, few rows take several at once.")
		k.CMPQ(field("bPanel"), number(panelWidth))
		k.unless(k.JNE, func() {
			if height == 1 {
				k.wholeTiles(tile{height: height, width: 8})
			}
			k.wholeTiles(tile{height: height, width: 4})
		})
	}
	k.wholeTiles(tile{height: height, width: 2})

	end := k.label("endOfRows")
	k.TESTQ(counter, counter)
	k.JE(end)
	k.VMOVUPS(k.tailMask, mask)
	k.CMPQ(counter, number(vectorWidth))
	k.unless(k.JLE, func() {
		k.tile(tile{height, 2, true})
		k.JMP(end)
	})
	k.unless(k.JL, func() {
		k.tile(tile{height, 1, false})
		k.JMP(end)
	})
	k.tile(tile{height, 1, true})
	k.place(end)
}

// pointAtRows points table at the current row's entry in one of the block's tables.
func (k kernel) pointAtRows(name string) {
	k.MOVQ(k.row, table)
	k.SHLQ(operand.U8(3), table)
	k.ADDQ(field(name), table)
}

// wholeTiles emits as many tiles as fit, and leaves the number of remaining columns in counter.
func (k kernel) wholeTiles(t tile) {
	loop := k.label("nextTile")
	k.place(loop)
	k.MOVQ(field("columns"), counter)
	k.SUBQ(column, counter)
	k.CMPQ(counter, number(t.width*vectorWidth))
	k.unless(k.JL, func() {
		k.tile(t)
		k.ADDQ(number(t.width*vectorWidth), column)
		k.IMUL3Q(operand.U32(t.width*vectorBytes/panelWidth), field("bPanel"), offset)
		k.ADDQ(offset, k.panel)
		if k.lanes {
			for _, row := range rowsOfA[:t.height] {
				k.ADDQ(number(t.width*vectorBytes), row)
			}
		}
		k.JMP(loop)
	})
}

func (k kernel) tile(t tile) {
	k.Commentf("A tile of %d by %d.", t.height, t.width*vectorWidth)
	if t.width == 2 && !t.masked {
		k.pointAtC()
		for i := range t.height {
			k.MOVQ(at(table, i*intBytes), offset)
			k.PREFETCHT0(element(c, offset).Offset(panelBytes - floatBytes))
		}
	}
	t.eachSum(func(sum reg.Register) { k.VXORPS(sum, sum, sum) })
	k.MOVQ(k.panel, b)
	k.MOVQ(field("bStride"), bStride)
	k.SHLQ(operand.U8(2), bStride)
	k.MOVQ(field("aColumns"), table)
	k.MOVQ(length("aColumns"), counter)
	if !k.lanes && t.width == 2 && !t.masked && t.height > tileHeight/2 {
		k.evenSteps(t, 1)
		k.evenSteps(t, panelWidth)
	}
	if !k.lanes && t.width <= 2 {
		k.steps(t, unroll)
	}
	k.steps(t, 1)
	k.store(t)
}

// steps emits a loop along the depth that takes count steps a turn.
func (k kernel) steps(t tile, count int) {
	k.countDown(counter, count, func() {
		for i := range count {
			k.MOVQ(at(table, i*intBytes), offset)
			if t.width > 2 {
				k.wideStep(t)
			} else {
				k.step(t, 0, 0)
			}
			k.ADDQ(bStride, b)
		}
		k.ADDQ(number(count*intBytes), table)
	})
}

// evenSteps emits the loop for a block with the given aStep, which needs neither the table nor the
// stride. That counts where another thread on the core takes half of the decoder.
func (k kernel) evenSteps(t tile, aStep int) {
	k.CMPQ(field("aStep"), number(aStep))
	k.unless(k.JNE, func() {
		k.XORQ(offset, offset)
		k.countDown(counter, unroll, func() {
			for i := range unroll {
				k.step(t, i*aStep*floatBytes, i*panelBytes)
			}
			k.ADDQ(number(unroll*aStep), offset)
			k.ADDQ(number(unroll*panelBytes), b)
		})
		k.MOVQ(length("aColumns"), offset)
		k.SUBQ(counter, offset)
		k.LEAQ(at(table, 0).Idx(offset, intBytes), table)
	})
}

// step keeps a row of B in registers while the rows of A pass. It reads both so many bytes on.
func (k kernel) step(t tile, intoA, intoB int) {
	rowOfB := vectors[12:14]
	for v := range t.width {
		k.load(t, v, at(b, intoB+v*vectorBytes), rowOfB[v])
	}
	for i, row := range rowsOfA[:t.height] {
		a := element(row, offset).Offset(intoA)
		if !k.lanes {
			k.VBROADCASTSS(a, temporary)
		}
		for v := range t.width {
			var factor operand.Op = temporary
			if k.lanes {
				factor = k.source(t, v, a.Offset(v*vectorBytes))
			}
			k.VFMADD231PS(factor, rowOfB[v], t.sum(i, v))
		}
	}
}

// wideStep keeps a column of A in registers while a row of B passes.
func (k kernel) wideStep(t tile) {
	columnOfA, partOfB := vectors[12:15], vectors[15]
	for i, row := range rowsOfA[:t.height] {
		k.VBROADCASTSS(element(row, offset), columnOfA[i])
	}
	for v := range t.width {
		k.VMOVUPS(at(b, v*vectorBytes), partOfB)
		for i := range t.height {
			k.VFMADD231PS(partOfB, columnOfA[i], t.sum(i, v))
		}
	}
}

func (k kernel) load(t tile, vector int, from operand.Mem, to reg.Register) {
	if t.partial(vector) {
		k.VMASKMOVPS(from, mask, to)
	} else {
		k.VMOVUPS(from, to)
	}
}

// source returns an operand for a vector in memory, which it loads first if it is partial.
func (k kernel) source(t tile, vector int, from operand.Mem) operand.Op {
	if !t.partial(vector) {
		return from
	}
	k.load(t, vector, from, temporary)
	return temporary
}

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
			do(v, element(base, offset).Offset(v*vectorBytes), t.sum(i, v))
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
		if t.partial(v) {
			k.VMASKMOVPS(sum, mask, place)
		} else {
			k.VMOVUPS(sum, place)
		}
	}
	end := k.label("stored")
	k.pointAtC()
	k.ifGiven("bias", counter, func() {
		for v := range t.width {
			k.load(t, v, at(counter, v*vectorBytes), temporary)
			for i := range t.height {
				k.VADDPS(temporary, t.sum(i, v), t.sum(i, v))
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
	k.VXORPS(zero, zero, zero)
	k.CMPB(field("relu"), operand.U8(0))
	k.unless(k.JE, func() {
		// Of a NaN and a number, VMAXPS gives the operand that is written first.
		t.eachSum(func(sum reg.Register) { k.VMAXPS(sum, zero, sum) })
		k.CMPL(field("ceiling"), operand.U8(0))
		k.unless(k.JE, func() {
			k.VBROADCASTSS(field("ceiling"), temporary)
			t.eachSum(func(sum reg.Register) { k.VMINPS(sum, temporary, sum) })
		})
	})
	k.ifGiven("gate", gate, func() {
		k.eachPlace(t, gate, func(v int, place operand.Mem, sum reg.Register) {
			k.VCMPPS(operand.U8(lessThan), k.source(t, v, place), zero, temporary)
			k.VANDPS(temporary, sum, sum)
		})
	})
	k.eachPlace(t, c, write)
	k.place(end)
}
