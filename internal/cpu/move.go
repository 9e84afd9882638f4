package cpu

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// region places the elements of some shape in an array.
type region struct {
	first   int
	strides []int
}

func whole(a *prim.Array) region { return region{strides: a.Shape().Strides()} }

// move is a strided copy, of which all layout kernels are made.
type move struct {
	shape    prim.Shape
	from, to region
}

// The arrays of a move's grid.
const (
	source = iota
	target
)

// newMove copies from src to dst. With no src it writes zeros.
func newMove(w *parallel.Workspace, m move, src, dst *prim.Array) Kernel {
	if m.shape.Size() == 0 {
		return nothing
	}
	if src == nil {
		src, m.from = prim.NewArray(dst.DType(), nil), region{strides: make([]int, len(m.shape))}
	}
	return elementsOf(dst).move(w, m, src, dst)
}

func (elements[T]) move(w *parallel.Workspace, m move, src, dst *prim.Array) Kernel {
	g := newGrid(m.shape, m.from.strides, m.to.strides)
	g.pairForTranspose()
	rows, columns := g.inner()
	copyPlane, work := planeCopier[T](rows.strides, columns.strides)
	lines := g[:len(g)-1]
	part := func(start, stop, left, right int) {
		from, to := prim.Values[T](src), prim.Values[T](dst)
		for start < stop {
			count, p := min(stop-start, rows.length-start%rows.length), lines.at(start)
			copyPlane(to[m.to.first+p[target]+left*columns.strides[target]:],
				from, m.from.first+p[source]+left*columns.strides[source], count, right-left)
			start += count
		}
	}
	height := lines.size()
	if height < line*tasksPerThread*w.Threads() && columns.length > height {
		return splitAt(w, line, columns.length, height*work, func(_, left, right int) { part(0, height, left, right) })
	}
	return splitAt(w, line, height, columns.length*work+scalarCost, func(_, start, stop int) {
		part(start, stop, 0, columns.length)
	})
}

// pairForTranspose puts the loop that reads in order next to the one that writes in order.
func (g grid) pairForTranspose() {
	last := len(g) - 1
	if g[last].strides[source] <= 1 {
		return
	}
	if i := slices.IndexFunc(g, func(a axis) bool { return a.strides[source] == 1 }); i >= 0 {
		g[i], g[last-1] = g[last-1], g[i]
	}
}

// planeCopy copies a matrix that starts at src[at], from where it may run backwards.
type planeCopy[T any] func(dst, src []T, at, rows, columns int)

// planeCopier returns the best way to copy with the given strides, and its work for an element.
func planeCopier[T prim.Element](down, across places) (planeCopy[T], int) {
	switch {
	case across == places{source: 1, target: 1}:
		return func(dst, src []T, at, rows, columns int) {
			for r := range rows {
				copy(dst[r*down[target]:][:columns], src[at+r*down[source]:])
			}
		}, 1
	case across == places{source: 0, target: 1}:
		spread := forFloats(vector.Spread, spreadOf[T])
		return func(dst, src []T, at, rows, columns int) {
			if down == (places{source: 1, target: columns}) {
				spread(dst, src[at:][:rows], columns)
				return
			}
			for r := range rows {
				spread(dst[r*down[target]:], src[at+r*down[source]:][:1], columns)
			}
		}, 1
	case across[target] == 1 && across[source] > 1 && down[source] == 1:
		transpose := forFloats(vector.Transpose, vector.TransposeOf[T])
		return func(dst, src []T, at, rows, columns int) {
			transpose(dst, src[at:], rows, columns, down[target], across[source])
		}, 3
	}
	return func(dst, src []T, at, rows, columns int) {
		for r := range rows {
			to, from := r*down[target], at+r*down[source]
			for range columns {
				dst[to] = src[from]
				to, from = to+across[target], from+across[source]
			}
		}
	}, scalarCost
}

// forFloats returns the routine for float32 if it has the type of the general one.
func forFloats[Special, General any](special Special, general General) General {
	if f, ok := any(special).(General); ok {
		return f
	}
	return general
}

func spreadOf[T any](dst, src []T, width int) {
	for i, x := range src {
		fill(dst[i*width:][:width], x)
	}
}

func fill[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}
