package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// packedTogether rows are read side by side, so that each panel gets several whole cache lines in a row.
const packedTogether = 8

func (g *generator) integer(name string) reg.Register { return g.Load(g.Param(name), g.GP64()) }

// bytes loads a parameter that counts floats.
func (g *generator) bytes(name string) reg.Register {
	r := g.integer(name)
	g.SHLQ(operand.U8(2), r)
	return r
}

func (g *generator) copyOf(source reg.Register) reg.Register {
	r := g.GP64()
	g.MOVQ(source, r)
	return r
}

const (
	packRowsSignature    = "func(dst, src *float32, panel, stride, depth, columns int)"
	packColumnsSignature = "func(dst, src *float32, stride, depth int)"
)

func (g *generator) packRows() {
	g.function("packRowsAVX2", "is packRows. It writes whole rows of the last panel.")
	g.SignatureExpr(packRowsSignature)
	columns := g.integer("columns")
	masks := vectors[14:]
	for v, mask := range masks {
		count, limit := g.copyOf(columns), g.GP64()
		g.ANDQ(number(panelWidth-1), count)
		g.XORQ(limit, limit)
		g.SUBQ(number(v*vectorWidth), count)
		g.CMOVQLT(limit, count)
		g.MOVQ(number(vectorWidth), limit)
		g.CMPQ(count, limit)
		g.CMOVQGT(limit, count)
		g.loadMask(count, limit, mask)
	}
	g.copyIntoPanels(columns, func(to, from operand.Mem, partial bool) {
		for v, mask := range masks {
			if partial {
				g.VMASKMOVPS(from.Offset(v*vectorBytes), mask, vectors[v])
			} else {
				g.VMOVUPS(from.Offset(v*vectorBytes), vectors[v])
			}
			g.VMOVUPS(vectors[v], to.Offset(v*vectorBytes))
		}
	})
}

// copyIntoPanels emits the rest of packRows, given how to copy one row of a panel.
func (g *generator) copyIntoPanels(columns reg.Register, copyRow func(to, from operand.Mem, partial bool)) {
	dst, src, depth := g.integer("dst"), g.integer("src"), g.integer("depth")
	panel, stride := g.bytes("panel"), g.bytes("stride")
	for _, rows := range []int{packedTogether, 1} {
		g.countDown(depth, rows, func() {
			to, from, left := g.copyOf(dst), g.copyOf(src), g.copyOf(columns)
			copyPanel := func(partial bool) {
				row := g.copyOf(from)
				for i := range rows {
					// Short pieces of rows are too little for the processor's prefetcher to follow.
					g.PREFETCHT0(at(row, panelBytes-floatBytes).Idx(stride, packedTogether))
					copyRow(at(to, i*panelBytes), at(row, 0), partial)
					g.ADDQ(stride, row)
				}
			}
			g.countDown(left, panelWidth, func() {
				copyPanel(false)
				g.ADDQ(number(panelBytes), from)
				g.ADDQ(panel, to)
			})
			g.TESTQ(left, left)
			g.unless(g.JE, func() { copyPanel(true) })
			g.LEAQ(at(src, 0).Idx(stride, uint8(rows)), src)
			g.ADDQ(number(rows*panelBytes), dst)
		})
	}
	g.VZEROUPPER()
	g.RET()
}

// eightRows addresses eight rows of a matrix with four registers.
type eightRows struct{ low, high, stride, triple reg.Register }

func (g *generator) eightRows(first, stride reg.Register) eightRows {
	r := eightRows{first, g.GP64(), stride, g.GP64()}
	g.LEAQ(at(first, 0).Idx(stride, quad), r.high)
	g.LEAQ(at(stride, 0).Idx(stride, 2), r.triple)
	return r
}

func (r eightRows) row(i int) operand.Mem {
	base := at([]reg.Register{r.low, r.high}[i/quad], 0)
	return []operand.Mem{base, base.Idx(r.stride, 1), base.Idx(r.stride, 2), base.Idx(r.triple, 1)}[i%quad]
}

func (g *generator) packColumns() {
	g.function("packColumnsAVX2", "is packColumns for eight columns and a depth of at least four.")
	g.SignatureExpr(packColumnsSignature)
	src := g.eightRows(g.integer("src"), g.bytes("stride"))
	g.transposeQuads(vectors, []reg.Register{src.low, src.high}, func(i int, v reg.VecPhysical) {
		g.VMOVUPS(src.row(i), v.AsX())
		g.VINSERTF128(operand.U8(1), src.row(quad+i), v, v)
	})
}

// transposeQuads emits the rest of packColumns. load fills a register with four floats of row i, and
// of every fourth row after it. That leaves only shuffles within such a quad, which are cheap.
func (g *generator) transposeQuads(vectors []reg.VecPhysical, sources []reg.Register, load func(i int, v reg.VecPhysical)) {
	dst, depth := g.integer("dst"), g.integer("depth")
	transpose := func() {
		in, pairs := vectors[:quad], vectors[quad:]
		for i, v := range in {
			load(i, v)
		}
		for i := 0; i < quad; i += 2 {
			g.VUNPCKLPS(in[i+1], in[i], pairs[i])
			g.VUNPCKHPS(in[i+1], in[i], pairs[i+1])
		}
		for i, row := range in {
			g.VSHUFPS([]operand.U8{0x44, 0xee}[i%2], pairs[2+i/2], pairs[i/2], row)
			g.VMOVUPS(row, at(dst, i*panelBytes))
		}
	}
	g.countDown(depth, quad, func() {
		transpose()
		for _, source := range sources {
			g.ADDQ(number(quad*floatBytes), source)
		}
		g.ADDQ(number(quad*panelBytes), dst)
	})
	g.TESTQ(depth, depth)
	g.unless(g.JE, func() {
		g.Comment("Step back so that the last four rows end with the depth.")
		g.SUBQ(number(quad), depth)
		for _, source := range sources {
			g.LEAQ(element(source, depth), source)
		}
		g.IMUL3Q(operand.U32(panelBytes), depth, depth)
		g.ADDQ(depth, dst)
		transpose()
	})
	g.VZEROUPPER()
	g.RET()
}
