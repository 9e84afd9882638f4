//go:build amd64 && !purego

package vector

import (
	"golang.org/x/sys/cpu"

	"github.com/argali-ml/argali/internal/prim"
)

//go:generate go run -C ../../../tools ./asm/vector -pkg vector -out ../internal/cpu/vector/avx2_amd64.s -stubs ../internal/cpu/vector/avx2_amd64.go
//go:generate go run -C ../../../tools ./asm/vector -avx512 -pkg vector -out ../internal/cpu/vector/avx512_amd64.s -stubs ../internal/cpu/vector/avx512_amd64.go

const lanes = 8

// The instruction sets that kernels use. GODEBUG=cpu.avx512f=off leaves out the second.
var (
	HasAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasFMA
	HasAVX512 = HasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL
)

func accelerate(r routines) routines {
	if !HasAVX2 {
		return r
	}
	r.swapControl, r.prefetch, r.spread, r.transpose = swapControl, prefetch, spreadAVX2, transposeTiles
	r.fromBytes = withTail(fromBytesAVX2, r.fromBytes)
	r.fromInt32s = withTail(fromInt32sAVX2, r.fromInt32s)
	r.toBools = withTail(toBoolsAVX2, r.toBools)
	if HasAVX512 {
		return withAVX512(r)
	}
	return withAVX2(r)
}

func withAVX2(r routines) routines {
	for f, routine := range map[prim.Func]Map{
		prim.Copy: copyAVX2, prim.Neg: negAVX2, prim.Abs: absAVX2, prim.Sign: signAVX2, prim.Sqrt: sqrtAVX2,
		prim.Exp: expAVX2, prim.Expm1: expm1AVX2, prim.Log: logAVX2, prim.Log1p: log1pAVX2, prim.Tanh: tanhAVX2,
		prim.Sigmoid: sigmoidAVX2, prim.Erf: erfAVX2, prim.Floor: floorAVX2, prim.Round: roundAVX2,
		prim.Relu: reluAVX2, prim.Not: notAVX2, prim.Add: addAVX2, prim.Sub: subAVX2, prim.Mul: mulAVX2,
		prim.Div: divAVX2, prim.Max: maxAVX2, prim.Min: minAVX2, prim.Gate: gateAVX2, prim.Equal: equalAVX2,
		prim.Less: lessAVX2, prim.LessEqual: lessEqualAVX2, prim.And: andAVX2, prim.Or: orAVX2, prim.Select: selectAVX2,
	} {
		r.maps[f] = routine
	}
	r.mulAdd, r.uniform, r.adam = mulAddAVX2, uniformAVX2, adamAVX2
	r.foldRows[prim.Add], r.foldColumns[prim.Add] = sumRowsAVX2, sumColumnsAVX2
	r.foldRows[prim.Max], r.foldColumns[prim.Max] = maxRowsAVX2, maxColumnsAVX2
	r.foldRows[prim.Min], r.foldColumns[prim.Min] = minRowsAVX2, minColumnsAVX2
	r.poolMax = func(dst, x []float32, w *Windows) { poolMaxAVX2(dst, x, w.Taps, w.Count, w.Step, w.Channels) }
	r.poolSet = func(dst, x, y []float32, w *Windows) { poolSetAVX2(dst, x, y, w.Taps, w.Count, w.Step, w.Channels) }
	r.poolAdd = func(dst, x, y []float32, w *Windows) { poolAddAVX2(dst, x, y, w.Taps, w.Count, w.Step, w.Channels) }
	r.gelu, r.geluGradient, r.softmax, r.softmaxGradient = geluAVX2, geluGradientAVX2, softmaxAVX2, softmaxGradientAVX2
	r.winograd = [...]func(dst, src, zeros []float32, l Lines, first, stop int){
		FromImage: fromImageAVX2, ToImage: toImageAVX2, FromGradient: fromGradientAVX2, FromKernel: fromKernelAVX2, ToKernel: toKernelAVX2,
	}
	return r
}

func withAVX512(r routines) routines {
	for f, routine := range map[prim.Func]Map{
		prim.Copy: copyAVX512, prim.Neg: negAVX512, prim.Abs: absAVX512, prim.Sign: signAVX512, prim.Sqrt: sqrtAVX512,
		prim.Exp: expAVX512, prim.Expm1: expm1AVX512, prim.Log: logAVX512, prim.Log1p: log1pAVX512, prim.Tanh: tanhAVX512,
		prim.Sigmoid: sigmoidAVX512, prim.Erf: erfAVX512, prim.Floor: floorAVX512, prim.Round: roundAVX512,
		prim.Relu: reluAVX512, prim.Not: notAVX512, prim.Add: addAVX512, prim.Sub: subAVX512, prim.Mul: mulAVX512,
		prim.Div: divAVX512, prim.Max: maxAVX512, prim.Min: minAVX512, prim.Gate: gateAVX512, prim.Equal: equalAVX512,
		prim.Less: lessAVX512, prim.LessEqual: lessEqualAVX512, prim.And: andAVX512, prim.Or: orAVX512, prim.Select: selectAVX512,
	} {
		r.maps[f] = routine
	}
	r.mulAdd, r.uniform, r.adam = mulAddAVX512, uniformAVX512, adamAVX512
	r.foldRows[prim.Add], r.foldColumns[prim.Add] = sumRowsAVX512, sumColumnsAVX512
	r.foldRows[prim.Max], r.foldColumns[prim.Max] = maxRowsAVX512, maxColumnsAVX512
	r.foldRows[prim.Min], r.foldColumns[prim.Min] = minRowsAVX512, minColumnsAVX512
	r.poolMax = func(dst, x []float32, w *Windows) { poolMaxAVX512(dst, x, w.Taps, w.Count, w.Step, w.Channels) }
	r.poolSet = func(dst, x, y []float32, w *Windows) { poolSetAVX512(dst, x, y, w.Taps, w.Count, w.Step, w.Channels) }
	r.poolAdd = func(dst, x, y []float32, w *Windows) { poolAddAVX512(dst, x, y, w.Taps, w.Count, w.Step, w.Channels) }
	r.gelu, r.geluGradient, r.softmax, r.softmaxGradient = geluAVX512, geluGradientAVX512, softmaxAVX512, softmaxGradientAVX512
	r.winograd = [...]func(dst, src, zeros []float32, l Lines, first, stop int){
		FromImage: fromImageAVX512, ToImage: toImageAVX512, FromGradient: fromGradientAVX512, FromKernel: fromKernelAVX512, ToKernel: toKernelAVX512,
	}
	return r
}

// withTail completes a conversion that handles only whole vectors.
func withTail[To, From Number](vectors, tail func(dst []To, src []From)) func([]To, []From) {
	return func(dst []To, src []From) {
		vectors(dst, src)
		if done := len(dst) &^ (lanes - 1); done < len(dst) {
			tail(dst[done:], src[done:])
		}
	}
}

// transposeTiles finishes the cache lines of one tile before it starts on the next.
func transposeTiles(dst, src []float32, rows, columns, dstStride, srcStride int) {
	const tile = 32
	if rows < lanes || columns < lanes {
		TransposeOf(dst, src, rows, columns, dstStride, srcStride)
		return
	}
	for top := 0; top < rows; top += tile {
		for left := 0; left < columns; left += tile {
			r, c := min(top, rows-lanes), min(left, columns-lanes)
			transposeAVX2(dst[r*dstStride+c:], src[c*srcStride+r:], min(tile, rows-r), min(tile, columns-c), dstStride, srcStride)
		}
	}
}
