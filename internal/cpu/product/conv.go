package product

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

func newConv(j job, op prim.Conv) func() {
	c := describe(op, j.a.Shape(), j.out.Shape())
	if c.pointwise() {
		return newMatrices(j, prim.MatMul{}, sides{c.batch * c.y.Size(), c.filters, c.channels})
	}
	if run := c.sliding(j, c.forward()); run != nil {
		return run
	}
	if c.depthwise() && c.filters == c.channels && c.taps() <= lanesDepthBlock && c.y.Size() <= maxTabledPixels {
		if regions := c.regions(); regions != nil {
			return c.depthwiseInPlace(j, regions)
		}
	}
	g := c.forwardGather()
	return g.kernel(j, g.divide(j.Threads()))
}

// gather computes each pixel of a target once, from the pixels of a source that its taps reach.
// It is a product for each phase and group, whose rows are pixels and whose depth is taps by inputs.
type gather struct {
	convolution
	walks  []walk
	format pixelFormat
	// A tap reads inputs floats, inputStride apart, for each of outputs columns in each of products groups.
	products, inputs, inputStride, outputs int
	// weights is the layout of one tap of the kernel, in which groups are weightsStride apart.
	weights       layout
	weightsStride int
	// transposed says that the taps do not continue the rows of weights.
	transposed bool
}

func (c convolution) forwardGather() *gather {
	g := &gather{
		convolution: c, walks: c.forward(), format: plainPixels(c.channels),
		products: c.groups, inputs: c.channels / c.groups, inputStride: 1, outputs: c.filters / c.groups,
		weights: layout{rowStride: c.filters, columnStride: 1}, weightsStride: c.filters / c.groups,
	}
	if c.depthwise() {
		g.products, g.outputs = 1, c.filters
		if multiplier := c.filters / c.channels; multiplier > 1 {
			g.format = reordered(c.channels, c.filters, func(filter int) int { return filter / multiplier })
		}
	}
	return g
}

func (c convolution) backwardGather() *gather {
	perGroup := c.filters / c.groups
	g := &gather{
		convolution: c, walks: c.backward(), format: plainPixels(c.filters),
		products: c.groups, inputs: perGroup, inputStride: 1, outputs: c.channels / c.groups,
		weights: layout{rowStride: 1, columnStride: c.filters}, weightsStride: perGroup, transposed: true,
	}
	if c.depthwise() {
		g.products, g.inputStride, g.outputs, g.weights.columnStride = 1, c.channels, c.channels, perGroup
		if perGroup > 1 {
			g.format = reordered(c.filters, c.filters, func(i int) int { return i%c.channels*perGroup + i/c.channels })
		}
	}
	return g
}

// phases returns the number of phases along each axis.
func (g *gather) phases() prim.Shape {
	counts := make(prim.Shape, len(g.walks))
	for axis, w := range g.walks {
		counts[axis] = len(w.phases)
	}
	return counts
}

// chunker returns a function that makes more chunks for a greater wish, and none too large.
func (g *gather) chunker() func(wish int) chunking {
	all := newChunking(g.batch, g.walks)
	fewest := ceilDiv(all.total(), g.chunkLimit())
	return func(wish int) chunking { return all.limitedTo(ceilDiv(all.total(), fewest+wish-1)) }
}

func (g *gather) divide(threads int) division {
	chunks, phases := g.chunker(), g.phases().Size()
	depth := ceilDiv(g.taps()*g.inputs, phases)
	return workload{
		rows: func(wish int) (int, int) {
			c := chunks(wish)
			return c.count(), c.size()
		},
		columns: inUnits(g.outputs, panelWidth), depth: inUnits(depth, depth),
		entries: 1, repeats: g.products * phases, rowCycles: stagingCycles(g.walks, g.format),
	}.divide(threads)
}

// inputOffsets returns the offset of each input of each tap.
func (g *gather) inputOffsets(taps []int) offsets {
	return offsets{table: outerSum(taps, multiples(g.inputs, g.inputStride))}
}

// phaseGemm is the product of one phase, which has so many lines of lineSize positions in an image.
type phaseGemm struct {
	gemm
	lines, lineSize int
}

func (g *gather) planPhase(s *stage, phases, targetStrides []int, columns int) phaseGemm {
	positions, taps := s.tables(phases)
	targets, runs := multiples(s.chunks.images, targetStrides[0]), []int{0}
	tapStrides := prim.Shape(slices.Concat(g.window.Size, []int{g.channels / g.groups * g.filters})).Strides()
	p := phaseGemm{lines: g.walks[0].positions(phases[0]), lineSize: 1}
	for axis, w := range g.walks {
		count, stride := s.positions(axis, phases[axis]), targetStrides[1+axis]
		targets = outerSum(targets, outerSum([]int{phases[axis] * stride}, multiples(count, w.period*stride)))
		runs = outerSum(runs, scaled(w.phases[phases[axis]].taps, 0, tapStrides[axis]))
		if axis > 0 {
			p.lineSize *= count
		}
	}
	p.gemm = gemm{
		aRows: offsets{table: positions}, aColumns: g.inputOffsets(taps), cRows: offsets{table: targets},
		b: g.weights, lanes: g.depthwise(),
	}
	if g.transposed {
		p.b.runs, p.b.runLength = runs, g.inputs
	}
	p.plan(sides{len(positions), columns, len(p.aColumns.table)})
	return p
}

func (g *gather) kernel(j job, d division) func() {
	s := newStage(g.walks, g.chunker()(d.wish.rows), g.format)
	targetStrides, counts := j.out.Shape().Strides(), g.phases()
	gemms := make([]phaseGemm, counts.Size())
	for i := range gemms {
		phases := counts.Strides()
		for axis, stride := range phases {
			phases[axis] = i / stride % counts[axis]
		}
		gemms[i] = g.planPhase(s, phases, targetStrides, d.size.columns)
		j.Reserve(0, s.scratch()+gemms[i].scratch())
	}
	columns := cut{g.outputs, panelWidth, d.parts.columns}
	lineStride := g.walks[0].period * targetStrides[1]
	return spread(j.Workspace, s.chunks.count()*columns.parts, d.taskCycles, func(worker, task int) {
		c, all := s.chunks.chunk(task/columns.parts), j.operands()
		var scratch []float32
		all.a, scratch = s.load(j.Local(worker), all.a, c)
		all.skip(0, 0, c.image*targetStrides[0]+c.line*lineStride)
		for i := range gemms {
			p := &gemms[i]
			rows := upTo(c.images * min(c.lines, p.lines-c.line) * p.lineSize)
			for group := range g.products {
				o := all
				o.skip(group*g.inputs, group*g.weightsStride, group*g.outputs)
				o.bias = from(o.bias, group*g.outputs)
				p.multiply(scratch, &o, rows, columns.span(task%columns.parts), upTo(len(p.aColumns.table)))
			}
		}
	})
}
