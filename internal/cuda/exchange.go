//go:build gpu

package cuda

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// A linked program sums its buckets with NCCL, on a stream of their own, while it goes on computing. The calls of NCCL
// lie between its graphs and not in them, where they may deadlock a process that has several GPUs.
//
// Whatever fails, it queues all of its sums, since the other replicas do. A fault travels with each bucket, so
// that no replica stores anything, and all report it for the same run.

// bucket is where the values of a [plan.Bucket] lie side by side, and after them a flag that counts the faults.
type bucket struct {
	start, flag    address
	places         []address
	packed, summed driver.Event
}

func exchanges(c *plan.Call) bool {
	switch c.Op.(type) {
	case plan.Send, plan.Receive:
		return true
	}
	return false
}

func (b *builder) exchange(c *plan.Call) error {
	if op, ok := c.Op.(plan.Send); ok {
		return b.sendBucket(op.Bucket, b.arrays(c.In))
	}
	b.receiveBucket(c.Op.(plan.Receive).Bucket, c.Out)
	return nil
}

func (b *builder) sendBucket(planned *plan.Bucket, terms []array) (err error) {
	own := &bucket{start: b.sums.grow((planned.Size + 1) * prim.Width(planned.DType))}
	b.buckets[planned] = own
	for _, event := range []*driver.Event{&own.packed, &own.summed} {
		if *event, err = driver.NewEvent(); err != nil {
			return err
		}
		b.hold(event.Free)
	}
	var pieces []piece
	at := own.start
	for _, term := range terms {
		own.places, pieces, at = append(own.places, at), append(pieces, whole(at, term)), at.plus(term.Bytes())
	}
	own.flag = at
	b.copies(pieces, false)
	b.launch(kernels.Confess(planned.DType), b.faultRecord(), own.flag)

	g, m := b.gpu, b.member
	b.handOver(func() error {
		if err := errors.Join(m.check(), g.compute.Record(own.packed), g.exchange.After(own.packed)); err != nil {
			return err
		}
		return errors.Join(m.communicator.Sum(own.start.pointer(), planned.Size+1, planned.DType, g.exchange), g.exchange.Record(own.summed))
	})
	return nil
}

func (b *builder) receiveBucket(planned *plan.Bucket, sums []*plan.Operand) {
	own, compute := b.buckets[planned], b.gpu.compute
	b.handOver(func() error { return compute.After(own.summed) })
	b.launch(kernels.Heed(planned.DType), b.faultRecord(), own.flag)
	var pieces []piece
	for i, sum := range sums {
		if sum != nil {
			pieces = append(pieces, whole(b.address(sum.Memory), array{sum.Type, own.places[i]}))
		}
	}
	b.copies(pieces, false)
}

// handOver ends a stretch with calls that no graph may hold.
func (b *builder) handOver(queue func() error) {
	b.stretches[len(b.stretches)-1].handOver = queue
	b.newStretch()
}

// hostFault is the site in the fault record when the host's part of a linked run has failed.
const hostFault = kernels.Elsewhere - 1

// postpone puts the host's error on record, from where it is reported like a fault of the GPU.
func (p *program) postpone(err error) error {
	if p.postponed == nil {
		p.postponed = err
	}
	site := int64(hostFault)
	return p.gpu.upload(p.fault.start, binary.NativeEndian.AppendUint64(nil, uint64(site)))
}

// pollFor is how long a wait for a linked GPU spins, as the driver's own waits do, before it sleeps between polls.
const pollFor = 100 * time.Millisecond

// await waits for an event. Behind a sum that has failed it would never happen, so NCCL is asked meanwhile,
// and a communicator that has failed is aborted.
func (g *gpu) await(e driver.Event) error {
	for start := time.Now(); len(g.members) > 0; {
		if happened, err := e.Happened(); happened || err != nil {
			return err
		}
		for _, m := range slices.Backward(g.members) {
			_ = m.check() // which takes a failed one off the list, and keeps the error for its own programs
		}
		if time.Since(start) > pollFor {
			time.Sleep(time.Millisecond)
		}
	}
	return e.Wait()
}

// drain waits for all that has been queued to compute.
func (g *gpu) drain() error {
	if len(g.members) > 0 {
		if err := errors.Join(g.compute.Record(g.drained), g.await(g.drained)); err != nil {
			return err
		}
	}
	return g.compute.Wait()
}
