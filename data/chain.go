package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A chain reads datasets one after another, and numbers their elements as one.
type chain[T any] struct {
	pass     Pass
	yield    func(int, T) bool
	position int
	// left is set once the reader has left.
	left bool
}

// add reads a part as the given branch of the pass. It seeks wherever the part's length is known.
func (c *chain[T]) add(ctx context.Context, part Dataset[T], branch int) error {
	start := 0
	if due := c.pass.Skip - c.position; due > 0 && part.length != unknownLength {
		start = min(due, part.length)
		if c.position += start; start == part.length {
			return ctx.Err()
		}
	}
	err := part.read(ctx, c.pass.branch(branch).from(start), func(_ int, element T) bool {
		c.position++
		c.left = c.position > c.pass.Skip && !c.yield(c.position-1, element)
		return !c.left
	})
	if err != nil || c.left {
		return err
	}
	return ctx.Err()
}

// Repeat returns the elements count times over. Each repetition has random numbers of its own, so a
// Shuffle before it gives a new order each time.
func (d Dataset[T]) Repeat(count int) Dataset[T] {
	if err := d.check("Repeat", "a count", count, 0); err != nil {
		return failed[T](err)
	}
	return d.rearranged(d.stages.repeated(d, count, false), func(p Dataset[packedRow]) Dataset[packedRow] { return p.stages.repeated(p, count, false) })
}

// RepeatForever is [Dataset.Repeat] without a count. It ends only if a repetition is empty.
func (d Dataset[T]) RepeatForever() Dataset[T] {
	if err := d.Err(); err != nil {
		return failed[T](err)
	}
	return d.rearranged(d.stages.repeated(d, math.MaxInt, true), func(p Dataset[packedRow]) Dataset[packedRow] { return p.stages.repeated(p, math.MaxInt, true) })
}

func (stagesOf[T]) repeated(d Dataset[T], count int, forever bool) Dataset[T] {
	t := d.byGrouping(func(n int) int { return cappedProduct(n, count) })
	if count == 0 {
		t.length = 0
	}
	if t.endless = (t.endless || forever) && t.length != 0; count > 1 {
		t.sharedBy = "Repeat"
	}
	return streaming(t, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		if t.length == 0 {
			return nil
		}
		c, first := chain[T]{pass: pass, yield: yield}, 0
		if d.length != unknownLength {
			first = pass.Skip / d.length
			c.position = first * d.length
		}
		for repetition := first; repetition < count && !c.left; repetition++ {
			before := c.position
			if err := c.add(ctx, d, repetition); err != nil || c.position == before && (forever || !d.resampled) {
				return err
			}
		}
		return nil
	})
}

// Concatenate returns the elements of d, and then those of each of the others.
func (d Dataset[T]) Concatenate(others ...Dataset[T]) Dataset[T] {
	if err := d.Err(); err != nil {
		return failed[T](err)
	}
	return d.stages.concatenated(append([]Dataset[T]{d}, others...))
}

func (stagesOf[T]) concatenated(parts []Dataset[T]) Dataset[T] {
	t, err := pooled(parts)
	if err != nil {
		return failed[T](err)
	}
	all := streaming(t, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		c := chain[T]{pass: pass, yield: yield}
		for i, part := range parts {
			if err := c.add(ctx, part, i); err != nil || c.left {
				return err
			}
		}
		return nil
	})
	result := all
	if !slices.ContainsFunc(parts, func(part Dataset[T]) bool { return !part.addressable() }) {
		result = numbered(t, func(positions order) reader[T] {
			if positions.ids == nil {
				return all.stages.spanned(all, positions.first, positions.length).read
			}
			return scattered(parts, positions.ids)
		})
	}
	result.schema = commonSchema(parts)
	return result
}

// pooled returns the traits of all the elements of some datasets, or the first mistake among them.
func pooled[T any](parts []Dataset[T]) (t traits, err error) {
	for _, part := range parts {
		t, err = t.joined(part.traits, cappedSum), cmp.Or(err, part.Err())
	}
	return t, err
}

func commonSchema[T any](parts []Dataset[T]) []ColumnType {
	if slices.ContainsFunc(parts, func(part Dataset[T]) bool { return !slices.Equal(part.schema, parts[0].schema) }) {
		return nil
	}
	return parts[0].schema
}

// scattered reads the given positions of indexed parts that lie end to end.
func scattered[T any](parts []Dataset[T], positions []int) reader[T] {
	ends, end := make([]int, len(parts)), 0
	for i, part := range parts {
		end = cappedSum(end, part.length)
		ends[i] = end
	}
	owner := func(position int) int {
		i, _ := slices.BinarySearch(ends, position+1)
		return i
	}
	return func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		shares := make([][]int, len(parts))
		for _, position := range positions {
			i := owner(position)
			shares[i] = append(shares[i], position-(ends[i]-parts[i].length))
		}
		sources := make([]*cursor[T], len(parts))
		for i, part := range parts {
			sources[i] = newCursor(picked(part, listed(shares[i])), pass.branch(i))
		}
		defer closeAll(sources)
		for _, position := range positions {
			next, ok, err := sources[owner(position)].next(ctx)
			if !ok || !yield(position, next.element) {
				return err
			}
		}
		return nil
	}
}

// FlatMap returns the elements of the datasets that f makes of each element, one dataset after
// another. f is called as [Map] calls its function, and each dataset has random numbers of its own.
func FlatMap[T, U any](d Dataset[T], f func(T) (Dataset[U], error)) Dataset[U] {
	inner := expanded("FlatMap", d, f)
	if inner.Err() != nil {
		return failed[U](inner.Err())
	}
	return streaming(inner.traits, func(ctx context.Context, pass Pass, yield func(int, U) bool) error {
		c := chain[U]{pass: pass.within(), yield: yield}
		return inner.each(ctx, pass.from(0), func(id int, part Dataset[U]) (bool, error) {
			err := c.add(ctx, part, id)
			return !c.left, err
		})
	})
}

// expanded returns the datasets that f makes, under the traits of a stage that joins them.
func expanded[T, U any](stage string, d Dataset[T], f func(T) (Dataset[U], error)) Dataset[Dataset[U]] {
	if err := d.checkFunc(stage, f == nil); err != nil {
		return failed[Dataset[U]](err)
	}
	checked := func(element T) (Dataset[U], error) {
		part, err := f(element)
		if err == nil && part.IsZero() {
			err = errors.New("the function returned the zero Dataset")
		}
		return part, cmp.Or(err, part.Err())
	}
	apply := mapping[T, Dataset[U]](func(_ Pass, id int, element T) (Dataset[U], error) { return call(stage, checked, id, element) })
	// Whether the datasets are random shows only once they are made.
	t := d.byContent()
	t.resampled = true
	return Dataset[Dataset[U]]{traits: t, read: apply.inTurn(d.read)}
}

// InterleaveOptions are the options of [Interleave].
type InterleaveOptions struct {
	// BlockLength is how many elements are taken from a dataset in each turn, 1 by default.
	BlockLength int

	_ [0]func()
}

// Interleave is [FlatMap] with cycleLength datasets open at a time. It takes elements from each in
// turn, and one that runs out leaves its place to the next. To read the open datasets at once, have
// f end them with [Dataset.Prefetch]: the order stays the same.
func Interleave[T, U any](d Dataset[T], cycleLength int, f func(T) (Dataset[U], error), options InterleaveOptions) Dataset[U] {
	inner, blockLength := expanded("Interleave", d, f), cmp.Or(options.BlockLength, 1)
	if inner.Err() == nil && min(cycleLength, blockLength) < 1 {
		return failed[U](fmt.Errorf("data: Interleave needs a cycle length and a block length of at least 1, not %d and %d", cycleLength, blockLength))
	}
	if inner.Err() != nil {
		return failed[U](inner.Err())
	}
	return streaming(inner.traits, func(ctx context.Context, pass Pass, yield func(int, U) bool) error {
		return interleave(ctx, newCursor(inner, pass), pass.within(), cycleLength, blockLength, yield)
	})
}

func interleave[U any](ctx context.Context, parts *cursor[Dataset[U]], pass Pass, cycleLength, blockLength int, yield func(int, U) bool) error {
	var cycle []*cursor[U] // nil at a place that is free
	defer func() { closeAll(cycle); parts.close() }()
	position, open, more := 0, 0, true
	for place := 0; more || open > 0; place++ {
		if place == len(cycle) && more && place < cycleLength {
			cycle = append(cycle, nil)
		}
		if place %= len(cycle); cycle[place] == nil && more {
			part, ok, err := parts.next(ctx)
			if more = ok; err != nil {
				return err
			}
			if ok {
				cycle[place] = newCursor(part.element, pass.branch(part.id))
				open++
			}
		}
		for taken := 0; taken < blockLength && cycle[place] != nil; taken++ {
			element, ok, err := cycle[place].advance(ctx, position < pass.Skip)
			if err != nil || ok && position >= pass.Skip && !yield(position, element) {
				return err
			}
			if ok {
				position++
			} else {
				cycle[place] = nil
				open--
			}
		}
	}
	return nil
}
