package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// control writes the routine that exchanges the thread's floating-point control word.
func control() {
	build.TEXT("swapControl", build.NOSPLIT, "func(word uint32) uint32")
	slot := build.AllocLocal(8)
	wanted, old := build.Load(build.Param("word"), build.GP32()), build.GP32()
	build.VSTMXCSR(slot)
	build.MOVL(slot, old)
	build.MOVL(wanted, slot)
	build.VLDMXCSR(slot)
	build.Store(old, build.ReturnIndex(0))
	build.RET()
}

// prefetch writes the routine that asks for each cache line of a slice.
func prefetch() {
	const line = 64
	build.TEXT("prefetch", build.NOSPLIT, "func(src []float32)")
	build.Pragma("noescape")
	pointer, left := base("src"), length("src")
	build.Label("next")
	build.PREFETCHT1(at(pointer))
	build.ADDQ(operand.U8(line), pointer)
	build.SUBQ(operand.U8(line/4), left)
	build.JG(operand.LabelRef("next"))
	build.RET()
}
