//go:build gpu

package cuda

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// maxCapturedLaunches keeps a very long loop from becoming a graph that takes seconds to make.
const maxCapturedLaunches = 1 << 16

// sequence is work for the compute stream.
type sequence struct {
	steps    []func() error
	launches int // with each turn of a loop counted
}

func (s *sequence) queue() error {
	for _, step := range s.steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// stretch is the GPU's work up to the next call that the host has to do, the next bucket, or the end.
type stretch struct {
	sequence
	then     func() error // that call
	handOver func() error // to or from the exchange stream
	warm     bool
	graph    *driver.Graph
}

// site is a range check.
type site struct {
	scope, what string
	limit       int
}

// RunAll runs the program once, and waits. If it fails, no state has changed.
func (p *program) RunAll() error {
	if err := p.launch(true); err != nil {
		return err
	}
	if err := p.Wait(); err != nil {
		if late, ok := errors.AsType[*function.LateError](err); ok {
			return late.Err
		}
		return err
	}
	rest := p.outbox
	for _, r := range p.received {
		rest = rest[copy(r.host.Bytes(), rest):]
	}
	return nil
}

// Start queues a run. It waits only for the run before the last, whose slot it takes.
func (p *program) Start() error {
	if p.waits() {
		return p.RunAll()
	}
	return p.launch(false)
}

// Wait returns when all runs have ended.
func (p *program) Wait() error {
	if p.checked == p.started {
		return nil
	}
	return p.settle(p.gpu.Do(func() error { return p.checkUpTo(p.started) }))
}

// launch queues a run, if need be after all others have ended.
func (p *program) launch(alone bool) error {
	if p.linked() {
		p.crew.enter()
		defer p.crew.leave()
	}
	if p.lease == nil {
		return errors.New("the program is closed")
	}
	if alone {
		if err := p.Wait(); err != nil {
			return err
		}
	}
	return p.settle(guard.Run(p.queueRun))
}

// settle tells the other replicas of a linked program of an error that they do not share.
func (p *program) settle(err error) error {
	if _, late := errors.AsType[*function.LateError](err); err == nil || late || !p.linked() {
		return err
	}
	return p.gpu.Do(func() error { return p.member.fail(err) })
}

func (p *program) queueRun() error {
	var unready error
	for _, kernel := range p.prelude {
		if unready = guard.Run(kernel); unready != nil {
			break
		}
	}
	if unready != nil && !p.linked() {
		return unready
	}
	for _, r := range p.residents {
		if err := r.Refresh(r.host); err != nil {
			return err
		}
	}
	if err := p.gpu.Do(func() error { return p.begin(unready) }); err != nil {
		return err
	}
	for rest := p.stretches; len(rest) > 0; {
		// Up to the host's next call, all is queued in one visit to the GPU's thread.
		count := 1 + slices.IndexFunc(rest, func(s *stretch) bool { return s.handOver == nil })
		if err := p.work(rest[:count]); err != nil {
			return err
		}
		rest = rest[count:]
	}
	for _, r := range p.residents {
		if r.written {
			r.Wrote()
		}
	}
	return nil
}

func (p *program) slot() *slot { return &p.slots[p.started%len(p.slots)] }

// begin sends the inbox, once its slot is free. unready is any error of the prelude.
func (p *program) begin(unready error) error {
	if err := p.checkUpTo(p.started + 1 - len(p.slots)); err != nil {
		return err
	}
	if unready != nil {
		if err := p.postpone(unready); err != nil {
			return err
		}
	}
	return p.send(p.slot())
}

// work queues stretches, and then does the host's call that ends the last.
func (p *program) work(stretches []*stretch) error {
	then, slot := stretches[len(stretches)-1].then, p.slot()
	err := p.gpu.Do(func() error {
		for _, s := range stretches {
			if err := p.replay(s); err != nil {
				return err
			}
			if s.handOver != nil {
				if err := s.handOver(); err != nil {
					return err
				}
			}
		}
		if then == nil {
			return p.receive(slot)
		}
		// The host must not go on from the results of a run that has failed.
		if err := p.gpu.download(slot.fault, p.fault.start); err != nil || p.linked() {
			return err
		}
		return p.takeFault(slot.fault)
	})
	if err != nil || then == nil || p.linked() && siteIn(slot.fault) != 0 {
		return err
	}
	// A user's op runs on the caller's goroutine, from which it may read a variable.
	if err = guard.Run(then); err == nil || !p.linked() {
		return err
	}
	return p.gpu.Do(func() error { return p.postpone(err) })
}

func (p *program) send(s *slot) error {
	if p.inbox.size == 0 {
		return nil
	}
	for _, parcel := range p.sent {
		copy(s.inbox[parcel.at.offset:], parcel.host.Bytes())
	}
	compute, supply := p.gpu.compute, p.gpu.supply
	if s.landing.size == 0 {
		return compute.Upload(p.inbox.start, s.inbox)
	}
	return errors.Join(supply.Upload(s.landing.start, s.inbox), supply.Record(s.landed),
		compute.After(s.landed), compute.Copy(p.inbox.start, s.landing.start, p.inbox.size))
}

// replay queues a stretch as a graph. The first time it does so call by call, since the libraries then
// load code and allocate, which a capture forbids.
func (p *program) replay(s *stretch) (err error) {
	if !s.warm || s.launches == 0 || s.launches > maxCapturedLaunches {
		err = s.queue()
		s.warm = err == nil
		return err
	}
	if s.graph == nil {
		if s.graph, err = p.gpu.compute.Capture(s.queue); err != nil {
			return err
		}
		p.hold(s.graph.Free)
	}
	return p.gpu.compute.Replay(s.graph)
}

// receive ends a run.
func (p *program) receive(s *slot) error {
	compute, rest := p.gpu.compute, p.outbox
	for _, r := range p.received {
		bytes := len(r.host.Bytes())
		if err := compute.Download(rest[:bytes], r.at.pointer()); err != nil {
			return err
		}
		rest = rest[bytes:]
	}
	if p.canFault() {
		if err := compute.Download(s.fault, p.fault.start); err != nil {
			return err
		}
	}
	if err := compute.Record(s.done); err != nil {
		return err
	}
	p.started++
	return nil
}

// checkUpTo waits until so many runs have ended. A fault stays on record on the GPU until it is taken,
// so the first run that shows one is the one that failed, and none since has changed a variable.
func (p *program) checkUpTo(runs int) error {
	for ; p.checked < runs; p.checked++ {
		s := &p.slots[p.checked%len(p.slots)]
		if err := p.gpu.await(s.done); err != nil {
			return err
		}
		if p.linked() && p.member.failure.Load() != nil {
			p.checked = p.started
			return errors.Join(p.member.check(), p.gpu.drain())
		}
		if err := p.takeFault(s.fault); err != nil {
			lost := p.started - p.checked
			p.checked = p.started
			return &function.LateError{Lost: lost, Err: err}
		}
	}
	return nil
}

func siteIn(record []byte) int64 { return int64(binary.NativeEndian.Uint64(record)) }

func (p *program) faultIn(record []byte) error {
	switch number := siteIn(record); number {
	case 0:
		return nil
	case kernels.Elsewhere:
		return collective.ErrElsewhere
	case hostFault:
		return p.postponed
	default:
		site := p.sites[number-1]
		err := &prim.RangeError{What: site.what, Value: math.Float64frombits(binary.NativeEndian.Uint64(record[8:])), Limit: site.limit}
		if site.scope != "" {
			return fmt.Errorf("%s: %w", site.scope, err)
		}
		return err
	}
}

// takeFault returns the error in a copy of the fault record, if there is one, and clears the record.
func (p *program) takeFault(record []byte) error {
	err := p.faultIn(record)
	if err == nil {
		return nil
	}
	p.postponed = nil
	// Waiting frees the slots of the runs that were queued behind the bad one.
	if broken := errors.Join(p.gpu.compute.Clear(p.fault.start, kernels.FaultBytes), p.gpu.drain()); broken != nil {
		return errors.Join(err, broken)
	}
	return err
}
