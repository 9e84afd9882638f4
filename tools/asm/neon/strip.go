package main

import (
	"slices"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

// strip is a run of floats in memory, cut into a piece for each register. NEON has no masks, so
// the end of a row takes smaller pieces, or one that overlaps its neighbour.
type strip []piece

type piece struct {
	bytes int
	// start, if it is set, is the piece's offset. Otherwise the piece follows the one before it.
	start a64.General
}

var (
	wholeVector = piece{bytes: a64.VectorBytes}
	twoFloats   = piece{bytes: 2 * floatBytes}
	oneFloat    = piece{bytes: floatBytes}
)

func vectors(count int) strip { return slices.Repeat(strip{wholeVector}, count) }

func (s strip) bytes() (total int) {
	for _, p := range s {
		total += p.bytes
	}
	return total
}

func (s strip) floats() int { return s.bytes() / floatBytes }

func (s strip) load(pointer a64.General) value { return s.loadAt(pointer, 0) }

func (s strip) store(v value, pointer a64.General) { s.storeAt(v, pointer, 0) }

func (s strip) loadAt(pointer a64.General, offset int) value {
	v := registers(len(s))
	s.move(a64.LDR, a64.LDP, v, pointer, offset)
	return v
}

func (s strip) storeAt(v value, pointer a64.General, offset int) {
	s.move(a64.STR, a64.STP, v, pointer, offset)
}

func (s strip) move(one func(int, a64.Vector, a64.Memory), pair func(a64.Vector, a64.Vector, a64.General, int), v value, pointer a64.General, offset int) {
	for i := 0; i < len(s); i++ {
		switch at, r := offset+s[:i].bytes(), v[i%len(v)]; {
		case s[i].start != a64.General{}:
			one(s[i].bytes, r, a64.Memory{Base: pointer, Offset: offset, Index: s[i].start})
		case i+1 < len(s) && s[i] == wholeVector && s[i+1] == wholeVector:
			i++
			pair(r, v[i%len(v)], pointer, at)
		default:
			one(s[i].bytes, r, a64.At(pointer, at))
		}
	}
}

// pass moves pointers past the strip.
func (s strip) pass(pointers ...a64.General) { a64.Add(a64.Imm(s.bytes()), pointers...) }

// cover takes count floats in strips of each number of vectors, and the rest one float at a time.
// It uses count up.
func cover(count a64.General, sizes []int, body func(strip)) {
	for _, size := range sizes {
		a64.CountDown(count, size*lanes, func() { body(vectors(size)) })
	}
	a64.Repeat(count, func() { body(strip{oneFloat}) })
}

// wide is the number of vectors that most routines take in a turn: one for each pipe of a large core.
const wide = 4

var wideThenNarrow = []int{wide, 1}
