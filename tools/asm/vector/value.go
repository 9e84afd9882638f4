package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// value is some vectors, in registers or in memory, that go through the same instructions side by
// side, so that one's latency hides behind the others. A single vector stands for any number.
type value []operand.Op

func fresh(vectors int) value {
	v := make(value, vectors)
	for i := range v {
		if v[i] = build.YMM(); *wide {
			v[i] = build.ZMM()
		}
	}
	return v
}

func (v value) at(i int) operand.Op { return v[i%len(v)] }

// copies returns v in so many new registers.
func (v value) copies(vectors int) value {
	c := fresh(vectors)
	for i := range c {
		build.VMOVUPS(v.at(i), c[i])
	}
	return c
}

func (v value) inRegisters() value {
	if operand.IsMem(v[0]) {
		return v.copies(len(v))
	}
	return v
}

func table(name string, words int, word func(i int) uint32) operand.Mem {
	m := build.GLOBL(name, build.RODATA|build.NOPTR)
	for i := 0; i < words; i += 2 {
		build.DATA(4*i, operand.U64(uint64(word(i+1))<<32|uint64(word(i))))
	}
	return m
}

var constants = map[uint32]value{}

// bits returns a vector with the word in every lane. With AVX2 it stays in memory. A wide one would
// straddle two cache lines there, and registers are plenty.
func bits(word uint32) value {
	words := lanes
	if *wide {
		words = 2
	}
	if constants[word] == nil {
		constants[word] = value{table(fmt.Sprintf("all%08x", word), words, func(int) uint32 { return word })}
	}
	if *wide {
		return unary(build.VBROADCASTSS, constants[word])
	}
	return constants[word]
}

func number(x float64) value { return bits(math.Float32bits(float32(x))) }

func zero() value { return bits(0) }

const signBit = 1 << 31

type instruction func(...operand.Op)

// into computes a op b in dst.
func (op instruction) into(dst, a, b value) value {
	a = a.inRegisters()
	for i := range dst {
		op(b.at(i), a.at(i), dst[i])
	}
	return dst
}

func (op instruction) of(a, b value) value { return op.into(fresh(max(len(a), len(b))), a, b) }

var (
	add, sub, mul, div = instruction(build.VADDPS).of, instruction(build.VSUBPS).of, instruction(build.VMULPS).of, instruction(build.VDIVPS).of
	and, or, xor       = instruction(build.VANDPS).of, instruction(build.VORPS).of, instruction(build.VXORPS).of
	// greater and lesser give their second operand if either is NaN.
	greater, lesser = instruction(build.VMAXPS).of, instruction(build.VMINPS).of

	addInts, subInts = instruction(build.VPADDD).of, instruction(build.VPSUBD).of
	mulInts          = instruction(build.VPMULLD).of
)

func unary(op instruction, a value) value {
	dst := fresh(len(a))
	for i := range dst {
		op(a[i], dst[i])
	}
	return dst
}

func shift(op instruction, a value, count uint8) value { return op.of(a, value{operand.U8(count)}) }

// timesPlus overwrites v with v*a + b.
func (v value) timesPlus(a, b value) value { return instruction(build.VFMADD213PS).into(v, a, b) }

// plusTimes overwrites v with v + a*b.
func (v value) plusTimes(a, b value) value { return instruction(build.VFMADD231PS).into(v, a, b) }

// polynomial takes the coefficients from the constant one up.
func polynomial(x value, coefficients ...float64) value {
	last := len(coefficients) - 1
	sum := number(coefficients[last]).copies(len(x))
	for i := last - 1; i >= 0; i-- {
		sum.timesPlus(x, number(coefficients[i]))
	}
	return sum
}

// folder combines x, which is in registers, into an accumulator.
type folder func(accumulator, x value) value

func sumInto(accumulator, x value) value {
	return instruction(build.VADDPS).into(accumulator, accumulator, x)
}

// keepingNaN makes a folder of VMAXPS or VMINPS, which alone keep only the accumulator's NaN.
func keepingNaN(op instruction) folder {
	return func(accumulator, x value) value {
		op.into(accumulator, x, accumulator)
		return accumulator.spoil(isNaN(x))
	}
}

var maxInto, minInto = keepingNaN(build.VMAXPS), keepingNaN(build.VMINPS)
