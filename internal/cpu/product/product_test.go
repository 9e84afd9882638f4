package product

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/allocs"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

var (
	nan   = float32(math.NaN())
	pools = []*parallel.Pool{parallel.NewPool(1), parallel.NewPool(2), parallel.NewPool(5), parallel.NewPool(64)}
)

func random(r *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = r.Float32()*2 - 1
	}
	return values
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func poison(values []float32) {
	for i := range values {
		values[i] = nan
	}
}

func sameBits(x, y []float32) bool {
	return slices.EqualFunc(x, y, func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) })
}

func header(shape prim.Shape) *prim.Array {
	return prim.Header(prim.Type{DType: prim.Float32, Shape: shape})
}

// guardFloats lie on either side of an array. They are signalling NaNs, which spoil a sum that
// reads them and are changed by one that adds to them.
const guardFloats = 67

var guard = slices.Repeat([]float32{math.Float32frombits(0x7f800001)}, guardFloats)

// place gives an array new memory, which holds the values between guards, and returns all of it.
func place(array *prim.Array, values []float32) []float32 {
	memory := slices.Concat(guard, values, guard)
	array.Point(prim.Wrap(memory, prim.Shape{len(memory)}), guardFloats)
	return memory
}

// example is an op, its operands' shapes, and a reference that calls term for each product in the result.
type example struct {
	op        prim.Op
	a, b, out prim.Shape
	terms     func(term func(a, b, out int))
	// build replaces New if it is not nil.
	build func(job) func()
	// transformed allows for the rounding of Winograd's method, which is that of a whole tile.
	transformed bool
}

func (e example) String() string {
	return fmt.Sprintf("%s%+v of %v and %v", e.op.Name(), e.op, e.a, e.b)
}

// expect returns the exact result, and the error that float32 may make in each element.
func (e example) expect(a, b, bias, gate []float32, epilogue Epilogue) (want, slack []float64) {
	want, slack = make([]float64, e.out.Size()), make([]float64, e.out.Size())
	add := func(at int, term float64) {
		want[at] += term
		slack[at] += 1e-6 * math.Abs(term)
	}
	e.terms(func(i, j, at int) { add(at, float64(a[i])*float64(b[j])) })
	if e.transformed {
		slack = slices.Repeat([]float64{4 * slices.Max(slack)}, len(slack))
	}
	for at := range want {
		if bias != nil {
			add(at, float64(bias[at%len(bias)]))
		}
		if epilogue.Relu {
			want[at] = min(max(want[at], 0), cmp.Or(float64(epilogue.Ceiling), math.Inf(1)))
		}
		if gate != nil && !(gate[at] > 0) {
			want[at], slack[at] = 0, 0
		}
	}
	return want, slack
}

func takesBias(op prim.Op) bool { return op.Name() == "MatMul" || op.Name() == "Conv" }

func takesGate(op prim.Op) bool { return op.Name() == "MatMul" || op.Name() == "ConvTranspose" }

// check runs the example with a random epilogue on each pool.
func (e example) check(t *testing.T, r *rand.Rand) {
	t.Helper()
	var (
		epilogue   Epilogue
		bias, gate []float32
	)
	if takesBias(e.op) {
		epilogue.Ceiling = oneOf[float32](r, 0, 1.5)
		if epilogue.Relu = oneOf(r, true, false); oneOf(r, true, false) {
			epilogue.Bias, bias = header(prim.Shape{last(e.out)}), random(r, last(e.out))
			place(epilogue.Bias, bias)
		}
	}
	if takesGate(e.op) && oneOf(r, true, false) {
		epilogue.Gate, gate = header(e.out), random(r, e.out.Size())
		for i := 0; i < len(gate); i += 7 {
			gate[i] = oneOf(r, 0, nan)
		}
		place(epilogue.Gate, gate)
	}
	a, b := random(r, e.a.Size()), random(r, e.b.Size())
	want, slack := e.expect(a, b, bias, gate, epilogue)

	for _, pool := range pools {
		j := job{parallel.NewWorkspace(pool), header(e.a), header(e.b), header(e.out), epilogue}
		run := e.kernel(t, j)
		got := runPoisoned(t, j, run, a, b)
		for i := range want {
			if !(math.Abs(float64(got[i])-want[i]) <= slack[i]) {
				t.Fatalf("%v on %d threads: element %d is %v, want %v", e, pool.Threads(), i, got[i], want[i])
			}
		}
		if !sameBits(got, runPoisoned(t, j, run, a, b)) {
			t.Fatalf("%v on %d threads: two runs differ", e, pool.Threads())
		}
	}
}

func (e example) kernel(tb testing.TB, j job) func() {
	tb.Helper()
	if e.build != nil {
		return e.build(j)
	}
	if p := Prepare(e.op, e.a, e.b, e.out, false); p != nil {
		return twoKernels(p)(j)
	}
	run, err := New(j.Workspace, e.op, j.a, j.b, j.out, j.Epilogue)
	if err != nil {
		tb.Fatalf("%v: %v", e, err)
	}
	return run
}

// twoKernels rearranges the second operand before each product.
func twoKernels(p *Prepared) func(job) func() {
	return func(j job) func() {
		arranged := prim.Wrap(parallel.Aligned(p.Floats), prim.Shape{p.Floats})
		arrange := p.Arrange(j.Workspace, j.b, arranged)
		j.b = arranged
		multiply := p.build(j)
		return func() {
			arrange()
			multiply()
		}
	}
}

// runPoisoned runs a kernel on fresh memory, with NaNs in its result and its scratch.
func runPoisoned(t *testing.T, j job, run func(), a, b []float32) []float32 {
	t.Helper()
	place(j.a, a)
	place(j.b, b)
	out := place(j.out, slices.Repeat([]float32{nan}, j.out.Size()))
	poison(j.Shared())
	for worker := range j.Threads() {
		poison(j.Local(worker))
	}
	run()
	if !sameBits(out[:guardFloats], guard) || !sameBits(out[len(out)-guardFloats:], guard) {
		t.Fatalf("a kernel wrote outside its result of shape %v", j.out.Shape())
	}
	if !sameBits(j.a.Floats(), a) || !sameBits(j.b.Floats(), b) {
		t.Fatal("a kernel changed an operand")
	}
	return j.out.Floats()
}

// ready returns the example's kernel, on random operands.
func (e example) ready(tb testing.TB, pool *parallel.Pool) func() {
	tb.Helper()
	r := rand.New(rand.NewPCG(1, 1))
	array := func(shape prim.Shape) *prim.Array {
		values := parallel.Aligned(shape.Size())
		copy(values, random(r, len(values)))
		return prim.Wrap(values, shape)
	}
	return e.kernel(tb, job{Workspace: parallel.NewWorkspace(pool), a: array(e.a), b: array(e.b), out: array(e.out)})
}

func TestKernelsDoNotAllocate(t *testing.T) {
	examples := slices.Concat(
		[]example{
			matMul(prim.MatMul{TransposeA: true}, nil, sides{128, 70, 200}),
			matMul(prim.MatMul{TransposeB: true}, prim.Shape{3}, sides{40, 70, 50}),
			matMul(prim.MatMul{}, nil, sides{5, 16, 20000}),
			matMul(prim.MatMul{}, nil, sides{500, 1, 600}),
		},
		layer{4, 12, 16, 24, 3, 1, 1, true}.passes(),
		layer{8, 16, 32, 32, 3, 1, 1, true}.passes(),
		layer{4, 12, 3, 24, 3, 2, 1, false}.passes(),
		layer{4, 12, 16, 32, 3, 2, 16, true}.passes(),
	)
	for _, e := range examples {
		for _, pool := range pools[:2] {
			if allocations := allocs.PerRun(10, e.ready(t, pool)); allocations > 0 {
				t.Errorf("%v allocates %v times on %d threads", e, allocations, pool.Threads())
			}
		}
	}
}

func TestReluPassesNaNAndGateStopsIt(t *testing.T) {
	a := prim.Wrap([]float32{nan, -1, 2, nan}, prim.Shape{4, 1})
	gate := prim.Wrap([]float32{1, 1, 1, 0}, prim.Shape{4, 1})
	out := prim.NewArray(prim.Float32, prim.Shape{4, 1})
	run, err := New(parallel.NewWorkspace(pools[0]), prim.MatMul{}, a, prim.Wrap([]float32{3}, prim.Shape{1, 1}), out, Epilogue{Relu: true, Gate: gate})
	if err != nil {
		t.Fatal(err)
	}
	run()
	if got := fmt.Sprint(out.Floats()); got != "[NaN 0 6 0]" {
		t.Errorf("got %s, want [NaN 0 6 0]", got)
	}
}

func TestADepthwiseReluPassesNaN(t *testing.T) {
	e := layer{1, 3, 16, 16, 3, 1, 16, false}.passes()[0]
	x, kernel := slices.Repeat([]float32{1}, e.a.Size()), slices.Repeat([]float32{0.5}, e.b.Size())
	x[0], x[1], x[2] = nan, -100, 100
	out := prim.NewArray(prim.Float32, e.out)
	e.kernel(t, job{parallel.NewWorkspace(pools[0]), prim.Wrap(x, e.a), prim.Wrap(kernel, e.b), out, Epilogue{Relu: true, Ceiling: 6}})()
	if got := fmt.Sprint(out.Floats()[:4]); got != "[NaN 0 6 4.5]" {
		t.Errorf("got %s, want [NaN 0 6 4.5]", got)
	}
}

func TestNewRefuses(t *testing.T) {
	passes := layer{1, 4, 2, 3, 3, 1, 1, true}.passes()
	product := matMul(prim.MatMul{}, nil, sides{2, 3, 4})
	for _, c := range []struct {
		example
		epilogue Epilogue
		message  string
	}{
		{passes[0], Epilogue{Gate: header(passes[0].out)}, "Conv takes no gate"},
		{passes[1], Epilogue{Relu: true}, "ConvTranspose takes no bias or relu"},
		{passes[2], Epilogue{Bias: header(prim.Shape{3})}, "ConvFilter takes no bias or relu"},
		{product, Epilogue{Bias: header(prim.Shape{2})}, "needs 3 floats"},
		{product, Epilogue{Gate: prim.NewArray(prim.Bool, product.out)}, "needs 6 floats"},
		{example{op: prim.MaxPool{}}, Epilogue{}, "MaxPool is neither"},
	} {
		_, err := New(parallel.NewWorkspace(pools[0]), c.op, header(c.a), header(c.b), header(c.out), c.epilogue)
		if err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%v: got error %v, want %q", c.example, err, c.message)
		}
	}
}
