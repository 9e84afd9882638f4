//go:build arm64 && !purego

package vector

import "github.com/argali-ml/argali/internal/prim"

// accelerate asks the processor nothing, since every arm64 has NEON. It leaves swapControl nil,
// since Arm's and Apple's cores compute with subnormal numbers in hardware.
func accelerate(r routines) routines {
	for f, routine := range [...]Map{
		prim.Copy: copyNEON, prim.Neg: negNEON, prim.Abs: absNEON, prim.Sign: signNEON, prim.Sqrt: sqrtNEON,
		prim.Exp: expNEON, prim.Expm1: expm1NEON, prim.Log: logNEON, prim.Log1p: log1pNEON, prim.Tanh: tanhNEON,
		prim.Sigmoid: sigmoidNEON, prim.Erf: erfNEON, prim.Floor: floorNEON, prim.Round: roundNEON,
		prim.Relu: reluNEON, prim.Not: notNEON, prim.Add: addNEON, prim.Sub: subNEON, prim.Mul: mulNEON,
		prim.Div: divNEON, prim.Max: maxNEON, prim.Min: minNEON, prim.Gate: gateNEON, prim.Equal: equalNEON,
		prim.Less: lessNEON, prim.LessEqual: lessEqualNEON, prim.And: andNEON, prim.Or: orNEON, prim.Select: selectNEON,
	} {
		if routine != nil {
			r.maps[f] = routine
		}
	}
	r.mulAdd, r.prefetch = mulAddNEON, prefetchNEON
	r.foldRows[prim.Add], r.foldColumns[prim.Add] = sumRowsNEON, sumColumnsNEON
	r.foldRows[prim.Max], r.foldColumns[prim.Max] = maxRowsNEON, maxColumnsNEON
	r.foldRows[prim.Min], r.foldColumns[prim.Min] = minRowsNEON, minColumnsNEON
	r.fromBytes, r.fromInt32s, r.toBools = fromBytesNEON, fromInt32sNEON, toBoolsNEON
	r.spread, r.transpose, r.uniform = spreadNEON, transposeBands, uniformNEON
	r.poolMax, r.poolSet, r.poolAdd = poolMaxNEON, poolSetNEON, poolAddNEON
	for t, routine := range [...]func(dst, src, zeros []float32, width, count, dstStride, srcStride, dstStep, srcStep, first, stop int){
		FromImage: fromImageNEON, ToImage: toImageNEON, FromGradient: fromGradientNEON, FromKernel: fromKernelNEON, ToKernel: toKernelNEON,
	} {
		r.winograd[t] = func(dst, src, zeros []float32, l Lines, first, stop int) {
			routine(dst, src, zeros, l.Width, l.Count, l.DstStride, l.SrcStride, l.DstStep, l.SrcStep, first, stop)
		}
	}
	return r
}

// transposeBands writes a cache line's width of every row of dst before it moves to the right.
func transposeBands(dst, src []float32, rows, columns, dstStride, srcStride int) {
	const square, band = 4, 16
	if min(rows, columns) < square {
		TransposeOf(dst, src, rows, columns, dstStride, srcStride)
		return
	}
	for next := 0; next < columns; next += band {
		left := min(next, columns-square)
		transposeNEON(dst[left:], src[left*srcStride:], rows, min(band, columns-left), dstStride, srcStride)
	}
}
