package vector

import (
	"math"
	"slices"
	"testing"
)

func near(a, b float32) bool {
	return same(a, b) || math.Abs(float64(a-b)) <= 2e-6*max(1, math.Abs(float64(b)))
}

func TestGeluIsCloseToItsDefinition(t *testing.T) {
	var x []float32
	for v := -12.0; v < 12; v += 0.00317 {
		x = append(x, float32(v))
	}
	x = append(x, 0, 1e-20, -1e15, 1e15, nan)
	for name, gelu := range map[string]func(dst, x, seed, spare []float32){"Gelu": Gelu, "geluByMaps": geluByMaps} {
		values, slopes := make([]float32, len(x)), slices.Repeat([]float32{2}, len(x))
		gelu(values, x, nil, make([]float32, 2*len(x)))
		gelu(slopes, x, slopes, make([]float32, 2*len(x)))
		for i, v := range x {
			v := float64(v)
			below, density := math.Erfc(-v/math.Sqrt2)/2, math.Exp(-v*v/2)/math.Sqrt(2*math.Pi)
			if !near(values[i], float32(v*below)) || !near(slopes[i], float32(2*(below+v*density))) {
				t.Fatalf("%s of %v is %v with slope %v, want %v and %v", name, v, values[i], slopes[i]/2, v*below, below+v*density)
			}
		}
	}
}

func TestSoftmaxAndItsGradientMatchTheirTwins(test *testing.T) {
	t := newTrial(test)
	spare := make([]float32, 2)
	for width := 1; width < 70; width++ {
		rows := Rows{Count: 3, Width: width, Pitch: width + t.IntN(4)}
		weights := t.floats(rows.floats(), -inf, -1e9, 300)
		if width%10 == 0 {
			weights[1] = nan
		}
		want := slices.Clone(weights)
		Softmax(weights, rows, 0.7, spare)
		softmaxByMaps(want, rows, 0.7, spare)
		if !slices.EqualFunc(weights, want, near) {
			t.Fatalf("the softmax of %+v is %v, but its twin gives %v", rows, weights, want)
		}
		d := t.floats(rows.floats())
		want = slices.Clone(d)
		SoftmaxGradient(d, weights, rows, 0.7, spare)
		softmaxGradientByMaps(want, weights, rows, 0.7, spare)
		if !slices.EqualFunc(d, want, near) {
			t.Fatalf("the gradient of %+v is %v, but its twin gives %v", rows, d, want)
		}
	}
}

func TestTransformsMatchTheirTwins(test *testing.T) {
	t := newTrial(test)
	for width := 1; width < 40; width++ {
		for which, m := range matrices {
			l := Lines{Width: width, Count: 1 + t.IntN(3), DstStep: width + t.IntN(3), SrcStep: width + t.IntN(3)}
			l.DstStride, l.SrcStride = l.Count*l.DstStep, l.Count*l.SrcStep
			first := t.IntN(2)
			stop, length := m.inputs-t.IntN(2), l.SrcStride-l.SrcStep+width
			src, zeros := t.floats((stop-first-1)*l.SrcStride+length), fenced[float32](test, length)
			t.compare("a transform", m.outputs*l.DstStride-l.DstStep+width, func(a, b float32) bool { return near(a/8, b/8) },
				func(r *routines, dst []float32) { r.winograd[which](dst, src, zeros, l, first, stop) })
		}
	}
}
