package cpu_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

const layoutCases = 300

func (r source) anyArray(leastRank int) *prim.Array {
	return r.array(oneOf(r, prim.Float32, oneOf(r, allTypes...)), r.shape(leastRank))
}

func TestCopies(t *testing.T) {
	r := newSource(1)
	for range layoutCases {
		x := r.anyArray(0)
		op := oneOf[prim.Op](r, prim.Copy, prim.StopGradient{}, prim.Reshape{Shape: prim.Shape{x.Size()}}, prim.Constant{Value: x})
		expect(t, op, arrays(x), 0, func(i int, _ []int) float64 { return get(x, i) })
	}
	expectValues(t, prim.StopGradient{}, arrays(vectorOf[int64](4, 1<<60+1)), int64(4), 1<<60+1)
	expectValues(t, prim.Iota{Length: 3}, nil, int32(0), 1, 2)
}

func TestBroadcast(t *testing.T) {
	r := newSource(2)
	for range layoutCases {
		shape := r.shape(0)
		x := r.array(oneOf(r, allTypes...), r.part(r.part(shape)))
		expect(t, prim.Broadcast{Shape: shape}, arrays(x), 0, func(_ int, index []int) float64 { return at(x, index) })
	}
}

func TestTranspose(t *testing.T) {
	r := newSource(3)
	for range layoutCases {
		x := r.anyArray(r.IntN(3))
		axes := r.Perm(len(x.Shape()))
		from := make([]int, len(axes))
		expect(t, prim.Transpose{Axes: axes}, arrays(x), 0, func(_ int, index []int) float64 {
			for i, axis := range axes {
				from[axis] = index[i]
			}
			return at(x, from)
		})
	}
}

func TestSlice(t *testing.T) {
	r := newSource(4)
	for range layoutCases {
		x := r.anyArray(0)
		ranges, from := make([]prim.Range, len(x.Shape())), make([]int, len(x.Shape()))
		for axis, n := range x.Shape() {
			ranges[axis] = oneOf(r, prim.Whole, prim.Whole, prim.Reversed,
				prim.Range{Start: r.IntN(n/2 + 1), Stop: n - r.IntN(2), Step: oneOf(r, 1, 1, 2, 3)},
				prim.Range{Start: -1 - r.IntN(2), Stop: r.IntN(n/2 + 1), Step: -2})
		}
		expect(t, prim.Slice{Ranges: ranges}, arrays(x), 0, func(_ int, index []int) float64 {
			for axis, i := range index {
				first, _ := ranges[axis].Clamp(x.Shape()[axis])
				from[axis] = first + i*ranges[axis].Step
			}
			return at(x, from)
		})
	}
}

func TestPad(t *testing.T) {
	r := newSource(5)
	for range layoutCases / 2 {
		x := r.anyArray(0)
		margins, from := make([]prim.Margin, len(x.Shape())), make([]int, len(x.Shape()))
		for axis := range margins {
			margins[axis] = oneOf(r, prim.Margin{}, prim.Margin{Before: r.IntN(3), After: r.IntN(3), Between: r.IntN(4) / 3})
		}
		expect(t, prim.Pad{Margins: margins}, arrays(x), 0, func(_ int, index []int) float64 {
			for axis, m := range margins {
				i := index[axis] - m.Before
				if from[axis] = i / (m.Between + 1); i < 0 || i%(m.Between+1) != 0 || from[axis] >= x.Shape()[axis] {
					return 0
				}
			}
			return at(x, from)
		})
	}
}

func TestConcat(t *testing.T) {
	r := newSource(6)
	for range layoutCases {
		in := arrays(r.anyArray(1))
		shape := in[0].Shape()
		axis := r.IntN(len(shape))
		for range r.IntN(3) {
			in = append(in, r.array(in[0].DType(), shape.With(axis, r.IntN(shape[axis]+2))))
		}
		expect(t, prim.Concat{Axis: axis}, in, 0, func(_ int, index []int) float64 {
			part := 0
			for ; index[axis] >= in[part].Shape()[axis]; part++ {
				index[axis] -= in[part].Shape()[axis]
			}
			return at(in[part], index)
		})
	}
}

func TestGatherAndScatterAdd(t *testing.T) {
	r := newSource(7)
	for range layoutCases {
		x := r.anyArray(1)
		axis := r.IntN(len(x.Shape()))
		length := x.Shape()[axis]
		shape := oneOf(r, nil, prim.Shape{r.IntN(length + 2)}, prim.Shape{2, min(length, 3)})
		if length == 0 {
			shape = prim.Shape{0}
		}
		list := prim.NewArray(oneOf(r, prim.Int32, prim.Int64), shape)
		for i := range list.Size() {
			set(list, i, float64(r.IntN(length)))
		}
		place := func(index []int) int {
			end := axis + len(shape)
			return offset(x.Shape(), slices.Concat(index[:axis], []int{int(at(list, index[axis:end]))}, index[end:]))
		}
		gather := prim.Gather{Axis: axis}
		expect(t, gather, arrays(x, list), 0, func(_ int, index []int) float64 { return get(x, place(index)) })

		updates, sums := r.array(prim.Float32, run(t, gather, x, list).Shape()), make([]float64, x.Size())
		for i, index := range indices(updates.Shape()) {
			sums[place(index)] += get(updates, i)
		}
		expect(t, prim.ScatterAdd{Axis: axis, Length: length}, arrays(updates, list), 0, func(i int, _ []int) float64 { return sums[i] })
	}
}

func TestFirstValueOutOfRangeIsReported(t *testing.T) {
	label, table := prim.CheckRange{Limit: 10, What: "label"}, vectorOf[float32](1, 2, 3)
	for _, c := range []struct {
		op   prim.Op
		in   []*prim.Array
		want prim.RangeError
	}{
		{label, arrays(vectorOf[float32](9, 10, 11)), prim.RangeError{What: "label", Value: 10, Limit: 10}},
		{label, arrays(vectorOf[float32](0, 1.5)), prim.RangeError{What: "label", Value: 1.5, Limit: 10}},
		{label, arrays(vectorOf(0, nan)), prim.RangeError{What: "label", Value: float64(nan), Limit: 10}},
		{label, arrays(vectorOf[int32](-3, 99)), prim.RangeError{What: "label", Value: -3, Limit: 10}},
		{label, arrays(vectorOf[uint8](255)), prim.RangeError{What: "label", Value: 255, Limit: 10}},
		{prim.Gather{}, arrays(table, vectorOf[int64](2, 1<<32)), prim.RangeError{What: "index", Value: 1 << 32, Limit: 3}},
		{prim.Gather{}, arrays(prim.NewArray(prim.Float32, prim.Shape{2, 0}), vectorOf[int32](2)), prim.RangeError{What: "index", Value: 2, Limit: 2}},
		{prim.ScatterAdd{Length: 2}, arrays(table, vectorOf[int32](0, -1, 2)), prim.RangeError{What: "index", Value: -1, Limit: 2}},
	} {
		_, err := runOn(t, pools[1], c.op, c.in...)
		if got, ok := errors.AsType[*prim.RangeError](err); !ok || got.Error() != c.want.Error() {
			t.Errorf("%s gave the error %v, not %v", describe(c.op, c.in), err, &c.want)
		}
	}
	expectValues(t, label, arrays(vectorOf[float32](0, 9)), float32(0), 9)
	expectValues(t, prim.CheckRange{Limit: 300}, arrays(vectorOf[uint8](255)), uint8(255))
}
