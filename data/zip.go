package data

import (
	"cmp"
	"context"
)

// Pair is an element of [Zip]. If both halves can be columns, Batch makes them the input "x" and the
// target "y". [Map] turns other pairs into an [Example] or a struct.
type Pair[A, B any] struct {
	First  A `keras:"x"`
	Second B `keras:"y,target"`

	_ struct{}
}

// Zip pairs the elements of two datasets by position, and ends with the shorter.
//
// Both are read with the same random numbers, so two that are made from one shuffled dataset stay in
// step. For pairs drawn at random, shuffle one side once more than the other.
func Zip[A, B any](a Dataset[A], b Dataset[B]) Dataset[Pair[A, B]] {
	if err := cmp.Or(a.Err(), b.Err()); err != nil {
		return failed[Pair[A, B]](err)
	}
	t := a.joined(b.traits, func(m, n int) int { return min(m, n) })
	t.endless = a.endless && b.endless
	if a.addressable() && b.addressable() {
		return numbered(t, func(positions order) reader[Pair[A, B]] {
			return zipped(picked(a, positions), picked(b, positions), positions)
		})
	}
	return streaming(t, zipped(a, b, order{}))
}

// zipped gives the pairs the ids at their positions in ids.
func zipped[A, B any](a Dataset[A], b Dataset[B], ids order) reader[Pair[A, B]] {
	return func(ctx context.Context, pass Pass, yield func(int, Pair[A, B]) bool) error {
		seconds := &cursor[B]{source: b, pass: pass}
		defer seconds.close()
		position := pass.Skip
		return a.each(ctx, pass, func(_ int, first A) (bool, error) {
			second, ok, err := seconds.next(ctx)
			position++
			return ok && yield(ids.at(position-1), Pair[A, B]{First: first, Second: second.element}), err
		})
	}
}
