package product

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// pixelFormat says how a staged pixel is made from the channels of a source's pixel.
type pixelFormat struct {
	channels int
	// pitch is the distance between staged pixels.
	pitch int
	// order, unless it is nil, names the channel that goes to each place.
	order []int
}

func plainPixels(channels int) pixelFormat { return pixelFormat{channels: channels, pitch: channels} }

// reordered returns the format that has count places, and the given channel at each.
func reordered(channels, count int, channel func(place int) int) pixelFormat {
	f := pixelFormat{channels, count, make([]int, count)}
	for place := range f.order {
		f.order[place] = channel(place)
	}
	return f
}

func (f *pixelFormat) plain() bool { return f.order == nil && f.pitch == f.channels }

func (f *pixelFormat) copyPixels(dst, src []float32) {
	if f.plain() {
		copy(dst, src)
		return
	}
	for ; len(src) > 0; dst, src = dst[f.pitch:], src[f.channels:] {
		if f.order == nil {
			copy(dst, src[:f.channels])
		}
		for place, channel := range f.order {
			dst[place] = src[channel]
		}
	}
}

// stage presents the box of a source that a chunk reads. It copies the box, with zeros for what
// lies outside the source, unless the source can be read as it is.
type stage struct {
	walks  []walk
	chunks chunking
	format pixelFormat
	// box is what the first chunk reads along each axis.
	box    []span
	copies bool
	// The strides are those of the batch, then of the spatial axes.
	strides, sourceStrides []int
}

func newStage(walks []walk, chunks chunking, format pixelFormat) *stage {
	s := &stage{walks: walks, chunks: chunks, format: format, copies: needsCopy(walks, format)}
	source, staged := prim.Shape{1}, prim.Shape{1}
	for axis, w := range walks {
		box := w.reach(s.positions(axis, 0))
		s.box = append(s.box, box)
		source, staged = append(source, w.source), append(staged, box.stop-box.start)
	}
	s.sourceStrides = append(source, format.channels).Strides()
	if s.strides = s.sourceStrides; s.copies {
		s.strides = append(staged, format.pitch).Strides()
	}
	return s
}

func needsCopy(walks []walk, format pixelFormat) bool {
	return !format.plain() || slices.ContainsFunc(walks, func(w walk) bool {
		box := w.reach(w.positions(0))
		return box.start < 0 || box.stop > w.source
	})
}

// stagingCycles estimates the cost of staging for each position.
func stagingCycles(walks []walk, format pixelFormat) float64 {
	if !needsCopy(walks, format) {
		return 0
	}
	floats := format.pitch
	for _, w := range walks {
		floats *= w.step
	}
	return float64(floats) * copyCycles
}

// positions returns the number of positions that a phase has along an axis of a full chunk.
func (s *stage) positions(axis, phase int) int {
	if axis == 0 {
		return min(s.chunks.band, s.walks[0].positions(phase))
	}
	return s.walks[axis].positions(phase)
}

// tables returns the offsets in the box of a full chunk's positions, and of the taps from a
// position, given a phase for each axis.
func (s *stage) tables(phases []int) (positions, taps []int) {
	positions, taps = multiples(s.chunks.images, s.strides[0]), []int{0}
	for axis, w := range s.walks {
		stride := s.strides[1+axis]
		positions = outerSum(positions, multiples(s.positions(axis, phases[axis]), w.step*stride))
		taps = outerSum(taps, scaled(w.phases[phases[axis]].shifts, s.box[axis].start, stride))
	}
	return positions, taps
}

// scratch returns the number of floats that load needs.
func (s *stage) scratch() int {
	if !s.copies {
		return 0
	}
	return roundUp(s.chunks.images*s.strides[0], panelWidth)
}

// load returns a chunk's box, and what is left of scratch.
func (s *stage) load(scratch, source []float32, c chunk) (box, rest []float32) {
	source = source[c.image*s.sourceStrides[0]:]
	step := s.walks[0].step
	if !s.copies {
		start := c.line * step * s.strides[1]
		for axis, box := range s.box {
			start += box.start * s.strides[1+axis]
		}
		return source[start:], scratch
	}
	lines := span{s.box[0].start + c.line*step, s.box[0].stop + (c.line+c.lines-s.chunks.band)*step}
	for image := range c.images {
		s.fill(scratch[image*s.strides[0]:], source[image*s.sourceStrides[0]:], 0, lines)
	}
	return scratch[:s.scratch()], scratch[s.scratch():]
}

func (s *stage) fill(dst, src []float32, axis int, box span) {
	stride, sourceStride := s.strides[1+axis], s.sourceStrides[1+axis]
	first, stop := max(box.start, 0), min(box.stop, s.walks[axis].source)
	dst = dst[:(box.stop-box.start)*stride]
	if first >= stop {
		clear(dst)
		return
	}
	clear(dst[:(first-box.start)*stride])
	clear(dst[(stop-box.start)*stride:])
	dst, src = dst[(first-box.start)*stride:], src[first*sourceStride:stop*sourceStride]
	if axis == len(s.walks)-1 {
		s.format.copyPixels(dst, src)
		return
	}
	for i := range stop - first {
		s.fill(dst[i*stride:], src[i*sourceStride:], axis+1, s.box[axis+1])
	}
}
