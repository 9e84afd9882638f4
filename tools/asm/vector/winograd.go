package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/argali-ml/argali/tools/asm/series"
)

func winograd() {
	arithmetic := series.Arithmetic[value]{
		Add: add, Sub: sub,
		Scaled:     func(x value, factor float64) value { return mul(x, number(factor)) },
		ScaledPlus: func(x value, factor float64, y value) value { return y.copies(1).plusTimes(x, number(factor)) },
	}
	for _, t := range arithmetic.Winograd() {
		transform(t)
	}
}

func transform(t series.Transform[value]) {
	const signature = "dst, src, zeros []float32, l struct{ Width, Count, DstStride, SrcStride, DstStep, SrcStep int }, first, stop int"
	field := func(name string) reg.Register { return build.Load(build.Param("l").Field(name), build.GP64()) }
	bytes := func(name string) reg.Register {
		r := field(name)
		build.SHLQ(operand.U8(2), r)
		return r
	}
	function(t.Name, signature, func() {
		lines := sourceLines(t.Inputs, bytes("SrcStride"))
		dst, stride, from := base("dst"), bytes("DstStride"), build.GP64()
		build.XORQ(from, from)
		countDown(field("Count"), 1, func() {
			to, offset := copyOf(dst), copyOf(from)
			left := field("Width")
			each := func(s strip) {
				in := make([]value, t.Inputs)
				for i, line := range lines {
					in[i] = s.load(indexed(line, offset, 1))
				}
				// One register more would be one too many, so the lines are reached by moving on and back.
				stored := 0
				t.Formulas(in, func(results ...value) {
					for _, result := range results {
						if stored > 0 && stored%2 == 0 {
							build.LEAQ(indexed(to, stride, 2), to)
						}
						s.store(result, []operand.Mem{at(to), indexed(to, stride, 1)}[stored%2])
						stored++
					}
				})
				for range (stored - 1) / 2 * 2 {
					build.SUBQ(stride, to)
				}
				s.advance(to, offset)
			}
			countDown(left, lanes, func() { each(strip{vectors: 1}) })
			build.TESTQ(left, left)
			unless(build.JZ, func() {
				// firstLanes would take more registers.
				all, tail := fresh(1)[0], freshMask(1)[0]
				build.VMOVD(left.(reg.GP).As32(), low(all))
				build.VPBROADCASTD(low(all), all)
				build.VPCMPGTD(laneNumbers(), all, tail)
				each(strip{1, tail})
			})
			build.ADDQ(bytes("DstStep"), dst)
			build.ADDQ(bytes("SrcStep"), from)
		})
	})
}

// sourceLines returns a pointer to each line, which is zeros outside those from first to stop.
func sourceLines(count int, stride reg.Register) []reg.Register {
	next, first, stop := base("src"), integer("first"), integer("stop")
	lines := make([]reg.Register, count)
	for i := range lines {
		lines[i] = base("zeros")
		build.CMPQ(first, operand.U8(i))
		unless(build.JG, func() {
			build.CMPQ(stop, operand.U8(i))
			build.CMOVQGT(next, lines[i])
			build.ADDQ(stride, next)
		})
	}
	return lines
}
