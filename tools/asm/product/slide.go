package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// slideSize is the side of the window, and halves the number of vectors in a panel.
const (
	slideSize = 3
	halves    = panelWidth / vectorWidth
)

// slider emits a function that moves a depthwise window along a line of pixels, once for each panel
// of channels. It reads each pixel once, and adds it to all the results that it belongs to.
type slider struct {
	*generator
	step int
	// sums has the unfinished results, the oldest first.
	sums [][halves]reg.Register
	// weights are in registers as far as those go, and then on the stack.
	weights [slideSize][slideSize][halves]operand.Op
	bias    [halves]operand.Mem

	input, floor, ceiling reg.Register
	rows                  [slideSize]reg.Register
	// source is the bytes from the starts of the rows to the next pixel, and pitch those of a pixel.
	source, pitch, target reg.Register
	// These move through the memory of the next line.
	aheadOfSource, aheadOfTarget reg.Register
}

func lineField(name string) operand.Mem { return fieldOf("line", name) }

func (g *generator) slide(step int) {
	g.function(fmt.Sprintf("slide%dAVX2", step), fmt.Sprintf("computes a line whose windows are %d apart.", step))
	g.take("line")
	s := &slider{
		generator: g, step: step, sums: make([][halves]reg.Register, (slideSize+step-1)/step),
		source: g.GP64(), pitch: g.GP64(), target: g.GP64(), aheadOfSource: g.GP64(), aheadOfTarget: g.GP64(),
	}
	s.assignVectors()
	g.VBROADCASTSS(lineField("floor"), s.floor)
	g.VBROADCASTSS(lineField("ceiling"), s.ceiling)
	g.MOVQ(lineField("channels"), s.pitch)
	g.SHLQ(operand.U8(2), s.pitch)
	for i := range s.rows {
		s.rows[i] = g.GP64()
		g.MOVQ(lineField("rows").Offset(i*intBytes), s.rows[i])
	}
	g.MOVQ(lineField("ahead"), s.aheadOfSource)
	g.MOVQ(lineField("pixels"), s.aheadOfTarget)
	g.IMULQ(s.pitch, s.aheadOfTarget)
	g.ADDQ(lineField("target"), s.aheadOfTarget)

	channel, lastPanel, loop := g.GP64(), g.GP64(), g.label("nextPanel")
	g.XORQ(channel, channel)
	g.place(loop)
	g.Comment("The last panel steps back to end with the channels.")
	g.LEAQ(at(s.pitch, -panelBytes), lastPanel)
	g.CMPQ(channel, lastPanel)
	g.CMOVQGT(lastPanel, channel)
	s.loadWeights(channel)
	s.pass(channel)
	g.ADDQ(number(panelBytes), channel)
	g.CMPQ(channel, s.pitch)
	g.JL(loop)
	g.VZEROUPPER()
	g.RET()
}

func (s *slider) assignVectors() {
	free := vectors
	take := func() reg.Register {
		r := free[0]
		free = free[1:]
		return r
	}
	s.input, s.floor, s.ceiling = take(), take(), take()
	for half := range halves {
		for i := range s.sums {
			s.sums[i][half] = take()
		}
		s.bias[half] = s.AllocLocal(vectorBytes)
	}
	s.eachWeight(func(weight *operand.Op, _, _ int) {
		if len(free) > 0 {
			*weight = take()
		} else {
			*weight = s.AllocLocal(vectorBytes)
		}
	})
}

func (s *slider) eachWeight(do func(weight *operand.Op, tap, half int)) {
	for tap := range slideSize * slideSize {
		for half := range halves {
			do(&s.weights[tap/slideSize][tap%slideSize][half], tap, half)
		}
	}
}

func (s *slider) loadWeights(channel reg.Register) {
	from := s.GP64()
	load := func(half int, to operand.Op) {
		if operand.IsMem(to) {
			s.VMOVUPS(at(from, half*vectorBytes), s.input)
			s.VMOVUPS(s.input, to)
		} else {
			s.VMOVUPS(at(from, half*vectorBytes), to)
		}
	}
	s.MOVQ(lineField("bias"), from)
	s.ADDQ(channel, from)
	for half, bias := range s.bias {
		load(half, bias)
	}
	s.MOVQ(lineField("weights"), from)
	s.ADDQ(channel, from)
	stride := s.GP64()
	s.MOVQ(lineField("tapStride"), stride)
	s.eachWeight(func(weight *operand.Op, tap, half int) {
		if tap > 0 && half == 0 {
			s.LEAQ(element(from, stride), from)
		}
		load(half, *weight)
	})
}

// pass emits the walk along the line.
func (s *slider) pass(channel reg.Register) {
	s.MOVQ(channel, s.source)
	s.MOVQ(lineField("target"), s.target)
	s.ADDQ(channel, s.target)
	for i := range s.sums {
		s.start(i)
	}
	s.CMPQ(lineField("before"), number(0))
	s.unless(s.JNE, func() { s.pixels(0, 1) })
	fresh := slideSize - s.step
	s.pixels(1, fresh)

	left := s.GP64()
	s.MOVQ(lineField("pixels"), left)
	s.SUBQ(lineField("after"), left)
	s.countDown(left, 1, func() {
		s.pixels(fresh, slideSize)
		s.finish()
		for i, younger := range s.sums[1:] {
			for half, sum := range younger {
				s.VMOVAPS(sum, s.sums[i][half])
			}
		}
		s.start(len(s.sums) - 1)
	})
	s.CMPQ(lineField("after"), number(0))
	s.unless(s.JE, func() {
		s.pixels(fresh, slideSize-1)
		s.finish()
	})
}

func (s *slider) start(result int) {
	for _, sum := range s.sums[result] {
		s.VXORPS(sum, sum, sum)
	}
}

// pixels reads those that are the oldest result's taps from first up to stop, and asks for their next panel.
func (s *slider) pixels(first, stop int) {
	for tap := first; tap < stop; tap++ {
		for i, row := range s.rows {
			for half := range halves {
				s.VMOVUPS(at(row, half*vectorBytes).Idx(s.source, 1), s.input)
				for result := 0; result*s.step <= tap; result++ {
					s.VFMADD231PS(s.weights[i][tap-result*s.step][half], s.input, s.sums[result][half])
				}
			}
		}
		for _, row := range s.rows {
			s.PREFETCHT0(at(row, panelBytes).Idx(s.source, 1))
		}
		s.ADDQ(s.pitch, s.source)
	}
}

// finish stores the oldest result, and asks for as much of the next line's memory as a result takes.
func (s *slider) finish() {
	for half, sum := range s.sums[0] {
		s.VADDPS(s.bias[half], sum, sum)
		// Of a NaN and a number, these give the operand that is written first.
		s.VMAXPS(sum, s.floor, sum)
		s.VMINPS(sum, s.ceiling, sum)
		s.VMOVUPS(sum, at(s.target, half*vectorBytes))
	}
	s.PREFETCHT0(at(s.target, panelBytes))
	s.ADDQ(s.pitch, s.target)
	for i := range s.step * s.step {
		s.PREFETCHT1(at(s.aheadOfSource, i*panelBytes))
	}
	s.ADDQ(number(s.step*s.step*panelBytes), s.aheadOfSource)
	s.PREFETCHT1(at(s.aheadOfTarget, 0))
	s.ADDQ(number(panelBytes), s.aheadOfTarget)
}
