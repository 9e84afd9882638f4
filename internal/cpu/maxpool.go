package cpu

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// runFloats bounds the results of a run of windows, so that one long row still makes many tasks.
const runFloats = 4096

// pooling lists the windows of one image, which are the same for all of a batch.
type pooling struct {
	runs                    []windowRun
	images, channels        int
	imageSize, resultSize   int
	windowPlaces, runLength int
}

// windowRun is neighbouring windows that the padding cuts alike. They have no taps if they lie
// wholly in it.
type windowRun struct {
	vector.Windows
	// input and result are where the run starts in an image and in its pooling.
	input, result int
}

func newPooling(window prim.Window, x, pooled prim.Shape) *pooling {
	window = window.Explicit(x)
	last := len(window.Size) - 1
	p := &pooling{images: x[0], channels: x[last+2], imageSize: x[1:].Size(), resultSize: pooled[1:].Size()}
	counts, place := pooled[1:last+2], make([]int, last+1)
	strides, step := x.Strides()[1:], window.Strides[last]*p.channels
	var taps, spare []int
	for result := 0; result < p.resultSize; result += p.channels {
		taps = append(taps[:0], 0)
		for axis, i := range place {
			taps, spare = extendTaps(spare[:0], taps, window, axis, i, x[1+axis], strides[axis]), taps
		}
		p.add(taps, result, step)
		for axis := last; axis >= 0; axis-- {
			if place[axis]++; place[axis] < counts[axis] {
				break
			}
			place[axis] = 0
		}
	}
	p.windowPlaces, p.runLength = prim.Shape(window.Size).Size(), p.resultSize/len(p.runs)
	return p
}

// extendTaps appends, for each of taps, the places that window i covers along one more axis.
func extendTaps(dst, taps []int, w prim.Window, axis, i, length, stride int) []int {
	for _, tap := range taps {
		for k := range w.Size[axis] {
			if at := i*w.Strides[axis] - w.Pads[axis][0] + k*w.Dilations[axis]; at >= 0 && at < length {
				dst = append(dst, tap+at*stride)
			}
		}
	}
	return dst
}

// add puts a window at the end of the last run, if it fits there, or starts a run with it.
func (p *pooling) add(taps []int, result, step int) {
	input := 0
	if len(taps) > 0 {
		input = taps[0]
	}
	for i := range taps {
		taps[i] -= input
	}
	if len(p.runs) > 0 {
		run := &p.runs[len(p.runs)-1]
		if input == run.input+run.Count*step && run.Count*p.channels < runFloats && slices.Equal(run.Taps, taps) {
			run.Count++
			return
		}
	}
	windows := vector.Windows{Taps: slices.Clone(taps), Count: 1, Step: step, Channels: p.channels}
	p.runs = append(p.runs, windowRun{windows, input, result})
}

// overRuns calls do for every run of every image, with where it starts in the whole input and
// result. Tasks start at multiples of unit runs.
func (p *pooling) overRuns(w *parallel.Workspace, unit int, do func(run *windowRun, input, result int)) Kernel {
	return splitAt(w, unit, p.images*len(p.runs), 2*p.runLength*p.windowPlaces, func(_, start, stop int) {
		image, i := start/len(p.runs), start%len(p.runs)
		for range stop - start {
			run := &p.runs[i]
			do(run, image*p.imageSize+run.input, image*p.resultSize+run.result)
			if i++; i == len(p.runs) {
				image, i = image+1, 0
			}
		}
	})
}

func newMaxPool(w *parallel.Workspace, window prim.Window, x, out *prim.Array) Kernel {
	return newPooling(window, x.Shape(), out.Shape()).overRuns(w, 1, func(run *windowRun, input, result int) {
		if dst := out.Floats()[result:][:run.Count*run.Channels]; len(run.Taps) == 0 {
			fill(dst, float32(math.Inf(-1)))
		} else {
			run.Max(dst, x.Floats()[input:])
		}
	})
}

func newMaxPoolGather(w *parallel.Workspace, window prim.Window, x, v, out *prim.Array) Kernel {
	return newPooling(window, x.Shape(), out.Shape()).overRuns(w, 1, func(run *windowRun, input, result int) {
		if dst := out.Floats()[result:][:run.Count*run.Channels]; len(run.Taps) == 0 {
			clear(dst)
		} else {
			run.Gather(dst, x.Floats()[input:], v.Floats()[input:])
		}
	})
}

// newMaxPoolScatter writes each place once if no windows overlap. Otherwise one task clears an
// image and adds to it while it is in the cache.
func newMaxPoolScatter(w *parallel.Workspace, window prim.Window, x, y, out *prim.Array) Kernel {
	p := newPooling(window, x.Shape(), y.Shape())
	gaps, overlap := p.coverage()
	unit, scatter := 1, (*vector.Windows).Set
	if overlap {
		unit, scatter, gaps = len(p.runs), (*vector.Windows).Add, [][2]int{{0, p.imageSize}}
	}
	return p.overRuns(w, unit, func(run *windowRun, input, result int) {
		if run.result == 0 {
			image := out.Floats()[input-run.input:]
			for _, gap := range gaps {
				clear(image[gap[0]:gap[1]])
			}
		}
		if len(run.Taps) > 0 {
			scatter(&run.Windows, out.Floats()[input:], x.Floats()[input:], y.Floats()[result:])
		}
	})
}

// coverage returns the stretches of an image that lie in no window, or that some place lies in two.
func (p *pooling) coverage() (gaps [][2]int, overlap bool) {
	covered := make([]bool, p.imageSize/p.channels)
	for _, run := range p.runs {
		for i := range run.Count {
			for _, tap := range run.Taps {
				place := (run.input + i*run.Step + tap) / p.channels
				if covered[place] {
					return nil, true
				}
				covered[place] = true
			}
		}
	}
	for place, inWindow := range covered {
		switch {
		case inWindow:
		case place > 0 && !covered[place-1]:
			gaps[len(gaps)-1][1] += p.channels
		default:
			gaps = append(gaps, [2]int{place * p.channels, (place + 1) * p.channels})
		}
	}
	return gaps, false
}
