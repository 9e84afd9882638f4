package data

import (
	"context"
	"errors"
	"fmt"
)

// Map returns f of each element. An error or a panic in f ends the pass with an error that names
// the element by its position in the source, counted from 0.
//
// f is called as elements are read, again in each pass, and not always from the reader's goroutine;
// its result should depend on its argument alone. The arrays in an [Example] or a [Batch] that it
// gets are copies, which it may keep or change in place.
func Map[T, U any](d Dataset[T], f func(T) (U, error)) Dataset[U] {
	if err := d.Err(); err != nil {
		return failed[U](err)
	}
	if f == nil {
		return failed[U](errors.New("data: Map needs a function, not nil"))
	}
	if d.index != nil {
		return indexed(d.traits, index[U]{order: d.index.order, open: func(pass Pass) func(int) (U, error) {
			fetch := d.index.open(pass.owned())
			return func(id int) (U, error) {
				element, err := fetch(id)
				if err != nil {
					return *new(U), err
				}
				return call("Map", f, id, element)
			}
		}})
	}
	return Dataset[U]{traits: d.traits, read: func(ctx context.Context, pass Pass, yield func(int, U) bool) error {
		return d.each(ctx, pass.owned(), func(id int, element T) (bool, error) {
			result, err := call("Map", f, id, element)
			return err == nil && yield(id, result), err
		})
	}}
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
		switch cause := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w", cause)
		default:
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			err = elementError(stage, id, err)
		}
	}()
	return f(element)
}

func elementError(stage string, id int, cause error) error {
	return fmt.Errorf("data: %s failed on element %d: %w", stage, id, cause)
}
