package data

import (
	"context"
	"errors"
	"fmt"
	"iter"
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
	// stages is set in every dataset that a user gets, unless that has an error.
	stages stages[T]
}

// A reader hands the elements of one pass to yield, from pass.Skip on, until yield returns false.
// Each comes with an id: its position in the stage that made it, which stages that only reorder,
// select or map elements pass on. Errors name elements by it, and Split knows them by it.
type reader[T any] func(ctx context.Context, pass Pass, yield func(id int, element T) bool) error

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
	if d.Err() != nil || d.length == unknownLength || d.endless {
		return 0, false
	}
	return d.length, true
}

// IsEndless reports whether d goes on for ever once it has an element, as after [Dataset.RepeatForever].
func (d Dataset[T]) IsEndless() bool { return d.endless }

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

// At returns the element that [Dataset.All] gives at a position, counted from 0.
//
// An indexed dataset makes only that element. [FromFunc], [Range], [TimeSeries] and the sources in
// memory are indexed, and stay so under Map, RandomMap, Shuffle, Take, Skip, Shard, Split, Zip and
// Concatenate. Any other dataset is read up to the position, as for Pass.Skip.
func (d Dataset[T]) At(ctx context.Context, position int) (element T, err error) {
	if err := d.check("At", "a position", position, 0); err != nil {
		return element, err
	}
	for element, err := range d.stages.spanned(d, position, 1).All(ctx) {
		return element, err
	}
	if length, known := d.Len(); known {
		return element, fmt.Errorf("data: At needs a position below the length, %d, not %d", length, position)
	}
	return element, fmt.Errorf("data: At: the dataset ends before position %d", position)
}

// check returns d's error, or else one for a stage's argument that is too small.
func (d Dataset[T]) check(stage, what string, value, least int) error {
	if d.Err() == nil && value < least {
		return fmt.Errorf("data: %s needs %s of at least %d, not %d", stage, what, least, value)
	}
	return d.Err()
}

// checkFunc returns d's error, or else one for a stage that was given no function.
func (d Dataset[T]) checkFunc(stage string, isNil bool) error {
	if d.Err() == nil && isNil {
		return fmt.Errorf("data: %s needs a function, not nil", stage)
	}
	return d.Err()
}

// checkEnds returns d's error, or else one for a stage that would read for ever.
func (d Dataset[T]) checkEnds(stage string) error {
	if d.Err() == nil && d.endless {
		return fmt.Errorf("data: %s needs a dataset that ends: put it before RepeatForever, or after a Take", stage)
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
