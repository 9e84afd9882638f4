//go:build arm64 && !purego

package product

import "github.com/argali-ml/argali/internal/cpu/vector"

func (k *block) run() {
	if k.lanes {
		lanesNEON(k)
	} else {
		denseNEON(k)
	}
}

func packRows(dst, src []float32, panel, stride, depth, columns int) {
	packRowsNEON(dst, src, panel, stride, depth, columns)
}

func packColumns(dst, src []float32, panel, stride, depth, columns int) {
	for j := 0; j < columns; j += panelWidth {
		vector.Transpose(dst[j/panelWidth*panel:], src[j*stride:], depth, min(panelWidth, columns-j), panelWidth, stride)
	}
}

func addDots(sums *[vectorWidth]float32, matrix, vector []float32, stride int) {
	addDotsNEON(sums, matrix, vector, stride)
}
