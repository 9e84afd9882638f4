package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (g *generator) packWideRows() {
	g.function("packRowsAVX512", "is packRows. It writes whole rows of the last panel.")
	g.SignatureExpr(packRowsSignature)
	columns, row := g.integer("columns"), wideVectors[0]
	g.maskLastPanel(columns, g.GP64(), g.GP64())
	g.copyIntoPanels(columns, func(to, from operand.Mem, partial bool) {
		if partial {
			g.VMOVUPS_Z(from, tailLanes, row)
		} else {
			g.VMOVUPS(from, row)
		}
		g.VMOVUPS(row, to)
	})
}

func (g *generator) packWideColumns() {
	g.function("packColumnsAVX512", "is packColumns for a whole panel and a depth of at least four.")
	g.SignatureExpr(packColumnsSignature)
	first := g.eightRows(g.integer("src"), g.bytes("stride"))
	second := eightRows{g.GP64(), g.GP64(), first.stride, first.triple}
	g.LEAQ(at(first.low, 0).Idx(first.stride, 2*quad), second.low)
	g.LEAQ(at(first.high, 0).Idx(first.stride, 2*quad), second.high)
	g.transposeQuads(wideVectors, []reg.Register{first.low, first.high, second.low, second.high}, func(i int, v reg.VecPhysical) {
		g.VMOVUPS(first.row(i), v.AsX())
		for part, from := range []operand.Mem{first.row(quad + i), second.row(i), second.row(quad + i)} {
			g.VINSERTF32X4(operand.U8(part+1), from, v, v)
		}
	})
}
