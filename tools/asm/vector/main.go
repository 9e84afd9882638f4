// Command vector writes the AVX2 assembly of internal/cpu/vector. Run it with go generate there.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr("amd64,!purego")
	maps()
	folds()
	conversions()
	spread()
	transpose()
	uniform()
	pooling()
	compounds()
	winograd()
	control()
	prefetch()
	build.Generate()
}

// function writes a routine whose arguments the body loads.
func function(name, signature string, body func()) {
	build.TEXT(name+"AVX2", build.NOSPLIT, "func("+signature+")")
	build.Pragma("noescape")
	labels = 0
	body()
	build.VZEROUPPER()
	build.RET()
}

func base(slice string) reg.Register { return build.Load(build.Param(slice).Base(), build.GP64()) }

func length(slice string) reg.Register { return build.Load(build.Param(slice).Len(), build.GP64()) }

func integer(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// distance loads a count of floats as one of bytes.
func distance(name string) reg.Register {
	r := integer(name)
	build.SHLQ(operand.U8(2), r)
	return r
}

// copyOf returns a new register with the value of r.
func copyOf(r operand.Op) reg.Register {
	c := build.GP64()
	build.MOVQ(r, c)
	return c
}

func at(pointer reg.Register) operand.Mem { return operand.Mem{Base: pointer} }

func indexed(pointer, index reg.Register, scale int) operand.Mem {
	return operand.Mem{Base: pointer, Index: index, Scale: uint8(scale)}
}
