//go:build amd64 && !purego

package product

import "github.com/argali-ml/argali/internal/cpu/vector"

func (k *block) run() {
	switch {
	case vector.HasAVX512 && k.lanes:
		lanesAVX512(k)
	case vector.HasAVX512:
		denseAVX512(k)
	case !vector.HasAVX2:
		k.runPortable()
	case k.lanes:
		lanesAVX2(k)
	default:
		denseAVX2(k)
	}
}

func packRows(dst, src []float32, panel, stride, depth, columns int) {
	switch {
	case vector.HasAVX512:
		packRowsAVX512(&dst[0], &src[0], panel, stride, depth, columns)
	case vector.HasAVX2:
		packRowsAVX2(&dst[0], &src[0], panel, stride, depth, columns)
	default:
		packRowsPortable(dst, src, panel, stride, depth, columns)
	}
}

func packColumns(dst, src []float32, panel, stride, depth, columns int) {
	const minDepth = 4
	if !vector.HasAVX2 || depth < minDepth {
		packColumnsPortable(dst, src, panel, stride, depth, columns)
		return
	}
	j := 0
	for ; vector.HasAVX512 && j+panelWidth <= columns; j += panelWidth {
		packColumnsAVX512(&dst[j/panelWidth*panel], &src[j*stride], stride, depth)
	}
	for ; j < columns; j += vectorWidth {
		dst, src := dst[j/panelWidth*panel+j%panelWidth:], src[j*stride:]
		if columns-j < vectorWidth {
			packColumnsPortable(dst, src, panel, stride, depth, columns-j)
		} else {
			packColumnsAVX2(&dst[0], &src[0], stride, depth)
		}
	}
}

func addDots(sums *[vectorWidth]float32, matrix, row []float32, stride int) {
	if !vector.HasAVX2 {
		addDotsPortable(sums, matrix, row, stride)
		return
	}
	addDotsAVX2(sums, &matrix[0], &row[0], stride, len(row))
}
