package product

import "github.com/argali-ml/argali/internal/prim"

// newConvFilter transposes the A of the forward product: its rows are taps by channels, and its
// depth is the pixels, which a task sums chunk by chunk.
func newConvFilter(j job, op prim.Conv) func() {
	c := describe(op, j.a.Shape(), j.b.Shape())
	if c.pointwise() {
		return newMatrices(j, prim.MatMul{TransposeA: true}, sides{c.channels, c.filters, c.batch * c.y.Size()})
	}
	if w := c.winograd(false); w != nil && w.paysForFilter() {
		return w.filterKernel(j)
	}
	f := c.forwardGather()
	if !c.depthwise() && c.channels%aliasingStride == 0 {
		f.format.pitch += panelWidth
	}
	chunker, height := f.chunker(), c.taps()*f.inputs
	d := workload{
		rows: inUnits(height, tileHeight), columns: inUnits(f.outputs, panelWidth),
		depth: func(wish int) (int, int) {
			chunks := filterChunks(chunker, wish)
			parts := min(wish, chunks.count())
			return parts, ceilDiv(chunks.count(), parts) * chunks.size()
		},
		entries: 1, repeats: f.products, depthCycles: stagingCycles(f.walks, f.format),
	}.divide(j.Threads())

	s := newStage(f.walks, filterChunks(chunker, d.wish.depth), f.format)
	tasks := grid{
		rows:    cut{height, tileHeight, d.parts.rows},
		columns: cut{f.outputs, panelWidth, d.parts.columns},
		depth:   cut{s.chunks.count(), 1, d.parts.depth},
	}
	positions, taps := s.tables(make([]int, len(f.walks)))
	g := &gemm{
		aRows: f.inputOffsets(taps), aColumns: offsets{table: positions}, cRows: strided(rowBlock, c.filters),
		b: f.weights, lanes: c.depthwise(), stridedA: c.channels > vectorWidth,
	}
	g.plan(sides{d.size.rows, d.size.columns, len(positions)})
	j.Reserve(0, s.scratch()+g.scratch())

	return thenSum(j, d.parts.depth, spread(j.Workspace, tasks.tasks(), d.taskCycles, func(worker, task int) {
		rows, columns, part := tasks.locate(task)
		all, chunks := j.partial(part, tasks.depth.parts), tasks.depth.span(part)
		for index := chunks.start; index < chunks.stop; index++ {
			chunk := s.chunks.chunk(index)
			box, scratch := s.load(j.Local(worker), all.a, chunk)
			first := (chunk.image*s.chunks.lines + chunk.line) * s.chunks.lineSize
			for group := range f.products {
				o := operands{a: box, b: all.b, c: all.c, accumulate: index > chunks.start}
				o.skip(group*f.inputs, first*c.filters+group*f.outputs, group*f.outputs)
				g.multiply(scratch, &o, rows, columns, upTo(chunk.images*chunk.lines*s.chunks.lineSize))
			}
		}
	}))
}

// filterChunks returns chunks that can be shared out about evenly among so many parts of the depth.
func filterChunks(chunker func(wish int) chunking, parts int) chunking {
	largest := chunker(1)
	if largest.count() >= parts*tasksPerThread {
		return largest
	}
	return chunker(1 + roundUp(largest.count(), parts) - largest.count())
}
