package product

import (
	"math"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
)

// cut divides total indices into nearly equal parts, at multiples of unit.
type cut struct{ total, unit, parts int }

func (c cut) span(part int) span {
	if c.parts == 1 {
		return upTo(c.total)
	}
	units := int64(ceilDiv(c.total, c.unit))
	edge := func(part int) int { return min(c.total, int(units*int64(part)/int64(c.parts))*c.unit) }
	return span{edge(part), edge(part + 1)}
}

// largest returns the size of the largest part.
func (c cut) largest() int {
	return min(c.total, ceilDiv(ceilDiv(c.total, c.unit), c.parts)*c.unit)
}

// divider answers a wish for so many parts of a side with the number that it can make, and their size.
type divider func(wish int) (parts, size int)

func inUnits(total, unit int) divider {
	return func(wish int) (int, int) {
		c := cut{total, unit, min(wish, ceilDiv(total, unit))}
		return c.parts, c.largest()
	}
}

// workload is a set of products of one size that is to be divided into tasks.
type workload struct {
	rows, columns, depth divider
	// Each of the entries gets its own tasks, whereas every task does its part of all the repeats.
	entries, repeats int
	// rowCycles and depthCycles are what a task spends on staging each of its rows and steps of depth.
	rowCycles, depthCycles float64
}

// division is the wish to put to each side's divider, and what comes of it.
type division struct {
	wish, parts, size sides
	// taskCycles estimates the time of one task, and cycles that of all on the given threads.
	taskCycles, cycles float64
}

// divide returns the division that is expected to end first.
func (l workload) divide(threads int) division {
	best := division{cycles: math.Inf(1)}
	most := ceilDiv(threads*tasksPerThread, l.entries)
	if threads == 1 {
		most = 1
	}
	for depth := 1; depth <= most; depth++ {
		for columns := 1; depth*columns <= most; columns++ {
			for rows := 1; depth*columns*rows <= most; rows++ {
				if d := l.estimate(sides{rows, columns, depth}, threads); d.cycles < best.cycles {
					best = d
				}
			}
		}
	}
	return best
}

func (l workload) estimate(wish sides, threads int) division {
	d := division{wish: wish}
	d.parts.rows, d.size.rows = l.rows(wish.rows)
	d.parts.columns, d.size.columns = l.columns(wish.columns)
	d.parts.depth, d.size.depth = l.depth(wish.depth)
	rows, columns, depth := float64(d.size.rows), float64(d.size.columns), float64(d.size.depth)
	d.taskCycles = float64(l.repeats)*d.size.cycles() + rows*l.rowCycles + depth*l.depthCycles
	if d.parts.columns > 1 {
		d.taskCycles += float64(l.repeats) * (rows + depth) * stripCycles
	}
	tasks := l.entries * d.parts.rows * d.parts.columns * d.parts.depth
	d.cycles = finish(tasks, threads, d.taskCycles)
	if d.parts.depth > 1 {
		d.cycles += finish(tasks, threads, float64(l.repeats)*rows*columns*partialCycles)
	}
	return d
}

// cycles estimates the time of a product on one thread.
func (s sides) cycles() float64 {
	rows, columns, depth := float64(s.rows), float64(s.columns), float64(s.depth)
	vectors := ceilDiv(s.columns, vectorWidth)
	panels := float64(vectors/2) + float64(vectors%2)*halfPanelCycles
	step := panels
	if vector.HasAVX512 {
		step = max(lonePanelCycles, float64(ceilDiv(s.columns, panelWidth))*widePanelCycles)
	}
	passesOverA := max(1, columns*float64(min(s.depth, depthBlock))/float64(blockFloats))
	return callCycles + rows*(step*depth+panels*storeSteps) + depth*(rows*passesOverA*readCycles+columns*copyCycles)
}

// finish estimates when the last of some equal tasks ends.
func finish(tasks, threads int, cycles float64) float64 {
	if tasks == 1 || threads == 1 {
		return float64(tasks) * cycles
	}
	return forkCycles + (float64(ceilDiv(tasks, threads))+straggle)*cycles
}

// spread returns a function that runs count tasks of about so many cycles each. It hands short
// ones out several at a time, and keeps them on one thread if that is faster.
func spread(w *parallel.Workspace, count int, cycles float64, task parallel.Task) func() {
	all := float64(count) * cycles
	groups := cut{count, 1, 1}
	if finish(count, w.Threads(), cycles) < all {
		groups.parts = int(min(float64(count), max(2, all/minTaskCycles)))
	}
	group := func(worker, part int) {
		for tasks := groups.span(part); tasks.start < tasks.stop; tasks.start++ {
			task(worker, tasks.start)
		}
	}
	return func() { w.Run(groups.parts, group) }
}

// grid numbers the tasks of a product that is cut along all three sides.
type grid struct{ rows, columns, depth cut }

func (g *grid) tasks() int { return g.rows.parts * g.columns.parts * g.depth.parts }

// locate returns a task's rows and columns, and the number of its part of the depth.
func (g *grid) locate(task int) (rows, columns span, part int) {
	across, rest := task%g.columns.parts, task/g.columns.parts
	return g.rows.span(rest % g.rows.parts), g.columns.span(across), rest / g.rows.parts
}
