package data

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
)

// Dataset is an immutable sequence of elements that can be read any number of times.
// The zero value stands for no dataset.
type Dataset[T any] struct {
	traits
	err  error
	read reader[T]
	// index is set where elements can be fetched in any order; read is then derived from it.
	index *index[T]
	// schema is set where the columns are known without reading.
	schema []ColumnType
	// packed is set where the same elements can be read as packed rows, which Batch then does.
	packed *Dataset[packedRow]
}

// A reader hands the elements of one pass to yield, from pass.Skip on, until yield returns false.
// Each comes with an id: its position in the stage that made it, which stages that only reorder,
// select or map elements pass on. Errors name elements by it, and Split knows them by it.
type reader[T any] func(ctx context.Context, pass Pass, yield func(id int, element T) bool) error

const unknownLength = -1

// traits is what is known of a dataset without reading it.
type traits struct {
	length int
	// shuffles counts the Shuffle stages so far, so that each draws numbers of its own.
	shuffles int
	// reordered is set where the order depends on the pass.
	reordered bool
	// resampled is set where the elements themselves, or their ids, depend on the pass.
	resampled bool
}

// byPosition returns the traits of a stage that picks or groups elements by their position.
func (t traits) byPosition(length func(int) int) traits {
	if t.length != unknownLength {
		t.length = length(t.length)
	}
	t.resampled = t.resampled || t.reordered
	return t
}

// Pass says which reading of a dataset is wanted. Equal passes give equal elements.
type Pass struct {
	// Seed and Epoch decide all that is random.
	Seed  int64
	Epoch int
	// Skip is the number of elements already consumed. The pipeline seeks past them where it can,
	// and otherwise computes and drops them.
	Skip int
	// Borrow promises that the reader changes no element, and is done with each before it asks for
	// the next. Elements may then be views of the source, or share one buffer.
	Borrow bool

	// ahead is how many earlier borrowed elements must stay intact while the next is made.
	ahead int
}

// owned returns p for a reader that keeps or changes elements.
func (p Pass) owned() Pass {
	p.Borrow, p.ahead = false, 0
	return p
}

// borrowed returns p for a reader that copies each element at once.
func (p Pass) borrowed() Pass {
	p.Borrow, p.ahead = true, 0
	return p
}

// from returns p, starting at the given element.
func (p Pass) from(element int) Pass {
	p.Skip = element
	return p
}

var errZeroDataset = errors.New("the dataset is the zero value: make one with a source such as data.FromArrays")

func failed[T any](err error) Dataset[T] { return Dataset[T]{err: err} }

// IsZero reports whether d is the zero value, which stands for no dataset.
func (d Dataset[T]) IsZero() bool { return d.read == nil && d.err == nil }

// Err returns the first mistake made in building d, if any. The zero Dataset is such a mistake.
func (d Dataset[T]) Err() error {
	if d.IsZero() {
		return errZeroDataset
	}
	return d.err
}

// Len returns the number of elements in a whole pass, and whether it is known without reading them.
func (d Dataset[T]) Len() (int, bool) {
	if d.Err() != nil || d.length == unknownLength {
		return 0, false
	}
	return d.length, true
}

// Read returns the elements of one pass. An error, which may be that of ctx, is the last thing yielded.
func (d Dataset[T]) Read(ctx context.Context, pass Pass) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		wanted := true
		err := d.checkPass(ctx, pass)
		if err == nil {
			err = d.read(ctx, pass, func(_ int, element T) bool {
				wanted = yield(element, nil)
				return wanted
			})
		}
		if err != nil && wanted {
			yield(*new(T), err)
		}
	}
}

func (d Dataset[T]) checkPass(ctx context.Context, pass Pass) error {
	switch {
	case d.Err() != nil:
		return d.Err()
	case ctx == nil:
		return errors.New("a dataset was read with a nil context")
	case pass.Skip < 0:
		return fmt.Errorf("a pass must skip 0 elements or more, not %d", pass.Skip)
	}
	return ctx.Err()
}

// All reads d with the zero Pass. The elements are the caller's to keep.
func (d Dataset[T]) All(ctx context.Context) iter.Seq2[T, error] { return d.Read(ctx, Pass{}) }

// Take returns the first n elements, or all if there are fewer.
//
// After a Shuffle they are other elements in each epoch, so Take and Skip do not keep training
// rows apart from validation rows. [Split] does.
func (d Dataset[T]) Take(n int) Dataset[T] { return d.span("Take", n, 0, n) }

// Skip returns all elements but the first n.
func (d Dataset[T]) Skip(n int) Dataset[T] { return d.span("Skip", n, n, math.MaxInt) }

// span returns at most count elements from start on.
func (d Dataset[T]) span(stage string, argument, start, count int) Dataset[T] {
	if err := d.check(stage, "a count", argument, 0); err != nil {
		return failed[T](err)
	}
	return d.rearranged(d.spanned(start, count), func(p Dataset[packedRow]) Dataset[packedRow] { return p.spanned(start, count) })
}

func (d Dataset[T]) spanned(start, count int) Dataset[T] {
	t := d.byPosition(func(n int) int { return min(max(n-start, 0), count) })
	if d.index != nil {
		return d.reindexed(t, func(o order, _ Pass) order { return o.span(start, count) })
	}
	return Dataset[T]{traits: t, read: func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		left := count - pass.Skip
		if left <= 0 {
			return nil
		}
		skip := start + min(pass.Skip, math.MaxInt-start)
		return d.read(ctx, pass.from(skip), func(id int, element T) bool {
			left--
			return yield(id, element) && left > 0
		})
	}}
}

// check returns d's error, or else one for a stage's argument that is too small.
func (d Dataset[T]) check(stage, what string, value, least int) error {
	if d.Err() == nil && value < least {
		return fmt.Errorf("data: %s needs %s of at least %d, not %d", stage, what, least, value)
	}
	return d.Err()
}

// replayed makes a reader that cannot seek honour Pass.Skip.
func replayed[T any](read reader[T]) reader[T] {
	return func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		seen := 0
		return read(ctx, pass.from(0), func(id int, element T) bool {
			seen++
			return seen <= pass.Skip || yield(id, element)
		})
	}
}
