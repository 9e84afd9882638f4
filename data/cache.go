package data

import (
	"context"
	"errors"
	"sync/atomic"
)

// Cache keeps the elements in memory once a pass has read all of them, and later passes read them from
// there. A pass that stops early keeps nothing.
//
// What is kept is what [Dataset.All] gives, whatever the seed and the epoch. So put Shuffle and
// RandomMap after Cache: before it, they do the same in every epoch.
func (d Dataset[T]) Cache() Dataset[T] {
	if err := d.checkEnds("Cache"); err != nil {
		return failed[T](err)
	}
	return d.stages.cached(d)
}

func (stagesOf[T]) cached(d Dataset[T]) Dataset[T] {
	source, detach := pinned(d, 0), copierFor[T]()
	var whole atomic.Pointer[cached[T]]
	return streaming(source.traits, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		lend := yield
		if !pass.Borrow {
			lend = func(id int, element T) bool { return yield(id, detach(element)) }
		}
		if kept := whole.Load(); kept != nil && kept.hand == pass.hand {
			for _, next := range kept.items[min(pass.Skip, len(kept.items)):] {
				if err := ctx.Err(); err != nil || !lend(next.id, next.element) {
					return err
				}
			}
			return nil
		}
		var kept []item[T]
		err := recorded(ctx, source, pass.owned(), lend, func(id int, element T) error {
			kept = append(kept, item[T]{id, element})
			return nil
		})
		if err == nil {
			whole.Store(&cached[T]{kept, pass.hand})
		}
		return unlessLeft(err)
	}).withSchema(d.schema)
}

// cached is the elements of a whole pass over the files of a hand.
type cached[T any] struct {
	items []item[T]
	hand  hand
}

var errLeft = errors.New("the reader left before the end")

func unlessLeft(err error) error {
	if errors.Is(err, errLeft) {
		return nil
	}
	return err
}

// recorded reads a pass while it hands keep every element, also those that the pass skips. It returns
// nil only if keep has had them all.
func recorded[T any](ctx context.Context, d Dataset[T], pass Pass, yield func(int, T) bool, keep func(int, T) error) error {
	count, wanted, stopped := 0, true, false
	err := d.each(ctx, pass.from(0), func(id int, element T) (bool, error) {
		if err := keep(id, element); err != nil {
			return false, err
		}
		count++
		wanted = wanted && (count <= pass.Skip || yield(id, element))
		// A reader that leaves with the last element, as Take does, has seen the whole.
		stopped = !wanted && count != d.length
		return !stopped, nil
	})
	if err == nil && stopped {
		return errLeft
	}
	return err
}
