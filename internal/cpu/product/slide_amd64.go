//go:build amd64 && !purego

package product

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/cpu/vector"
)

const (
	// slideSize is the side of the window that a line takes.
	slideSize = 3
	// slideCycles estimates the time for one panel of one pixel.
	slideCycles = 14
)

// line is one call of the kernel that slides a depthwise window along the pixels of an image. That
// loads a third of what a block does. It needs at least a panel of channels.
type line struct {
	// rows point at the first pixel that is read of each line under the window.
	rows [slideSize]*float32
	// ahead is where the memory starts that the next line will be the first to read.
	ahead, weights, bias, target *float32
	pixels, channels, tapStride  int
	// before and after are 1 if the window hangs over that end by a pixel, and otherwise 0.
	before, after  int
	floor, ceiling float32
}

// sliding returns a kernel that computes the walks by lines, or nil if they are not of that kind.
func (c convolution) sliding(j job, walks []walk) func() {
	// With AVX-512 a block loads twice as much at once.
	if !vector.HasAVX2 || vector.HasAVX512 || j.Gate != nil || !c.depthwise() || c.filters != c.channels ||
		c.channels < panelWidth || !slices.Equal(c.window.Size, []int{slideSize, slideSize}) {
		return nil
	}
	down, across := walks[0], walks[1]
	reach := across.reach(across.target)
	if down.period > 1 || across.period > 1 || across.step > 2 || c.window.Dilations[1] > 1 || reach.start < -1 || reach.stop > across.source+1 {
		return nil
	}
	all := line{
		pixels: across.target, channels: c.channels, tapStride: c.channels,
		before: max(0, -reach.start), after: max(0, reach.stop-across.source),
		floor: float32(math.Inf(-1)), ceiling: float32(math.Inf(1)),
	}
	if j.Relu {
		if all.floor = 0; j.Ceiling != 0 {
			all.ceiling = j.Ceiling
		}
	}
	shifts, firstTap := slices.Sorted(slices.Values(down.phases[0].shifts)), 0
	if backward := shifts[0] != down.phases[0].shifts[0]; backward {
		all.tapStride, firstTap = -c.channels, c.taps()-1
	}
	j.Spend(4 * float64(across.source*c.channels))
	zeros := make([]float32, across.source*c.channels)
	parts := cut{c.batch * down.target, 1, min(c.batch*down.target, j.Threads()*tasksPerThread)}
	cycles := float64(parts.largest()*across.target*ceilDiv(c.channels, panelWidth)) * slideCycles
	return spread(j.Workspace, parts.parts, cycles, func(_, task int) {
		k, o := all, j.operands()
		if k.weights, k.bias = &o.b[firstTap*c.channels], &zeros[0]; o.bias != nil {
			k.bias = &o.bias[0]
		}
		for lines := parts.span(task); lines.start < lines.stop; lines.start++ {
			top, position := lines.start/down.target*down.source, lines.start%down.target*down.step
			for i, shift := range shifts {
				k.rows[i] = &zeros[0]
				if at := position + shift; at >= 0 && at < down.source {
					k.rows[i] = &o.a[(top+at)*len(zeros)+max(0, reach.start)*c.channels]
				}
			}
			next := top + min(max(0, position+last(shifts)+1), down.source)
			k.ahead, k.target = &o.a[min(next*len(zeros), len(o.a)-1)], &o.c[lines.start*across.target*c.channels]
			if across.step == 1 {
				slide1AVX2(&k)
			} else {
				slide2AVX2(&k)
			}
		}
	})
}
