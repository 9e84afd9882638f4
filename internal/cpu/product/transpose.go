package product

import "github.com/argali-ml/argali/internal/prim"

func newConvTranspose(j job, op prim.Conv) func() {
	c := describe(op, j.out.Shape(), j.a.Shape())
	if c.pointwise() {
		return newMatrices(j, prim.MatMul{TransposeB: true}, sides{c.batch * c.y.Size(), c.channels, c.filters})
	}
	if run := c.sliding(j, c.backward()); run != nil {
		return run
	}
	g := c.backwardGather()
	d := g.divide(j.Threads())
	if s := c.scatter(j.Threads()); !c.depthwise() && s.box.Size() <= maxScatterFloats && s.cycles < d.cycles {
		return s.kernel(j)
	}
	return g.kernel(j, d)
}

// scatter computes a ConvTranspose by adding each tap's product into a padded image. Unlike a
// gather, it multiplies no padding, and it fills its vectors with neighbouring taps when there are
// few channels. But it stores each pixel many times, and cannot share an image among threads.
type scatter struct {
	convolution
	// box is the shape of a padded image with its channels, in which x starts at origin.
	box    prim.Shape
	origin []int
	// A task takes so many images, and a product so many taps along the last axis.
	images, joined     int
	size               sides
	taskCycles, cycles float64
}

func (c convolution) scatter(threads int) *scatter {
	s := &scatter{convolution: c, joined: 1}
	for axis, w := range c.forward() {
		reach := w.reach(w.target)
		origin := max(0, -reach.start)
		s.box, s.origin = append(s.box, origin+max(reach.stop, c.x[axis])), append(s.origin, origin)
	}
	s.box = append(s.box, c.channels)
	if c.groups == 1 && last(c.window.Dilations) == 1 {
		s.joined = last(c.window.Size)
	}
	fitting := max(1, min(c.chunkLimit()/c.y.Size(), maxScatterFloats/s.box.Size()))
	s.images = ceilDiv(c.batch, roundUp(ceilDiv(c.batch, fitting), threads))
	s.size = sides{s.images * c.y.Size(), s.joined * c.channels / c.groups, c.filters / c.groups}
	adding := sides{s.size.rows, s.size.columns, s.size.depth + addSteps - storeSteps}
	s.taskCycles = float64(c.groups*c.taps()/s.joined)*adding.cycles() + float64(s.images*s.box.Size())*copyCycles
	s.cycles = finish(ceilDiv(c.batch, s.images), threads, s.taskCycles)
	return s
}

func (s *scatter) kernel(j job) func() {
	strides, imageSize := s.box.Strides(), s.box.Size()
	positions, taps, lines := multiples(s.images, imageSize), []int{0}, multiples(s.images, imageSize)
	for axis, w := range s.forward() {
		positions = outerSum(positions, multiples(w.target, w.step*strides[axis]))
		taps = outerSum(taps, scaled(w.phases[0].shifts, -s.origin[axis], strides[axis]))
		count := s.x[axis]
		if axis == len(s.x)-1 {
			count = 1
		}
		lines = outerSum(lines, scaled(multiples(count, 1), -s.origin[axis], strides[axis]))
	}
	lineSize, linesPerImage := last(s.x)*s.channels, len(lines)/s.images
	targets := multiples(len(lines), lineSize)

	g := &gemm{aRows: strided(rowBlock, s.filters), cRows: offsets{table: positions}, b: layout{rowStride: 1, columnStride: s.filters}}
	g.plan(s.size)
	g.aColumns = strided(g.depthBlock, 1)
	boxes, perGroup := roundUp(s.images*imageSize, panelWidth), s.channels/s.groups
	j.Reserve(0, boxes+g.scratch())

	return spread(j.Workspace, ceilDiv(s.batch, s.images), s.taskCycles, func(worker, task int) {
		first := task * s.images
		images := min(s.images, s.batch-first)
		box, scratch := j.Local(worker)[:images*imageSize], j.Local(worker)[boxes:]
		all := j.operands()
		all.skip(first*s.y.Size()*s.filters, 0, first*linesPerImage*lineSize)
		clear(box)
		for tap := 0; tap < len(taps); tap += s.joined {
			for group := range s.groups {
				o := operands{a: all.a, b: all.b, c: box, accumulate: true}
				o.skip(group*s.size.depth, tap*perGroup*s.filters+group*s.size.depth, taps[tap]+group*perGroup)
				g.multiply(scratch, &o, upTo(images*s.y.Size()), upTo(s.size.columns), upTo(s.size.depth))
			}
		}
		all.a = box
		sumRows(&all, lines[:images*linesPerImage], onlyTerm, targets, lineSize)
	})
}
