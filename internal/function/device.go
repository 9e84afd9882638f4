package function

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// Device plans graphs into programs. Its type is comparable: a function keeps programs for one device.
type Device interface {
	// Fuses reports whether the device has kernels for op and its gradient. If not, its graphs hold
	// the plain primitives that op stands for.
	Fuses(op prim.Fused) bool
	Compile(g *graph.Graph, states []plan.State) (Program, error)
}

// Program is a planned graph. The methods are those of [plan.Program].
type Program interface {
	Feed(input int, a *prim.Array)
	RunAll() error
	Output(i int) *prim.Array
	ArenaBytes() int
	Close() error
}

// Bookkeeper is a Program that records its writes in the ledgers of its states, wherever they lie.
type Bookkeeper interface {
	Program
	NotesWrites()
}

// Wrapper is a callback that stands between a model and its device, to watch what runs.
type Wrapper interface {
	WrapDevice(inner Device) Device
}

// CPU is the processor.
type CPU struct{ pool *parallel.Pool }

// NewCPU returns the processor with so many threads, or with 0 as many as Go may use.
func NewCPU(threads int) CPU { return CPU{parallel.NewPool(threads)} }

// Fuses holds for every fused primitive.
func (CPU) Fuses(prim.Fused) bool { return true }

// Compile plans g for the processor's threads.
func (c CPU) Compile(g *graph.Graph, states []plan.State) (Program, error) {
	return c.CompileTimed(g, states, nil)
}

// CompileTimed is Compile for a program that reports its kernels' times, unless stopwatchFor is nil.
func (c CPU) CompileTimed(g *graph.Graph, states []plan.State, stopwatchFor func(plan.Kernel) plan.Stopwatch) (Program, error) {
	p, err := plan.Compile(g, states, c.pool)
	if err != nil {
		return nil, err
	}
	if stopwatchFor != nil {
		p.Time(stopwatchFor)
	}
	return p, nil
}
