package cpu

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// places holds an index, or a distance, in each of up to three arrays.
type places [3]int

// axis is one loop of a grid: its length, and how far each array advances in a step.
type axis struct {
	length  int
	strides places
}

// grid is a nest of loops, outermost first, that walks several arrays at once.
type grid []axis

// newGrid walks a shape with the given strides in each array, in as few loops as it can, but no
// fewer than two.
func newGrid(shape prim.Shape, strides ...[]int) grid {
	var g grid
	for i, length := range shape {
		if length == 1 {
			continue
		}
		next, span := axis{length: length}, places{}
		for array, s := range strides {
			next.strides[array], span[array] = s[i], s[i]*length
		}
		if last := len(g) - 1; last >= 0 && g[last].strides == span {
			g[last] = axis{g[last].length * length, next.strides}
		} else {
			g = append(g, next)
		}
	}
	for len(g) < 2 {
		g = slices.Insert(g, 0, axis{length: 1})
	}
	return g
}

// size returns the number of steps in all.
func (g grid) size() int {
	size := 1
	for _, a := range g {
		size *= a.length
	}
	return size
}

// inner returns the innermost two loops.
func (g grid) inner() (rows, columns axis) { return g[len(g)-2], g[len(g)-1] }

// at returns where the arrays stand after so many steps.
func (g grid) at(step int) places {
	var p places
	for i := len(g) - 1; step > 0; i-- {
		a := &g[i]
		index := step % a.length
		step /= a.length
		p[0] += index * a.strides[0]
		p[1] += index * a.strides[1]
		p[2] += index * a.strides[2]
	}
	return p
}

// run returns how far, up to stop, the innermost loop goes on from a step, where the arrays stand
// at that step, and how they advance.
func (g grid) run(start, stop int) (end int, at, strides places) {
	last := &g[len(g)-1]
	return min(stop, start+last.length-start%last.length), g.at(start), last.strides
}

// broadcastStrides returns the strides with which an array of one shape is read as another.
func broadcastStrides(from, to prim.Shape) []int {
	strides := make([]int, len(to))
	for i, stride := range from.Strides() {
		if from[i] != 1 {
			strides[len(to)-len(from)+i] = stride
		}
	}
	return strides
}

// broadcastGrid walks the operands in step with the elements of a result of the given shape.
func broadcastGrid(shape prim.Shape, in ...*prim.Array) grid {
	strides := make([][]int, len(in))
	for i, a := range in {
		strides[i] = broadcastStrides(a.Shape(), shape)
	}
	return newGrid(shape, strides...)
}
