package layers

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// localProblem is a locally connected layer as plain loops. A sequence is an image of height 1.
type localProblem struct {
	rank, channels, filters int
	in, size, strides       [2]int
	same, channelsFirst     bool
}

func (p localProblem) out() (out [2]int) {
	for axis, n := range p.in {
		if !p.same {
			n -= p.size[axis] - 1
		}
		out[axis] = (n + p.strides[axis] - 1) / p.strides[axis]
	}
	return out
}

func (p localProblem) shape(space [2]int, channels int) []int {
	if p.channelsFirst {
		return append([]int{1, channels}, space[2-p.rank:]...)
	}
	return append(append([]int{1}, space[2-p.rank:]...), channels)
}

func (p localProblem) index(place, places, channel, channels int) int {
	if p.channelsFirst {
		return channel*places + place
	}
	return place*channels + channel
}

func (p localProblem) layer(implementation int) engine.Layer {
	l := &LocallyConnected2D{Filters: p.filters, KernelSize: p.size[2-p.rank:], Strides: p.strides[2-p.rank:], Implementation: implementation}
	if p.same {
		l.Padding = "same"
	}
	if p.channelsFirst {
		l.DataFormat = "channels_first"
	}
	if p.rank == 1 {
		return (*LocallyConnected1D)(l)
	}
	return l
}

// solve returns the output for a kernel in the layout of implementation 1, and writes that kernel into
// one of implementation 2.
func (p localProblem) solve(x, patchKernel, bias, denseKernel []float32) []float64 {
	out, taps := p.out(), p.size[0]*p.size[1]
	sources, targets := p.in[0]*p.in[1], out[0]*out[1]
	y := make([]float64, targets*p.filters)
	for target := range targets {
		for f := range p.filters {
			sum := float64(bias[target*p.filters+f])
			for tap := range taps {
				row, column := target/out[1]*p.strides[0]+tap/p.size[1], target%out[1]*p.strides[1]+tap%p.size[1]
				if p.same {
					row, column = row-p.size[0]/2, column-p.size[1]/2
				}
				if row < 0 || row >= p.in[0] || column < 0 || column >= p.in[1] {
					continue
				}
				for c := range p.channels {
					source, weight := row*p.in[1]+column, patchKernel[((target*taps+tap)*p.channels+c)*p.filters+f]
					sum += float64(weight) * float64(x[p.index(source, sources, c, p.channels)])
					denseKernel[((source*p.channels+c)*targets+target)*p.filters+f] = weight
				}
			}
			y[p.index(target, targets, f, p.filters)] = sum
		}
	}
	return y
}

func TestLocallyConnectedImplementationsMatchPlainLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 48 {
		p := localProblem{rank: 1 + i%2, same: i/2%2 == 1, channelsFirst: i/4%2 == 1, channels: 1 + random.IntN(3), filters: 1 + random.IntN(3)}
		p.in[0], p.size[0], p.strides[0] = 1, 1, 1
		for axis := 2 - p.rank; axis < 2; axis++ {
			p.in[axis], p.size[axis], p.strides[axis] = 4+random.IntN(3), 1+random.IntN(4), 1+random.IntN(3)
		}
		t.Run(fmt.Sprintf("%+v", p), func(t *testing.T) {
			x, targets := spatialWave(p.shape(p.in, p.channels), 1), p.out()[0]*p.out()[1]
			masked, err := traceSpatial(p.layer(2), x.Shape().With(0, prim.Unknown)...)
			if err != nil {
				t.Fatal(err)
			}
			// What solve does not overwrite lies outside the windows, and must have no effect.
			dense := spatialWave(masked.weights[0].Shape(), 9)
			patches := spatialWave(prim.Shape{targets, p.size[0] * p.size[1] * p.channels, p.filters}, 2)
			values := prim.Values[float32]
			want := p.solve(values(x), values(patches), values(spatialWave(prim.Shape{targets, p.filters}, 3)), values(dense))
			if err := masked.weights[0].SetValue((*engine.Array)(dense)); err != nil {
				t.Fatal(err)
			}
			checkSpatialValues(t, masked.run(t, x), p.shape(p.out(), p.filters), want)
			if p.same {
				return
			}
			patched, err := traceSpatial(p.layer(1), x.Shape().With(0, prim.Unknown)...)
			if err != nil {
				t.Fatal(err)
			}
			checkSpatialValues(t, patched.run(t, x), p.shape(p.out(), p.filters), want)
		})
	}
}
