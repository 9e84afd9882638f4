package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The transforms evaluate at 0, ±near, ±far and infinity, so even and odd powers are shared by two points.
const (
	near, far = 0.625, 1.5
	// These are the values, at each point, of the polynomial that vanishes at the others.
	atZero = near * near * far * far
	atNear = 2 * near * near * (near*near - far*far)
	atFar  = 2 * far * far * (far*far - near*near)
)

// scaledPlus returns x*factor + y.
func scaledPlus(x value, factor float64, y value) value {
	return y.copies(1).plusTimes(x, number(factor))
}

func scaled(x value, factor float64) value { return mul(x, number(factor)) }

func winograd() {
	transform("fromImage", 6, func(d []value, emit func(...value)) {
		ends := func(d []value) value {
			return scaledPlus(d[0], atZero, d[4]).plusTimes(d[2], number(-near*near-far*far))
		}
		emit(ends(d))
		for _, p := range [][2]float64{{near, far}, {far, near}} {
			even, odd := scaledPlus(d[2], -p[1]*p[1], d[4]), scaledPlus(d[1], -p[1]*p[1], d[3])
			emit(scaledPlus(odd, p[0], even), scaledPlus(odd, -p[0], even))
		}
		emit(ends(d[1:]))
	})
	transform("fromGradient", 4, func(y []value, emit func(...value)) {
		emit(y[0])
		for _, p := range []float64{near, far} {
			even, odd := scaledPlus(y[2], p*p, y[0]), scaledPlus(y[3], p*p, y[1])
			emit(scaledPlus(odd, p, even), scaledPlus(odd, -p, even))
		}
		emit(y[3])
	})
	transform("fromKernel", 3, func(g []value, emit func(...value)) {
		emit(scaled(g[0], 1/atZero))
		for _, p := range [][2]float64{{near, atNear}, {far, atFar}} {
			even := scaled(scaledPlus(g[2], p[0]*p[0], g[0]), 1/p[1])
			emit(scaledPlus(g[1], p[0]/p[1], even), scaledPlus(g[1], -p[0]/p[1], even))
		}
		emit(g[2])
	})
	transform("toImage", 6, func(m []value, emit func(...value)) {
		nearSum, nearGap, farSum, farGap := add(m[1], m[2]), sub(m[1], m[2]), add(m[3], m[4]), sub(m[3], m[4])
		emit(add(add(m[0], nearSum), farSum),
			scaled(nearGap, near).plusTimes(farGap, number(far)),
			scaled(nearSum, near*near).plusTimes(farSum, number(far*far)),
			m[5].plusTimes(nearGap, number(near*near*near)).plusTimes(farGap, number(far*far*far)))
	})
	transform("toKernel", 6, func(m []value, emit func(...value)) {
		nearSum, farSum := scaled(add(m[1], m[2]), 1/atNear), scaled(add(m[3], m[4]), 1/atFar)
		emit(add(nearSum, farSum).plusTimes(m[0], number(1/atZero)),
			scaled(sub(m[1], m[2]), near/atNear).plusTimes(sub(m[3], m[4]), number(far/atFar)),
			m[5].plusTimes(nearSum, number(near*near)).plusTimes(farSum, number(far*far)))
	})
}

// transform writes a routine that reads so many lines, and stores in turn what formulas emits.
func transform(name string, inputs int, formulas func(in []value, emit func(...value))) {
	const signature = "dst, src, zeros []float32, l struct{ Width, Count, DstStride, SrcStride, DstStep, SrcStep int }, first, stop int"
	field := func(name string) reg.Register { return build.Load(build.Param("l").Field(name), build.GP64()) }
	bytes := func(name string) reg.Register {
		r := field(name)
		build.SHLQ(operand.U8(2), r)
		return r
	}
	function(name, signature, func() {
		lines := sourceLines(inputs, bytes("SrcStride"))
		dst, stride, from := base("dst"), bytes("DstStride"), build.GP64()
		build.XORQ(from, from)
		countDown(field("Count"), 1, func() {
			to, offset := copyOf(dst), copyOf(from)
			left := field("Width")
			each := func(s strip) {
				in := make([]value, inputs)
				for i, line := range lines {
					in[i] = s.load(indexed(line, offset, 1))
				}
				// One register more would be one too many, so the lines are reached by moving on and back.
				stored := 0
				formulas(in, func(results ...value) {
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
				// firstLanes would take two more.
				mask := build.YMM()
				build.VMOVD(left.(reg.GP).As32(), low(mask))
				build.VPBROADCASTD(low(mask), mask)
				build.VPCMPGTD(laneNumbers(), mask, mask)
				each(strip{1, mask})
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
