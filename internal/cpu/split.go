package cpu

import "github.com/argali-ml/argali/internal/cpu/parallel"

const (
	// leastWork is what a task must have to repay its handing over: a few microseconds. Work is
	// counted in floats passed through a cheap vector instruction.
	leastWork = 1 << 15
	// tasksPerThread lets the others make up for a thread that starts late.
	tasksPerThread = 4
	// scalarCost is the work of one element in a plain Go loop.
	scalarCost = 8
	// line is the number of floats in a cache line.
	line = parallel.CacheLine / 4
)

// taskCount returns into how many tasks to split so much work.
func taskCount(w *parallel.Workspace, work int) int {
	threads := w.Threads()
	tasks := min(work/leastWork, threads*tasksPerThread)
	switch {
	case threads == 1 || tasks < 2:
		return 1
	case tasks > threads:
		return tasks - tasks%threads
	}
	return tasks
}

// split returns a kernel that covers count items, each of the given work, with calls of do.
func split(w *parallel.Workspace, count, work int, do func(worker, start, stop int)) Kernel {
	return splitAt(w, 1, count, work, do)
}

// splitAt is split with every start a multiple of unit.
func splitAt(w *parallel.Workspace, unit, count, work int, do func(worker, start, stop int)) Kernel {
	units := ceilDiv(count, unit)
	tasks := min(taskCount(w, count*work), units)
	if tasks <= 1 {
		return func() error {
			do(0, 0, count)
			return nil
		}
	}
	task := func(worker, i int) { do(worker, units*i/tasks*unit, min(units*(i+1)/tasks*unit, count)) }
	return func() error {
		w.Run(tasks, task)
		return nil
	}
}

// sequence returns a kernel that runs the given ones until one fails.
func sequence(kernels ...Kernel) Kernel {
	if len(kernels) == 1 {
		return kernels[0]
	}
	return func() error {
		for _, kernel := range kernels {
			if err := kernel(); err != nil {
				return err
			}
		}
		return nil
	}
}

func nothing() error { return nil }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// wholeLines rounds a number of floats up to fill cache lines.
func wholeLines(floats int) int { return ceilDiv(floats, line) * line }
