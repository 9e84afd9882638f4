package prim

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/argali-ml/argali/internal/guard"
)

// HostMemory returns the bytes of the machine's memory, or 0 if that is not known.
var HostMemory = sync.OnceValue(hostMemory)

// MostMemory returns the bytes that no array and no program may exceed. Go cannot recover from an
// allocation that fails, so one that is sure to must not be tried.
func MostMemory() int64 { return min(cmp.Or(HostMemory(), 1<<40), math.MaxInt) }

// MemoryError refuses work that needs more memory than it may have.
type MemoryError struct{ Needed, Allowed float64 }

func (e *MemoryError) Error() string {
	return fmt.Sprintf("it needs at least %.0f MiB of memory, but may have %.0f", math.Ceil(e.Needed/(1<<20)), math.Floor(e.Allowed/(1<<20)))
}

// Footprint returns the bytes of an array of this type, without overflow. Of strings it counts the headers.
func (t Type) Footprint() float64 {
	bytes := float64((&Array{dtype: t.DType}).stride())
	for _, n := range t.Shape {
		bytes *= float64(n)
	}
	return bytes
}

// RequireMemory ends the guarded call with a [*MemoryError] if needed is more than allowed.
func RequireMemory(needed float64, allowed int64) {
	if needed > float64(allowed) {
		guard.Abort(&MemoryError{needed, float64(allowed)})
	}
}
