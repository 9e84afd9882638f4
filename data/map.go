package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
)

// MapOption is an option of [Map] and [RandomMap].
type MapOption struct{ workers int }

const maxWorkers = 1 << 16

// Parallel lets up to n calls of the function run at once, or with 0 as many as [runtime.GOMAXPROCS].
// The results keep their order. It pays where a call takes some microseconds or more: give cheaper
// functions whole batches. n is at most 65,536.
func Parallel(n int) MapOption { return MapOption{workers: n} }

// Map returns f of each element. An error or a panic in f ends the pass with an error that names
// the element by its position in the source, counted from 0.
//
// f is called as elements are read, again in each pass, and not always from the reader's goroutine;
// its result should depend on its argument alone. The arrays and slices in the element that it gets
// are copies, which it may keep or change in place.
func Map[T, U any](d Dataset[T], f func(T) (U, error), options ...MapOption) Dataset[U] {
	if err := d.checkFunc("Map", f == nil); err != nil {
		return failed[U](err)
	}
	return mapEach(d, d.traits, options, func(_ Pass, id int, element T) (U, error) { return call("Map", f, id, element) })
}

// RandomMap is [Map] for a function that needs random numbers, such as an augmentation.
//
// The numbers depend only on the seed, the epoch and the element, and under Repeat on the repetition.
// So they are the same however many calls run at once, wherever a pass starts, and in any shard.
func RandomMap[T, U any](d Dataset[T], f func(T, *rand.Rand) (U, error), options ...MapOption) Dataset[U] {
	if err := d.checkFunc("RandomMap", f == nil); err != nil {
		return failed[U](err)
	}
	t := d.traits
	t.draws++
	t.varied = true
	return mapEach(d, t, options, func(pass Pass, id int, element T) (U, error) {
		key := mix(mix(mix(mix(0, uint64(pass.Seed)), uint64(pass.Epoch)), pass.path), uint64(t.draws))
		random := rand.New(rand.NewPCG(mix(key, uint64(id)), mix(^key, uint64(id))))
		return call("RandomMap", func(element T) (U, error) { return f(element, random) }, id, element)
	})
}

// A mapping makes the result for one element.
type mapping[T, U any] func(pass Pass, id int, element T) (U, error)

func mapEach[T, U any](d Dataset[T], t traits, options []MapOption, apply mapping[T, U]) Dataset[U] {
	workers := 1
	switch {
	case len(options) > 1:
		return failed[U](errors.New("data: a map was given Parallel more than once"))
	case len(options) == 1:
		if workers = options[0].workers; workers < 0 || workers > maxWorkers {
			return failed[U](fmt.Errorf("data: Parallel needs a count from 0 to %d, not %d", maxWorkers, workers))
		}
		if workers == 0 {
			workers = runtime.GOMAXPROCS(0)
		}
	}
	stage := apply.inTurn
	if workers > 1 {
		stage = func(read reader[T]) reader[U] { return apply.atOnce(read, workers) }
	}
	if d.index == nil {
		return streaming(t, stage(d.read))
	}
	return indexed(t, index[U]{order: d.index.order, fetch: func(ids order) reader[U] { return stage(d.index.fetch(ids)) }})
}

func (apply mapping[T, U]) inTurn(read reader[T]) reader[U] {
	return func(ctx context.Context, pass Pass, yield func(int, U) bool) error {
		return Dataset[T]{read: read}.each(ctx, pass.owned(), func(id int, element T) (bool, error) {
			result, err := apply(pass, id, element)
			return err == nil && yield(id, result), err
		})
	}
}

// A promise is a result that is ready once done is closed.
type promise[U any] struct {
	done   chan struct{}
	result U
	err    error
}

// atOnce starts the calls in order, and prefetches their promises.
func (apply mapping[T, U]) atOnce(read reader[T], workers int) reader[U] {
	return func(ctx context.Context, pass Pass, yield func(int, U) bool) error {
		var calls sync.WaitGroup
		defer calls.Wait()
		running := make(chan struct{}, workers)
		start := func(ctx context.Context, pass Pass, yield func(int, *promise[U]) bool) error {
			return read(ctx, pass.owned(), func(id int, element T) bool {
				select {
				case running <- struct{}{}:
				case <-ctx.Done():
					return false
				}
				p := &promise[U]{done: make(chan struct{}), err: errGoexit}
				calls.Go(func() {
					defer func() { close(p.done); <-running }()
					p.result, p.err = apply(pass, id, element)
				})
				return yield(id, p)
			})
		}
		// Twice as many wait as run, so that one slow call does not leave the other workers idle.
		promises := Dataset[*promise[U]]{read: prefetched(start, 2*workers)}
		return promises.each(ctx, pass, func(id int, p *promise[U]) (bool, error) {
			<-p.done
			return p.err == nil && yield(id, p.result), p.err
		})
	}
}

// Filter returns the elements for which keep is true. It calls keep as [Map] calls its function.
func (d Dataset[T]) Filter(keep func(T) (bool, error)) Dataset[T] {
	if err := d.checkFunc("Filter", keep == nil); err != nil {
		return failed[T](err)
	}
	return d.stages.filtered(d, keep)
}

func (stagesOf[T]) filtered(d Dataset[T], keep func(T) (bool, error)) Dataset[T] {
	t := d.traits
	t.length, t.resampled = unknownLength, t.resampled || t.varied
	return streaming(t, replayed(func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		return d.each(ctx, pass.owned(), func(id int, element T) (bool, error) {
			kept, err := call("Filter", keep, id, element)
			return err == nil && (!kept || yield(id, element)), err
		})
	})).withSchema(d.schema)
}

// Reduce reads d with the zero Pass and folds its elements into one value: f gets the value so far,
// at first initial, and the next element. It is called as [Map] calls its function.
func Reduce[T, S any](ctx context.Context, d Dataset[T], initial S, f func(S, T) (S, error)) (S, error) {
	state := initial
	err := cmp.Or(d.checkFunc("Reduce", f == nil), d.checkEnds("Reduce"), d.checkPass(ctx, Pass{}))
	if err == nil {
		fold := func(element T) (S, error) { return f(state, element) }
		err = d.each(ctx, Pass{}, func(id int, element T) (_ bool, err error) {
			state, err = call("Reduce", fold, id, element)
			return true, err
		})
	}
	if err != nil {
		return *new(S), err
	}
	return state, nil
}

// each reads d with a visitor that can fail.
func (d Dataset[T]) each(ctx context.Context, pass Pass, visit func(id int, element T) (more bool, err error)) error {
	var failure error
	err := d.read(ctx, pass, func(id int, element T) (more bool) {
		more, failure = visit(id, element)
		return more && failure == nil
	})
	if failure != nil {
		return failure
	}
	return err
}

// call runs a user's function on one element.
func call[T, U any](stage string, f func(T) (U, error), id int, element T) (result U, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
		if err != nil {
			err = elementError(stage, id, err)
		}
	}()
	return f(element)
}

func panicError(cause any) error {
	if err, ok := cause.(error); ok {
		return fmt.Errorf("panic: %w", err)
	}
	return fmt.Errorf("panic: %v", cause)
}

func elementError(stage string, id int, cause error) error {
	return fmt.Errorf("data: %s failed on element %d: %w", stage, id, cause)
}
