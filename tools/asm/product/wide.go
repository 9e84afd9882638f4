package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	// tilePanels is the width of a whole AVX-512 tile, whose sums take 24 of the 32 registers.
	tilePanels = 4
)

var (
	wideVectors = []reg.VecPhysical{
		reg.Z0, reg.Z1, reg.Z2, reg.Z3, reg.Z4, reg.Z5, reg.Z6, reg.Z7, reg.Z8, reg.Z9, reg.Z10, reg.Z11, reg.Z12, reg.Z13, reg.Z14, reg.Z15,
		reg.Z16, reg.Z17, reg.Z18, reg.Z19, reg.Z20, reg.Z21, reg.Z22, reg.Z23, reg.Z24, reg.Z25, reg.Z26, reg.Z27, reg.Z28, reg.Z29,
	}
	// tailLanes has the columns of the last panel, and openLanes those that a gate lets through.
	tailLanes, openLanes = reg.K1, reg.K2
	// The second and the fourth panel of a tile lie so many bytes after the first.
	onePanel, threePanels = reg.R15, reg.RDX
)

func (k *kernel) startWide() {
	k.registers, k.stride = registers{wideVectors, wideVectors[24:28], reg.Z28, reg.Z29, panelWidth}, k.AllocLocal(intBytes)
	k.IMUL3Q(operand.U32(floatBytes), field("bStride"), offset)
	k.MOVQ(offset, k.stride)
	k.IMUL3Q(operand.U32(floatBytes), field("bPanel"), onePanel)
	k.maskLastPanel(field("columns"), counter, offset)
	k.ahead = ahead{k.AllocLocal(intBytes), k.AllocLocal(intBytes), k.AllocLocal(intBytes), k.AllocLocal(intBytes)}
}

// maskLastPanel sets tailLanes to what is left of so many columns after their whole panels.
func (g *generator) maskLastPanel(columns operand.Op, count, lanes reg.Register) {
	g.MOVQ(columns, count)
	g.ANDQ(number(panelWidth-1), count)
	g.XORQ(lanes, lanes)
	g.BTSQ(count, lanes)
	g.DECQ(lanes)
	g.KMOVW(lanes.(reg.GP).As32(), tailLanes)
}

// wideTiles emits all the tiles of so many rows. Five or six panels become two tiles, of which
// neither is a single panel: that is too few sums to hide the latency of an FMA.
func (k kernel) wideTiles(height int) {
	next, end := k.label("nextTile"), k.label("endOfRows")
	var whole [tilePanels + 1]operand.LabelRef
	for width := range whole {
		whole[width] = k.label("panels")
	}
	whole[0] = end
	k.IMUL3Q(operand.U32(height*floatBytes), field("aStride"), offset)
	k.MOVQ(offset, k.nextA)
	k.place(next)
	k.MOVQ(field("columns"), counter)
	k.SUBQ(column, counter)
	for _, split := range []struct{ above, width int }{{6, 4}, {4, 3}} {
		k.CMPQ(counter, number(split.above*panelWidth))
		k.JG(whole[split.width])
	}
	for width, label := range whole {
		k.CMPQ(counter, number(width*panelWidth))
		k.JE(label)
		if width > 0 {
			k.unless(k.JG, func() {
				k.wideTile(tile{height, width, true})
				k.JMP(end)
			})
		}
	}
	for width := tilePanels; width > 0; width-- {
		t := tile{height: height, width: width}
		k.place(whole[width])
		k.wideTile(t)
		if width < 3 {
			k.JMP(end)
			continue
		}
		k.moveRight(t)
		k.MOVQ(number(0), k.nextA)
		k.JMP(next)
	}
	k.place(end)
}

func (k kernel) wideTile(t tile) {
	k.Commentf("A tile of %d by %d.", t.height, t.width*panelWidth)
	k.fetchC(t)
	k.eachSum(t, func(sum reg.Register) { k.VXORPS(sum, sum, sum) })
	k.MOVQ(k.panel, b)
	if t.width == tilePanels {
		k.LEAQ(at(onePanel, 0).Idx(onePanel, 2), threePanels)
	}
	k.MOVQ(field("aColumns"), table)
	k.MOVQ(length("aColumns"), counter)
	if turn := max(2, unroll/t.width); k.busy(t) && !t.masked {
		for _, aStep := range []int{1, panelWidth} {
			k.ifStepIs(aStep, func() {
				k.evenSteps(t, aStep, turn)
				k.pointAtRest()
			})
		}
		k.steps(t, turn)
	}
	k.steps(t, 1)
	k.store(t)
}

// inB returns where the current row of B has a vector of the tile.
func (k kernel) inB(vector int) operand.Mem {
	if !k.wide {
		return at(b, k.span(vector))
	}
	first := at(b, 0)
	return []operand.Mem{first, first.Idx(onePanel, 1), first.Idx(onePanel, 2), first.Idx(threePanels, 1)}[vector]
}
