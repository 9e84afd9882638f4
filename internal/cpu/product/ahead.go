package product

import "unsafe"

// fetch has the block ask, at an even pace over so many tiles, for width floats for each step of
// its depth. They start at b[start], which may lie past the end.
func (k *block) fetch(b []float32, start, width, tiles int) {
	const floatBytes = 4
	// An address that is not mapped would take a walk through the page tables each time.
	k.ahead, k.aheadPace = uintptr(unsafe.Pointer(unsafe.SliceData(b))), 0
	if bytes := width * paceSteps * floatBytes; tiles > 0 && tiles <= bytes && bytes <= tiles*fastestPace {
		k.ahead += uintptr(start) * floatBytes
		k.aheadPace = ceilDiv(bytes, tiles)
	}
}

func (k *block) tiles(rows span) int {
	return ceilDiv(rows.stop-rows.start, tileHeight) * ceilDiv(k.columns, panelWidth)
}

// fetchNextColumns asks for the panels of a distant B that follow the block at column.
func (g *gemm) fetchNextColumns(k *block, b []float32, column int, rows span) {
	var width int
	if g.b.distant {
		width = roundUp(k.columns, panelWidth)
	}
	k.fetch(b, (column+width)*g.b.packedDepth, width, k.tiles(rows))
}

// fetchNextRows asks for the rows of B that are packed next, if the block takes most of each. That
// hides the reading of a tall B, as in the gradient of a kernel.
func (g *gemm) fetchNextRows(k *block, b []float32, rows, rest span) {
	var width int
	if g.b.columnStride == 1 && g.b.runs == nil && g.b.rowStride <= 2*k.columns && rest.start < rest.stop {
		width = g.b.rowStride
	}
	k.fetch(b, rest.start*width, width, k.tiles(rows))
}
