package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

func newIota(out *prim.Array) Kernel {
	return func() error {
		values := prim.Values[int32](out)
		for i := range values {
			values[i] = int32(i)
		}
		return nil
	}
}

// newCheck returns a kernel that fails unless x holds only whole numbers from 0 up to limit.
func newCheck(x *prim.Array, what string, limit int) Kernel {
	return numbersOf(x).check(x, what, limit)
}

func (numbers[T]) check(x *prim.Array, what string, limit int) Kernel {
	return func() error {
		for _, v := range prim.Values[T](x) {
			if !(v >= 0 && float64(v) < float64(limit) && T(int64(v)) == v) {
				return &prim.RangeError{What: what, Value: float64(v), Limit: limit}
			}
		}
		return nil
	}
}

// indexList reads indices of either width.
type indexList struct {
	narrow []int32
	wide   []int64
}

func listOf(indices *prim.Array) indexList {
	if indices.DType() == prim.Int32 {
		return indexList{narrow: prim.Values[int32](indices)}
	}
	return indexList{wide: prim.Values[int64](indices)}
}

func (l *indexList) at(i int) int {
	if i < len(l.narrow) {
		return int(l.narrow[i])
	}
	return int(l.wide[i])
}

func newGather(w *parallel.Workspace, op prim.Gather, x, indices, out *prim.Array) Kernel {
	check := newCheck(indices, "index", x.Shape()[op.Axis])
	if out.Size() == 0 {
		return check
	}
	return sequence(check, elementsOf(x).gather(w, op.Axis, x, indices, out))
}

func (elements[T]) gather(w *parallel.Workspace, axis int, x, indices, out *prim.Array) Kernel {
	length, width, count := x.Shape()[axis], x.Shape()[axis+1:].Size(), indices.Size()
	return split(w, out.Size()/width, width+2*scalarCost, func(_, start, stop int) {
		src, dst, list := prim.Values[T](x), prim.Values[T](out), listOf(indices)
		base, i := start/count*length, start%count
		for row := start; row < stop; row++ {
			if from := base + list.at(i); width == 1 {
				dst[row] = src[from]
			} else {
				copy(dst[row*width:][:width], src[from*width:])
			}
			if i++; i == count {
				base, i = base+length, 0
			}
		}
	})
}

// newScatterAdd gives each task rows of the result, so that the updates of a row stay in order.
func newScatterAdd(w *parallel.Workspace, op prim.ScatterAdd, updates, indices, out *prim.Array) Kernel {
	check := newCheck(indices, "index", op.Length)
	if out.Size() == 0 {
		return check
	}
	width, count, add := out.Shape()[op.Axis+1:].Size(), indices.Size(), vector.MapOf(prim.Add)
	rows := out.Size() / width
	return sequence(check, split(w, rows, width+updates.Size()/rows, func(_, start, stop int) {
		src, dst, list := updates.Floats(), out.Floats(), listOf(indices)
		clear(dst[start*width : stop*width])
		for outer := start / op.Length; outer*op.Length < stop; outer++ {
			for i := range count {
				switch to, from := outer*op.Length+list.at(i), outer*count+i; {
				case to < start || to >= stop:
				case width == 1:
					dst[to] += src[from]
				default:
					row := dst[to*width:][:width]
					add(row, row, src[from*width:][:width], nil)
				}
			}
		}
	}))
}
