package kernels

import (
	"math/bits"

	"github.com/argali-ml/argali/internal/prim"
)

const (
	// A thread adds at most longestRun elements one after another, which bounds the error of a sum.
	longestRun = 64
	// shortestRun is the fewest elements that are worth a thread.
	shortestRun = 4
	// sector is how many neighbouring floats a GPU fetches at once.
	sector = 8
	// checkedByOneBlock is the most elements that Check reads with a single launch.
	checkedByOneBlock = longestRun * Threads
)

// teamFor returns the threads, a power of two, that share so many elements.
func teamFor(elements, most int) int {
	return min(most, 1<<bits.Len(uint(max(1, ceilDiv(elements, shortestRun))-1)))
}

func teams(code Code, items, team int, sizes ...int) Launch {
	return Launch{code, ceilDiv(items, Threads/team), append(append([]int{items}, sizes...), team)}
}

// Fold shortens the middle axis of (outer, length, inner) to what it returns, which is less unless it
// is 1. f is Add, Max or Min. It takes the addresses of the operand and the result.
func Fold(f prim.Func, dtype prim.DType, outer, length, inner int) (_ Launch, left int) {
	team := teamFor(length, Threads)
	if inner > 1 {
		team = teamFor(length, Threads/sector)
	}
	chunk := team * longestRun
	left = max(1, ceilDiv(length, chunk))
	return teams(instance("Fold", TypeOf(dtype), "By"+f.Name()), outer*left*inner, team, length, inner, chunk, left), left
}

// Softmax takes the addresses of the operand and the result.
func Softmax(log bool, rows, width int) Launch {
	return teams(instance("Softmax", log), rows, teamFor(width, Threads), width)
}

// ArgMax takes the addresses of the operand and the result.
func ArgMax(dtype prim.DType, rows, width int) Launch {
	return teams(instance("ArgMax", TypeOf(dtype)), rows, teamFor(width, Threads), width)
}

// CheckScratchBytes is the memory that the launches of [Check] share.
const CheckScratchBytes = 8 * Threads

// Check records the first element that is no whole number from 0 up to limit, along with site, which is
// not 0, unless a fault is on record. Each launch takes the addresses of the operand, the record and scratch memory.
func Check(dtype prim.DType, count, limit, site int) []Launch {
	code, parts := instance("Check", TypeOf(dtype)), min(Threads, ceilDiv(count, checkedByOneBlock))
	launches := []Launch{{code, parts, []int{count, limit, site, 0}}}
	if parts > 1 {
		launches = append(launches, Launch{code, 1, []int{count, limit, site, parts}})
	}
	return launches
}
