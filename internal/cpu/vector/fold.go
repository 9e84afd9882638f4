package vector

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// LongestRun is the most elements that FoldRows takes in one go. It halves longer rows, so that
// the error of a sum grows with the logarithm of its length.
const LongestRun = 4096

// FoldRows folds each row of src into an element of dst. f is Add, Max or Min, and width is not 0.
func FoldRows(f prim.Func, dst, src []float32, width int) {
	if width <= LongestRun {
		active.foldRows[f](dst, src[:len(dst)*width], width)
		return
	}
	half := width / 64 * 32
	for i := range dst {
		result, row := dst[i:i+1], src[i*width:][:width]
		FoldRows(f, result, row, half)
		first := result[0]
		FoldRows(f, result, row[half:], width-half)
		result[0] = Apply(f, first, result[0], 0)
	}
}

// FoldColumns folds one or more rows of src, which start stride apart, into dst. f is Add, Max or Min.
func FoldColumns(f prim.Func, dst, src []float32, rows, stride int) {
	active.foldColumns[f](dst, src[:(rows-1)*stride+len(dst)], rows, stride)
}

func sumRows(dst, src []float32, width int) {
	for i := range dst {
		var a, b, c, d float64
		row := src[i*width:][:width]
		for ; len(row) >= 4; row = row[4:] {
			a, b, c, d = a+float64(row[0]), b+float64(row[1]), c+float64(row[2]), d+float64(row[3])
		}
		for _, x := range row {
			a += float64(x)
		}
		dst[i] = float32(a + b + c + d)
	}
}

func maxRows(dst, src []float32, width int) {
	for i := range dst {
		dst[i] = slices.Max(src[i*width:][:width])
	}
}

func minRows(dst, src []float32, width int) {
	for i := range dst {
		dst[i] = slices.Min(src[i*width:][:width])
	}
}

func columnsBy(f Map) func(dst, src []float32, rows, stride int) {
	return func(dst, src []float32, rows, stride int) {
		copy(dst, src)
		for row := 1; row < rows; row++ {
			f(dst, dst, src[row*stride:], nil)
		}
	}
}
