package cpu_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/argali-ml/argali/internal/allocs"
	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// workload is a kernel of each kind on a batch of images, with the array that it writes.
type workload struct {
	name   string
	kernel cpu.Kernel
	out    *prim.Array
}

func workloads(tb testing.TB, pool *parallel.Pool, batch, side int) []workload {
	tb.Helper()
	r, w := newSource(50), parallel.NewWorkspace(pool)
	floats := func(shape ...int) *prim.Array {
		a := prim.NewArray(prim.Float32, shape)
		for i := range a.Size() {
			a.Floats()[i] = r.Float32()
		}
		return a
	}
	x, pooled := floats(batch, side, side, 32), floats(batch, side/2, side/2, 32)
	ints, ids := r.array(prim.Int32, x.Shape()), prim.NewArray(prim.Int64, prim.Shape{batch})
	window := prim.Window{Size: []int{2, 2}, Strides: []int{2, 2}, Dilations: []int{1, 1}, Same: true}
	var list []workload
	add := func(name string, op prim.Op, in ...*prim.Array) {
		result, err := infer(op, in)
		if err != nil {
			tb.Fatal(err)
		}
		out := prim.NewArray(result.DType, result.Shape)
		kernel, err := cpu.New(w, op, in, out)
		if err != nil {
			tb.Fatal(err)
		}
		list = append(list, workload{name, kernel, out})
	}
	add("Bias", prim.Add, x, floats(32))
	add("ScaleRows", prim.Mul, x, floats(batch, side, side, 1))
	add("Scalar", prim.Exp, floats())
	add("Mask", prim.Select, r.array(prim.Bool, prim.Shape{batch, 1, side, 1}), x, floats())
	add("Integers", prim.Less, ints, ints)
	add("ToFloat", prim.Cast{To: prim.Float32}, ints)
	add("ToInteger", prim.Cast{To: prim.Int32}, x)
	add("Copy", prim.Copy, x)
	add("Check", prim.CheckRange{Limit: 1}, ids)
	add("Iota", prim.Iota{Length: batch})
	add("Random", prim.Random{Shape: x.Shape()}, vectorOf[int64](1, 2, 0, 1))
	add("Transpose", prim.Transpose{Axes: []int{0, 3, 1, 2}}, x)
	add("Pad", prim.Pad{Margins: []prim.Margin{{}, {Before: 1, After: 1}, {Before: 1, After: 1}, {}}}, x)
	add("Concat", prim.Concat{Axis: 3}, x, x)
	add("Gather", prim.Gather{}, x, ids)
	add("ScatterAdd", prim.ScatterAdd{Length: 3}, x, ids)
	add("SumColumns", prim.Reduce{Func: prim.Add, Axes: []int{0, 1, 2}}, x)
	add("SumRows", prim.Reduce{Func: prim.Add, Axes: []int{3}}, x)
	add("SumAll", prim.Reduce{Func: prim.Add, Axes: []int{0, 1, 2, 3}}, x)
	add("SumIntegers", prim.Reduce{Func: prim.Add, Axes: []int{1}}, ints)
	add("ArgMax", prim.ArgMax{}, x)
	add("SoftmaxOf10", prim.Softmax{}, floats(batch*side, 10))
	add("SoftmaxOf10000", prim.Softmax{Log: true}, floats(batch, 10_000))
	add("MaxPool", prim.MaxPool{Window: window}, x)
	add("MaxPoolScatter", prim.MaxPoolScatter{Window: window}, x, pooled)
	add("MaxPoolGather", prim.MaxPoolGather{Window: window}, x, x)

	state := arrays(floats(x.Size()), floats(x.Size()), floats(x.Size()))
	kernel, err := cpu.NewChain(w, adam, append(state, floats(x.Size()), floats(), floats(), floats(), floats()), state)
	if err != nil {
		tb.Fatal(err)
	}
	return append(list, workload{"Adam", kernel, state[0]})
}

// adam takes the weights, both moments, the gradient, the rates of both moments, the step size and epsilon.
var adam = func() cpu.Chain {
	const weights, first, second, gradient, firstRate, secondRate, stepSize, epsilon, inputs = 0, 1, 2, 3, 4, 5, 6, 7, 8
	var code []cpu.Instruction
	emit := func(f prim.Func, args ...int) int {
		code = append(code, cpu.Instruction{Func: f, Args: args})
		return inputs + len(code) - 1
	}
	approach := func(from, to, rate int) int {
		return emit(prim.Add, from, emit(prim.Mul, emit(prim.Sub, to, from), rate))
	}
	m, v := approach(first, gradient, firstRate), approach(second, emit(prim.Mul, gradient, gradient), secondRate)
	updated := emit(prim.Sub, weights, emit(prim.Div, emit(prim.Mul, m, stepSize), emit(prim.Add, emit(prim.Sqrt, v), epsilon)))
	return cpu.Chain{Code: code, Results: []int{updated, m, v}}
}()

func (l workload) run(tb testing.TB) {
	tb.Helper()
	if err := l.kernel(); err != nil {
		tb.Fatal(err)
	}
}

func TestKernelsAllocateNothing(t *testing.T) {
	for _, batch := range []int{1, 16} {
		for _, l := range workloads(t, pools[1], batch, 14) {
			if n := allocs.PerRun(30, func() { l.run(t) }); n != 0 {
				t.Errorf("%s allocates %v times on a batch of %d", l.name, n, batch)
			}
		}
	}
}

func TestBitsDoNotDependOnThreads(t *testing.T) {
	serial := workloads(t, pools[0], 21, 22)
	for i, l := range workloads(t, pools[2], 21, 22) {
		l.run(t)
		serial[i].run(t)
		if !bytes.Equal(l.out.Bytes(), serial[i].out.Bytes()) {
			t.Errorf("%s differs between 1 thread and 5", l.name)
		}
	}
}

func TestProductsAreDispatched(t *testing.T) {
	a := prim.Wrap([]float32{1, 2, 3, 4}, prim.Shape{2, 2})
	expectValues(t, prim.MatMul{}, arrays(a, a), float32(7), 10, 15, 22)
	conv := prim.Conv{Window: prim.Window{Size: []int{1}, Strides: []int{1}, Dilations: []int{1}, Pads: [][2]int{{}}}, Groups: 1}
	in := arrays(a.Reshaped(prim.Shape{1, 2, 2}), a.Reshaped(prim.Shape{1, 2, 2}))
	expectValues(t, conv, in, float32(7), 10, 15, 22)
	expectValues(t, prim.ConvTranspose(conv), in, float32(5), 11, 11, 25)
	expectValues(t, prim.ConvFilter(conv), in, float32(10), 14, 14, 20)
}

func TestOpsWithoutAKernelAreRefused(t *testing.T) {
	for _, op := range []prim.Op{prim.Size{}, prim.Reduce{Func: prim.Mul, Axes: []int{0}}} {
		if _, err := cpu.New(parallel.NewWorkspace(pools[0]), op, arrays(vectorOf[float32](1, 2)), vectorOf[float32](0)); err == nil {
			t.Errorf("%s: no error", op.Name())
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	for _, size := range [][2]int{{4, 2}, {32, 22}} {
		for _, l := range workloads(b, parallel.NewPool(0), size[0], size[1]) {
			b.Run(fmt.Sprintf("%s/%dx%dx%[3]dx32", l.name, size[0], size[1]), func(b *testing.B) {
				for b.Loop() {
					if err := l.kernel(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
