// Command product writes the AVX2 or the AVX-512 micro-kernels of internal/cpu/product.
package main

import (
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"log"
	"os"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Sizes in floats, then in bytes.
const (
	quad        = 4
	vectorWidth = 8
	panelWidth  = 16

	floatBytes  = 4
	intBytes    = 8
	vectorBytes = vectorWidth * floatBytes
	panelBytes  = panelWidth * floatBytes
)

var vectors = []reg.VecPhysical{
	reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
	reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
}

type generator struct {
	*build.Context
	labels int
	// wide says that the code is for AVX-512, where a vector is a whole row of a panel.
	wide bool
	// masks is eight set lanes followed by eight clear ones.
	masks operand.Mem
}

func main() {
	// Package build has put its flags on the default set, for its global context.
	set := flag.NewFlagSet("product", flag.ExitOnError)
	flags, wide := build.NewFlags(set), set.Bool("avx512", false, "write AVX-512, not AVX2")
	if err := set.Parse(os.Args[1:]); err != nil {
		log.Fatal(err)
	}

	g := &generator{Context: build.NewContext(), wide: *wide}
	g.ConstraintExpr("amd64,!purego")
	if g.wide {
		g.multiply("denseAVX512", false)
		g.multiply("lanesAVX512", true)
		g.packWideRows()
		g.packWideColumns()
	} else {
		g.defineMasks()
		g.multiply("denseAVX2", false)
		g.multiply("lanesAVX2", true)
		g.packRows()
		g.packColumns()
		g.dots()
		g.slide(1)
		g.slide(2)
	}

	file, err := g.Result()
	if err != nil {
		log.Fatal(err)
	}
	file.Includes = append(file.Includes, "go_asm.h")
	os.Exit(build.Main(flags.Config(), g.Context))
}

func (g *generator) defineMasks() {
	g.masks = g.StaticGlobal("tailMasks")
	g.DataAttributes(attr.RODATA | attr.NOPTR)
	for i, lanes := range []operand.U64{1<<64 - 1, 0} {
		for offset := 0; offset < vectorBytes; offset += intBytes {
			g.AddDatum(i*vectorBytes+offset, lanes)
		}
	}
}

func (g *generator) function(name, doc string) {
	g.Function(name)
	g.Doc(name + " " + doc)
	g.Attributes(attr.NOSPLIT)
	g.Pragma("noescape")
}

// take gives the function one parameter, a pointer to the named struct, and loads it.
func (g *generator) take(structure string) {
	pkg := types.NewPackage("product", "product")
	named := types.NewNamed(types.NewTypeName(token.NoPos, pkg, structure, nil), types.NewStruct(nil, nil), nil)
	params := types.NewTuple(types.NewParam(token.NoPos, pkg, "k", types.NewPointer(named)))
	g.Signature(gotypes.NewSignature(pkg, types.NewSignatureType(nil, nil, nil, params, nil, false)))
	g.Load(g.Param("k"), arguments)
}

// fieldOf addresses a field of the parameter by the offset that the compiler writes into go_asm.h.
func fieldOf(structure, name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: structure + "_" + name}, Base: arguments}
}

func field(name string) operand.Mem { return fieldOf("block", name) }

func length(slice string) operand.Mem { return field(slice).Offset(intBytes) }

func at(base reg.Register, bytes int) operand.Mem { return operand.Mem{Base: base, Disp: bytes} }

func element(base, index reg.Register) operand.Mem { return at(base, 0).Idx(index, floatBytes) }

func number(n int) operand.Constant { return operand.I32(n) }

func (g *generator) label(name string) operand.LabelRef {
	g.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", name, g.labels))
}

func (g *generator) place(label operand.LabelRef) { g.Label(string(label)) }

// unless emits body, and before it a jump over it.
func (g *generator) unless(jump func(operand.Op), body func()) {
	end := g.label("skip")
	jump(end)
	body()
	g.place(end)
}

// countDown emits body once for each whole step in counter, and leaves the remainder there.
func (g *generator) countDown(counter reg.Register, step int, body func()) {
	g.SUBQ(number(step), counter)
	g.unless(g.JL, func() {
		loop := g.label("loop")
		g.place(loop)
		body()
		g.SUBQ(number(step), counter)
		g.JGE(loop)
	})
	g.ADDQ(number(step), counter)
}

// loadMask sets the first count lanes of mask, where count is at most eight. It overwrites count.
func (g *generator) loadMask(count, spare, mask reg.Register) {
	g.NEGQ(count)
	g.LEAQ(g.masks, spare)
	g.VMOVUPS(element(spare, count).Offset(vectorBytes), mask)
}
