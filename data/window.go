package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// WindowOptions are the options of [Window].
type WindowOptions struct {
	// Shift is how far each window starts after the one before. The default is the size.
	Shift int
	// Stride is the step between the elements of a window, 1 by default.
	Stride int
	// DropRemainder leaves out the windows at the end that are short of the size.
	DropRemainder bool

	_ [0]func()
}

// A slide is the geometry of windows.
type slide struct{ size, shift, stride int }

// reach returns how many elements a whole window stretches over.
func (s slide) reach() int { return cappedSum(cappedProduct(s.size-1, s.stride), 1) }

// whole returns how many whole windows n elements make.
func (s slide) whole(n int) int { return groups(max(n-s.reach()+1, 0), s.shift) }

// overlaps reports whether an element can be in two windows.
func (s slide) overlaps() bool {
	divisor, rest := s.shift, s.stride
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return s.shift/divisor < s.size
}

// Window returns windows of size elements that slide over d. Window k has the elements at positions
// k*Shift, k*Shift+Stride and so on. Windows of numbers or of slices can be batched as they are.
func Window[T any](d Dataset[T], size int, options WindowOptions) Dataset[[]T] {
	s := slide{size, cmp.Or(options.Shift, size), cmp.Or(options.Stride, 1)}
	err := cmp.Or(d.check("Window", "a size", s.size, 1), d.check("Window", "a shift", s.shift, 1), d.check("Window", "a stride", s.stride, 1))
	if err != nil {
		return failed[[]T](err)
	}
	t := d.byPosition(func(n int) int {
		if options.DropRemainder {
			return s.whole(n)
		}
		return groups(n, s.shift)
	})
	detach := func(element T) T { return element }
	if s.overlaps() {
		t.sharedBy, detach = "Window", copierFor[T]()
	}
	return streaming(t, func(ctx context.Context, pass Pass, yield func(int, []T) bool) error {
		var waiting []T // from the start of the next window on
		number, gap, wanted, reach := pass.Skip, 0, true, s.reach()
		emit := func() {
			window := make([]T, groups(len(waiting), s.stride))
			for i := range window {
				window[i] = detach(waiting[i*s.stride])
			}
			passed := min(s.shift, len(waiting))
			clear(waiting[:passed])
			waiting, gap = waiting[passed:], s.shift-passed
			number++
			wanted = yield(number-1, window)
		}
		err := d.read(ctx, pass.owned().from(cappedProduct(pass.Skip, s.shift)), func(_ int, element T) bool {
			if gap > 0 {
				gap--
			} else if waiting = append(waiting, element); len(waiting) == reach {
				emit()
			}
			return wanted
		})
		for err == nil && wanted && len(waiting) > 0 && !options.DropRemainder {
			if err = ctx.Err(); err == nil {
				emit()
			}
		}
		return err
	})
}

// TimeSeriesOptions are the options of [TimeSeries].
type TimeSeriesOptions struct {
	// SequenceStride is how far each window starts after the one before, 1 by default.
	SequenceStride int
	// SamplingRate is the step between the rows of a window, 1 by default.
	SamplingRate int
	// StartIndex and EndIndex keep the windows to the rows from the one up to the other, which is by
	// default the end. They set apart a stretch of time for validation.
	StartIndex, EndIndex int

	_ [0]func()
}

// TimeSeries returns windows of sequenceLength rows of a series, whose first axis is time, as the
// column "x". The window that starts at row i has row i of targets as "y", and there are no windows
// past the last target. targets may be nil. A series too short for one window is an error.
//
// It is Keras's timeseries_dataset_from_array before Shuffle and Batch. The dataset is indexed and does
// not copy the arrays, so leave them unchanged.
func TimeSeries(series, targets *engine.Array, sequenceLength int, options TimeSeriesOptions) Dataset[Example] {
	s := slide{sequenceLength, cmp.Or(options.SequenceStride, 1), cmp.Or(options.SamplingRate, 1)}
	count, err := options.count(series, targets, s)
	if err != nil {
		return failed[Example](fmt.Errorf("data: TimeSeries: %w", err))
	}
	steps := raw(series)
	width := steps.Shape()[1:].Size()
	d := indexedSource(count, nil, func(pass Pass) func(int) (Example, error) {
		buffers := newRing[[]Column](pass)
		return func(id int) (Example, error) {
			buffer := buffers.next()
			if *buffer == nil || !pass.Borrow {
				*buffer = resized(pair(series, nil), s.size, allocate)
				if targets != nil {
					*buffer = append(*buffer, named(targetName, (*engine.Array)(prim.NewArray(targets.DType(), raw(targets).Shape()[1:]))))
				}
			}
			start := options.StartIndex + id*s.shift
			for step := range s.size {
				copyPart(raw((*buffer)[0].Values), step*width, steps, (start+step*s.stride)*width, width)
			}
			if targets != nil {
				target := raw((*buffer)[1].Values)
				copyPart(target, 0, raw(targets), start*target.Size(), target.Size())
			}
			return Example{Columns: *buffer}, nil
		}
	})
	if s.overlaps() {
		d.sharedBy = "TimeSeries"
	}
	return d
}

// count checks the arguments of TimeSeries and returns the number of windows.
func (o TimeSeriesOptions) count(series, targets *engine.Array, s slide) (int, error) {
	rows, err := countRows(pair(series, nil))
	end := cmp.Or(o.EndIndex, rows)
	switch {
	case err != nil:
		return 0, err
	case min(s.size, s.shift, s.stride) < 1:
		return 0, fmt.Errorf("the sequence length, the sequence stride and the sampling rate must be at least 1, not %d, %d and %d", s.size, s.shift, s.stride)
	case o.StartIndex < 0 || o.StartIndex > end || end > rows:
		return 0, fmt.Errorf("the start index and the end index must lie in order from 0 to %d, not at %d and %d", rows, o.StartIndex, end)
	case end-o.StartIndex < s.reach():
		return 0, fmt.Errorf("a window stretches over %d rows, but there are only %d", s.reach(), end-o.StartIndex)
	case targets == nil:
		return s.whole(end - o.StartIndex), nil
	}
	labelled, err := countRows([]Column{named(targetName, targets)})
	if err == nil && labelled <= o.StartIndex {
		err = errors.New("the targets end before the first window")
	}
	return min(s.whole(end-o.StartIndex), groups(labelled-o.StartIndex, s.shift)), err
}

// copyPart copies count elements between arrays of one type, from and to the given elements.
func copyPart(to *prim.Array, at int, from *prim.Array, start, count int) {
	if to.DType() == prim.String {
		copy(prim.Values[string](to)[at:], prim.Values[string](from)[start:start+count])
		return
	}
	width := prim.Width(to.DType())
	copy(to.Bytes()[at*width:], from.Bytes()[start*width:(start+count)*width])
}
