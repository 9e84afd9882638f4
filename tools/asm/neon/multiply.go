package main

import (
	"slices"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

const (
	tileHeight = 6
	panelWidth = 16
	panelBytes = panelWidth * floatBytes
	// busyHeight rows of a panel are 16 sums, which keep four pipes with a latency of four busy.
	busyHeight = 4
	// unroll is the number of steps along the depth in a turn of the loop of the commonest tiles.
	unroll = 4
)

var wholePanel = vectors(panelWidth / lanes)

// tile is the part of C that is held in registers: up to height rows, of a strip in each of so many panels.
type tile struct {
	strip
	height, panels int
}

// kernel walks a block's tiles from left to right, then downwards. Each sum takes its terms in the
// order of the depth, so an element's value does not depend on the tile that it falls in.
type kernel struct {
	structure
	depthwise bool
	// bStride, bPanel and column are in bytes.
	bStride, bPanel, column a64.General
	// The current rows: their number, their entries in the table cRows, and where they start in A.
	height, cRows a64.General
	rowsOfA       [tileHeight]a64.General
	// panel is where the current column starts in B.
	panel a64.General
}

func multiply() {
	function("dense", "k *block", func() { (&kernel{}).block() })
	function("lanes", "k *block", func() { (&kernel{depthwise: true}).block() })
}

func (k *kernel) block() {
	k.structure = structure{argument("k"), "block"}
	k.bStride, k.bPanel, k.cRows = inBytes(k.get("bStride")), inBytes(k.get("bPanel")), k.get("cRows")
	aRows, left := k.get("aRows"), k.length("aRows")
	a64.If(left, "!=", 0, func() {
		next := a64.NewLabel("rows")
		next.Place()
		k.height = nextHeight(left)
		a := k.get("a")
		k.eachRow(tileHeight, func(i int) { k.rowsOfA[i] = element(a, a64.Get(a64.At(aRows, i*intBytes))) })
		k.columns()
		a64.Add(k.height.Shifted(3), aRows, k.cRows)
		a64.Op("SUBS", k.height, left)
		a64.Op("BNE", next)
	})
}

// nextHeight halves the last rows where a full tile would leave too few to keep the pipes busy.
func nextHeight(left a64.General) a64.General {
	height := a64.NewGeneral()
	a64.Choose(left, []int{tileHeight + busyHeight, tileHeight + 1, 1}, func(bound int) {
		switch bound {
		case 1:
			a64.Op("MOVD", left, height)
		case tileHeight + 1:
			a64.Op("SUB", a64.Result("LSR", a64.Imm(1), left), left, height)
		default:
			a64.Op("MOVD", a64.Imm(tileHeight), height)
		}
	})
	return height
}

// eachRow runs body for the current rows, of which there are no more than most.
func (k *kernel) eachRow(most int, body func(i int)) {
	end := a64.NewLabel("lastRow")
	for i := range most {
		if i > 0 {
			a64.Op("CMP", a64.Imm(i), k.height)
			a64.Op("BEQ", end)
		}
		body(i)
	}
	end.Place()
}

// columns computes all the tiles of the current rows.
func (k *kernel) columns() {
	left := k.get("columns")
	k.panel, k.column = k.get("b"), a64.Get(a64.Imm(0))
	if !k.depthwise {
		// Few rows make up for it with more columns.
		for _, t := range []tile{{wholePanel, 1, 4}, {wholePanel, busyHeight - 1, 2}} {
			a64.If(k.height, "<=", t.height, func() { k.wholeTiles(t, left) })
		}
	}
	k.wholeTiles(tile{wholePanel, tileHeight, 1}, left)

	a64.If(left, "!=", 0, func() {
		a64.Choose(left, []int{3*lanes + 1, 2*lanes + 1, lanes + 1, lanes, 3, 2, 1}, func(columns int) {
			k.tile(tile{lastStrip(columns, left), tileHeight, 1})
		})
	})
}

// lastStrip covers what is left of a panel: the given number of columns or, if that is more than a
// vector, up to three more. Its last vector then steps back to end with the row, and some columns
// are computed twice.
func lastStrip(columns int, left a64.General) strip {
	if columns <= lanes {
		return []strip{1: {oneFloat}, 2: {twoFloats}, 3: {twoFloats, oneFloat}, 4: {wholeVector}}[columns]
	}
	start := inBytes(a64.Result("SUB", a64.Imm(lanes), left))
	return append(vectors(columns/lanes), piece{a64.VectorBytes, start})
}

func (k *kernel) wholeTiles(t tile, left a64.General) {
	a64.CountDown(left, t.panels*panelWidth, func() {
		k.tile(t)
		a64.Add(a64.Imm(t.panels*panelBytes), k.column)
		for range t.panels {
			a64.Add(k.bPanel, k.panel)
		}
		if k.depthwise {
			t.pass(k.rowsOfA[:]...)
		}
	})
}

// tile has a loop for each height, and one way to store for all.
func (k *kernel) tile(t tile) {
	a64.Comment("A tile of up to %d by %d.", t.height, t.panels*t.floats())
	sums, heights := make([]value, t.height), make([]int, t.height)
	for i := range sums {
		sums[i], heights[i] = registers(t.panels*len(t.strip)), t.height-i
	}
	c := a64.Result("ADD", k.column, k.get("c"))
	b := []a64.General{a64.Get(k.panel)}
	for p := range t.panels - 1 {
		b = append(b, a64.Result("ADD", k.bPanel, b[p]))
	}
	offsets, depth := k.get("aColumns"), k.length("aColumns")
	a64.Choose(k.height, heights, func(height int) {
		common := !k.depthwise && height >= busyHeight && slices.Equal(t.strip, wholePanel)
		for i, row := range sums[:height] {
			row.set(a64.MOVIZero)
			if common {
				a64.Op("PRFM", a64.At(element(c, k.rowOfC(i)), panelBytes-intBytes), a64.Name("PSTL1KEEP"))
			}
		}
		step := func() { k.step(t, sums[:height], b, a64.Result("MOVD.P", a64.At(offsets, intBytes))) }
		if common {
			a64.CountDown(depth, unroll, func() {
				for range unroll {
					step()
				}
			})
		}
		a64.Repeat(depth, step)
	})
	k.store(t, sums, c)
}

// step adds one term to each sum. In a full dense tile, that is 24 FMLAs for two paired loads of B
// and six of a float of A, which an FMLA by element needs no broadcast for.
func (k *kernel) step(t tile, sums []value, b []a64.General, offset a64.General) {
	columnOfA := registers(len(sums))
	for p, pointer := range b {
		rowOfB := t.load(pointer)
		a64.Add(k.bStride, pointer)
		for i, row := range sums {
			if k.depthwise {
				row.set(a64.FMLA, rowOfB, t.load(element(k.rowsOfA[i], offset)))
				continue
			}
			if p == 0 {
				a64.LDR(floatBytes, columnOfA[i], a64.Memory{Base: k.rowsOfA[i], Index: offset, Scaled: true})
			}
			t.part(row, p).set(a64.FMLAByElement, rowOfB, columnOfA[i:i+1])
		}
	}
}

// part returns the registers of a row that belong to one panel.
func (t tile) part(row value, panel int) value { return row[panel*len(t.strip):][:len(t.strip)] }

func (k *kernel) rowOfC(i int) a64.General { return a64.Get(a64.At(k.cRows, i*intBytes)) }

// store finishes each row before it reads the next, since rows may overlap. It reads all of a strip
// before it writes any, since the pieces may too.
func (k *kernel) store(t tile, sums []value, c a64.General) {
	eachPanel := func(pointer a64.General, body func(panel int, loaded value)) {
		for p := range t.panels {
			body(p, t.loadAt(pointer, p*panelBytes))
		}
	}
	bias := k.get("bias")
	a64.If(bias, "!=", 0, func() {
		eachPanel(a64.Result("ADD", k.column, bias), func(p int, loaded value) {
			for _, row := range sums {
				t.part(row, p).update(a64.FADD, loaded)
			}
		})
	})
	accumulate, relu, gate := a64.Result("MOVBU", k.field("accumulate")), a64.Result("MOVBU", k.field("relu")), k.get("gate")
	k.eachRow(t.height, func(i int) {
		row, offset := sums[i], k.rowOfC(i)
		place := element(c, offset)
		a64.If(accumulate, "!=", 0, func() {
			eachPanel(place, func(p int, old value) { t.part(row, p).update(a64.FADD, old) })
		})
		a64.If(relu, "!=", 0, func() {
			row.update(a64.FMAX, zeros(1))
			ceiling := a64.Result("MOVWU", k.field("ceiling"))
			a64.If(ceiling, "!=", 0, func() {
				limit := registers(1)
				a64.DUP(limit[0], ceiling)
				row.update(a64.FMIN, limit)
			})
		})
		a64.If(gate, "!=", 0, func() {
			eachPanel(a64.Result("ADD", k.column, element(gate, offset)), func(p int, loaded value) {
				t.part(row, p).update(a64.AND, loaded.update(a64.FCMGTZero))
			})
		})
		for p := range t.panels {
			t.storeAt(t.part(row, p), place, p*panelBytes)
		}
	})
}
