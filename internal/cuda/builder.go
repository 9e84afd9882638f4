//go:build gpu

package cuda

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// maxWords is the most that a kernel's parameter may hold.
const maxWords = 4095

// builder turns an outline into a program's steps.
type builder struct {
	*program
	precision Precision

	places map[*plan.Memory]address
	// early holds the memories that the host has when a run starts, or once the prelude is done.
	early     map[*plan.Memory]bool
	hosted    map[*plan.Memory]*prim.Array // the host's side of computed values
	processor *parallel.Workspace
	constants []byte
	codes     map[kernels.Code]bool
	buckets   map[*plan.Bucket]*bucket

	into  *sequence
	scope string
	// The workspace is a stack: an arena, then a call's scratch memory, which for a loop starts with its body's arena.
	arena address
	top   int
	// inLoop is set while Kept memories are carries, and not variables.
	inLoop bool
	err    error // the first of a launch
}

// array is an operand on the GPU.
type array struct {
	prim.Type
	at address
}

func newBuilder(p *program, precision Precision) *builder {
	return &builder{
		program: p, precision: precision, processor: parallel.NewWorkspace(parallel.NewPool(1)), codes: map[kernels.Code]bool{},
		places: map[*plan.Memory]address{}, early: map[*plan.Memory]bool{}, hosted: map[*plan.Memory]*prim.Array{},
		buckets: map[*plan.Bucket]*bucket{},
	}
}

// placeVariables finds or makes the GPU's copy of each state that has a ledger. Any other, such as the
// random key, travels with each run.
func (b *builder) placeVariables(o *plan.Outline, states []plan.State) error {
	for _, state := range states {
		if state.Ledger == nil || len(state.Array.Bytes()) == 0 {
			continue
		}
		own, err := state.Ledger.On(b.gpu, func() (residence.Memory, error) { return newVariable(b.gpu, state.Array.Type()) })
		if err != nil {
			return err
		}
		b.residents = append(b.residents, resident{own, state.Array, state.Output != plan.ReadOnly})
		b.places[o.Inputs[state.Input].Memory] = address{region: &region{start: own.Memory.(*variable).start}}
	}
	return nil
}

func (b *builder) build(o *plan.Outline, states []plan.State) error {
	b.arena = b.scratch(o.ArenaBytes)
	b.newStretch()
	rest, err := b.hoist(o.Calls)
	if err != nil {
		return err
	}
	if err := b.calls(rest); err != nil {
		return err
	}
	b.outputs = make([]*prim.Array, len(o.Outputs))
	for _, state := range states {
		if state.Output == plan.ReadOnly {
			continue
		}
		b.outputs[state.Output] = state.Array
		if state.Ledger == nil && len(state.Array.Bytes()) > 0 {
			b.received = append(b.received, parcel{state.Array, b.address(o.Inputs[state.Input].Memory)})
		}
	}
	for i, out := range o.Outputs {
		switch {
		case b.outputs[i] != nil:
		case b.onHost(out.Memory):
			b.outputs[i] = b.hostView(out)
		default:
			b.outputs[i] = prim.NewArray(out.DType, out.Shape)
			b.received = append(b.received, parcel{b.outputs[i], b.address(out.Memory)})
		}
	}
	return nil
}

func (b *builder) newStretch() {
	s := &stretch{}
	b.stretches, b.into = append(b.stretches, s), &s.sequence
}

func (b *builder) calls(calls []*plan.Call) error {
	// What could not be updated in place is copied in at the end, all in a few launches.
	end := len(calls)
	for end > 0 && isLateCommit(calls[end-1]) {
		end--
	}
	outer := b.scope
	for _, c := range calls[:end] {
		mark := b.top
		b.scope = cmp.Or(c.Scope, outer)
		if err := cmp.Or(b.timed(c), b.err); err != nil {
			return fmt.Errorf("%s: %s: %w", b.scope, c.Op.Name(), err)
		}
		b.top = mark
	}
	b.scope = outer
	var commits []piece
	for _, c := range calls[end:] {
		commits = append(commits, whole(b.address(c.Out[0].Memory), b.array(c.In[0])))
	}
	b.copies(commits, b.guards())
	return b.err
}

func isLateCommit(c *plan.Call) bool {
	return c.Op.Name() == prim.Copy.Name() && !needsHost(c) && c.Out[0].Memory.Kind == plan.Kept && c.In[0].Memory.Kind != plan.Kept
}

// guards reports whether a write to a Kept memory must first see that no check has failed.
func (b *builder) guards() bool { return !b.inLoop && b.canFault() }

func (b *builder) call(c *plan.Call) error {
	switch {
	case exchanges(c) && b.linked():
		return b.exchange(c)
	case exchanges(c) || needsHost(c):
		return b.interlude(c)
	}
	in, out := b.arrays(c.In), b.arrays(c.Out)
	commits := b.guards() && slices.ContainsFunc(c.Out, isKept)
	if chain, compute, ok := elementwise(c); ok {
		b.chain(chain, compute, in, out, commits)
		return nil
	}
	// Other kernels, and the libraries, write whatever has happened. So they write elsewhere first.
	var pieces []piece
	for i, result := range c.Out {
		if commits && isKept(result) {
			home := out[i].at
			out[i].at = b.scratch(result.Bytes())
			pieces = append(pieces, whole(home, out[i]))
		}
	}
	var err error
	if c.Body != nil {
		err = b.loop(c, in, out)
	} else {
		err = b.primitive(c.Op, in, out[0])
	}
	b.copies(pieces, true)
	return err
}

func isKept(o *plan.Operand) bool { return o != nil && o.Memory.Kind == plan.Kept }

// arrays leaves the zero array for an operand that is nil.
func (b *builder) arrays(operands []*plan.Operand) []array {
	arrays := make([]array, len(operands))
	for i, o := range operands {
		if o != nil {
			arrays[i] = b.array(o)
		}
	}
	return arrays
}

func (b *builder) array(o *plan.Operand) array { return array{o.Type, b.address(o.Memory)} }

// address places a memory on the GPU when it is first used there.
func (b *builder) address(m *plan.Memory) address {
	at, placed := b.places[m]
	switch {
	case placed:
	case m.Type.Bytes() == 0:
		at = b.arena // never read
	case m.Kind == plan.Constant:
		at = b.program.constants.grow(m.Type.Bytes())
		b.constants = append(append(b.constants, make([]byte, at.offset-len(b.constants))...), m.Array.Bytes()...)
	case m.Kind == plan.InArena && !b.early[m]:
		at = b.arena.plus(m.Offset)
	default:
		at = b.inbox.grow(m.Type.Bytes())
		b.sent = append(b.sent, parcel{b.hostView(&plan.Operand{Type: m.Type, Memory: m}), at})
	}
	b.places[m] = at
	return at
}

// scratch returns memory that lasts to the end of the current call.
func (b *builder) scratch(bytes int) address {
	at := address{&b.workspace, b.top}
	b.top += aligned(bytes)
	b.workspace.size = max(b.workspace.size, b.top)
	return at
}

func (b *builder) faultRecord() address { return address{region: &b.fault} }

// step adds one call of the driver or of a library.
func (b *builder) step(queue func() error) {
	b.into.steps = append(b.into.steps, queue)
	b.into.launches++
}

func (b *builder) launch(l kernels.Launch, addresses ...address) {
	words := make([]uint64, len(addresses), len(addresses)+len(l.Sizes))
	for _, size := range l.Sizes {
		words = append(words, uint64(size))
	}
	switch {
	case l.Blocks == 0:
		return
	case l.Blocks > math.MaxInt32:
		b.err = cmp.Or(b.err, fmt.Errorf("needs %d blocks of threads, but a GPU launches at most %d", l.Blocks, math.MaxInt32))
	case len(words) > maxWords:
		b.err = cmp.Or(b.err, fmt.Errorf("needs %d addresses and sizes, but a GPU kernel takes at most %d", len(words), maxWords))
	}
	b.codes[l.Code] = true
	g := b.gpu
	b.step(func() error {
		for i, at := range addresses {
			words[i] = uint64(at.pointer())
		}
		return g.compute.Launch(g.kernels[l.Code], l.Blocks, kernels.Threads, words)
	})
}
