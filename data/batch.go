package data

import (
	"context"
	"errors"
	"fmt"
	"math"
)

// Batch stacks each n elements into a [Batch]. The last batch holds what is left.
//
// The elements are of type [Example], or are structs, or pointers to structs, in which each field
// tagged `keras:"name"` or `keras:"name,target"` becomes a column. Fields with no tag are left out,
// but those of embedded structs count. Elements of any other type become the one column "x".
//
// A value is a number, a bool, a string, an *engine.Array, or arrays and slices of numbers, bools
// or strings, nested to any depth. Floats become float32, a nil pointer to a float is NaN,
// and one to a string is "". uint8 stays uint8, and other integers become int32 if their type fits,
// else int64. Within a batch, all values of a column must have the same shape.
func (d Dataset[T]) Batch(n int) Dataset[Batch] {
	if err := d.check("Batch", "a size", n, 1); err != nil {
		return failed[Batch](err)
	}
	return d.stages.batched(d, n)
}

func (stagesOf[T]) batched(d Dataset[T], n int) Dataset[Batch] {
	t := d.byGrouping(func(length int) int { return groups(length, n) })
	if d.index != nil && d.index.table != nil {
		return streamingBatches(t, func(ctx context.Context, pass Pass, yield func(int, Batch) bool) error {
			o, err := d.index.order(ctx, pass)
			if err != nil {
				return err
			}
			return gatherBatches(ctx, d.index.table, o, pass, n, yield)
		})
	}
	if d.packed != nil {
		return streamingBatches(t, func(ctx context.Context, pass Pass, yield func(int, Batch) bool) error {
			return unpackBatches(ctx, *d.packed, d.schema, pass, n, yield)
		})
	}
	newBinder, err := binderFor[T]()
	if err != nil {
		return failed[Batch](fmt.Errorf("data: Batch: %w", err))
	}
	return streamingBatches(t, func(ctx context.Context, pass Pass, yield func(int, Batch) bool) error {
		return stackBatches(ctx, d, newBinder(), pass, n, yield)
	})
}

// firstRow returns the row at which the given batch starts, without overflow.
func firstRow(batch, n int) int { return min(batch, math.MaxInt/n) * n }

// stackBatches makes batches element by element.
func stackBatches[T any](ctx context.Context, d Dataset[T], bind binder[T], pass Pass, n int, yield func(int, Batch) bool) error {
	piles := newRing[pile](pass)
	var current *pile
	number := pass.Skip
	emit := func() bool {
		batch := current.batch()
		if current.rows = 0; !pass.Borrow {
			*current = pile{}
		}
		current = nil
		number++
		return yield(number-1, batch)
	}
	// Room for a whole batch at once, unless n only stands for "all".
	room := min(n, 1024)
	if length, known := d.Len(); known {
		room = min(n, length)
	}
	err := d.each(ctx, pass.borrowed().from(firstRow(pass.Skip, n)), func(id int, element T) (bool, error) {
		if current == nil {
			current = piles.next()
		}
		row, err := bind(element)
		if err == nil {
			err = current.addRow(row, room)
		}
		if err != nil {
			return false, elementError("Batch", id, err)
		}
		return current.rows < n || emit(), nil
	})
	if err == nil && current != nil {
		emit()
	}
	return err
}

// Unbatch returns the rows of each batch, one by one.
func Unbatch(d Dataset[Batch]) Dataset[Example] {
	if err := d.Err(); err != nil {
		return failed[Example](err)
	}
	return streaming(d.byContent(), func(ctx context.Context, pass Pass, yield func(int, Example) bool) error {
		position := 0
		return d.each(ctx, pass.sparse().from(0), func(id int, batch Batch) (bool, error) {
			rows, err := countRows(batch.Columns)
			if err != nil {
				return false, elementError("Unbatch", id, err)
			}
			first, rowAt := position, rowsOf(batch.Columns, pass)
			position += rows
			for row := max(pass.Skip-first, 0); row < rows; row++ {
				if err := ctx.Err(); err != nil || !yield(first+row, rowAt(row)) {
					return false, err
				}
			}
			return true, nil
		})
	})
}

// Collect reads d with the zero Pass and joins its batches into one, which is the caller's to keep.
func Collect(ctx context.Context, d Dataset[Batch]) (Batch, error) {
	if err := d.checkEnds("Collect"); err != nil {
		return Batch{}, err
	}
	var all pile
	number := 0
	for batch, err := range d.Read(ctx, Pass{Borrow: true}) {
		if err != nil {
			return Batch{}, err
		}
		if err := all.addBatch(batch); err != nil {
			return Batch{}, elementError("Collect", number, err)
		}
		number++
	}
	if number == 0 {
		return Batch{}, errors.New("data: Collect found the dataset empty")
	}
	return all.batch(), nil
}
