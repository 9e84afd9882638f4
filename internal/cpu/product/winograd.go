package product

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// A tile of 4x4 outputs of a 3x3 convolution reads 6x6 places. Transformed, it takes one matrix
// product in each of 36 planes, where the direct way takes 144.
const (
	tileOutputs = 4
	tileInputs  = 6
	kernelSide  = 3
	planes      = tileInputs * tileInputs
)

// images is a batch of one side of a convolution. A tile reads reach places along each axis, the
// first tile from pads before the edge on.
type images struct {
	height, width, channels int
	pads                    [2]int
	reach                   int
	transform               vector.Transform
}

// winograd is a convolution from source to target by Winograd's method.
type winograd struct {
	source, target images
	batch          int
	// transposed says that the kernel is that of the convolution from target to source.
	transposed bool
	// An image has so many lines of so many tiles.
	lines, tiles int
}

// winograd returns the convolution, or its transpose, in that form. It returns nil if it has none.
func (c convolution) winograd(transposed bool) *winograd {
	w, ones := c.window, []int{1, 1}
	if !slices.Equal(w.Size, []int{kernelSide, kernelSide}) || !slices.Equal(w.Strides, ones) || !slices.Equal(w.Dilations, ones) ||
		c.groups > 1 || min(c.channels, c.filters) < vectorWidth ||
		slices.ContainsFunc(w.Pads, func(p [2]int) bool { return min(p[0], p[1]) < 0 || max(p[0], p[1]) >= kernelSide }) {
		return nil
	}
	x := images{height: c.x[0], width: c.x[1], channels: c.channels, pads: [2]int{w.Pads[0][0], w.Pads[1][0]}}
	y := images{height: c.y[0], width: c.y[1], channels: c.filters, pads: [2]int{kernelSide - 1 - x.pads[0], kernelSide - 1 - x.pads[1]}}
	if transposed {
		x, y = y, x
	}
	x.reach, x.transform = tileInputs, vector.FromImage
	y.reach, y.transform, y.pads = tileOutputs, vector.FromGradient, [2]int{}
	return &winograd{x, y, c.batch, transposed, ceilDiv(y.height, tileOutputs), ceilDiv(y.width, tileOutputs)}
}

// pays reports whether the method is clearly faster than the direct one, if it transforms so many kernels.
func (w *winograd) pays(kernels int) bool {
	in, out, tiles := w.source.channels, w.target.channels, w.batch*w.lines*w.tiles
	direct := sides{w.batch * w.target.height * w.target.width, out, kernelSide * kernelSide * in}
	chunk := sides{min(tiles, w.chunkTiles(in+out)), out, in}
	cycles := float64(tiles)*(planes*chunk.cycles()/float64(chunk.rows)+float64(in+out)*transformCycles) + float64(kernels*planes*in*out)*kernelCycles
	return cycles < winogradShare*direct.cycles()
}

func (w *winograd) chunkTiles(channels int) int {
	return min(max(winogradFloats/planes/channels, minWinogradTiles), maxWinogradTiles)
}

// tiling cuts the lines of tiles into strips, and joins those into chunks that are worked on at once.
type tiling struct {
	*winograd
	// A strip has at most across tiles, and a line so many strips.
	across, strips int
	chunks         cut
}

// tiling makes chunks of about so many tiles, and a multiple of parts of them where there are enough.
func (w *winograd) tiling(tiles, parts int) tiling {
	t := tiling{winograd: w, across: evenly(w.tiles, tiles)}
	t.strips = ceilDiv(w.tiles, t.across)
	all := w.batch * w.lines * t.strips
	count := ceilDiv(all, ceilDiv(tiles, t.across))
	if count >= parts {
		count = min(all, roundUp(count, parts))
	}
	t.chunks = cut{all, 1, count}
	return t
}

// plane returns the distance between the planes of a chunk, which spreads them over the cache's sets.
func (t *tiling) plane(channels int) int { return oddLines(t.chunks.largest() * t.across * channels) }

func oddLines(floats int) int { return (ceilDiv(floats, panelWidth) | 1) * panelWidth }

// row returns the distance between the rows of a half-transformed strip.
func (t *tiling) row(channels int) int {
	return oddLines((t.across*tileOutputs + kernelSide - 1) * channels)
}

// tileStrip is so many tiles, whose first output is at top and left in an image.
type tileStrip struct{ image, top, left, tiles int }

func (t *tiling) strip(index int) tileStrip {
	first, line := index%t.strips*t.across, index/t.strips
	return tileStrip{line / t.lines, line % t.lines * tileOutputs, first * tileOutputs, min(t.across, t.tiles-first)}
}

// pixels describes a run of pixels, of which some channels are read or written.
func pixels(count, channels, dstPitch, srcPitch int) vector.Lines {
	if dstPitch == channels && srcPitch == channels {
		return vector.Lines{Width: count * channels, Count: 1}
	}
	return vector.Lines{Width: channels, Count: count, DstStep: dstPitch, SrcStep: srcPitch}
}

// loader transforms some channels of the tiles of a chunk into planes, first down and then across.
type loader struct {
	*tiling
	images
	zeros []float32
}

func (t *tiling) loader(side images) *loader {
	return &loader{t, side, make([]float32, (t.across*tileOutputs+kernelSide-1)*side.channels)}
}

// load returns the number of tiles.
func (l *loader) load(dst, src, rows []float32, chunk int, channels span) (tiles int) {
	n := channels.stop - channels.start
	plane, row := l.plane(n), l.row(n)
	for strips := l.chunks.span(chunk); strips.start < strips.stop; strips.start++ {
		s := l.strip(strips.start)
		top, left, width := s.top-l.pads[0], s.left-l.pads[1], (s.tiles-1)*tileOutputs+l.reach
		inside, within := span{max(0, -top), min(l.reach, l.height-top)}, span{max(0, -left), min(width, l.width-left)}
		down := pixels(within.stop-within.start, n, n, l.channels)
		down.DstStride, down.SrcStride = row, l.width*l.channels
		first := ((s.image*l.height+top+inside.start)*l.width+left+within.start)*l.channels + channels.start
		l.transform.Apply(rows[within.start*n:], src[first:], l.zeros, down, inside.start, inside.stop)

		across := vector.Lines{Width: n, Count: s.tiles, DstStride: plane, SrcStride: n, DstStep: n, SrcStep: tileOutputs * n}
		for r := range tileInputs {
			line := rows[r*row:][:width*n]
			clear(line[:within.start*n])
			clear(line[within.stop*n:])
			l.transform.Apply(dst[r*tileInputs*plane+tiles*n:], line, nil, across, 0, l.reach)
		}
		tiles += s.tiles
	}
	return tiles
}

func (w *winograd) prepared(steady bool) *Prepared {
	if w == nil || steady && !w.pays(0) || !steady && !w.pays(1) {
		return nil
	}
	return &Prepared{Floats: planes * w.weights().Floats(), arrange: w.arrange, build: w.kernel}
}

// weights is the size of one plane of the transformed kernel.
func (w *winograd) weights() Panels { return Panels{w.source.channels, w.target.channels} }

// arrange transforms the kernel, a panel at a time.
func (w *winograd) arrange(space *parallel.Workspace, kernel, dst *prim.Array) func() {
	const taps = kernelSide * kernelSide
	size := w.weights()
	floats, pitch := size.Depth*panelWidth, oddLines(size.Depth*panelWidth)
	space.Reserve(0, (taps+tileInputs*kernelSide)*pitch)
	return spread(space, ceilDiv(size.Columns, panelWidth), float64(planes*floats)*kernelCycles, func(worker, index int) {
		packed, half := space.Local(worker), space.Local(worker)[taps*pitch:]
		first := index * panelWidth
		panel := Panels{size.Depth, min(panelWidth, size.Columns-first)}
		for tap := range taps {
			src := kernel.Floats()[tap*size.Depth*size.Columns:]
			if w.transposed {
				panel.Pack(packed[(taps-1-tap)*pitch:], src[first*size.Depth:], 1, size.Depth)
			} else {
				panel.Pack(packed[tap*pitch:], src[first:], size.Columns, 1)
			}
		}
		down := vector.Lines{Width: kernelSide * pitch, Count: 1, DstStride: kernelSide * pitch, SrcStride: kernelSide * pitch}
		vector.FromKernel.Apply(half, packed, nil, down, 0, kernelSide)
		across := vector.Lines{
			Width: floats, Count: tileInputs, DstStride: size.Floats(), SrcStride: pitch, DstStep: tileInputs * size.Floats(), SrcStep: kernelSide * pitch,
		}
		vector.FromKernel.Apply(dst.Floats()[first*size.Depth:], half, nil, across, 0, kernelSide)
	})
}

// kernel computes the target from the source and the transformed kernel.
func (w *winograd) kernel(j job) func() {
	in, out := w.source.channels, w.target.channels
	t := w.tiling(w.chunkTiles(in+out), j.Threads())
	filters := cut{out, panelWidth, min(ceilDiv(out, panelWidth), ceilDiv(j.Threads(), t.chunks.parts))}
	// Every task lays its filters out as the widest does, so that all share their tables.
	pitch := filters.largest()
	source, s := t.loader(w.source), newStorer(&t, pitch)
	distant := planes*w.weights().Floats() > blockFloats
	multiplier, inPlane, outPlane := newSerial(w.weights(), in, 1, pitch, distant), t.plane(in), t.plane(pitch)
	j.Reserve(0, planes*(inPlane+outPlane)+max(tileInputs*t.row(in), (tileInputs+tileOutputs)*t.row(pitch)))
	cycles := planes * sides{t.chunks.largest() * t.across, pitch, in}.cycles()
	return spread(j.Workspace, t.chunks.parts*filters.parts, cycles, func(worker, task int) {
		chunk, columns, o := task/filters.parts, filters.span(task%filters.parts), j.operands()
		inputs := j.Local(worker)
		products, rows := inputs[planes*inPlane:], inputs[planes*(inPlane+outPlane):]
		tiles := source.load(inputs, o.a, rows, chunk, upTo(in))
		for plane := range planes {
			weights := o.b[plane*w.weights().Floats()+columns.start*in:]
			multiplier.Multiply(products[plane*outPlane:], inputs[plane*inPlane:], weights, tiles, Panels{in, columns.stop - columns.start}, false)
		}
		o.skip(0, 0, columns.start)
		o.bias = from(o.bias, columns.start)
		s.store(&o, products, rows, chunk, columns.stop-columns.start)
	})
}

// storer turns the planes of a chunk's products into outputs, first across and then down.
type storer struct {
	*tiling
	// pitch is the distance between the tiles of a plane, and between the pixels of a row.
	pitch           int
	staged, targets []int
}

func newStorer(t *tiling, pitch int) *storer {
	return &storer{t, pitch, multiples(t.across*tileOutputs, pitch), multiples(t.across*tileOutputs, t.target.channels)}
}

func (s *storer) store(o *operands, products, rows []float32, chunk, filters int) {
	plane, row, target := s.plane(s.pitch), s.row(s.pitch), &s.target
	lineSize := target.width * target.channels
	for strips := s.chunks.span(chunk); strips.start < strips.stop; strips.start++ {
		strip := s.strip(strips.start)
		across := vector.Lines{Width: filters, Count: strip.tiles, DstStride: s.pitch, SrcStride: plane, DstStep: tileOutputs * s.pitch, SrcStep: s.pitch}
		for r := range tileInputs {
			vector.ToImage.Apply(rows[r*row:], products[r*tileInputs*plane:], nil, across, 0, tileInputs)
		}
		products = products[strip.tiles*s.pitch:]

		height, width := min(tileOutputs, target.height-strip.top), min(strip.tiles*tileOutputs, target.width-strip.left)
		first := (strip.image*target.height+strip.top)*lineSize + strip.left*target.channels
		if height == tileOutputs && o.plain() {
			down := pixels(width, filters, target.channels, s.pitch)
			down.DstStride, down.SrcStride = lineSize, row
			vector.ToImage.Apply(o.c[first:], rows, nil, down, 0, tileInputs)
			continue
		}
		outputs := rows[tileInputs*row:]
		vector.ToImage.Apply(outputs, rows, nil, vector.Lines{Width: width * s.pitch, Count: 1, DstStride: row, SrcStride: row}, 0, tileInputs)
		for r := range height {
			line := *o
			line.skip(0, 0, first+r*lineSize)
			line.a = outputs[r*row:]
			sumRows(&line, s.staged[:width], onlyTerm, s.targets, filters)
		}
	}
}
