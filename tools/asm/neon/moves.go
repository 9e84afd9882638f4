package main

import "github.com/argali-ml/argali/tools/asm/neon/a64"

func conversions() {
	conversion("fromInt32s", "dst []float32, src []int32", func(s strip, dst, src a64.General) {
		s.store(s.load(src).update(a64.SCVTF), dst)
		s.pass(dst, src)
	})
	conversion("fromBytes", "dst []float32, src []uint8", func(s strip, dst, src a64.General) {
		bytes := byteEach(s)
		halves := widen(bytes.load(src), (len(s)+1)/2, a64.ZIP1x16B, a64.ZIP2x16B)
		s.store(widen(halves, len(s), a64.ZIP1x8H, a64.ZIP2x8H).update(a64.SCVTF), dst)
		s.pass(dst)
		bytes.pass(src)
	})
	conversion("toBools", "dst []uint8, src []float32", func(s strip, dst, src a64.General) {
		bytes := byteEach(s)
		zero := pairwise(a64.UZP1x16B, pairwise(a64.UZP1x8H, isZero(s.load(src))))
		bytes.store(apply(a64.BIC, word(0x01010101), zero), dst)
		bytes.pass(dst)
		s.pass(src)
	})
}

func conversion(name, parameters string, convert func(s strip, dst, src a64.General)) {
	function(name, parameters, func() {
		dst, src := base("dst"), base("src")
		cover(length("dst"), wideThenNarrow, func(s strip) { convert(s, dst, src) })
	})
}

// byteEach returns the strip that has a byte for each float of s.
func byteEach(s strip) strip { return strip{{bytes: s.floats()}} }

// widen doubles the width of v's lanes, into so many registers, by weaving zeros into each half.
func widen(v value, count int, lowAndHigh ...a64.Instruction) (wider value) {
	for i := range count {
		wider = append(wider, apply(lowAndHigh[i%2], v[i/2:][:1], number(0))...)
	}
	return wider
}

func spread() {
	function("spread", "dst, src []float32, width int", func() {
		dst, src := base("dst"), base("src")
		a64.Repeat(length("src"), func() {
			all := broadcast(src)
			cover(argument("width"), wideThenNarrow, func(s strip) {
				s.store(all, dst)
				s.pass(dst)
			})
			a64.Add(a64.Imm(floatBytes), src)
		})
	})
}

// transpose takes at least four rows and columns, and moves them in squares of four.
func transpose() {
	function("transpose", "dst, src []float32, rows, columns, dstStride, srcStride int", func() {
		dstStride, srcStride := inBytes(argument("dstStride")), inBytes(argument("srcStride"))
		dst, src, one := base("dst"), base("src"), vectors(1)
		byFours(argument("rows"), func(row a64.General) {
			rowOfDst, columnOfSrc := a64.Result("MADD", row, dst, dstStride), element(src, row)
			byFours(argument("columns"), func(column a64.General) {
				from, to := a64.Result("MADD", column, columnOfSrc, srcStride), element(rowOfDst, column)
				var square value
				for range lanes {
					square = append(square, one.load(from)...)
					a64.Add(srcStride, from)
				}
				// The first round transposes each quarter, and the second swaps two of them.
				even, odd := pairwise(a64.TRN1, square), pairwise(a64.TRN2, square)
				for _, in := range []a64.Instruction{a64.TRN1x2D, a64.TRN2x2D} {
					for _, half := range []value{even, odd} {
						one.store(pairwise(in, half), to)
						a64.Add(dstStride, to)
					}
				}
			})
		})
	})
}

// byFours runs body for the starts of groups of four among count, of which the last may overlap.
func byFours(count a64.General, body func(start a64.General)) {
	last, start := a64.Result("SUB", a64.Imm(lanes), count), a64.Get(a64.Imm(-lanes))
	loop := a64.NewLabel("four")
	loop.Place()
	a64.Add(a64.Imm(lanes), start)
	a64.Op("CMP", last, start)
	a64.Op("CSEL", a64.Name("LT"), start, last, start)
	body(start)
	a64.Op("CMP", last, start)
	a64.Op("BLT", loop)
}

func prefetch() {
	const lineBytes = 64
	function("prefetch", "src []float32", func() {
		line := base("src")
		a64.CountDown(a64.Result("ADD", a64.Imm(lineBytes/floatBytes-1), length("src")), lineBytes/floatBytes, func() {
			a64.Op("PRFM", a64.At(line, 0), a64.Name("PLDL2KEEP"))
			a64.Add(a64.Imm(lineBytes), line)
		})
	})
}
