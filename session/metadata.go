package session

import (
	"cmp"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// RunMetadata tells what one run took.
type RunMetadata struct {
	// Nodes holds the kernels that ran, in the order of their starts. A node needs none if it only gives its operand
	// another shape, if it equals another node, or if it reads only variables that have not changed since the last run.
	Nodes []NodeStats

	_ struct{}
}

// NodeStats is one kernel of a run.
type NodeStats struct {
	// Name is that of the node, as [Graph.NameOf] gives it, with "gradients/" before it in a backward pass. It is
	// empty for a copy that the planner has added.
	Name string
	// Fused holds the names of all nodes that the kernel computes, if the planner has joined several.
	Fused []string
	// Op is the kind of kernel: an op type, or "Elementwise" for one or more ops that are done in one pass.
	Op     string
	Device string
	// Start is counted from that of the run, planning included. Inside a scan, Time is the sum over all turns.
	// A GPU reports a scan as one kernel.
	Start, Time time.Duration
	// Outputs holds its results, but for those that nothing reads.
	Outputs []Allocation

	_ struct{}
}

// Allocation is the memory of one result.
type Allocation struct {
	DType engine.DType
	Shape []int
	// RequestedBytes is the size of the elements, and AllocatedBytes that of the block which holds them.
	RequestedBytes, AllocatedBytes int
	// Allocator is the device, a slash, and then "arena", which results share by their lifetimes; "state", for a variable
	// or a scan's carry that is updated in place; "cache", for what lasts until a variable changes; or "heap".
	Allocator string
	// ID numbers the session's blocks from 1. A result that overwrites its operand has the same one.
	ID int
	// Offset is where a block of an arena starts in it.
	Offset int
	// HasSingleReference is false if the block is also a state, another shape of the result, or an operand or
	// a result of a kernel that works in place.
	HasSingleReference bool

	_ struct{}
}

// runLog collects the kernels of a task's current run. A nil one collects nothing.
type runLog struct {
	session *Session

	mutex sync.Mutex
	start time.Time
	ran   []*NodeStats
	seen  map[*NodeStats]bool
}

func (l *runLog) begin() {
	if l != nil {
		l.start, l.ran, l.seen = time.Now(), nil, map[*NodeStats]bool{}
	}
}

func (l *runLog) note(stats *NodeStats, took time.Duration) {
	start := time.Since(l.start) - took
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.seen[stats] {
		l.seen[stats], l.ran = true, append(l.ran, stats)
		stats.Start, stats.Time = start, 0
	}
	stats.Time += took
}

func (l *runLog) metadata() (m RunMetadata) {
	for _, stats := range l.ran {
		own := *stats
		own.Fused, own.Outputs = slices.Clone(own.Fused), slices.Clone(own.Outputs)
		for i, out := range own.Outputs {
			own.Outputs[i].Shape = slices.Clone(out.Shape)
		}
		m.Nodes = append(m.Nodes, own)
	}
	slices.SortStableFunc(m.Nodes, func(a, b NodeStats) int { return cmp.Compare(a.Start, b.Start) })
	return m
}

func (l *runLog) nextID() int {
	l.session.blocks++
	return l.session.blocks
}

// stopwatches returns what times the kernels of one program on a device.
func (l *runLog) stopwatches(d *device) func(plan.Kernel) plan.Stopwatch {
	if l == nil {
		return nil
	}
	ids := map[*plan.Block]int{}
	return func(k plan.Kernel) plan.Stopwatch {
		stats := &NodeStats{Name: k.Scope, Op: k.Name, Device: d.name}
		for _, name := range append(slices.Clone(k.Merged), k.Scope) {
			if !slices.Contains(stats.Fused, name) {
				stats.Fused = append(stats.Fused, name)
			}
		}
		if len(stats.Fused) == 1 {
			stats.Fused = nil
		}
		for _, a := range k.Allocations {
			if ids[a.Block] == 0 {
				ids[a.Block] = l.nextID()
			}
			stats.Outputs = append(stats.Outputs, Allocation{
				DType: a.Type.DType, Shape: a.Type.Shape, RequestedBytes: a.Requested, AllocatedBytes: a.Bytes,
				Allocator: d.name + "/" + a.Allocator, ID: ids[a.Block], Offset: a.Offset, HasSingleReference: !a.Shared,
			})
		}
		return func(took time.Duration) { l.note(stats, took) }
	}
}

// timed returns a dynamic op that reports to the log. It runs between programs, and allocates its own result.
func (l *runLog) timed(op prim.Dynamic, name string, d *device) prim.Dynamic {
	if l == nil {
		return op
	}
	return timedOp{op, l, &NodeStats{Name: name, Op: op.Name(), Device: d.name}}
}

type timedOp struct {
	prim.Dynamic
	log   *runLog
	stats *NodeStats
}

func (op timedOp) Compute(in []*prim.Array) (*prim.Array, error) {
	start := time.Now()
	out, err := op.Dynamic.Compute(in)
	if err != nil {
		return nil, err
	}
	op.log.note(op.stats, time.Since(start))
	requested := len(out.Bytes())
	if out.DType() == prim.String {
		requested = out.Size() * int(unsafe.Sizeof(""))
	}
	op.stats.Outputs = []Allocation{{
		DType: out.DType(), Shape: out.Shape(), RequestedBytes: requested, AllocatedBytes: (requested + 7) / 8 * 8, // as prim.NewArray rounds
		Allocator: op.stats.Device + "/heap", ID: op.log.nextID(), HasSingleReference: true,
	}}
	return out, nil
}
