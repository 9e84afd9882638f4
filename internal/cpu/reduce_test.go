package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func TestReduce(t *testing.T) {
	bounds := map[prim.DType][2]float64{
		prim.Float32: {math.Inf(-1), math.Inf(1)}, prim.Int32: {math.MinInt32, math.MaxInt32},
		prim.Int64: {math.MinInt64, math.MaxInt64}, prim.Uint8: {0, 255},
	}
	r := newSource(30)
	for range 1200 {
		x := r.array(oneOf(r, prim.Float32, oneOf(r, numeric...)), r.shape(0))
		r.sprinkle(x, x.Size()+1, nan, inf, -inf, 1000, -1000)
		op := prim.Reduce{Func: oneOf(r, prim.Add, prim.Max, prim.Min)}
		shape := slices.Clone(x.Shape())
		for axis := range shape {
			if r.IntN(2) == 0 {
				op.Axes, shape[axis] = append(op.Axes, axis), 1
			}
		}
		identity := map[prim.Func]float64{prim.Max: bounds[x.DType()][0], prim.Min: bounds[x.DType()][1]}[op.Func]
		want, f := slices.Repeat([]float64{identity}, shape.Size()), binaries[op.Func]
		for i, index := range indices(x.Shape()) {
			to := offset(shape, index)
			if want[to] = f(want[to], get(x, i)); x.DType() == prim.Uint8 {
				want[to] = math.Mod(want[to], 256)
			}
		}
		expect(t, op, arrays(x), 0, func(i int, _ []int) float64 { return want[i] })
	}
}

func TestLongSumsStayAccurate(t *testing.T) {
	const size = 3 << 20
	x := prim.Wrap(slices.Repeat([]float32{0.1}, size), prim.Shape{size})
	for _, width := range []int{1, 3, 64} {
		in := arrays(x.Reshaped(prim.Shape{size / width, width}))
		expect(t, prim.Reduce{Func: prim.Add, Axes: []int{0}}, in, 3e-6, func(int, []int) float64 { return 0.1 * float64(size/width) })
	}
}

func rowOf(x *prim.Array, row int) []float64 {
	values := make([]float64, x.Shape()[len(x.Shape())-1])
	for i := range values {
		values[i] = get(x, row*len(values)+i)
	}
	return values
}

func TestArgMax(t *testing.T) {
	r := newSource(31)
	for range 200 {
		x := r.sprinkle(r.array(oneOf(r, numeric...), r.shape(1)), 50, nan, inf, -inf)
		if _, err := infer(prim.ArgMax{}, arrays(x)); err != nil {
			continue
		}
		expect(t, prim.ArgMax{}, arrays(x), 0, func(i int, _ []int) float64 {
			row := rowOf(x, i)
			best := slices.Max(row)
			return float64(slices.IndexFunc(row, func(v float64) bool { return near(v, best, 0) }))
		})
	}
}

func TestSoftmax(t *testing.T) {
	r := newSource(32)
	shapes := []prim.Shape{{3, 10_000}, {5000, 10}}
	for range 200 {
		shapes = append(shapes, r.shape(1))
	}
	for _, shape := range shapes {
		op, width := prim.Softmax{Log: r.IntN(2) == 0}, shape[len(shape)-1]
		x := r.sprinkle(r.array(prim.Float32, shape), 3*width+1, -inf, 1e4, -1e9, 3e38)
		var top, sum float64
		expect(t, op, arrays(x), 2e-6, func(i int, _ []int) float64 {
			if i%width == 0 {
				row := rowOf(x, i/width)
				top, sum = slices.Max(row), 0
				for _, v := range row {
					sum += math.Exp(v - top)
				}
			}
			log := get(x, i) - top - math.Log(sum)
			return choose(op.Log, log, math.Exp(log))
		})
	}
}
