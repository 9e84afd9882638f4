// Package kernels writes the CUDA C of the GPU back end, and says how to launch it. It needs no CUDA itself.
//
// A kernel is a struct with a method run. Its fields are 64-bit words: first the addresses that the
// function which makes its [Launch] lists, then sizes. So code depends on types and ranks, not on shapes.
package kernels

import (
	"crypto/sha256"
	_ "embed" // for the templates
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/prim"
)

// Threads is the size of every block.
const Threads = 256

// FaultBytes is the size of the record that [Check] fills: the site as an int64, then the value as a float64.
const FaultBytes = 16

var (
	//go:embed scalar.cuh
	scalarCode string
	//go:embed fold.cuh
	foldCode string
	//go:embed index.cuh
	indexCode string
	//go:embed window.cuh
	windowCode string
)

// Code is a C++ type that is a kernel: an instance of a template, or a struct written out.
type Code string

// Name returns the name of the code's entry point in [Source].
func (c Code) Name() string {
	digest := sha256.Sum256([]byte(c))
	family := "Map"
	if !strings.HasPrefix(string(c), "struct") {
		family, _, _ = strings.Cut(string(c), "<")
	}
	return fmt.Sprintf("%s_%x", family, digest[:12])
}

// Source returns a translation unit with an entry point for each code. Their order makes no difference.
func Source(codes []Code) string {
	var text strings.Builder
	fmt.Fprintf(&text, "#define THREADS %d\n#define SPAN %d\nnamespace argali {\n", Threads, span)
	text.WriteString(scalarCode + foldCode + indexCode + windowCode)
	codes = slices.Compact(slices.Sorted(slices.Values(codes)))
	for _, c := range codes {
		if body, written := strings.CutPrefix(string(c), "struct"); written {
			fmt.Fprintf(&text, "\nstruct Of%s%s;\n", c.Name(), body)
		} else {
			fmt.Fprintf(&text, "\ntypedef %s Of%s;\n", c, c.Name())
		}
	}
	text.WriteString("}\n")
	for _, c := range codes {
		fmt.Fprintf(&text, "extern \"C\" __global__ void %s(const argali::Of%[1]s a) { a.run(); }\n", c.Name())
	}
	return text.String()
}

// Launch is one run of a kernel. With no blocks there is nothing to do.
type Launch struct {
	Code   Code
	Blocks int
	// Sizes follow the addresses.
	Sizes []int
}

// each launches a thread for each of count results, and passes count as the first size.
func each(code Code, count int, sizes ...int) Launch {
	return Launch{code, ceilDiv(count, Threads), append([]int{count}, sizes...)}
}

func instance(template string, arguments ...any) Code {
	words := make([]string, len(arguments))
	for i, argument := range arguments {
		words[i] = fmt.Sprint(argument)
	}
	return Code(template + "<" + strings.Join(words, ", ") + ">")
}

// Type is the C++ type of an element.
type Type string

// BFloat16 is the upper half of a float32. It can only be converted from and to that.
const BFloat16 Type = "bf16"

// TypeOf returns the type for a flat dtype.
func TypeOf(d prim.DType) Type {
	return [...]Type{prim.Float32: "float", prim.Int32: "int", prim.Int64: "i64", prim.Uint8: "u8", prim.Bool: "bool"}[d]
}

// Bits returns a type of the dtype's width, so that moving floats and integers takes one kernel.
func Bits(d prim.DType) Type { return map[int]Type{1: "u8", 4: "int", 8: "i64"}[prim.Width(d)] }

// narrowLimit leaves room in an int32 for the sum of two offsets.
const narrowLimit = 1 << 29

// indexType returns a type for offsets of these sizes. A GPU divides 32 bits many times faster than 64.
func indexType(sizes ...int) Type {
	if slices.Max(sizes) < narrowLimit {
		return "int"
	}
	return "i64"
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
