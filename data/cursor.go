package data

import (
	"context"
	"iter"
)

// A cursor pulls the elements of a dataset one by one, for stages that read several side by side.
// One that has not come to its end must be closed.
type cursor[T any] struct {
	source Dataset[T]
	pass   Pass
	pull   func() (int, T, bool) // nil until the first element is wanted
	stop   func()
	err    error
}

// newCursor returns a cursor at the first element, whatever the pass skips.
func newCursor[T any](d Dataset[T], pass Pass) *cursor[T] {
	return &cursor[T]{source: d, pass: pass.from(0)}
}

// next returns the next element. ok is false at the end, and with an error.
func (c *cursor[T]) next(ctx context.Context) (next item[T], ok bool, err error) {
	if c.pull == nil {
		c.pull, c.stop = iter.Pull2(func(yield func(int, T) bool) { c.err = c.source.read(ctx, c.pass, yield) })
	}
	next.id, next.element, ok = c.pull()
	return next, ok, c.err
}

// advance is next for a stage that resumes. Elements that it drops are not made if their count is known.
func (c *cursor[T]) advance(ctx context.Context, drop bool) (element T, ok bool, err error) {
	if drop && c.pull == nil && c.source.length != unknownLength {
		if ok = c.pass.Skip < c.source.length; ok {
			c.pass.Skip++
		}
		return element, ok, ctx.Err()
	}
	next, ok, err := c.next(ctx)
	return next.element, ok, err
}

func (c *cursor[T]) close() {
	if c != nil && c.stop != nil {
		c.stop()
	}
}

func closeAll[T any](cursors []*cursor[T]) {
	for _, c := range cursors {
		c.close()
	}
}
