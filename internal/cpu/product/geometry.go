package product

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// convolution is the sizes of a Conv from x to y, which its gradients share.
type convolution struct {
	window prim.Window
	// x and y have the spatial axes only.
	x, y                             prim.Shape
	batch, channels, filters, groups int
}

func describe(op prim.Conv, x, y prim.Shape) convolution {
	return convolution{
		window: op.Window.Explicit(x), x: x[1 : len(x)-1], y: y[1 : len(y)-1],
		batch: x[0], channels: last(x), filters: last(y), groups: op.Groups,
	}
}

func (c convolution) taps() int { return prim.Shape(c.window.Size).Size() }

func (c convolution) depthwise() bool { return c.groups > 1 && c.groups == c.channels }

// pointwise reports whether the convolution is a plain product of matrices, with a row for each pixel.
func (c convolution) pointwise() bool {
	return c.groups == 1 && c.taps() == 1 && slices.Max(c.window.Strides) == 1 &&
		!slices.ContainsFunc(c.window.Pads, func(pads [2]int) bool { return pads != [2]int{} })
}

// walk is how a window moves along one axis. At its nth position it reads the source at n*step
// plus the shifts of a phase's taps, and writes the target at n*period plus the phase's number.
type walk struct {
	source, target int // lengths
	step, period   int
	phases         []phase
}

// phase lists the taps that reach one residue of the target's coordinate, and their shifts.
type phase struct{ taps, shifts []int }

// positions returns the number of places at which a phase writes.
func (w walk) positions(phase int) int { return ceilDiv(w.target-phase, w.period) }

// reach returns the coordinates of the source that the first so many positions read.
func (w walk) reach(positions int) span {
	var shifts []int
	for _, p := range w.phases {
		shifts = append(shifts, p.shifts...)
	}
	if shifts == nil {
		shifts = []int{0}
	}
	return span{slices.Min(shifts), (positions-1)*w.step + slices.Max(shifts) + 1}
}

// forward returns the walks that compute y from x, which have one phase.
func (c convolution) forward() []walk {
	walks := make([]walk, len(c.x))
	for axis := range walks {
		taps := multiples(c.window.Size[axis], 1)
		shifts := outerSum([]int{-c.window.Pads[axis][0]}, multiples(len(taps), c.window.Dilations[axis]))
		walks[axis] = walk{c.x[axis], c.y[axis], c.window.Strides[axis], 1, []phase{{taps, shifts}}}
	}
	return walks
}

// backward returns the walks that compute the gradient of x from that of y. A stride becomes as
// many phases, so that no zeros are put between the elements of y.
func (c convolution) backward() []walk {
	walks := make([]walk, len(c.x))
	for axis := range walks {
		stride := c.window.Strides[axis]
		phases := make([]phase, min(stride, c.x[axis]))
		for tap := range c.window.Size[axis] {
			reached := tap*c.window.Dilations[axis] - c.window.Pads[axis][0]
			if residue := (reached%stride + stride) % stride; residue < len(phases) {
				p := &phases[residue]
				p.taps, p.shifts = append(p.taps, tap), append(p.shifts, (residue-reached)/stride)
			}
		}
		walks[axis] = walk{c.y[axis], c.x[axis], 1, stride, phases}
	}
	return walks
}

// outerSum returns each element of outer plus each element of inner, in row-major order.
func outerSum(outer, inner []int) []int {
	sums := make([]int, 0, len(outer)*len(inner))
	for _, x := range outer {
		for _, y := range inner {
			sums = append(sums, x+y)
		}
	}
	return sums
}

// scaled returns (value-origin)*stride for each value.
func scaled(values []int, origin, stride int) []int {
	offsets := make([]int, len(values))
	for i, value := range values {
		offsets[i] = (value - origin) * stride
	}
	return offsets
}

// chunking cuts a batch into chunks that are worked on at once: several whole images, or a band
// of one. A line is the positions that share a coordinate on the first spatial axis.
type chunking struct {
	batch, lines, lineSize int
	// images and band are the numbers of images, and of lines in each, in a full chunk.
	images, band int
}

func newChunking(batch int, walks []walk) chunking {
	c := chunking{batch: batch, lines: walks[0].positions(0), lineSize: 1}
	for _, w := range walks[1:] {
		c.lineSize *= w.positions(0)
	}
	return c
}

// limitedTo returns the chunking with about so many positions in a chunk.
func (c chunking) limitedTo(positions int) chunking {
	c.images = evenly(c.batch, max(1, positions/(c.lines*c.lineSize)))
	c.band = evenly(c.lines, ceilDiv(positions, c.lineSize))
	return c
}

func (c chunking) total() int { return c.batch * c.lines * c.lineSize }

func (c chunking) size() int { return c.images * c.band * c.lineSize }

func (c chunking) count() int { return ceilDiv(c.batch, c.images) * ceilDiv(c.lines, c.band) }

// chunk is a number of images from a first one on, and the same lines of each.
type chunk struct{ image, images, line, lines int }

func (c chunking) chunk(index int) chunk {
	bands := ceilDiv(c.lines, c.band)
	image, line := index/bands*c.images, index%bands*c.band
	return chunk{image, min(c.images, c.batch-image), line, min(c.band, c.lines-line)}
}

// chunkLimit returns the most positions that a chunk should have.
func (c convolution) chunkLimit() int {
	fitting := min(chunkFloats/(c.channels+c.filters), maxChunkPixels)
	if c.depthwise() {
		return max(fitting, tileHeight)
	}
	return max(fitting, minChunkPixels)
}
