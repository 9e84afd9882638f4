package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func maps() {
	map1("copy", func(a value) value { return a })
	map1("neg", func(a value) value { return xor(a, bits(signBit)) })
	map1("abs", abs)
	map1("sign", func(a value) value { return where(compare(abs(a), above, zero()), withSign(number(1), a), a) })
	map1("sqrt", func(a value) value { return unary(build.VSQRTPS, a) })
	map1("floor", rounding(down))
	map1("round", rounding(nearest))
	map1("relu", func(a value) value { return greater(zero(), a) })
	map1("not", func(a value) value { return truth(compare(a, equal, zero())) })

	map2("add", add)
	map2("sub", sub)
	map2("mul", mul)
	map2("div", div)
	map2("max", func(a, b value) value { return maxInto(b.inRegisters(), a) })
	map2("min", func(a, b value) value { return minInto(b.inRegisters(), a) })
	map2("gate", func(y, g value) value { return only(compare(y, above, zero()), g) })
	map2("equal", func(a, b value) value { return truth(compare(a, equal, b)) })
	map2("less", func(a, b value) value { return truth(compare(a, less, b)) })
	map2("lessEqual", func(a, b value) value { return truth(compare(a, lessEqual, b)) })
	map2("and", func(a, b value) value {
		second := truth(isTrue(b))
		return only(isTrue(a), second)
	})
	map2("or", func(a, b value) value { return truth(isTrue(or(a, b))) })

	// More than 32 floats of each of three operands would not fit the stack that stream may use.
	elementwise("select", 3, 32/lanes, func(v []value) value { return where(isTrue(v[0]), v[1], v[2]) })
	elementwise("mulAdd", 3, 32/lanes, func(v []value) value { return v[0].timesPlus(v[1], v[2]) })

	for _, f := range transcendentals {
		elementwise(f.name, 1, f.vectors, func(v []value) value { return f.compute(v[0]) })
	}
}

func abs(a value) value { return and(a, bits(signBit-1)) }

// withSign gives a magnitude the sign of a.
func withSign(magnitude, a value) value { return or(and(a, bits(signBit)), magnitude) }

func isTrue(a value) mask { return compare(a, notEqual, zero()) }

func truth(m mask) value { return only(m, number(1)) }

// The modes of VROUNDPS and VRNDSCALEPS.
const (
	nearest = 8
	down    = 9
)

func rounding(mode uint8) func(value) value {
	return func(a value) value {
		return unary(func(ops ...operand.Op) {
			if *wide {
				build.VRNDSCALEPS(operand.U8(mode), ops[0], ops[1])
			} else {
				build.VROUNDPS(operand.U8(mode), ops[0], ops[1])
			}
		}, a)
	}
}

func map1(name string, f func(a value) value) {
	elementwise(name, 1, 4, func(v []value) value { return f(v[0]) })
}

func map2(name string, f func(a, b value) value) {
	elementwise(name, 2, 4, func(v []value) value { return f(v[0], v[1]) })
}

// elementwise writes a vector.Map that takes so many vectors a turn. f gets its first operand in
// registers.
func elementwise(name string, arity, vectors int, f func([]value) value) {
	function(name, "dst, a, b, c []float32", func() {
		dst, count := base("dst"), length("dst")
		pointers, steps := make([]reg.Register, arity), make([]reg.Register, arity)
		for i := range arity {
			pointers[i], steps[i] = stream("abc"[i:i+1], vectors)
		}
		strips(count, []int{vectors, 1}, func(s strip) {
			operands := make([]value, arity)
			for i, p := range pointers {
				operands[i] = s.read(at(p))
			}
			operands[0] = operands[0].inRegisters()
			s.store(f(operands), at(dst))
			s.advance(dst)
			for i, p := range pointers {
				if s.mask == nil {
					build.LEAQ(indexed(p, steps[i], s.vectors), p)
				}
			}
		})
	})
}

// stream returns where to read an operand, and how far to go on after each vector. A single number
// is spread over aligned stack memory and read there with a step of 0, so one loop serves both kinds.
func stream(slice string, vectors int) (pointer, step reg.Register) {
	pointer, step = base(slice), build.GP64()
	build.MOVQ(operand.U32(vectorBytes), step)
	build.CMPQ(length(slice), operand.U8(1))
	unless(build.JNE, func() {
		all := unary(build.VBROADCASTSS, value{at(pointer)})[0]
		build.LEAQ(build.AllocLocal((vectors+1)*vectorBytes).Offset(vectorBytes), pointer)
		build.ANDQ(operand.I8(-vectorBytes), pointer)
		for i := range vectors {
			build.VMOVUPS(all, at(pointer).Offset(i*vectorBytes))
		}
		build.XORQ(step, step)
	})
	return pointer, step
}
