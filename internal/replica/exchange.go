package replica

import (
	"errors"
	"sync"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// chunkSize is the elements that one goroutine adds up at a time.
const chunkSize = 1 << 14

// exchange sums the buckets of one program in their order: over this process's replicas, then over the workers.
// Whoever waits for a bucket does that work, and a goroutine starts on one that is early.
//
// A replica that fails sends its next bucket with a mark. That ends the step on all when they come to
// receive it, which is before they store anything.
type exchange struct {
	replicas int
	world    collective.World
	buckets  []*bucket
	// help is work, kept so that starting a goroutine allocates nothing.
	help    func()
	helping sync.WaitGroup

	mutex   sync.Mutex
	changed sync.Cond
	// done counts the buckets that have been summed in this run, and stop says why no more will be.
	done int
	stop error
}

type bucket struct {
	// terms has an array for each replica, with a last element for the mark. The first ends up with the sums.
	terms []*prim.Array

	arrived, chunksTaken, chunksAdded int
	marked                            bool
}

func newExchange(replicas int, world collective.World) *exchange {
	e := &exchange{replicas: replicas, world: world}
	e.changed.L, e.help = &e.mutex, e.work
	return e
}

func (e *exchange) bytes() (bytes int) {
	for _, b := range e.buckets {
		bytes += len(b.terms) * b.terms[0].Type().Bytes()
	}
	return bytes
}

func (e *exchange) begin() {
	e.done, e.stop = 0, nil
	for _, b := range e.buckets {
		*b = bucket{terms: b.terms}
	}
}

// end sums what failed replicas have left behind, since other workers wait for it. It returns any error of the world.
func (e *exchange) end() error {
	e.helping.Wait()
	e.helping.Add(1)
	if e.work(); errors.Is(e.stop, collective.ErrElsewhere) {
		return nil
	}
	return e.stop
}

func (e *exchange) work() {
	defer e.helping.Done()
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for e.advance() {
	}
}

func (e *exchange) arrive(index int, marked bool) (last bool) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	b := e.buckets[index]
	b.arrived, b.marked = b.arrived+1, b.marked || marked
	if last = b.arrived == e.replicas; last {
		e.changed.Broadcast()
	}
	return last
}

func (e *exchange) await(index int) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for e.done <= index && e.stop == nil {
		if !e.advance() {
			e.changed.Wait()
		}
	}
	if e.done > index {
		return nil
	}
	return e.stop
}

// advance does a piece of the work on the next bucket, and reports whether there was any. It is called with
// the mutex, which it lets go of meanwhile.
func (e *exchange) advance() bool {
	if e.stop != nil || e.done == len(e.buckets) {
		return false
	}
	b := e.buckets[e.done]
	chunks, chunk := b.terms[0].Size()/chunkSize+1, b.chunksTaken
	if e.replicas == 1 {
		chunks = 1
	}
	if b.arrived < e.replicas || chunk == chunks {
		return false
	}
	b.chunksTaken++
	e.mutex.Unlock()
	b.add(chunk)
	e.mutex.Lock()
	if b.chunksAdded++; b.chunksAdded < chunks {
		return true
	}
	e.mutex.Unlock()
	err := b.finish(e.world)
	e.mutex.Lock()
	if e.stop = err; err == nil {
		e.done++
	}
	e.changed.Broadcast()
	return true
}

// add takes the replicas in their order, so the sums do not depend on who came first.
func (b *bucket) add(chunk int) {
	sums := b.terms[0]
	start, stop := chunk*chunkSize, min((chunk+1)*chunkSize, sums.Size()-1)
	for _, terms := range b.terms[1:] {
		switch {
		case start >= stop:
		case sums.DType() == prim.Float32:
			into := sums.Floats()[start:stop]
			vector.MapOf(prim.Add)(into, into, terms.Floats()[start:stop], nil)
		default:
			into := prim.Values[int64](sums)[start:stop]
			for i, term := range prim.Values[int64](terms)[start:stop] {
				into[i] += term
			}
		}
	}
}

func (b *bucket) finish(world collective.World) (err error) {
	switch sums := b.terms[0]; {
	case world == nil:
	case sums.DType() == prim.Float32:
		b.marked, err = sumMarked(world, collective.World.SumFloats, sums.Floats(), b.marked)
	default:
		b.marked, err = sumMarked(world, collective.World.SumInts, prim.Values[int64](sums), b.marked)
	}
	if err == nil && b.marked {
		return collective.ErrElsewhere
	}
	return err
}

func sumMarked[T float32 | int64](world collective.World, sum func(collective.World, []T) error, values []T, marked bool) (bool, error) {
	mark := &values[len(values)-1]
	if *mark = 0; marked {
		*mark = 1
	}
	err := sum(world, values)
	return *mark != 0, err
}

// link is one replica's end of an exchange.
type link struct {
	*exchange
	place int
	sent  int // buckets in this run
}

func (l *link) Open(b *plan.Bucket) (terms, sums *prim.Array) {
	if l.place == 0 {
		l.buckets = append(l.buckets, &bucket{})
	}
	if shape := (prim.Shape{b.Size + 1}); b.DType == prim.Float32 {
		terms = prim.Wrap(parallel.Aligned(b.Size+1), shape)
	} else {
		terms = prim.NewArray(b.DType, shape)
	}
	shared := l.buckets[b.Index]
	shared.terms = append(shared.terms, terms)
	return terms, shared.terms[0]
}

func (l *link) Send(b *plan.Bucket) {
	if l.sent = b.Index + 1; l.arrive(b.Index, false) && b.Early {
		l.helping.Add(1)
		go l.help()
	}
}

func (l *link) Receive(b *plan.Bucket) error { return l.await(b.Index) }

// fail tells the others, unless the replica has sent its last bucket. What follows that is the same on all.
func (l *link) fail() {
	if l.sent < len(l.buckets) {
		l.arrive(l.sent, true)
	}
}

// noLink is for devices that need no help.
type noLink struct{ plan.Link }

func (noLink) Open(*plan.Bucket) (terms, sums *prim.Array) { return nil, nil }
