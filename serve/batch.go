package serve

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// job is a request that has been read.
type job struct {
	ctx    context.Context
	model  *version
	inputs []*keras.Array
	// done gets a token once outputs or err is set.
	done    chan struct{}
	outputs []*keras.Array
	err     error
}

func (j *job) rows() int { return (*prim.Array)(j.inputs[0]).Shape()[0] }

// joins reports whether the rows of two jobs can be one batch.
func (j *job) joins(other *job) bool {
	return j.model == other.model && slices.EqualFunc(j.inputs, other.inputs, func(a, b *keras.Array) bool {
		return slices.Equal((*prim.Array)(a).Shape()[1:], (*prim.Array)(b).Shape()[1:])
	})
}

// queue makes batches of the jobs that gather while its workers are busy, so none waits for company.
// Workers last only while there is work.
type queue struct {
	maxWaiting, maxWorkers, maxRows int

	mutex   sync.Mutex
	waiting []*job
	workers int
}

// do returns once the job is done, or with an error if it is refused or its context ends. After an
// error a worker may still be using the job.
func (q *queue) do(j *job) error {
	q.mutex.Lock()
	if len(q.waiting) >= q.maxWaiting {
		q.mutex.Unlock()
		return errQueueFull
	}
	q.waiting = append(q.waiting, j)
	if q.workers < q.maxWorkers {
		q.workers++
		go q.work()
	}
	q.mutex.Unlock()
	select {
	case <-j.done:
		return nil
	case <-j.ctx.Done():
		q.mutex.Lock()
		defer q.mutex.Unlock()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *job) bool { return other == j })
		return j.ctx.Err()
	}
}

func (q *queue) work() {
	var batch []*job
	for {
		// Requests that have arrived are read first. Otherwise they would wait for a processor, not in the queue.
		runtime.Gosched()
		if batch = q.next(batch[:0]); len(batch) == 0 {
			return
		}
		// One bad request must spoil no other, so after a failure each runs alone.
		joined := len(batch) > 1 && guard.Run(func() error { return runTogether(batch) }) == nil
		for _, j := range batch {
			if !joined {
				j.err = guard.Run(func() (err error) {
					j.outputs, err = j.model.predictor.Predict(j.ctx, j.inputs...)
					return err
				})
			}
			j.done <- struct{}{}
		}
	}
}

// next appends the oldest job to batch, and all that can join it. If there is none, the worker must end.
func (q *queue) next(batch []*job) []*job {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.waiting) == 0 {
		q.workers--
		return batch
	}
	first, room := q.waiting[0], q.maxRows
	q.waiting = slices.DeleteFunc(q.waiting, func(j *job) bool {
		taken := j == first || first.model.predictor.RowsIndependent() && j.rows() <= room && j.joins(first)
		if taken {
			batch, room = append(batch, j), room-j.rows()
		}
		return taken
	})
	return batch
}

func runTogether(batch []*job) error {
	first, rows := batch[0], 0
	for _, j := range batch {
		rows += j.rows()
	}
	inputs := make([]*keras.Array, len(first.inputs))
	for i, in := range first.inputs {
		joined, at := prim.NewArray(in.DType(), (*prim.Array)(in).Shape().With(0, rows)), 0
		for _, j := range batch {
			joined.Rows(at, at+j.rows()).CopyFrom((*prim.Array)(j.inputs[i]))
			at += j.rows()
		}
		inputs[i] = (*keras.Array)(joined)
	}
	outputs, err := first.model.predictor.Predict(context.WithoutCancel(first.ctx), inputs...)
	if err != nil {
		return err
	}
	at := 0
	for _, j := range batch {
		j.outputs, j.err = make([]*keras.Array, len(outputs)), nil
		for i, out := range outputs {
			// A copy, so that a slow client does not hold the answers of all.
			j.outputs[i] = (*keras.Array)((*prim.Array)(out).Rows(at, at+j.rows()).Clone())
		}
		at += j.rows()
	}
	return nil
}
