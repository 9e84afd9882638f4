package conformance

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// source returns the index in the first operand that an index of the result is read from.
func source(op prim.Op, in arrays, index []int) []int {
	from := slices.Clone(index)
	switch op := op.(type) {
	case prim.Transpose:
		for i, axis := range op.Axes {
			from[axis] = index[i]
		}
	case prim.Slice:
		for axis, r := range op.Ranges {
			first, _ := r.Clamp(in[0].Shape()[axis])
			from[axis] = first + index[axis]*r.Step
		}
	case prim.Gather:
		return indexed(op.Axis, in[1], index)
	}
	return from
}

// indexed replaces the axes of the indices, which start at axis, by the number found there.
func indexed(axis int, indices *prim.Array, index []int) []int {
	end := axis + len(indices.Shape())
	return slices.Concat(index[:axis], []int{int(integer(indices, offset(indices.Shape(), index[:end])))}, index[end:])
}

func definePlacement(op prim.Op, in arrays, out *prim.Array) {
	margins := make([]prim.Margin, len(out.Shape()))
	if pad, ok := op.(prim.Pad); ok {
		margins = pad.Margins
	}
	to := make([]int, len(margins))
	for _, x := range in {
		each(x.Shape(), func(i int, index []int) {
			for axis, m := range margins {
				to[axis] = m.Before + index[axis]*(1+m.Between)
			}
			move(out, offset(out.Shape(), to), x, i)
		})
		if concat, ok := op.(prim.Concat); ok {
			margins[concat.Axis].Before += x.Shape()[concat.Axis]
		}
	}
}

func defineReduce(f prim.Func, x, out *prim.Array) {
	limit := limits[x.DType()]
	floats := slices.Repeat([]float64{map[prim.Func]float64{prim.Max: math.Inf(-1), prim.Min: math.Inf(1)}[f]}, out.Size())
	integers := slices.Repeat([]int64{map[prim.Func]int64{prim.Max: limit[0], prim.Min: limit[1]}[f]}, out.Size())
	each(x.Shape(), func(i int, index []int) {
		at := offset(out.Shape(), index)
		floats[at], integers[at] = onNumbers(f, floats[at], x.Float64(i)), onNumbers(f, integers[at], integer(x, i))
	})
	for i := range out.Size() {
		if x.DType() == prim.Float32 {
			store(out, i, floats[i])
		} else {
			storeInteger(out, i, integers[i])
		}
	}
}

// beats reports whether element i of x takes the lead from the earlier element best.
func beats(x *prim.Array, i, best int) bool {
	if x.DType() != prim.Float32 {
		return integer(x, i) > integer(x, best)
	}
	return !math.IsNaN(x.Float64(best)) && (math.IsNaN(x.Float64(i)) || x.Float64(i) > x.Float64(best))
}

func defineArgMax(x, out *prim.Array) {
	length := x.Shape()[len(x.Shape())-1]
	for row := range out.Size() {
		best := 0
		for i := range length {
			best = when(beats(x, row*length+i, row*length+best), i, best)
		}
		store(out, row, float64(best))
	}
}

func defineSoftmax(log bool, x, out *prim.Array) {
	length := x.Shape()[len(x.Shape())-1]
	for start := 0; start < x.Size(); start += length {
		row := x.Floats()[start:][:length]
		greatest, total := float64(slices.Max(row)), 0.0
		for _, v := range row {
			total += math.Exp(float64(v) - greatest)
		}
		for i, v := range row {
			logarithm := float64(v) - greatest - math.Log(total)
			store(out, start+i, when(log, logarithm, math.Exp(logarithm)))
		}
	}
}

func defineMatMul(op prim.MatMul, a, b, out *prim.Array) {
	rank := len(a.Shape())
	depth := a.Shape()[when(op.TransposeA, rank-2, rank-1)]
	element := func(m *prim.Array, index []int, row, column int, transposed bool) float64 {
		index[rank-2], index[rank-1] = when(transposed, column, row), when(transposed, row, column)
		return m.Float64(offset(m.Shape(), index))
	}
	each(out.Shape(), func(i int, index []int) {
		total, at := 0.0, slices.Clone(index)
		for k := range depth {
			total += element(a, at, index[rank-2], k, op.TransposeA) * element(b, at, k, index[rank-1], op.TransposeB)
		}
		store(out, i, total)
	})
}

// taps visits each pixel of y with each tap of its window that falls on a pixel of x.
func taps(w prim.Window, x, y prim.Shape, visit func(pixelOfX, tap, pixelOfY int)) {
	rank := len(w.Size)
	each(y[:rank+1], func(pixelOfY int, place []int) {
		each(w.Size, func(tap int, within []int) {
			pixel := place[0]
			for axis, n := range x[1 : rank+1] {
				before := max(0, (y[1+axis]-1)*w.Strides[axis]+(w.Size[axis]-1)*w.Dilations[axis]+1-n) / 2
				if !w.Same {
					before = w.Pads[axis][0]
				}
				at := place[1+axis]*w.Strides[axis] + within[axis]*w.Dilations[axis] - before
				if at < 0 || at >= n {
					return
				}
				pixel = pixel*n + at
			}
			visit(pixel, tap, pixelOfY)
		})
	})
}

// defineConvolution relies on out holding zeros. The three passes add up the same products, each into its own array.
func defineConvolution(op prim.Op, a, b, out *prim.Array) {
	var conv prim.Conv
	var x, kernel, y *prim.Array
	switch op := op.(type) {
	case prim.Conv:
		conv, x, kernel, y = op, a, b, out
	case prim.ConvTranspose:
		conv, x, kernel, y = prim.Conv(op), out, b, a
	case prim.ConvFilter:
		conv, x, kernel, y = prim.Conv(op), a, out, b
	}
	sides := kernel.Shape()[len(conv.Window.Size):]
	channels, filters := sides[0], sides[1]
	sum(out, func(add func(int, float64)) {
		taps(conv.Window, x.Shape(), y.Shape(), func(pixelOfX, tap, pixelOfY int) {
			for n := range channels * filters {
				channel, filter := n/filters, n%filters
				group := filter * conv.Groups / filters
				i, j, k := (pixelOfX*conv.Groups+group)*channels+channel, tap*channels*filters+n, pixelOfY*filters+filter
				switch out {
				case y:
					add(k, x.Float64(i)*kernel.Float64(j))
				case x:
					add(i, y.Float64(k)*kernel.Float64(j))
				default:
					add(j, x.Float64(i)*y.Float64(k))
				}
			}
		})
	})
}

func definePooling(op prim.Op, in arrays, out *prim.Array) {
	x, last, pooled := in[0], in[len(in)-1], out
	var window prim.Window
	switch op := op.(type) {
	case prim.MaxPool:
		window = op.Window
		for i := range out.Size() {
			store(out, i, math.Inf(-1))
		}
	case prim.MaxPoolGather:
		window = op.Window
	case prim.MaxPoolScatter:
		window, pooled = op.Window, last
	}
	channels, winners := x.Shape()[len(x.Shape())-1], map[int]int{}
	taps(window, x.Shape(), pooled.Shape(), func(pixelOfX, _, pixelOfY int) {
		for channel := range channels {
			i, k := pixelOfX*channels+channel, pixelOfY*channels+channel
			if best, ok := winners[k]; !ok || beats(x, i, best) {
				winners[k] = i
			}
		}
	})
	if pooled == out {
		for k, i := range winners {
			move(out, k, last, i)
		}
		return
	}
	sum(out, func(add func(int, float64)) {
		for k := range pooled.Size() {
			if i, ok := winners[k]; ok {
				add(i, pooled.Float64(k))
			}
		}
	})
}
