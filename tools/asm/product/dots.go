package main

import "github.com/mmcloughlin/avo/operand"

func (g *generator) dots() {
	g.function("addDotsAVX2", "is addDots.")
	g.SignatureExpr("func(sums *[8]float32, matrix, vector *float32, stride, depth int)")
	rows := g.eightRows(g.integer("matrix"), g.bytes("stride"))
	vector, depth := g.integer("vector"), g.integer("depth")
	sums, factor := vectors[:vectorWidth], vectors[vectorWidth]
	for _, sum := range sums {
		g.VXORPS(sum, sum, sum)
	}
	g.countDown(depth, vectorWidth, func() {
		g.VMOVUPS(at(vector, 0), factor)
		for i, sum := range sums {
			g.VFMADD231PS(rows.row(i), factor, sum)
		}
		g.ADDQ(number(vectorBytes), vector)
		g.ADDQ(number(vectorBytes), rows.low)
		g.ADDQ(number(vectorBytes), rows.high)
	})
	g.TESTQ(depth, depth)
	g.unless(g.JE, func() {
		g.loadMask(depth, g.GP64(), mask)
		g.VMASKMOVPS(at(vector, 0), mask, factor)
		for i, sum := range sums {
			g.VMASKMOVPS(rows.row(i), mask, temporary)
			g.VFMADD231PS(temporary, factor, sum)
		}
	})

	g.Comment("Add within the halves of the registers, then across them.")
	for _, apart := range []int{1, 2} {
		for i := 0; i < len(sums); i += 2 * apart {
			g.VHADDPS(sums[i+apart], sums[i], sums[i])
		}
	}
	g.VPERM2F128(operand.U8(0x20), sums[quad], sums[0], factor)
	g.VPERM2F128(operand.U8(0x31), sums[quad], sums[0], temporary)
	g.VADDPS(temporary, factor, factor)
	result := at(g.integer("sums"), 0)
	g.VADDPS(result, factor, factor)
	g.VMOVUPS(factor, result)
	g.VZEROUPPER()
	g.RET()
}
