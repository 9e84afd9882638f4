package cpu_test

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

var (
	pools      = []*parallel.Pool{parallel.NewPool(1), parallel.NewPool(2), parallel.NewPool(5)}
	flatTypes  = []prim.DType{prim.Float32, prim.Int32, prim.Int64, prim.Uint8, prim.Bool}
	allTypes   = append(slices.Clone(flatTypes), prim.String)
	numeric    = flatTypes[:4]
	nan        = float32(math.NaN())
	inf        = float32(math.Inf(1))
	oddNumbers = []float32{nan, inf, -inf, 0, 1, -1, 0.5, 2.5, 1e-30, 3e38, -3e38}
)

// source draws the cases of a test.
type source struct{ *rand.Rand }

func newSource(seed uint64) source { return source{rand.New(rand.NewPCG(seed, 1))} }

func oneOf[T any](r source, choices ...T) T { return choices[r.IntN(len(choices))] }

// shape has at least the given rank, and now and then no elements, or enough for several tasks.
func (r source) shape(leastRank int) prim.Shape {
	limit := 3000
	if r.IntN(40) == 0 {
		limit = 150_000
	}
	shape := make(prim.Shape, leastRank+r.IntN(5-leastRank))
	for _, axis := range r.Perm(len(shape)) {
		n := oneOf(r, 1, 2, 3, 8, 1+r.IntN(20), 1+r.IntN(70), 1+r.IntN(limit))
		if limit > 3000 {
			n *= 9
		}
		shape[axis] = min(n, limit)
		limit /= shape[axis]
	}
	if len(shape) > 0 && r.IntN(25) == 0 {
		shape[r.IntN(len(shape))] = 0
	}
	return shape
}

// part returns a shape that broadcasts to the given one.
func (r source) part(shape prim.Shape) prim.Shape {
	if r.IntN(2) == 0 {
		return shape
	}
	part := slices.Clone(shape[r.IntN(len(shape)+1)*r.IntN(2):])
	for axis := range part {
		part[axis] = oneOf(r, part[axis], 1)
	}
	return part
}

// array holds small multiples of a quarter, which often tie and whose sums are exact.
func (r source) array(dtype prim.DType, shape prim.Shape) *prim.Array {
	a := prim.NewArray(dtype, shape)
	for i := range a.Size() {
		set(a, i, float64(r.IntN(41)-20)/4)
	}
	return a
}

// sprinkle overwrites one element in so many.
func (r source) sprinkle(a *prim.Array, oneIn int, values ...float32) *prim.Array {
	for i := 0; a.DType() == prim.Float32 && i < a.Size(); i++ {
		if r.IntN(oneIn) == 0 {
			a.Floats()[i] = oneOf(r, values...)
		}
	}
	return a
}

func set(a *prim.Array, i int, v float64) {
	switch a.DType() {
	case prim.Float32:
		a.Floats()[i] = float32(v)
	case prim.Int32:
		prim.Values[int32](a)[i] = int32(v)
	case prim.Int64:
		prim.Values[int64](a)[i] = int64(v)
	case prim.Uint8:
		a.Bytes()[i] = uint8(int64(v))
	case prim.Bool:
		prim.Values[bool](a)[i] = v > 0
	case prim.String:
		prim.Values[string](a)[i] = "abcdefgh"[:int(v)&7]
	}
}

// get reads a string as its length.
func get(a *prim.Array, i int) float64 {
	if a.DType() == prim.String {
		return float64(len(prim.Values[string](a)[i]))
	}
	return a.Float64(i)
}

// indices yields each position of a shape, in order, in one reused slice.
func indices(shape prim.Shape) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for i := range shape.Size() {
			for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
				index[axis], rest = rest%shape[axis], rest/shape[axis]
			}
			if !yield(i, index) {
				return
			}
		}
	}
}

// offset returns where an index lies in a shape, with broadcasting.
func offset(shape prim.Shape, index []int) int {
	at := 0
	for axis, i := range index[len(index)-len(shape):] {
		at = at*shape[axis] + min(i, shape[axis]-1)
	}
	return at
}

func at(a *prim.Array, index []int) float64 { return get(a, offset(a.Shape(), index)) }

func infer(op prim.Op, in []*prim.Array) (prim.Type, error) {
	types := make([]prim.Type, len(in))
	for i, a := range in {
		types[i] = a.Type()
	}
	return op.Infer(types)
}

const (
	guardLength = 17
	poison      = 103
)

// guarded gives a header memory between guards, all of it poisoned, and returns the whole.
func guarded(header *prim.Array) *prim.Array {
	memory := prim.NewArray(header.DType(), prim.Shape{header.Size() + 2*guardLength})
	for i := range memory.Size() {
		set(memory, i, poison)
	}
	header.Point(memory, guardLength)
	return memory
}

func guardsHold(memory *prim.Array) bool {
	fresh := guarded(prim.Header(prim.Type{DType: memory.DType(), Shape: prim.Shape{0}}))
	for i := range guardLength {
		if get(memory, i) != get(fresh, i) || get(memory, memory.Size()-1-i) != get(fresh, i) {
			return false
		}
	}
	return true
}

func poisonScratch(w *parallel.Workspace) {
	scratch := [][]float32{w.Shared()}
	for worker := range w.Threads() {
		scratch = append(scratch, w.Local(worker))
	}
	for _, memory := range scratch {
		for i := range memory {
			memory[i] = nan
		}
	}
}

func headers(arrays []*prim.Array) []*prim.Array {
	out := make([]*prim.Array, len(arrays))
	for i, a := range arrays {
		out[i] = prim.Header(a.Type())
	}
	return out
}

// runOn makes op's kernel before any array has memory, and runs it.
func runOn(t *testing.T, pool *parallel.Pool, op prim.Op, in ...*prim.Array) (*prim.Array, error) {
	t.Helper()
	result, err := infer(op, in)
	if err != nil {
		t.Fatal(err)
	}
	w, operands, out := parallel.NewWorkspace(pool), headers(in), prim.Header(result)
	kernel, err := cpu.New(w, op, operands, out)
	if err != nil {
		t.Fatal(err)
	}
	for i, a := range in {
		operands[i].Point(a, 0)
	}
	memory := guarded(out)
	poisonScratch(w)
	err = kernel()
	if !guardsHold(memory) {
		t.Fatalf("%s wrote outside its result", describe(op, in))
	}
	return out, err
}

func run(t *testing.T, op prim.Op, in ...*prim.Array) *prim.Array {
	t.Helper()
	out, err := runOn(t, pools[1], op, in...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func describe(op prim.Op, in []*prim.Array) string {
	text := fmt.Sprintf("%s %+v of", op.Name(), op)
	for _, a := range in {
		text += " " + a.Type().String()
	}
	return text
}

// near allows a relative error, and an absolute one of that size below 1.
func near(got, want, tolerance float64) bool {
	if math.IsNaN(want) || math.IsInf(want, 0) {
		return got == want || math.IsNaN(got) && math.IsNaN(want)
	}
	return math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

// expect compares op's result, on each pool, with a function of the position in it.
func expect(t *testing.T, op prim.Op, in []*prim.Array, tolerance float64, want func(i int, index []int) float64) {
	t.Helper()
	var wanted []float64
	for _, pool := range pools {
		out, err := runOn(t, pool, op, in...)
		if err != nil {
			t.Fatalf("%s: %v", describe(op, in), err)
		}
		if wanted == nil {
			for i, index := range indices(out.Shape()) {
				wanted = append(wanted, want(i, index))
			}
		}
		for i, v := range wanted {
			if !near(get(out, i), v, tolerance) {
				t.Fatalf("%s on %d threads: element %d is %v, not %v", describe(op, in), pool.Threads(), i, get(out, i), v)
			}
		}
	}
}

func arrays(in ...*prim.Array) []*prim.Array { return in }

func vectorOf[T prim.Element](values ...T) *prim.Array {
	return prim.Wrap(values, prim.Shape{len(values)})
}

func expectValues[T prim.Element](t *testing.T, op prim.Op, in []*prim.Array, want ...T) {
	t.Helper()
	if got := prim.Values[T](run(t, op, in...)); !slices.Equal(got, want) {
		t.Errorf("%s is %v, not %v", describe(op, in), got, want)
	}
}
