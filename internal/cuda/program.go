//go:build gpu

package cuda

import (
	"errors"
	"fmt"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// overlapBytes is the size from which a batch travels on a stream of its own, while the step before
// still runs. A smaller one takes less time than the calls that would arrange that.
const overlapBytes = 32 << 10

// program is a planned graph on a GPU. It serves one goroutine at a time.
//
// A run does the host's prelude, sends the inbox, queues the stretches and brings back the outbox.
type program struct {
	gpu      *gpu
	lease    *lease
	bytes    int
	controls *Controls
	// member and crew are set if the program is linked. postponed is then the host's error behind a [hostFault].
	member    *member
	crew      *crew
	postponed error

	feeds     [][]*prim.Array // for each input, the views that it is read through
	prelude   []cpu.Kernel
	residents []resident
	stretches []*stretch
	outputs   []*prim.Array
	// sites are the range checks. The fault record names one by its place, counted from 1.
	sites []site

	fault, inbox, constants, workspace, sums region
	sent, received                           []parcel
	outbox                                   driver.Pinned

	slots []slot
	// started counts the runs that were queued, and checked those of them that are known to have succeeded.
	started, checked int
}

var _ function.Queue = (*program)(nil)

// resident is a variable that stays on the GPU.
type resident struct {
	*residence.Copy
	host    *prim.Array
	written bool
}

// parcel is an array that travels between the host and the GPU in each run.
type parcel struct {
	host *prim.Array
	at   address
}

// slot holds what a run needs until it has ended.
type slot struct {
	fault, inbox driver.Pinned
	// landing is where a large inbox waits on the GPU, since the run before may still read the real one.
	landing      region
	landed, done driver.Event
}

func newProgram(d device, outline *plan.Outline, states []plan.State) (*program, error) {
	p := &program{gpu: d.gpu, member: d.member, crew: d.crew, controls: d.controls, feeds: make([][]*prim.Array, len(outline.Inputs))}
	b := newBuilder(p, d.precision)
	if err := p.gpu.Do(p.gpu.sweep); err != nil {
		return nil, err
	}
	// Not on the GPU's thread: a ledger may be locked by someone who waits for that.
	if err := b.placeVariables(outline, states); err != nil {
		return nil, err
	}
	err := p.gpu.Do(func() error {
		p.lease = newLease(p.gpu, p)
		if err := b.build(outline, states); err != nil {
			return err
		}
		if err := p.allocate(b.constants); err != nil {
			return err
		}
		return p.gpu.load(b.codes)
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// waits reports whether the host needs something from every run. Linked programs must agree on that, and one
// with no rows may have no calls on the host.
func (p *program) waits() bool { return len(p.received) > 0 || len(p.stretches) > 1 && !p.linked() }

func (p *program) linked() bool { return p.member != nil }

// canFault reports whether anything, so far as the program is built, writes the fault record.
func (p *program) canFault() bool { return len(p.sites) > 0 || p.linked() }

// allocate takes one block of the GPU's memory and one of pinned memory, and divides them.
func (p *program) allocate(constants []byte) error {
	p.slots, p.fault.size = make([]slot, 2), aligned(kernels.FaultBytes)
	if p.waits() {
		p.slots = p.slots[:1]
	}
	regions := []*region{&p.fault, &p.inbox, &p.constants, &p.workspace, &p.sums}
	for i := range p.slots {
		if !p.waits() && p.inbox.size >= overlapBytes {
			p.slots[i].landing.size = p.inbox.size
			regions = append(regions, &p.slots[i].landing)
		}
	}
	for _, r := range regions {
		p.bytes += r.size
	}
	if err := p.controls.admit(p.bytes); err != nil {
		return err
	}
	start, err := p.gpu.allocate(p.bytes, "a step on this batch")
	if err != nil {
		return err
	}
	p.hold(start.Free)
	for _, r := range regions {
		r.start, start = start, start+driver.Pointer(r.size)
	}
	if err := p.pin(); err != nil {
		return err
	}
	return errors.Join(p.gpu.compute.Clear(p.fault.start, kernels.FaultBytes), p.gpu.upload(p.constants.start, constants))
}

func (p *program) pin() error {
	bytes := len(p.slots) * (p.fault.size + p.inbox.size)
	for _, r := range p.received {
		bytes += r.host.Type().Bytes()
	}
	pinned, err := driver.Pin(bytes)
	if err != nil {
		return fmt.Errorf("pinning %s of the host's memory: %w", describeBytes(int64(bytes)), err)
	}
	p.hold(pinned.Free)
	for i := range p.slots {
		s := &p.slots[i]
		s.fault, s.inbox, pinned = pinned[:kernels.FaultBytes], pinned[p.fault.size:][:p.inbox.size], pinned[p.fault.size+p.inbox.size:]
		clear(s.fault)
		for _, event := range []*driver.Event{&s.landed, &s.done} {
			if *event, err = driver.NewEvent(); err != nil {
				return err
			}
			p.hold(event.Free)
		}
	}
	p.outbox = pinned
	return nil
}

// hold has free called when the program ends.
func (p *program) hold(free func() error) { p.lease.frees = append(p.lease.frees, free) }

// Feed points an input at an array of its type, which must not change until the run has been started.
func (p *program) Feed(input int, a *prim.Array) {
	for _, view := range p.feeds[input] {
		view.Point(a, 0)
	}
}

// Output returns a result of the last run, in the host's memory.
func (p *program) Output(i int) *prim.Array { return p.outputs[i] }

// ArenaBytes returns the GPU's memory that the program takes, apart from its variables.
func (p *program) ArenaBytes() int { return p.bytes }

// Close gives that back.
func (p *program) Close() error {
	return p.gpu.Do(func() error {
		own := p.lease
		p.lease = nil
		return p.gpu.end(func(l *lease) bool { return l == own })
	})
}
