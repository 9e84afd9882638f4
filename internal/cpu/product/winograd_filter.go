package product

import "github.com/argali-ml/argali/internal/cpu/vector"

func (w *winograd) paysForFilter() bool { return w.pays(2) }

// filterKernel computes the gradient of the kernel. In each plane that is the transposed source
// times the gradient of the target, summed over all tiles; a task sums a block of it, and transforms
// that back.
func (w *winograd) filterKernel(j job) func() {
	in, out := w.source.channels, w.target.channels
	tasks := grid{rows: cut{in, vectorWidth, ceilDiv(in, winogradSide)}, columns: cut{out, panelWidth, ceilDiv(out, winogradSide)}}
	height, width := tasks.rows.largest(), tasks.columns.largest()
	parts := ceilDiv(j.Threads(), tasks.rows.parts*tasks.columns.parts)
	t := w.tiling(2*w.chunkTiles(height+width), parts)
	tasks.depth = cut{t.chunks.parts, 1, min(parts, t.chunks.parts)}

	source, target, tiles := t.loader(w.source), t.loader(w.target), t.chunks.largest()*t.across
	sumPlane, inPlane, outPlane := oddLines(height*width), t.plane(height), t.plane(width)
	j.Reserve(0, planes*sumPlane+max(planes*(inPlane+outPlane)+tileInputs*t.row(max(height, width)), kernelSide*tileInputs*sumPlane))
	gemms := make([]gemm, tasks.rows.parts*tasks.columns.parts)
	for i := range gemms {
		rows, columns, _ := tasks.locate(i)
		g, channels, filters := &gemms[i], rows.stop-rows.start, columns.stop-columns.start
		*g = gemm{
			aRows: strided(channels, 1), aColumns: strided(tiles, channels), cRows: strided(channels, filters),
			b: layout{rowStride: filters, columnStride: 1}, depthBlock: tiles, columnBlock: filters,
		}
	}
	cycles := planes * sides{height, width, tiles * tasks.depth.largest()}.cycles()
	return thenSum(j, tasks.depth.parts, spread(j.Workspace, tasks.tasks(), cycles, func(worker, task int) {
		rows, columns, part := tasks.locate(task)
		channels, filters := rows.stop-rows.start, columns.stop-columns.start
		all, chunks := j.partial(part, tasks.depth.parts), tasks.depth.span(part)
		sums := j.Local(worker)
		inputs := sums[planes*sumPlane:]
		gradients, staged := inputs[planes*inPlane:], inputs[planes*(inPlane+outPlane):]
		for chunk := chunks.start; chunk < chunks.stop; chunk++ {
			count := source.load(inputs, all.a, staged, chunk, rows)
			target.load(gradients, all.b, staged, chunk, columns)
			o := operands{a: inputs, b: gradients, c: sums, accumulate: chunk > chunks.start}
			for range planes {
				gemms[task%len(gemms)].multiply(nil, &o, upTo(channels), upTo(filters), upTo(count))
				o.skip(t.plane(channels), t.plane(filters), sumPlane)
			}
		}
		half := inputs
		down := vector.Lines{Width: tileInputs * sumPlane, Count: 1, DstStride: tileInputs * sumPlane, SrcStride: tileInputs * sumPlane}
		vector.ToKernel.Apply(half, sums, nil, down, 0, tileInputs)
		across := pixels(channels, filters, out, filters)
		across.DstStride, across.SrcStride = in*out, sumPlane
		for r := range kernelSide {
			vector.ToKernel.Apply(all.c[(r*kernelSide*in+rows.start)*out+columns.start:], half[r*tileInputs*sumPlane:], nil, across, 0, tileInputs)
		}
	}))
}
