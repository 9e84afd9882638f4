package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// NewChain returns the kernel that runs chain in one pass over memory. The outputs, float32 or
// bool, have one shape, to which the inputs, of any flat dtype, broadcast. An output may be exactly
// the memory of a float32 input of the same size: every instruction still reads the old values.
func NewChain(w *parallel.Workspace, chain Chain, in, out []*prim.Array) (Kernel, error) {
	if err := checkChain(chain, in, out); err != nil {
		return nil, err
	}
	if out[0].Size() == 0 {
		return nothing, nil
	}
	m := compileChain(w, chain, in, out)
	if out[0].Size() == 1 {
		return m.runScalars, nil
	}
	blocks := splitAt(w, parallel.CacheLine, out[0].Size(), m.work, m.runBlocks)
	return func() error {
		m.prepare()
		return blocks()
	}, nil
}

// machine interprets a chain. What depends on single numbers alone it computes once. The rest it
// takes a block at a time, small enough for all that is live to stay in the first-level cache.
type machine struct {
	w *parallel.Workspace

	scalars      []float32 // by value
	scalarInputs []binding
	scalarSteps  []step

	inPlace   []binding // float32 inputs of full size
	converted []binding // other inputs of full size, each with a register
	repeated  []repeatedInput
	steps     []step
	outputs   []output
	// prefetches holds the piece of the next block that each step asks for.
	prefetches []piece

	// registers holds the slots that are a block of the worker's memory.
	registers []int
	// views holds, for each worker, what each slot stands for in its current block.
	views       [][][]float32
	adamRooms   []adamRoom // by worker
	block, work int
}

// binding ties an array to a slot. The chain's values have the first slots, and registers the rest.
type binding struct {
	array *prim.Array
	slot  int
}

// piece is part of a block of an array.
type piece struct {
	array       *prim.Array
	start, stop int
}

type step struct {
	f       prim.Func
	run     vector.Map
	dst     int
	a, b, c int
	// adam, unless it is nil, stands for all the rest.
	adam *adamStep
}

type output struct {
	binding
	// direct says that an instruction writes the slot and so may write the array itself, unless
	// that is one of the hazards: the inputs that are read later. Then spare takes its place.
	direct  bool
	hazards []*prim.Array
	spare   int
	// staged says that, in this run, the slot is stored at the end of each block.
	staged bool
}

func (m *machine) computeScalars() {
	values := m.scalars
	for _, in := range m.scalarInputs {
		if in.array.DType() == prim.Float32 {
			values[in.slot] = in.array.Floats()[0]
		} else {
			load(values[in.slot:][:1], in.array, 0)
		}
	}
	for i := range m.scalarSteps {
		s := &m.scalarSteps[i]
		values[s.dst] = vector.Apply(s.f, values[s.a], values[s.b], values[s.c])
	}
}

// runScalars is the whole kernel for outputs of one element.
func (m *machine) runScalars() error {
	m.computeScalars()
	for i := range m.outputs {
		if o := &m.outputs[i]; o.array.DType() == prim.Float32 {
			o.array.Floats()[0] = m.scalars[o.slot]
		} else {
			prim.Values[bool](o.array)[0] = m.scalars[o.slot] != 0
		}
	}
	return nil
}

// prepare does what all tasks of a run have in common.
func (m *machine) prepare() {
	m.computeScalars()
	for i := range m.repeated {
		m.repeated[i].prepare(m.w)
	}
	for i := range m.outputs {
		o := &m.outputs[i]
		o.staged = !o.direct
		for _, in := range o.hazards {
			o.staged = o.staged || &in.Floats()[0] == &o.array.Floats()[0]
		}
	}
}

func (m *machine) runBlocks(worker, start, stop int) {
	defer vector.FlushSubnormals().Restore()
	views, local := m.views[worker], m.w.Local(worker)
	for i := range m.repeated {
		m.repeated[i].begin(m.w, local, min(m.block, stop-start))
	}
	for length := 0; start < stop; start += length {
		if next := min(m.block, stop-start); next != length {
			length = next
			for i, slot := range m.registers {
				views[slot] = local[i*m.block:][:length]
			}
		}
		m.enter(views, local, start, length)
		ahead := m.prefetches
		if start+2*m.block > stop {
			ahead = nil
		}
		for i := range m.steps {
			if i < len(ahead) {
				vector.Prefetch(ahead[i].array.Floats()[start+length:][ahead[i].start:ahead[i].stop])
			}
			if s := &m.steps[i]; s.adam != nil {
				s.adam.run(views, &m.adamRooms[worker])
			} else {
				s.run(views[s.dst], views[s.a], views[s.b], views[s.c])
			}
		}
		for i := range m.outputs {
			if o := &m.outputs[i]; o.staged {
				store(o.array, start, views[o.slot])
			}
		}
	}
}

// enter points the slots of the inputs and outputs at a block.
func (m *machine) enter(views [][]float32, local []float32, start, length int) {
	for _, in := range m.inPlace {
		views[in.slot] = in.array.Floats()[start:][:length]
	}
	for _, in := range m.converted {
		load(views[in.slot], in.array, start)
	}
	for i := range m.repeated {
		in := &m.repeated[i]
		views[in.slot] = in.view(m.w, local, start, length)
	}
	for i := range m.outputs {
		if o := &m.outputs[i]; !o.staged {
			views[o.slot] = o.array.Floats()[start:][:length]
		} else if o.direct {
			views[o.slot] = views[o.spare]
		}
	}
}

// load converts elements, from start on, of a flat array that is not float32.
func load(dst []float32, a *prim.Array, start int) {
	switch a.DType() {
	case prim.Int32:
		vector.FromInt32s(dst, prim.Values[int32](a)[start:])
	case prim.Int64:
		vector.Convert(dst, prim.Values[int64](a)[start:])
	default:
		vector.FromBytes(dst, a.Bytes()[start:])
	}
}

func store(a *prim.Array, start int, src []float32) {
	if a.DType() == prim.Float32 {
		copy(a.Floats()[start:], src)
	} else {
		vector.ToBools(a.Bytes()[start:][:len(src)], src)
	}
}
