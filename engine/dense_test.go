package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/engine"
)

func denseOf(backing any, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(backing))
}

// checkAgainstAt compares FromDense with the tensor's own indexing.
func checkAgainstAt(t *testing.T, dense *tensor.Dense) {
	t.Helper()
	array, err := engine.FromDense(dense)
	if err != nil || !slices.Equal(array.Shape(), dense.Shape()) {
		t.Fatalf("shape %v, strides %v: got %v, error %v", dense.Shape(), dense.Strides(), array, err)
	}
	values, _ := engine.Values[float32](array)
	at := make([]int, dense.Dims())
	for i, got := range values {
		for axis, rest := len(at)-1, i; axis >= 0; axis-- {
			at[axis], rest = rest%dense.Shape()[axis], rest/dense.Shape()[axis]
		}
		if want, err := dense.At(at...); err != nil || got != want {
			t.Fatalf("shape %v, strides %v, at %v: got %v, want %v (%v)", dense.Shape(), dense.Strides(), at, got, want, err)
		}
	}
}

func TestFromDenseReadsViewsAndTransposes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		shape := make(tensor.Shape, 1+random.IntN(4))
		for axis := range shape {
			shape[axis] = 1 + random.IntN(4)
		}
		dense := denseOf(tensor.Range(tensor.Float32, 0, shape.TotalSize()), shape...)
		if random.IntN(2) == 0 {
			if err := dense.T(random.Perm(len(shape))...); err != nil {
				t.Fatal(err)
			}
		}
		checkAgainstAt(t, dense)
		cuts := make([]tensor.Slice, len(shape))
		for axis, n := range dense.Shape() {
			if start := random.IntN(n); random.IntN(2) == 0 {
				cuts[axis] = tensor.S(start, n, 1+random.IntN(min(2, n-start)))
			}
		}
		view, err := dense.Slice(cuts...)
		if err != nil {
			t.Fatal(err)
		}
		checkAgainstAt(t, view.(*tensor.Dense))
	}
	checkAgainstAt(t, tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float32{0, 1, 2, 3, 4, 5})))
}

func TestFromDenseConverts(t *testing.T) {
	for _, c := range []struct{ from, want any }{
		{[]float64{0.5, -2}, []float32{0.5, -2}},
		{[]int{7, -2}, []int64{7, -2}},
		{[]int8{7, -2}, []int32{7, -2}},
		{[]int16{7, -2}, []int32{7, -2}},
		{[]uint16{7, 65535}, []int32{7, 65535}},
		{[]uint32{7, math.MaxUint32}, []int64{7, math.MaxUint32}},
		{[]uint{7, 8}, []int64{7, 8}},
		{[]uint64{7, math.MaxInt64}, []int64{7, math.MaxInt64}},
		{[]int32{7, -2}, []int32{7, -2}},
		{[]int64{7, -2}, []int64{7, -2}},
		{[]uint8{7, 255}, []uint8{7, 255}},
		{[]bool{true, false}, []bool{true, false}},
		{[]string{"a", "bc"}, []string{"a", "bc"}},
	} {
		array, err := engine.FromDense(denseOf(c.from, 2, 1))
		if err != nil {
			t.Fatalf("%T: %v", c.from, err)
		}
		if back, err := array.Dense(); err != nil || !reflect.DeepEqual(back.Data(), c.want) || !slices.Equal(back.Shape(), []int{2, 1}) {
			t.Errorf("%T came back as %v, error %v", c.from, back, err)
		}
	}
}

func TestDenseSharesMemoryAndKeepsItsRank(t *testing.T) {
	for _, shape := range [][]int{{}, {1}, {1, 1}} {
		memory := []float32{1}
		array, _ := engine.NewArray(memory)
		array, _ = array.Reshape(shape...)
		dense, err := array.Dense()
		if err != nil {
			t.Fatal(err)
		}
		back, err := engine.FromDense(dense)
		if err != nil || !slices.Equal(back.Shape(), shape) {
			t.Fatalf("shape %v came back as %v, error %v", shape, back, err)
		}
		memory[0] = 5
		if values, _ := engine.Values[float32](back); len(shape) > 0 && values[0] != 5 || dense.Get(0) != float32(5) {
			t.Errorf("shape %v: the memory is not shared", shape)
		}
	}
}

func TestDenseConversionsRefuse(t *testing.T) {
	for want, dense := range map[string]*tensor.Dense{
		"nil":       nil,
		"tensor":    new(tensor.Dense),
		"mask":      tensor.New(tensor.WithBacking([]float32{1, 2}, []bool{true, false})),
		"complex64": denseOf([]complex64{1, 2}, 2),
		"element 1": denseOf([]uint64{1, math.MaxUint64}, 2),
	} {
		if _, err := engine.FromDense(dense); !strings.Contains(fmt.Sprint(err), want) || err == nil {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
	empty, _ := engine.NewArray([]float32{}, 0, 3)
	for _, array := range []*engine.Array{nil, empty} {
		if _, err := array.Dense(); err == nil {
			t.Error("a nil or empty array became a tensor")
		}
	}
}
