package data

import (
	"context"
	"errors"
	"fmt"
)

// maxPrefetch bounds the queue, which is allocated whole.
const maxPrefetch = 1 << 20

// Prefetch makes up to n elements ahead of the reader, on a goroutine of its own. When the reader
// leaves or its context ends, the goroutine finishes the element in hand and stops; the read
// returns only after that. n is from 1 to 1,048,576.
func (d Dataset[T]) Prefetch(n int) Dataset[T] {
	if err := d.check("Prefetch", "a count", n, 1); err != nil {
		return failed[T](err)
	}
	if n > maxPrefetch {
		return failed[T](fmt.Errorf("data: Prefetch needs a count of at most %d, not %d", maxPrefetch, n))
	}
	return d.stages.prefetching(d, n)
}

func (stagesOf[T]) prefetching(d Dataset[T], n int) Dataset[T] {
	return streaming(d.traits, prefetched(d.read, n))
}

var errGoexit = errors.New("data: a function under Prefetch or Parallel ended its goroutine")

func prefetched[T any](read reader[T], n int) reader[T] {
	return func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		return prefetch(ctx, read, pass, n, yield)
	}
}

func prefetch[T any](ctx context.Context, read reader[T], pass Pass, n int, yield func(int, T) bool) error {
	// While an element is made, n may wait in the queue and one more be with the reader.
	pass.ahead += n + 1
	queue := make(chan item[T], n)
	producing, stop := context.WithCancel(ctx)
	err := errGoexit
	go func() {
		defer close(queue)
		err = read(producing, pass, func(id int, element T) bool {
			queue <- item[T]{id, element}
			return producing.Err() == nil
		})
	}()
	defer func() {
		stop()
		for range queue { // unblocks the producer, and waits for it
		}
	}()
	for next := range queue {
		if ctx.Err() != nil {
			break
		}
		if !yield(next.id, next.element) {
			return nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// A ring hands out the buffers of borrowed elements in turn, so that none is reused too early.
type ring[B any] struct {
	buffers []*B
	size    int
	turn    int
}

func newRing[B any](pass Pass) *ring[B] { return &ring[B]{size: pass.ahead + 1} }

// next returns a buffer that is free again, or a new zero one.
func (r *ring[B]) next() *B {
	if r.turn == len(r.buffers) {
		r.buffers = append(r.buffers, new(B))
	}
	buffer := r.buffers[r.turn]
	r.turn = (r.turn + 1) % r.size
	return buffer
}
