//go:build !(amd64 || arm64) || purego

package product

func (k *block) run() { k.runPortable() }

func packRows(dst, src []float32, panel, stride, depth, columns int) {
	packRowsPortable(dst, src, panel, stride, depth, columns)
}

func packColumns(dst, src []float32, panel, stride, depth, columns int) {
	packColumnsPortable(dst, src, panel, stride, depth, columns)
}

func addDots(sums *[vectorWidth]float32, matrix, vector []float32, stride int) {
	addDotsPortable(sums, matrix, vector, stride)
}
