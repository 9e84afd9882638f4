package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

var (
	nan        = float32(math.NaN())
	inf        = float32(math.Inf(1))
	oddNumbers = []float32{nan, -nan, inf, -inf, 0, math.Float32frombits(1 << 31), 1, -1, 0.5, -2.5, 1e-42, -1e-42, 3e38, -3e38}
)

// trial draws operands and runs the active routines beside their portable twins. Every slice ends
// where the memory that may be touched does.
type trial struct {
	*testing.T
	*rand.Rand
}

func newTrial(t *testing.T) trial {
	t.Helper()
	return trial{t, rand.New(rand.NewPCG(1, 2))}
}

// floats holds multiples of a quarter, whose sums and products are exact, and some odd numbers.
func (t trial) floats(n int, odd ...float32) []float32 {
	values := fenced[float32](t.T, n)
	for i := range values {
		if values[i] = float32(t.IntN(41)-20) / 4; len(odd) > 0 && t.IntN(min(n, 20)) == 0 {
			values[i] = odd[t.IntN(len(odd))]
		}
	}
	return values
}

func same(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }

// compare gives both implementations a dst of n elements, after guards, with the same old values.
func (t trial) compare(name string, n int, alike func(a, b float32) bool, call func(r *routines, dst []float32)) {
	t.Helper()
	const guards = 40
	got := t.floats(guards + n)
	want := slices.Clone(got)
	call(&active, got[guards:])
	call(&portable, want[guards:])
	for i := range got {
		if !alike(got[i], want[i]) {
			t.Fatalf("%s: element %d of %d is %v, but its twin gives %v", name, i-guards, n, got[i], want[i])
		}
	}
}

func TestMapsMatchTheirTwins(test *testing.T) {
	t := newTrial(test)
	for n := range 75 {
		for scalars := range 8 {
			var in [3][]float32
			for i := range in {
				in[i] = t.floats([]int{n, 1}[scalars>>i&1], oddNumbers...)
			}
			for f := range prim.Select + 1 {
				alike := func(a, b float32) bool { return same(a, b) || ulps(a, float64(b)) <= math.Ceil(worstUlps[f]) }
				t.compare(f.Name(), n, alike, func(r *routines, dst []float32) { r.maps[f](dst, in[0], in[1], in[2]) })
			}
			t.compare("Sub in place", n, same, func(r *routines, dst []float32) { r.maps[prim.Sub](dst, in[0], dst, nil) })
			for i := range in {
				in[i] = t.floats(len(in[i]), nan, inf)
			}
			t.compare("MulAdd", n, same, func(r *routines, dst []float32) { r.mulAdd(dst, in[0], in[1], in[2]) })
		}
	}
}

func TestFoldsMatchTheirTwins(test *testing.T) {
	t := newTrial(test)
	for width := 1; width < 140; width++ {
		for _, f := range []prim.Func{prim.Add, prim.Max, prim.Min} {
			rows, stride := 1+t.IntN(9), width+t.IntN(3)
			src := t.floats((rows-1)*stride+width, [][]float32{nil, nil, {nan}, {inf, -inf}}[t.IntN(4)]...)
			name := fmt.Sprintf("%v of %d by %d", f, rows, width)
			t.compare(name, rows, same, func(r *routines, dst []float32) { r.foldRows[f](dst, src[len(src)-rows*width:], width) })
			t.compare(name, width, same, func(r *routines, dst []float32) { r.foldColumns[f](dst, src, rows, stride) })
		}
	}
}

func TestMovesMatchTheirTwins(test *testing.T) {
	t := newTrial(test)
	for n := range 100 {
		bytes, ints, floats := fenced[uint8](test, n), fenced[int32](test, n), t.floats(n, oddNumbers...)
		for i := range n {
			bytes[i], ints[i] = uint8(t.Uint32()), int32(t.Uint32())
		}
		t.compare("FromBytes", n, same, func(r *routines, dst []float32) { r.fromBytes(dst, bytes) })
		t.compare("FromInt32s", n, same, func(r *routines, dst []float32) { r.fromInt32s(dst, ints) })
		t.compare("ToBools", n, same, func(r *routines, dst []float32) {
			r.toBools(bytes, floats)
			Convert(dst, bytes)
		})
		counter, key, width := -uint32(t.IntN(200)), t.Uint32(), 1+t.IntN(45)
		t.compare("Uniform", n, same, func(r *routines, dst []float32) { r.uniform(dst, counter, key) })
		t.compare("Spread", n*width, same, func(r *routines, dst []float32) { r.spread(dst, floats, width) })

		rows, columns := n+1, 1+t.IntN(80)
		dstStride, srcStride := columns+t.IntN(3), rows+t.IntN(3)
		matrix := t.floats((columns-1)*srcStride + rows)
		t.compare("Transpose", n*dstStride+columns, same, func(r *routines, dst []float32) {
			r.transpose(dst, matrix, rows, columns, dstStride, srcStride)
		})
	}
}

func TestPoolingMatchesItsTwin(test *testing.T) {
	t := newTrial(test)
	for channels := 1; channels < 80; channels++ {
		w := &Windows{Taps: []int{0, channels, 20 * channels, 21 * channels}[:1+t.IntN(4)], Count: 1 + t.IntN(5), Step: 2 * channels, Channels: channels}
		x, y := t.floats(w.reach(), nan, -inf), t.floats(w.results(), inf)
		t.compare("Max", len(y), same, func(r *routines, dst []float32) { r.poolMax(dst, x, w) })
		t.compare("Set", len(x), same, func(r *routines, dst []float32) { r.poolSet(dst, x, y, w) })
		t.compare("Add", len(x), same, func(r *routines, dst []float32) { r.poolAdd(dst, x, y, w) })
	}
}

// worstUlps bounds the error of the functions that do not round correctly.
var worstUlps = map[prim.Func]float64{
	prim.Exp: 1.5, prim.Expm1: 2.5, prim.Log: 1.5, prim.Log1p: 2, prim.Tanh: 3, prim.Sigmoid: 3, prim.Erf: 1.5,
}

// ulps returns the error of got in units of the last place of want as a float32.
func ulps(got float32, want float64) float64 {
	if same(got, float32(want)) {
		return 0
	}
	_, exponent := math.Frexp(max(math.Abs(want), 0x1p-126))
	distance := math.Abs(float64(got)-want) / math.Ldexp(1, exponent-24)
	if math.IsNaN(distance) {
		return math.Inf(1)
	}
	return distance
}

func TestAccuracyOverTheWholeRange(t *testing.T) {
	x := append(slices.Clone(oddNumbers), 88.72283, 88.72284, -87.3366, -103.97, -103.98, 0x1p-126, 1e-45, math.MaxFloat32, -0.99999994)
	for bits := uint64(0); bits < 1<<32; bits += 8191 {
		x = append(x, math.Float32frombits(uint32(bits)))
	}
	for v := float32(-110); v < 110; v += 0.001 {
		x = append(x, v)
	}
	got := make([]float32, len(x))
	for f, bound := range worstUlps {
		MapOf(f)(got, x, nil, nil)
		for i, v := range x {
			if want := inFloat64[f](float64(v)); ulps(got[i], want) > bound {
				t.Errorf("%v(%v) is %v, %.2f ulps from %v", f, v, got[i], ulps(got[i], want), want)
				break
			}
		}
	}
}

func TestLongRowsSumAccurately(t *testing.T) {
	const width = 1<<21 + 5
	sums := make([]float32, 2)
	FoldRows(prim.Add, sums, slices.Repeat([]float32{0.1}, 2*width), width)
	for _, sum := range sums {
		if math.Abs(float64(sum)/(0.1*width)-1) > 3e-6 {
			t.Errorf("%d tenths sum to %v", width, sum)
		}
	}
}

func BenchmarkMap(b *testing.B) {
	x, dst := make([]float32, 1024), make([]float32, 1024)
	Uniform(x, 0, 0)
	for _, f := range []prim.Func{prim.Add, prim.Div, prim.Sqrt, prim.Exp, prim.Log, prim.Tanh, prim.Sigmoid, prim.Erf} {
		b.Run(f.Name(), func(b *testing.B) {
			b.SetBytes(4 * int64(len(x)))
			for b.Loop() {
				MapOf(f)(dst, x, x, x)
			}
		})
	}
}
