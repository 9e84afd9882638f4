// Command neon writes the arm64 assembly of internal/cpu/product or internal/cpu/vector, whichever
// directory it is given. Run it with go generate there.
//
// It uses only what every arm64 processor has. The order of instructions is left to the processor,
// as is hiding the reuse of a register: the code is for cores that run out of order.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

var routines = map[string][]func(){
	"product": {multiply, packRows, addDots},
	"vector":  {maps, transcendentals, folds, conversions, spread, transpose, uniform, pooling, prefetch, winograd},
}

func main() {
	if len(os.Args) != 2 || routines[filepath.Base(os.Args[1])] == nil {
		log.Fatal("usage: neon DIRECTORY, which is that of package product or vector")
	}
	for _, write := range routines[filepath.Base(os.Args[1])] {
		write()
	}
	if err := a64.Save(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

const (
	lanes      = 4
	floatBytes = 4
	intBytes   = 8
	// floatShift turns a count of floats into one of bytes.
	floatShift = 2
)

func function(name, parameters string, body func()) { a64.Function(name+"NEON", parameters, body) }

func argument(name string) a64.General { return a64.Get(a64.Argument(name)) }

func base(slice string) a64.General { return argument(slice + "_base") }

func length(slice string) a64.General { return argument(slice + "_len") }

func inBytes(floats a64.General) a64.General { return a64.Result("LSL", a64.Imm(floatShift), floats) }

// element returns the address of a float of an array.
func element(array, index a64.General) a64.General {
	return a64.Result("ADD", index.Shifted(floatShift), array)
}

// structure is a pointer to a struct of the package, whose fields are found by name.
type structure struct {
	pointer a64.General
	name    string
}

func (s structure) field(name string) a64.Memory {
	return a64.Memory{Base: s.pointer, Field: s.name + "_" + name}
}

// get loads an int, or the address of a slice's elements.
func (s structure) get(name string) a64.General { return a64.Get(s.field(name)) }

func (s structure) length(slice string) a64.General {
	m := s.field(slice)
	m.Offset = intBytes
	return a64.Get(m)
}
