package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/product"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	// A task takes at most recurrenceRows rows, and wants busyRows to keep the multipliers busy.
	recurrenceRows = 48
	busyRows       = 6
	// meetingWork is the multiplications that a task needs in a step to repay meeting the others after it.
	meetingWork = 1 << 18
)

// recurrence is what the kernels of prim.Recurrence and of its gradient share. The rows of a batch
// do not depend on each other, so a task takes its own through all steps. Only if they are too few
// are the units divided as well, and then the threads meet after each step.
type recurrence struct {
	prim.Recurrence
	w                   *parallel.Workspace
	in                  []*prim.Array
	steps, batch, units int
	// A patch has so many rows and units.
	height, width int
}

// patch is the rows and units that a task has.
type patch struct{ row, rows, unit, units int }

func newRecurrence(w *parallel.Workspace, op prim.Recurrence, in []*prim.Array) *recurrence {
	r := &recurrence{Recurrence: op, w: w, in: in, steps: in[0].Shape()[0], batch: in[0].Shape()[1], units: in[prim.RecurrenceKernel].Shape()[0]}
	threads, work := w.Threads(), r.batch*in[prim.RecurrenceKernel].Size()
	across := max(1, min(threads/ceilDiv(r.batch, busyRows), work/ceilDiv(r.batch, busyRows)/meetingWork))
	down := min(threads/across, ceilDiv(r.batch, busyRows/2), taskCount(w, r.steps*work/4))
	r.height = ceilDiv(r.batch, ceilDiv(ceilDiv(r.batch, recurrenceRows), down)*down)
	r.width = min(r.units, ceilDiv(ceilDiv(r.units, across), product.PanelWidth)*product.PanelWidth)
	return r
}

// walk returns a function that calls step for each patch and each of so many turns, in their order.
func (r *recurrence) walk(turns int, step func(worker, turn int, p patch)) func() {
	across := ceilDiv(r.units, r.width)
	together := turns
	if across > 1 {
		together = 1
	}
	var first int
	task := func(worker, i int) {
		defer vector.FlushSubnormals().Restore()
		row, unit := i/across*r.height, i%across*r.width
		for turn := first; turn < first+together; turn++ {
			step(worker, turn, patch{row, min(r.height, r.batch-row), unit, min(r.width, r.units-unit)})
		}
	}
	return func() {
		for first = 0; first < turns; first += together {
			r.w.Run(ceilDiv(r.batch, r.height)*across, task)
		}
	}
}

// firstRow returns the place, among the rows of all steps, of the first that a forward turn has.
func (r *recurrence) firstRow(turn int) int {
	if r.Reverse {
		turn = r.steps - 1 - turn
	}
	return turn * r.batch
}

func (r *recurrence) masked(row int) bool {
	mask := r.in[prim.RecurrenceMask]
	return !prim.Absent(mask.Shape()) && mask.Bytes()[row] == 0
}

// state returns the patch's part of a row of one of the states in shared memory.
func (r *recurrence) state(index, row int, p patch) []float32 {
	return r.w.Shared()[index*wholeLines(r.batch*r.units)+row*r.units+p.unit:][:p.units]
}

// all is the patch for which state returns a whole one.
func (r *recurrence) all() patch { return patch{units: r.batch * r.units} }

// gates cuts the patch's part out of each gate of a row.
func (r *recurrence) gates(x *prim.Array, row int, p patch) (g gates) {
	if x != nil {
		count := x.Shape()[len(x.Shape())-1] / r.units
		g = cutGates(x.Floats()[row*count*r.units+p.unit:], count, r.units, p.units)
	}
	return g
}

// sharedStates are the states that a kernel keeps in shared memory, before its packed kernel. Going
// forward they are the output before and after a step, in turns, and the memory.
const sharedStates = 3

func (r *recurrence) panels(floats int) func() []float32 {
	start := sharedStates * wholeLines(r.batch*r.units)
	r.w.Reserve(start+floats, 0)
	return func() []float32 { return r.w.Shared()[start:] }
}

func (r *recurrence) forward(out []*prim.Array) Kernel {
	const memory = 2
	count, states := r.Cell.Gates(), r.Cell.States()
	kernel, bias, kept, histories := r.in[prim.RecurrenceKernel], r.in[prim.RecurrenceBias], out[1+states], out[2+states:]
	gate, pitch := product.Panels{Depth: r.units, Columns: r.units}, prim.KeptGates*wholeLines(r.width)+line
	panels, multiplier := r.panels(count*gate.Floats()), product.NewSerial(gate, r.units, 1, pitch)
	r.w.Reserve(0, r.height*pitch)
	pack := split(r.w, count, gate.Floats(), func(_, start, stop int) {
		for g := start; g < stop; g++ {
			gate.Pack(panels()[g*gate.Floats():], kernel.Floats()[g*r.units:], count*r.units, 1)
		}
	})
	walk := r.walk(r.steps, func(worker, turn int, p patch) {
		sums, rows := r.w.Local(worker), patch{units: p.rows * r.units}
		for g := range count {
			multiplier.Multiply(sums[g*wholeLines(r.width):], r.state(turn%2, p.row, rows), panels()[g*gate.Floats()+p.unit*r.units:],
				p.rows, product.Panels{Depth: r.units, Columns: p.units}, false)
		}
		for i := range p.rows {
			row := r.firstRow(turn) + p.row + i
			s := cellStep{h: r.state(turn%2, p.row+i, p), next: r.state(1-turn%2, p.row+i, p), c: r.state(memory, p.row+i, p)}
			for index, history := range histories {
				copy(window(history, row*r.units+p.unit, p.units), [][]float32{s.h, s.c}[index])
			}
			if r.masked(row) {
				copy(s.next, s.h)
			} else {
				s.x, s.sums = r.gates(r.in[prim.RecurrenceInputs], row, p), cutGates(sums[i*pitch:], prim.KeptGates, wholeLines(r.width), p.units)
				if s.kept = s.sums; kept != nil {
					s.kept = r.gates(kept, row, p)
				}
				if !prim.Absent(bias.Shape()) {
					s.addToSums(r.gates(bias, 0, p))
				}
				s.forward(r.Cell)
			}
			copy(window(out[0], row*r.units+p.unit, p.units), s.next)
		}
	})
	return sequence(pack, func() error {
		for i := range states {
			copy(r.state(i*memory, 0, r.all()), r.in[prim.RecurrenceStates+i].Floats())
		}
		walk()
		for i := range states {
			copy(window(out[1+i], 0, r.batch*r.units), r.state(max(r.steps%2, i*memory), 0, r.all()))
		}
		return nil
	})
}

// backward has a turn more than there are steps. Each first completes the gradient of the output with
// the product that the turn before has made possible.
func (r *recurrence) backward(out []*prim.Array) Kernel {
	const spares = 3
	kernel, seed, dInputs, dSums := r.in[prim.RecurrenceKernel], r.in[prim.RecurrenceOutputSeed], out[0], out[1]
	if r.Cell == prim.LSTM {
		dSums = dInputs
	}
	size := product.Panels{Depth: r.Cell.Gates() * r.units, Columns: r.units}
	panels, multiplier := r.panels(size.Floats()), product.NewSerial(size, size.Depth, 1, r.units)
	r.w.Reserve(0, spares*wholeLines(r.width))
	pack := splitAt(r.w, product.PanelWidth, r.units, size.Depth, func(_, start, stop int) {
		product.Panels{Depth: size.Depth, Columns: stop - start}.Pack(panels()[start*size.Depth:], kernel.Floats()[start*size.Depth:], 1, size.Depth)
	})
	walk := r.walk(r.steps+1, func(worker, turn int, p patch) {
		if turn > 0 {
			later := dSums.Floats()[(r.firstRow(r.steps-turn)+p.row)*size.Depth:]
			multiplier.Multiply(r.state(0, p.row, patch{unit: p.unit, units: (p.rows-1)*r.units + p.units}), later,
				panels()[p.unit*size.Depth:], p.rows, product.Panels{Depth: size.Depth, Columns: p.units}, true)
		}
		for i := 0; i < p.rows && turn < r.steps; i++ {
			row := r.firstRow(r.steps-1-turn) + p.row + i
			s := cellGradient{dh: r.state(0, p.row+i, p), dc: r.state(1, p.row+i, p), dx: r.gates(dInputs, row, p), dSums: r.gates(dSums, row, p)}
			if !prim.Absent(seed.Shape()) {
				plus(s.dh, s.dh, window(seed, row*r.units+p.unit, p.units))
			}
			if r.masked(row) {
				s.skip()
				continue
			}
			s.kept, s.before = r.gates(r.in[prim.RecurrenceGates], row, p), window(r.in[prim.RecurrenceHistory], row*r.units+p.unit, p.units)
			s.spare = cutGates(r.w.Local(worker), spares, wholeLines(r.width), p.units)
			s.backward(r.Cell)
		}
	})
	return sequence(pack, func() error {
		for i, last := range r.in[prim.RecurrenceStateSeeds:] {
			copy(r.state(i, 0, r.all()), last.Floats())
		}
		walk()
		for i, first := range out[2:] {
			copy(window(first, 0, r.batch*r.units), r.state(i, 0, r.all()))
		}
		return nil
	})
}
