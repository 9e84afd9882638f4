package parallel

import (
	"unsafe"

	"github.com/argali-ml/argali/internal/prim"
)

// Workspace is the threads and the scratch memory of one program. Its kernels run one after
// another, so they share the memory: each reserves what it needs when it is made, asks for it on
// every run, and finds arbitrary values in it.
type Workspace struct {
	*Pool
	shared []float32
	local  [][]float32
	// Limit is the most bytes that the program may take.
	Limit int64
	spent float64
}

// NewWorkspace returns a workspace with no memory yet.
func NewWorkspace(pool *Pool) *Workspace {
	return &Workspace{Pool: pool, local: make([][]float32, pool.Threads()), Limit: prim.MostMemory()}
}

// Spend counts memory that the program is about to take. Past the limit it ends the guarded call.
func (w *Workspace) Spend(bytes float64) {
	w.spent += bytes
	prim.RequireMemory(w.spent, w.Limit)
}

// Reserve makes Shared and each Local at least so many floats long.
func (w *Workspace) Reserve(shared, local int) {
	if shared > len(w.shared) {
		w.Spend(4 * float64(shared-len(w.shared)))
		w.shared = Aligned(shared)
	}
	for i := range w.local {
		if local > len(w.local[i]) {
			w.Spend(4 * float64(local-len(w.local[i])))
			w.local[i] = Aligned(local)
		}
	}
}

// Shared returns the memory that all workers see.
func (w *Workspace) Shared() []float32 { return w.shared }

// Local returns one worker's own memory.
func (w *Workspace) Local(worker int) []float32 { return w.local[worker] }

// CacheLine is the alignment, in bytes, of scratch memory and of a program's arena.
const CacheLine = 64

// Aligned returns n zeros that start on a cache line.
func Aligned(n int) []float32 {
	memory := prim.NewArray(prim.Float32, prim.Shape{n + CacheLine/4}).Floats()
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % CacheLine / 4)
	return memory[skip : skip+n : skip+n]
}
