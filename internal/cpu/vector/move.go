package vector

// Number lists the element types that have arithmetic.
type Number interface {
	float32 | int32 | int64 | uint8
}

// Convert fills dst from src by Go's conversion.
func Convert[To, From Number](dst []To, src []From) {
	for i, x := range src[:len(dst)] {
		dst[i] = To(x)
	}
}

// FromBytes fills dst with the values of bytes or booleans.
func FromBytes(dst []float32, src []uint8) { active.fromBytes(dst, src[:len(dst)]) }

// FromInt32s fills dst with the floats nearest to src.
func FromInt32s(dst []float32, src []int32) { active.fromInt32s(dst, src[:len(dst)]) }

// ToBools fills dst with 0 where src is 0, and with 1 elsewhere.
func ToBools(dst []uint8, src []float32) { active.toBools(dst, src[:len(dst)]) }

func toBools(dst []uint8, src []float32) {
	for i, x := range src {
		var b uint8
		if x != 0 {
			b = 1
		}
		dst[i] = b
	}
}

// Spread writes each element of src width times over into dst.
func Spread(dst, src []float32, width int) { active.spread(dst[:len(src)*width], src, width) }

func spread(dst, src []float32, width int) {
	for i, x := range src {
		row := dst[i*width:][:width]
		for j := range row {
			row[j] = x
		}
	}
}

// Transpose sets dst[r*dstStride+c] to src[c*srcStride+r] for one or more rows r and columns c.
func Transpose(dst, src []float32, rows, columns, dstStride, srcStride int) {
	dst, src = dst[:(rows-1)*dstStride+columns], src[:(columns-1)*srcStride+rows]
	active.transpose(dst, src, rows, columns, dstStride, srcStride)
}

// TransposeOf is Transpose for any type of element.
func TransposeOf[T any](dst, src []T, rows, columns, dstStride, srcStride int) {
	const tile = 16 // a cache line of floats
	for left := 0; left < columns; left += tile {
		width := min(tile, columns-left)
		for r := range rows {
			row, at := dst[r*dstStride+left:][:width], left*srcStride+r
			for c := range row {
				row[c] = src[at+c*srcStride]
			}
		}
	}
}

// Prefetch starts to bring src into the cache, and does not wait for it.
func Prefetch(src []float32) { active.prefetch(src) }
