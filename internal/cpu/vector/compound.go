package vector

import (
	"math"

	"github.com/argali-ml/argali/internal/prim"
)

// The routines here are made of Maps, unless the processor has them in one piece. spare is for those.

// Rows is a number of rows that start Pitch floats apart.
type Rows struct{ Count, Width, Pitch int }

func (r Rows) floats() int { return (r.Count-1)*r.Pitch + r.Width }

// Softmax replaces each row of x by the softmax of scale times it. scale is positive, and spare has
// two floats. A weight below 1e-37 may become 0.
func Softmax(x []float32, rows Rows, scale float32, spare []float32) {
	if active.softmax != nil {
		active.softmax(x[:rows.floats()], rows.Count, rows.Width, rows.Pitch, scale)
		return
	}
	softmaxByMaps(x, rows, scale, spare)
}

func softmaxByMaps(x []float32, rows Rows, scale float32, spare []float32) {
	folded, factor := spare[:1], spare[1:2]
	factor[0] = scale
	for i := range rows.Count {
		row := x[i*rows.Pitch:][:rows.Width]
		FoldRows(prim.Max, folded, row, rows.Width)
		MapOf(prim.Sub)(row, row, folded, nil)
		MapOf(prim.Mul)(row, row, factor, nil)
		MapOf(prim.Exp)(row, row, nil, nil)
		FoldRows(prim.Add, folded, row, rows.Width)
		folded[0] = 1 / folded[0]
		MapOf(prim.Mul)(row, row, folded, nil)
	}
}

// SoftmaxGradient turns d, the gradient of the weights that Softmax gave, into that of its rows.
func SoftmaxGradient(d, weights []float32, rows Rows, scale float32, spare []float32) {
	if active.softmaxGradient != nil {
		active.softmaxGradient(d[:rows.floats()], weights[:rows.floats()], rows.Count, rows.Width, rows.Pitch, scale)
		return
	}
	softmaxGradientByMaps(d, weights, rows, scale, spare)
}

func softmaxGradientByMaps(d, weights []float32, rows Rows, scale float32, spare []float32) {
	folded, factor := spare[:1], spare[1:2]
	factor[0] = scale
	for i := range rows.Count {
		row, w := d[i*rows.Pitch:][:rows.Width], weights[i*rows.Pitch:][:rows.Width]
		MapOf(prim.Mul)(row, row, w, nil)
		FoldRows(prim.Add, folded, row, rows.Width)
		folded[0] = -folded[0]
		MulAdd()(row, w, folded, row)
		MapOf(prim.Mul)(row, row, factor, nil)
	}
}

// Gelu fills dst with x times the normal distribution function of x. If seed is not nil, it gives seed
// times the slope of that, and dst may be seed. spare has twice as many floats as dst.
func Gelu(dst, x, seed, spare []float32) {
	switch {
	case active.gelu == nil:
		geluByMaps(dst, x, seed, spare)
	case seed == nil:
		active.gelu(dst, x, nil, nil)
	default:
		active.geluGradient(dst, x, seed, nil)
	}
}

var (
	half, minusHalf        = []float32{0.5}, []float32{-0.5}
	rootOfHalf, bellHeight = []float32{1 / math.Sqrt2}, []float32{1 / (math.Sqrt2 * math.SqrtPi)}
)

func geluByMaps(dst, x, seed, spare []float32) {
	below, density, mul := spare[:len(dst)], spare[len(dst):][:len(dst)], MapOf(prim.Mul)
	mul(below, x, rootOfHalf, nil)
	MapOf(prim.Erf)(below, below, nil, nil)
	MulAdd()(below, below, half, half)
	if seed == nil {
		mul(dst, x, below, nil)
		return
	}
	mul(density, x, x, nil)
	mul(density, density, minusHalf, nil)
	MapOf(prim.Exp)(density, density, nil, nil)
	mul(density, density, bellHeight, nil)
	MulAdd()(below, density, x, below)
	mul(dst, seed, below, nil)
}
