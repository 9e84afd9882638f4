package product

import "slices"

// ones is a B with which a depthwise block adds up its A.
var ones = slices.Repeat([]float32{1}, panelWidth)

// onlyTerm has sumRows copy, and apply the epilogue.
var onlyTerm = []int{0}

// sumRows stores the sum over p of o.a[aRows[i]+terms[p]+j] into o.c[cRows[i]+j], for j < columns.
func sumRows(o *operands, aRows, terms, cRows []int, columns int) {
	k := block{b: ones, aColumns: terms, relu: o.relu, ceiling: o.ceiling, lanes: true}
	width := blockFloats / lanesDepthBlock
	for i := 0; i < len(aRows); i += rowBlock {
		stop := min(i+rowBlock, len(aRows))
		k.aRows, k.cRows = aRows[i:stop], cRows[i:stop]
		for j := 0; j < columns; j += width {
			k.a, k.c, k.bias, k.gate = from(o.a, j), o.c[j:], from(o.bias, j), from(o.gate, j)
			k.columns = min(width, columns-j)
			k.run()
		}
	}
}

// partialStride returns the distance between two partial results in shared memory. No cache line
// holds parts of two.
func (j *job) partialStride() int { return roundUp(j.out.Size(), panelWidth) + panelWidth }

// partial returns the operands of a task that sums over one of several parts of the depth.
func (j *job) partial(part, parts int) operands {
	if parts == 1 {
		return j.operands()
	}
	return operands{a: j.a.Floats(), b: j.b.Floats(), c: j.Shared()[part*j.partialStride():]}
}

// thenSum returns a kernel that runs compute, whose tasks write to j.partial, and adds up the parts.
func thenSum(j job, parts int, compute func()) func() {
	if parts == 1 {
		return compute
	}
	sum := newSum(j, parts)
	return func() {
		compute()
		sum()
	}
}

// newSum returns a kernel that adds up partial results, of which there may be none, in their
// order, and applies the epilogue.
func newSum(j job, parts int) func() {
	j.Reserve(parts*j.partialStride(), 0)
	columns := last(j.out.Shape())
	rows := j.out.Size() / columns
	rowCycles := float64(columns*(parts+1)) * copyCycles
	height := min(rows, roundUp(1+int(minTaskCycles/rowCycles), tileHeight))
	starts, terms := multiples(height, columns), multiples(parts, j.partialStride())
	return spread(j.Workspace, ceilDiv(rows, height), rowCycles*float64(height), func(_, task int) {
		o, first := j.operands(), task*height
		o.skip(0, 0, first*columns)
		o.a = nil
		if parts > 0 {
			o.a = j.Shared()[first*columns:]
		}
		starts := starts[:min(height, rows-first)]
		sumRows(&o, starts, terms, starts, columns)
	})
}
