// Package vector holds the inner loops of the processor's kernels. Each is written in Go, and most
// also in AVX2, AVX-512 and NEON assembly, which is chosen at run time unless the build has the tag purego.
package vector

import "github.com/argali-ml/argali/internal/prim"

// routines is one implementation of the package.
type routines struct {
	maps        [prim.Select + 1]Map
	mulAdd      Map
	foldRows    [prim.Select + 1]func(dst, src []float32, width int)
	foldColumns [prim.Select + 1]func(dst, src []float32, rows, stride int)
	fromBytes   func(dst []float32, src []uint8)
	fromInt32s  func(dst []float32, src []int32)
	toBools     func(dst []uint8, src []float32)
	spread      func(dst, src []float32, width int)
	transpose   func(dst, src []float32, rows, columns, dstStride, srcStride int)
	uniform     func(dst []float32, counter, key uint32)
	poolMax     func(dst, x []float32, w *Windows)
	poolSet     func(dst, x, y []float32, w *Windows)
	poolAdd     func(dst, x, y []float32, w *Windows)
	winograd    [transforms]func(dst, src, zeros []float32, l Lines, first, stop int)
	prefetch    func(src []float32)
	swapControl func(word uint32) uint32 // nil in Go

	// These are nil where they are made of the others.
	gelu, geluGradient Map
	adam               func(to, from *AdamState, gradient []float32, factors *AdamFactors)
	softmax            func(x []float32, rows, width, pitch int, scale float32)
	softmaxGradient    func(d, weights []float32, rows, width, pitch int, scale float32)
}

var portable = routines{
	maps:   portableMaps(),
	mulAdd: mulAdd,
	foldRows: [prim.Select + 1]func(dst, src []float32, width int){
		prim.Add: sumRows, prim.Max: maxRows, prim.Min: minRows,
	},
	foldColumns: [prim.Select + 1]func(dst, src []float32, rows, stride int){
		prim.Add: columnsBy(add), prim.Max: columnsBy(maximum), prim.Min: columnsBy(minimum),
	},
	fromBytes:  Convert[float32, uint8],
	fromInt32s: Convert[float32, int32],
	toBools:    toBools,
	spread:     spread,
	transpose:  TransposeOf[float32],
	uniform:    uniform,
	poolMax:    poolMax,
	poolSet:    poolSet,
	poolAdd:    poolAdd,
	winograd:   portableTransforms(),
	prefetch:   func([]float32) {},
}

// active is the fastest implementation that the processor can run.
var active = accelerate(portable)
