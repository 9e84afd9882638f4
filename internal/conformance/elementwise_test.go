package conformance

import (
	"math"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
)

var oddFloats = []float32{nan, inf, -inf, 0, 1, -1, 0.3, -2.7, 88, -104, 1e-30, 3e38, -3e38}

// operands returns inputs for f, and a condition where it takes one.
func operands(f prim.Func, dtype prim.DType, draw func(i int, dtype prim.DType) node) nodes {
	in := make(nodes, f.Arity())
	for i := range in {
		in[i] = draw(i, when(f == prim.Select && i == 0, prim.Bool, dtype))
	}
	return in
}

func elementwise(t *testing.T, device function.Device) {
	t.Helper()
	for _, dtype := range allTypes {
		r := newTrial(t, device, uint64(dtype))
		for f := range prim.Select + 1 {
			for range f.Arity() {
				shape := r.shape(r.IntN(6))
				r.try(f, operands(f, dtype, func(_ int, dtype prim.DType) node { return r.coarse(dtype, r.within(shape), oddFloats...) })...)
			}
		}
		r.check(funcTolerance)
	}
	// Each odd value meets each other.
	r := newTrial(t, device, 9)
	column := r.feed(prim.Wrap(oddFloats, prim.Shape{len(oddFloats), 1}))
	for f := range prim.Select {
		r.try(f, nodes{column, given(r, oddFloats...)}[:f.Arity()]...)
	}
	r.check(funcTolerance)
}

func extremeIntegers(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 1)
	for _, x := range (nodes{
		given[int64](r, math.MinInt64, math.MaxInt64, 1<<60+1, 1<<60, -1<<40, -7, -1, 0, 2),
		given[int32](r, math.MinInt32, math.MaxInt32, 1<<30+1, 1<<30, -7, -1, 0, 2),
		given[uint8](r, 255, 128, 127, 0, 1, 7),
	}) {
		column := apply(prim.Reshape{Shape: prim.Shape{prim.Unknown, 1}}, x)
		for f := range prim.Select {
			r.try(f, nodes{column, x}[:f.Arity()]...)
		}
		for _, f := range folds {
			r.want(apply(prim.Reduce{Func: f, Axes: []int{0}}, x))
		}
		r.want(apply(prim.ArgMax{}, x))
		for _, to := range flatTypes {
			r.want(apply(prim.Cast{To: to}, x))
		}
	}
	r.want(apply(prim.ArgMax{}, given[int64](r, 1<<60, 1<<60+1, 1<<60)))
	r.check(0)
}

func casts(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 2)
	edges := given(r, nan, inf, -inf, 1<<31, -1<<31, 1<<63, -1<<63, 1<<31-128, 255.9, 256, -0.9, -1, 1e-40, 0)
	for _, to := range flatTypes {
		r.want(apply(prim.Cast{To: to}, edges))
		for _, from := range flatTypes {
			r.want(apply(prim.Cast{To: to}, r.coarse(from, r.shape(r.IntN(4)), oddFloats...)))
		}
	}
	r.check(0)
}

// chains are runs of elementwise ops that a planner may join: with several results, several dtypes, constants
// and repeated operands, and with more steps and operands than one kernel is likely to take.
func chains(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 3)
	for _, steps := range []int{2, 3, 5, 8, 13, 21, 150} {
		shape := r.shape(1 + r.IntN(4))
		x := r.floats(shape...)
		for range steps {
			other := pick(r, r.floats(r.within(shape)...), r.floats(shape...), constant(r.Float32()), x)
			switch r.IntN(5) {
			case 0:
				x = apply(pick(r, prim.Tanh, prim.Sin, prim.Erf, prim.Abs, prim.Neg), x)
			case 1:
				x = apply(prim.Select, r.coarse(prim.Bool, r.within(shape)), other, x)
			case 2:
				whole := apply(prim.Mod, r.coarse(prim.Int64, shape), constant[int64](2))
				x = apply(prim.Mul, x, apply(prim.Cast{To: prim.Float32}, whole))
				r.want(whole)
			default:
				x = apply(pick(r, prim.Add, prim.Sub, prim.Mul, prim.Max, prim.Min), other, apply(prim.Mul, x, constant[float32](0.5)))
			}
		}
		r.want(x)
	}
	x := r.floats(5)
	for _, odd := range oddFloats {
		r.want(apply(prim.Max, x, constant(odd)))
	}
	for _, exponent := range []float32{0, 1, 2, 3, -1, 0.5, -0.5} {
		r.want(apply(prim.Pow, r.coarse(prim.Float32, prim.Shape{9}), constant(exponent)))
	}
	r.want(apply(prim.Add, given[int64](r, 1, 2), constant[int64](math.MinInt64)), apply(prim.Mul, given[int32](r, 1, 2), constant[int32](-7)))
	r.check(10 * funcTolerance)
}

// sources are the ops with no operand, or none but a key, and those that pass theirs on.
func sources(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 4)
	for _, length := range []int{0, 1, 300, 5000} {
		r.want(apply(prim.Add, apply(prim.Iota{Length: length}), r.coarse(prim.Int32, nil)), apply(prim.Iota{Length: length}))
	}
	for _, dtype := range allTypes {
		x := r.coarse(dtype, r.shape(2))
		fixed := apply(prim.Constant{Value: r.values[len(r.values)-1]})
		r.want(x, x, fixed, apply(prim.Equal, x, fixed), apply(prim.StopGradient{}, x))
		r.try(prim.CheckRange{Limit: 9, What: "label"}, r.below(9, dtype, r.shape(2)...))
	}
	r.want(apply(prim.Size{Dims: prim.Shape{3, 5}}))
	// The last key's rows span the index 2^32.
	for _, key := range [][]int64{{7, 0, 0, 1}, {-3, 1 << 40, 5, 6}, {1, 2, 3, 0}, {1, 2, 1<<32/100 - 2, 6}} {
		in := given(r, key...)
		r.fixed[in] = true
		for _, shape := range []prim.Shape{{}, {0, 3}, {6, 100}} {
			r.want(apply(prim.Random{Shape: shape, Stream: r.Uint64()}, in), apply(prim.Random{Shape: shape, Stream: r.Uint64(), PerRow: true}, in))
		}
	}
	r.want(apply(prim.Random{Shape: prim.Shape{9}}, given[int64](r, 1, 2, 3, 4)))
	r.check(0)
}
