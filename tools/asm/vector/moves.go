package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func conversions() {
	conversion("fromBytes", "dst []float32, src []uint8", 4, 1, func(dst, src operand.Mem) {
		strip{}.store(unary(build.VCVTDQ2PS, unary(build.VPMOVZXBD, value{src})), dst)
	})
	conversion("fromInt32s", "dst []float32, src []int32", 4, 4, func(dst, src operand.Mem) {
		strip{}.store(unary(build.VCVTDQ2PS, value{src}), dst)
	})
	conversion("toBools", "dst []uint8, src []float32", 1, 4, func(dst, src operand.Mem) {
		words, packed := only(isTrue(value{src}), bits(1))[0], build.XMM()
		build.VEXTRACTI128(operand.U8(1), words, packed)
		build.VPACKSSDW(packed, low(words), packed)
		build.VPACKUSWB(packed, packed, packed)
		build.VMOVQ(packed, dst)
	})
}

// conversion writes a routine that converts whole vectors only, of elements of the given widths.
func conversion(name, signature string, dstWidth, srcWidth int, convert func(dst, src operand.Mem)) {
	function(name, signature, func() {
		dst, src, count := base("dst"), base("src"), length("dst")
		for _, vectors := range []int{4, 1} {
			countDown(count, vectors*lanes, func() {
				for i := range vectors {
					convert(at(dst).Offset(i*lanes*dstWidth), at(src).Offset(i*lanes*srcWidth))
				}
				build.ADDQ(operand.U32(vectors*lanes*dstWidth), dst)
				build.ADDQ(operand.U32(vectors*lanes*srcWidth), src)
			})
		}
	})
}

// spread lets a row's last vector run on into the next row, which is written afterwards. Only at
// the end of dst does it need a masked store, which is slow on some processors.
func spread() {
	function("spread", "dst, src []float32, width int", func() {
		dst, src, width, end := base("dst"), base("src"), integer("width"), length("dst")
		build.LEAQ(indexed(dst, end, 4).Offset(-vectorBytes), end)
		countDown(length("src"), 1, func() {
			all, to, count := fresh(1), copyOf(dst), copyOf(width)
			build.VBROADCASTSS(at(src), all[0])
			for _, vectors := range []int{4, 1} {
				countDown(count, vectors*lanes, func() {
					s := strip{vectors: vectors}
					s.each(func(one strip, i int) { one.store(all, at(to).Offset(i*vectorBytes)) })
					s.advance(to)
				})
			}
			next := newLabel("next")
			build.CMPQ(to, end)
			unless(build.JA, func() {
				strip{}.store(all, at(to))
				build.JMP(next)
			})
			strip{1, firstLanes(count)}.store(all, at(to))
			build.Label(string(next))
			build.LEAQ(indexed(dst, width, 4), dst)
			build.ADDQ(operand.U8(4), src)
		})
	})
}

// transpose takes at least eight rows and columns.
func transpose() {
	function("transpose", "dst, src []float32, rows, columns, dstStride, srcStride int", func() {
		dst, src, dstStride, srcStride := base("dst"), base("src"), distance("dstStride"), distance("srcStride")
		overlappingBlocks(integer("rows"), func(row reg.Register) {
			overlappingBlocks(integer("columns"), func(column reg.Register) {
				from, to := element(src, column, row, srcStride), element(dst, row, column, dstStride)
				block := fresh(lanes)
				for _, r := range block {
					build.VMOVUPS(at(from), r)
					build.ADDQ(srcStride, from)
				}
				for _, r := range transposed(block) {
					build.VMOVUPS(r, at(to))
					build.ADDQ(dstStride, to)
				}
			})
		})
	})
}

// overlappingBlocks calls body with the starts of blocks of eight, and moves the last back to fit.
func overlappingBlocks(count reg.Register, body func(start reg.Register)) {
	start, loop := build.GP64(), newLabel("block")
	build.SUBQ(operand.U8(lanes), count)
	build.MOVQ(operand.I32(-lanes), start)
	build.Label(string(loop))
	build.ADDQ(operand.U8(lanes), start)
	build.CMPQ(start, count)
	build.CMOVQGT(count, start)
	body(start)
	build.CMPQ(start, count)
	build.JL(loop)
}

func element(matrix, row, column, stride reg.Register) reg.Register {
	p := copyOf(row)
	build.IMULQ(stride, p)
	build.ADDQ(matrix, p)
	build.LEAQ(indexed(p, column, 4), p)
	return p
}

// transposed interleaves single floats, then pairs, then halves.
func transposed(rows value) value {
	singles, pairs, columns := fresh(lanes), fresh(lanes), fresh(lanes)
	for i := 0; i < lanes; i += 2 {
		build.VUNPCKLPS(rows[i+1], rows[i], singles[i])
		build.VUNPCKHPS(rows[i+1], rows[i], singles[i+1])
	}
	for i, from := range []int{0, 1, 4, 5} {
		build.VUNPCKLPD(singles[from+2], singles[from], pairs[2*i])
		build.VUNPCKHPD(singles[from+2], singles[from], pairs[2*i+1])
	}
	for i := range lanes / 2 {
		build.VPERM2F128(operand.U8(0x20), pairs[i+4], pairs[i], columns[i])
		build.VPERM2F128(operand.U8(0x31), pairs[i+4], pairs[i], columns[i+4])
	}
	return columns
}
