package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// mask says which lanes of a value something holds for: in vectors with AVX2, and in mask registers
// with AVX-512.
type mask []operand.Op

func freshMask(vectors int) mask {
	if !*wide {
		return mask(fresh(vectors))
	}
	m := make(mask, vectors)
	for i := range m {
		m[i] = build.K()
	}
	return m
}

// The predicates of VCMPPS. Only notEqual, notLess and unordered hold for a NaN.
const (
	equal     = 0x00
	unordered = 0x03
	notEqual  = 0x04
	less      = 0x11
	lessEqual = 0x12
	notLess   = 0x15
	above     = 0x1e
)

func compare(a value, predicate uint8, b value) mask {
	m := freshMask(max(len(a), len(b)))
	a = a.inRegisters()
	for i := range m {
		build.VCMPPS(operand.U8(predicate), b.at(i), a.at(i), m[i])
	}
	return m
}

func isNaN(a value) mask { return compare(a, unordered, a) }

// signed has the lanes whose sign bit is set. Only where takes it.
func signed(a value) mask {
	if !*wide {
		return mask(a)
	}
	m := freshMask(len(a))
	for i := range m {
		build.VPMOVD2M(a[i], m[i])
	}
	return m
}

func (m mask) or(other mask) mask {
	if !*wide {
		return mask(or(value(m), value(other)))
	}
	joined := freshMask(len(m))
	for i := range joined {
		build.KORW(other[i], m[i], joined[i])
	}
	return joined
}

func where(m mask, yes, no value) value {
	dst := fresh(len(m))
	no = no.inRegisters()
	for i := range dst {
		if *wide {
			build.VBLENDMPS(yes.at(i), no.at(i), m[i], dst[i])
		} else {
			build.VBLENDVPS(m[i], yes.at(i), no.at(i), dst[i])
		}
	}
	return dst
}

// only is v where the mask is set, and zero elsewhere.
func only(m mask, v value) value {
	if !*wide {
		return and(value(m), v)
	}
	dst := fresh(len(m))
	for i := range dst {
		build.VMOVUPS_Z(v.at(i), m[i], dst[i])
	}
	return dst
}

// without is v where the mask is clear, and zero elsewhere.
func without(m mask, v value) value {
	if *wide {
		return where(m, zero(), v)
	}
	return instruction(build.VANDNPS).of(value(m), v)
}

// erase overwrites the mask's lanes of v with zero.
func (v value) erase(m mask) value {
	if !*wide {
		return instruction(build.VANDNPS).into(v, value(m), v)
	}
	for i := range v {
		build.VBLENDMPS(zero()[0], v[i], m[i], v[i])
	}
	return v
}

// spoil overwrites the mask's lanes of v with a NaN, all of whose bits are set.
func (v value) spoil(m mask) value {
	if !*wide {
		return instruction(build.VORPS).into(v, v, value(m))
	}
	for i := range v {
		build.VPTERNLOGD(operand.U8(0xff), v[i], v[i], m[i], v[i])
	}
	return v
}
