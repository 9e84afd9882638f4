package product

import "slices"

// region is the pixels of an image at which the same taps of a depthwise convolution fall inside it.
type region struct {
	// sources and targets are the offsets of each pixel's first such tap, and of its result.
	sources, targets []int
	// taps numbers them in the kernel, and shifts has their offsets from the first.
	taps, shifts []int
}

// regions cuts an image into its inside, its edges and its corners. It returns nil if the borders
// are so much of it that a padded copy is cheaper.
func (c convolution) regions() []region {
	regions := []region{{[]int{0}, []int{0}, []int{0}, []int{0}}}
	xStrides, yStrides := append(slices.Clone(c.x), c.channels).Strides(), append(slices.Clone(c.y), c.channels).Strides()
	for axis, w := range c.forward() {
		var along []region
		for position := range w.target {
			var r region
			for tap, shift := range w.phases[0].shifts {
				if at := position*w.step + shift; at >= 0 && at < w.source {
					r.taps, r.shifts = append(r.taps, tap), append(r.shifts, at*xStrides[axis])
				}
			}
			if r.taps == nil {
				return nil
			}
			first := r.shifts[0]
			if len(along) == 0 || !slices.Equal(along[len(along)-1].taps, r.taps) {
				along = append(along, region{taps: r.taps, shifts: scaled(r.shifts, first, 1)})
			}
			same := &along[len(along)-1]
			same.sources, same.targets = append(same.sources, first), append(same.targets, position*yStrides[axis])
		}
		var crossed []region
		for _, outer := range regions {
			for _, inner := range along {
				crossed = append(crossed, region{
					outerSum(outer.sources, inner.sources), outerSum(outer.targets, inner.targets),
					outerSum(scaled(outer.taps, 0, c.window.Size[axis]), inner.taps), outerSum(outer.shifts, inner.shifts),
				})
			}
		}
		regions = crossed
	}
	inside := slices.MaxFunc(regions, func(a, b region) int { return len(a.targets) - len(b.targets) })
	if float64(len(inside.targets)) < insideShare*float64(c.y.Size()) {
		return nil
	}
	return regions
}

// depthwiseInPlace reads the images where they lie, and leaves out the taps that fall on padding.
func (c convolution) depthwiseInPlace(j job, regions []region) func() {
	parts := ceilDiv(j.Threads()*tasksPerThread, c.batch)
	cycles := float64(c.y.Size()*ceilDiv(c.channels, panelWidth)*(c.taps()+addSteps)) / float64(parts)
	return spread(j.Workspace, c.batch*parts, cycles, func(_, task int) {
		o, image := j.operands(), task/parts
		o.skip(image*c.x.Size()*c.channels, 0, image*c.y.Size()*c.channels)
		for i := range regions {
			r := &regions[i]
			for rows := (cut{len(r.targets), tileHeight, parts}).span(task % parts); rows.start < rows.stop; rows.start += rowBlock {
				r.multiply(&o, span{rows.start, min(rows.start+rowBlock, rows.stop)}, c.channels)
			}
		}
	})
}

// multiply takes a call for each run of taps that are neighbours in the kernel.
func (r *region) multiply(o *operands, rows span, channels int) {
	k := block{
		a: o.a, c: o.c, aRows: r.sources[rows.start:rows.stop], cRows: r.targets[rows.start:rows.stop],
		columns: channels, bStride: channels, bPanel: panelWidth, lanes: true, ceiling: o.ceiling,
	}
	for start, stop := 0, 1; start < len(r.taps); stop++ {
		final := stop == len(r.taps)
		if !final && r.taps[stop] == r.taps[stop-1]+1 {
			continue
		}
		if final {
			k.bias, k.relu = o.bias, o.relu
		}
		k.b, k.aColumns, k.accumulate = o.b[r.taps[start]*channels:], r.shifts[start:stop], start > 0
		k.run()
		start = stop
	}
}
