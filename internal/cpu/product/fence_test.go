//go:build linux || darwin

package product

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// fenced returns floats between two pages that fault when they are touched.
func fenced(t *testing.T) *prim.Array {
	t.Helper()
	const pages = 64
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, (pages+2)*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Munmap(memory); err != nil {
			t.Error(err)
		}
	})
	open := memory[page : len(memory)-page]
	if err := unix.Mprotect(open, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	floats := unsafe.Slice((*float32)(unsafe.Pointer(&open[0])), len(open)/4)
	copy(floats, random(rand.New(rand.NewPCG(4, 1)), len(floats)))
	return prim.Wrap(floats, prim.Shape{len(floats)})
}

// Guard values miss a read whose result is dropped, but a fence does not.
func TestKernelsStayWithinTheirArrays(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 2))
	regions := []*prim.Array{fenced(t), fenced(t), fenced(t), fenced(t), fenced(t)}
	for range 150 {
		groups, inputs := oneOf(r, 1, 1, 3, 11), 1+r.IntN(3)*r.IntN(5)
		conv := layer{2, 3 + r.IntN(5), groups * inputs, groups * (1 + r.IntN(20)), 1 + r.IntN(3), 1 + r.IntN(2), groups, oneOf(r, true, false)}
		product := matMul(oneOf(r, transpositions...), nil, sides{oneOf(r, 1+r.IntN(20), 64, 259), oneOf(r, 1, 1+r.IntN(140), 1+r.IntN(140)), 1 + r.IntN(120)})
		channels := 16 + r.IntN(20)
		depthwise := layer{2, 3 + r.IntN(5), channels, channels, 3, 1 + r.IntN(2), channels, oneOf(r, true, false)}
		for _, e := range slices.Concat(conv.passes(), depthwise.passes(), []example{product}) {
			arrays := []*prim.Array{header(e.a), header(e.b), header(e.out), header(prim.Shape{last(e.out)}), header(e.out)}
			j := job{Workspace: parallel.NewWorkspace(pools[0]), a: arrays[0], b: arrays[1], out: arrays[2]}
			if takesBias(e.op) {
				j.Bias = arrays[3]
			}
			if takesGate(e.op) {
				j.Gate = arrays[4]
			}
			run := e.kernel(t, j)
			for _, atEnd := range []int{0, 1} {
				for i, array := range arrays {
					array.Point(regions[i], atEnd*(regions[i].Size()-array.Size()))
				}
				poison(j.out.Floats())
				run()
				if slices.ContainsFunc(j.out.Floats(), isNaN) {
					t.Fatalf("%v left part of its result unwritten", e)
				}
			}
		}
	}
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }
