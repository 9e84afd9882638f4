package data

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync/atomic"
)

// Range returns the integers start, start+step, start+2*step and so on that come before stop.
// The step may be negative.
func Range(start, stop, step int) Dataset[int] {
	// The distance between two ints always fits a uint.
	var length uint
	switch {
	case step == 0:
		return failed[int](errors.New("data: Range needs a step other than 0"))
	case step > 0 && start < stop:
		length = (uint(stop-start)-1)/uint(step) + 1
	case step < 0 && start > stop:
		length = (uint(start-stop)-1)/uint(-step) + 1
	}
	if length > math.MaxInt {
		return failed[int](fmt.Errorf("data: Range would have %d elements, and the most is %d", length, math.MaxInt))
	}
	return FromFunc(int(length), func(i int) (int, error) { return start + i*step, nil })
}

// FromFunc returns the indexed dataset of at(0), at(1) and so on, up to length.
//
// Shuffle, Split, Shard, Skip and resuming then work on the numbers alone, and at is called only for
// the elements that are read, in any order. It is called as [Map] calls its function.
func FromFunc[T any](length int, at func(i int) (T, error)) Dataset[T] {
	switch {
	case length < 0:
		return failed[T](fmt.Errorf("data: FromFunc needs a length of at least 0, not %d", length))
	case at == nil:
		return failed[T](errors.New("data: FromFunc needs a function, not nil"))
	}
	detach := copierFor[T]()
	return indexedSource(length, nil, func(pass Pass) func(int) (T, error) {
		return func(id int) (T, error) {
			element, err := call("FromFunc", at, id, id)
			if err != nil || pass.sparse().Borrow {
				return element, err
			}
			return detach(element), nil
		}
	})
}

// FromSeq returns the elements of an iterator, which may reuse a buffer from one to the next.
//
// Each pass ranges over it anew, and it must then start again and give the same elements. A panic in
// it ends the pass with an error. A read that is cancelled returns when the iterator next yields.
func FromSeq[T any](seq iter.Seq[T]) Dataset[T] {
	if seq == nil {
		return FromSeq2[T](nil)
	}
	return FromSeq2(func(yield func(T, error) bool) { seq(func(element T) bool { return yield(element, nil) }) })
}

// FromSeq2 is [FromSeq] for an iterator that can fail. Its first error ends the pass.
func FromSeq2[T any](seq iter.Seq2[T, error]) Dataset[T] {
	if seq == nil {
		return failed[T](errors.New("data: FromSeq needs an iterator, not nil"))
	}
	detach := copierFor[T]()
	var hadElements atomic.Bool
	return streaming(traits{length: unknownLength}, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		count, expected := 0, hadElements.Load()
		err := rangeOver(seq, func(id int, element T) (bool, error) {
			if count++; count == 1 {
				hadElements.Store(true)
			}
			if err := ctx.Err(); err != nil || id < pass.Skip {
				return true, err
			}
			if !pass.sparse().Borrow {
				element = detach(element)
			}
			return yield(id, element), nil
		})
		if err == nil && count == 0 && expected {
			return errors.New("data: the iterator of FromSeq is used up, but must start again for each pass: open its source inside it")
		}
		return err
	})
}

// rangeOver turns a panic of seq into an error, and lets one of visit, which is the reader's, go on.
func rangeOver[T any](seq iter.Seq2[T, error], visit func(id int, element T) (more bool, err error)) (err error) {
	id, more, visiting := 0, true, false
	defer func() {
		if visiting {
			return
		}
		if cause := recover(); cause != nil {
			err = elementError("FromSeq", id, panicError(cause))
		}
	}()
	seq(func(element T, failure error) bool {
		switch {
		case !more || err != nil: // it was told to stop
		case failure != nil:
			err = elementError("FromSeq", id, failure)
		default:
			visiting = true
			more, err = visit(id, element)
			visiting = false
			id++
		}
		return more && err == nil
	})
	return err
}
