// Command vector writes the AVX2 or the AVX-512 assembly of internal/cpu/vector. Run it with go generate there.
package main

import (
	"flag"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var wide = flag.Bool("avx512", false, "write AVX-512, not AVX2")

var lanes, vectorBytes, suffix = 8, 32, "AVX2"

func main() {
	flag.Parse()
	if *wide {
		lanes, vectorBytes, suffix = 2*lanes, 2*vectorBytes, "AVX512"
	}
	build.ConstraintExpr("amd64,!purego")
	maps()
	folds()
	uniform()
	pooling()
	compounds()
	winograd()
	// Wider vectors would gain these little.
	if !*wide {
		conversions()
		spread()
		transpose()
		control()
		prefetch()
	}
	build.Generate()
}

// function writes a routine whose arguments the body loads.
func function(name, signature string, body func()) {
	build.TEXT(name+suffix, build.NOSPLIT, "func("+signature+")")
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
