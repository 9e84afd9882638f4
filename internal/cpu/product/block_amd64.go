//go:build amd64 && !purego

package product

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func (k *block) run() {
	switch {
	case !hasAVX2:
		k.runPortable()
	case k.lanes:
		lanesAVX2(k)
	default:
		denseAVX2(k)
	}
}

func packRows(dst, src []float32, panel, stride, depth, columns int) {
	if !hasAVX2 {
		packRowsPortable(dst, src, panel, stride, depth, columns)
		return
	}
	packRowsAVX2(&dst[0], &src[0], panel, stride, depth, columns)
}

func packColumns(dst, src []float32, panel, stride, depth, columns int) {
	const minDepth = 4
	if !hasAVX2 || depth < minDepth {
		packColumnsPortable(dst, src, panel, stride, depth, columns)
		return
	}
	for j := 0; j < columns; j += vectorWidth {
		dst, src := dst[j/panelWidth*panel+j%panelWidth:], src[j*stride:]
		if columns-j < vectorWidth {
			packColumnsPortable(dst, src, panel, stride, depth, columns-j)
		} else {
			packColumnsAVX2(&dst[0], &src[0], stride, depth)
		}
	}
}

func addDots(sums *[vectorWidth]float32, matrix, vector []float32, stride int) {
	if !hasAVX2 {
		addDotsPortable(sums, matrix, vector, stride)
		return
	}
	addDotsAVX2(sums, &matrix[0], &vector[0], stride, len(vector))
}
