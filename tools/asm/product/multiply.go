package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	tileHeight = 6
	// unroll is the number of steps along the depth in one turn of the inner loop, and the block's paceSteps.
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
	// cursor holds the block's ahead, with AVX2.
	cursor = reg.R15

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
	registers
	// These live on the stack. AVX2 alone has the mask there, and AVX-512 alone the stride.
	row, panel, tailMask, stride operand.Mem
	ahead
}

// registers says what the vector registers hold. The first ones are the sums.
type registers struct {
	all, rowOfB     []reg.VecPhysical
	temporary, zero reg.VecPhysical
	floats          int
}

// span returns the bytes of so many vectors.
func (r registers) span(vectors int) int { return vectors * r.floats * floatBytes }

func (r registers) sum(t tile, row, vector int) reg.Register { return r.all[row*t.width+vector] }

func (r registers) eachSum(t tile, do func(sum reg.Register)) {
	for _, sum := range r.all[:t.height*t.width] {
		do(sum)
	}
}

// tile is the part of C that is held in registers. If it is masked, its last vector is partial.
type tile struct {
	height, width int
	masked        bool
}

func (t tile) partial(vector int) bool { return t.masked && vector == t.width-1 }

func (g *generator) multiply(name string, lanes bool) {
	if lanes {
		g.function(name, "computes a block whose lanes field is set.")
	} else {
		g.function(name, "computes a block whose lanes field is not set.")
	}
	g.take("block")
	k := kernel{generator: g, lanes: lanes, row: g.AllocLocal(intBytes), panel: g.AllocLocal(intBytes)}
	if g.wide {
		k.startWide()
	} else {
		k.registers, k.tailMask = registers{vectors, vectors[12:14], temporary, zero, vectorWidth}, g.AllocLocal(vectorBytes)
		g.MOVQ(field("columns"), counter)
		g.ANDQ(number(vectorWidth-1), counter)
		g.loadMask(counter, offset, mask)
		g.VMOVUPS(mask, k.tailMask)
		if !lanes {
			g.MOVQ(field("ahead"), cursor)
		}
	}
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
	if !g.wide && !lanes {
		g.MOVQ(cursor, field("ahead"))
	}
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
	if k.wide {
		k.wideTiles(height)
		return
	}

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
		k.moveRight(t)
		k.JMP(loop)
	})
}

func (k kernel) moveRight(t tile) {
	k.ADDQ(number(t.width*k.floats), column)
	if k.wide {
		k.bytesOfPanels(t)
		k.ADDQ(offset, k.panel)
	}
	if k.lanes {
		for _, row := range rowsOfA[:t.height] {
			k.ADDQ(number(k.span(t.width)), row)
		}
	}
}

// bytesOfPanels puts the distance in B from a tile to the next into offset.
func (k kernel) bytesOfPanels(t tile) {
	k.IMUL3Q(operand.U32(k.span(t.width)/panelWidth), field("bPanel"), offset)
}

// tile finds the next panel before its inner loop, so that the next tile need not wait for that. The
// bias comes last all the same: a large one would swallow the small terms.
func (k kernel) tile(t tile) {
	k.Commentf("A tile of %d by %d.", t.height, t.width*vectorWidth)
	if t.width == 2 && !t.masked {
		k.pointAtC()
		for i := range t.height {
			k.MOVQ(at(table, i*intBytes), offset)
			k.PREFETCHT0(element(c, offset).Offset(panelBytes - floatBytes))
		}
	}
	k.eachSum(t, func(sum reg.Register) { k.VXORPS(sum, sum, sum) })
	k.MOVQ(k.panel, b)
	k.bytesOfPanels(t)
	k.ADDQ(b, offset)
	k.MOVQ(offset, k.panel)
	k.MOVQ(field("bStride"), bStride)
	k.SHLQ(operand.U8(2), bStride)
	k.MOVQ(field("aColumns"), table)
	k.MOVQ(length("aColumns"), counter)
	summed := k.label("summed")
	if k.busy(t) && t.width == 2 && !t.masked {
		for _, aStep := range []int{1, panelWidth} {
			k.ifStepIs(aStep, func() {
				k.evenSteps(t, aStep, unroll)
				k.TESTQ(counter, counter)
				k.JE(summed)
				k.pointAtRest()
			})
		}
	}
	if !k.lanes && t.width <= 2 {
		k.steps(t, unroll)
	}
	k.steps(t, 1)
	k.place(summed)
	k.store(t)
}

// steps emits a loop along the depth that takes count steps a turn.
func (k kernel) steps(t tile, count int) {
	k.countDown(counter, count, func() {
		if !k.wide && count == unroll {
			k.fetchAhead(t, 0)
		}
		for i := range count {
			k.MOVQ(at(table, i*intBytes), offset)
			if t.width > len(k.rowOfB) {
				k.flatStep(t)
			} else {
				k.step(t, 0, 0)
			}
			if k.wide {
				k.ADDQ(k.stride, b)
			} else {
				k.ADDQ(bStride, b)
			}
		}
		k.ADDQ(number(count*intBytes), table)
	})
}

func (k kernel) ifStepIs(aStep int, body func()) {
	k.CMPQ(field("aStep"), number(aStep))
	k.unless(k.JNE, body)
}

// evenSteps emits the loop for a block with the given aStep, which needs neither the table nor the
// stride. That counts where another thread on the core takes half of the decoder.
func (k kernel) evenSteps(t tile, aStep, unroll int) {
	k.XORQ(offset, offset)
	k.countDown(counter, unroll, func() {
		k.fetchAhead(t, aStep)
		for i := range unroll {
			k.step(t, i*aStep*floatBytes, i*panelBytes)
		}
		k.ADDQ(number(unroll*aStep), offset)
		k.ADDQ(number(unroll*panelBytes), b)
	})
}

// pointAtRest points table at the steps that evenSteps has left.
func (k kernel) pointAtRest() {
	k.MOVQ(length("aColumns"), offset)
	k.SUBQ(counter, offset)
	k.MOVQ(field("aColumns"), table)
	k.LEAQ(at(table, 0).Idx(offset, intBytes), table)
}

// step keeps a row of B in registers while the rows of A pass. It reads both so many bytes on.
func (k kernel) step(t tile, intoA, intoB int) {
	for v := range t.width {
		k.load(t, v, k.inB(v).Offset(intoB), k.rowOfB[v])
	}
	for i, row := range rowsOfA[:t.height] {
		a := element(row, offset).Offset(intoA)
		if !k.lanes {
			k.VBROADCASTSS(a, k.temporary)
		}
		for v := range t.width {
			var factor operand.Op = k.temporary
			if k.lanes {
				factor = k.source(t, v, a.Offset(k.span(v)))
			}
			k.VFMADD231PS(factor, k.rowOfB[v], k.sum(t, i, v))
		}
	}
}

// flatStep keeps a column of A in registers while a row of B passes.
func (k kernel) flatStep(t tile) {
	columnOfA, partOfB := vectors[12:15], vectors[15]
	for i, row := range rowsOfA[:t.height] {
		k.VBROADCASTSS(element(row, offset), columnOfA[i])
	}
	for v := range t.width {
		k.VMOVUPS(at(b, v*vectorBytes), partOfB)
		for i := range t.height {
			k.VFMADD231PS(partOfB, columnOfA[i], k.sum(t, i, v))
		}
	}
}

func (k kernel) load(t tile, vector int, from operand.Mem, to reg.Register) {
	switch {
	case !t.partial(vector):
		k.VMOVUPS(from, to)
	case k.wide:
		k.VMOVUPS_Z(from, tailLanes, to)
	default:
		k.VMASKMOVPS(from, mask, to)
	}
}

// source returns an operand for a vector in memory, which it loads first if it is partial.
func (k kernel) source(t tile, vector int, from operand.Mem) operand.Op {
	if !t.partial(vector) {
		return from
	}
	k.load(t, vector, from, k.temporary)
	return k.temporary
}
