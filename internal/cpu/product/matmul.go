package product

import "github.com/argali-ml/argali/internal/prim"

func newMatMul(j job, op prim.MatMul) func() {
	a, out := j.a.Shape(), j.out.Shape()
	size := sides{rows: out[len(out)-2], columns: last(out), depth: last(a)}
	if op.TransposeA {
		size.depth = a[len(a)-2]
	}
	if len(j.b.Shape()) == 2 {
		size.rows = j.out.Size() / size.columns
	}
	return newMatrices(j, op, size)
}

// newMatrices multiplies as many pairs of matrices of the given size as the arrays hold.
func newMatrices(j job, op prim.MatMul, size sides) func() {
	if size.columns == 1 && size.rows > 1 && op.TransposeA && j.Bias == nil {
		// A column is laid out as a row is, and a row fills the vectors.
		j.a, j.b = j.b, j.a
		op, size = prim.MatMul{}, sides{1, size.rows, size.depth}
	}
	op.TransposeA = op.TransposeA && size.rows > 1
	op.TransposeB = op.TransposeB && size.columns > 1
	entries := j.out.Size() / (size.rows * size.columns)
	d := matrixWorkload(size, entries).divide(j.Threads())
	if few := planDots(op, size, entries, j.Threads()); few != nil && few.cycles < d.cycles {
		return few.kernel(j)
	}
	return d.matrices(j, op, size, false)
}

// matrices returns the kernel that divides products in this way. packed says that B is in panels.
func (d division) matrices(j job, op prim.MatMul, size sides, packed bool) func() {
	entries := j.out.Size() / (size.rows * size.columns)
	tasks := grid{
		rows:    cut{size.rows, tileHeight, d.parts.rows},
		columns: cut{size.columns, panelWidth, d.parts.columns},
		depth:   cut{size.depth, panelWidth, d.parts.depth},
	}
	g := matrixGemm(op, size, d.size, packed)
	j.Reserve(0, g.scratch())
	return thenSum(j, d.parts.depth, spread(j.Workspace, entries*tasks.tasks(), d.taskCycles, func(worker, task int) {
		entry := task / tasks.tasks()
		rows, columns, part := tasks.locate(task % tasks.tasks())
		o := j.partial(part, tasks.depth.parts)
		o.skip(entry*size.rows*size.depth, entry*size.depth*size.columns, entry*size.rows*size.columns)
		g.multiply(j.Local(worker), &o, rows, columns, tasks.depth.span(part))
	}))
}

func matrixWorkload(size sides, entries int) workload {
	return workload{
		rows: inUnits(size.rows, tileHeight), columns: inUnits(size.columns, panelWidth), depth: inUnits(size.depth, panelWidth),
		entries: entries, repeats: 1,
	}
}

// matrixGemm plans the product of two dense matrices, of which a task computes the given part.
func matrixGemm(op prim.MatMul, size, part sides, packed bool) *gemm {
	height := min(part.rows, rowBlock)
	g := &gemm{
		cRows:    strided(height, size.columns),
		b:        layout{rowStride: size.columns, columnStride: 1},
		stridedA: op.TransposeA && size.rows > tileHeight,
	}
	if packed {
		g.b = layout{packedDepth: size.depth, distant: true}
	} else if op.TransposeB {
		g.b = layout{rowStride: 1, columnStride: size.depth}
	}
	g.plan(part)
	switch {
	case !op.TransposeA:
		g.aRows, g.aColumns = strided(height, size.depth), strided(g.depthBlock, 1)
	case size.rows%aliasingStride == 0 && size.rows*g.depthBlock > residentFloats,
		size.rows >= farStride && part.columns >= packAColumns:
		g.packA(size.rows)
	default:
		g.aRows, g.aColumns = strided(height, 1), strided(g.depthBlock, size.rows)
	}
	return g
}
