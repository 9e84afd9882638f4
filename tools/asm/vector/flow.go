package main

import (
	"fmt"
	"sync"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// labels counts those of the current function.
var labels int

func newLabel(name string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprint(name, labels))
}

// unless skips body if the jump is taken.
func unless(jump func(operand.Op), body func()) {
	skip := newLabel("skip")
	jump(skip)
	body()
	build.Label(string(skip))
}

// countDown runs body, and takes step from count, for as long as count has that much.
func countDown(count reg.Register, step int, body func()) {
	build.CMPQ(count, operand.U32(step))
	unless(build.JL, func() {
		loop := newLabel("loop")
		build.Label(string(loop))
		body()
		build.SUBQ(operand.U32(step), count)
		build.CMPQ(count, operand.U32(step))
		build.JGE(loop)
	})
}

// strip is the floats that one turn of a loop handles: whole vectors, or the masked part of one.
type strip struct {
	vectors int
	mask    operand.Op
}

// strips covers count floats with strips of the given numbers of vectors, the last of which is 1,
// and then with a masked one. It uses count up.
func strips(count reg.Register, sizes []int, body func(strip)) {
	for _, vectors := range sizes {
		countDown(count, vectors*lanes, func() { body(strip{vectors: vectors}) })
	}
	build.TESTQ(count, count)
	unless(build.JZ, func() { body(strip{1, firstLanes(count)}) })
}

var maskTable = sync.OnceValue(func() operand.Mem {
	return table("masks", 2*lanes, func(i int) uint32 { return uint32(i/lanes - 1) })
})

var laneNumbers = sync.OnceValue(func() operand.Mem {
	return table("laneNumbers", lanes, func(i int) uint32 { return uint32(i) })
})

// firstLanes returns a mask of so many lanes, at most all.
func firstLanes(count reg.Register) operand.Op {
	if *wide {
		word := build.GP64()
		build.XORQ(word, word)
		build.BTSQ(count, word)
		build.DECQ(word)
		mask := build.K()
		build.KMOVW(word.As32(), mask)
		return mask
	}
	pointer, back, mask := build.GP64(), copyOf(count), build.YMM()
	build.LEAQ(maskTable().Offset(vectorBytes), pointer)
	build.NEGQ(back)
	build.VMOVDQU(indexed(pointer, back, 4), mask)
	return mask
}

// read returns the strip at m, which stays in memory unless it is masked.
func (s strip) read(m operand.Mem) value {
	if s.mask != nil {
		v := fresh(1)
		if *wide {
			build.VMOVUPS_Z(m, s.mask, v[0])
		} else {
			build.VMASKMOVPS(m, s.mask, v[0])
		}
		return v
	}
	v := make(value, s.vectors)
	for i := range v {
		v[i] = m.Offset(i * vectorBytes)
	}
	return v
}

func (s strip) load(m operand.Mem) value { return s.read(m).inRegisters() }

func (s strip) store(v value, m operand.Mem) {
	for i, r := range v.inRegisters() {
		switch {
		case s.mask == nil:
			build.VMOVUPS(r, m.Offset(i*vectorBytes))
		case *wide:
			build.VMOVUPS(r, s.mask, m)
		default:
			build.VMASKMOVPS(r, s.mask, m)
		}
	}
}

// each calls body for one vector of the strip at a time, which needs fewer registers.
func (s strip) each(body func(one strip, i int)) {
	for i := range s.vectors {
		body(strip{1, s.mask}, i)
	}
}

// advance moves pointers past the strip. A masked one is the last, so they stay.
func (s strip) advance(pointers ...reg.Register) {
	for _, p := range pointers {
		if s.mask == nil {
			build.ADDQ(operand.U32(s.vectors*vectorBytes), p)
		}
	}
}
