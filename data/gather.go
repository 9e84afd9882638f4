package data

import (
	"context"

	"github.com/argali-ml/argali/internal/prim"
)

// gatherBatches makes batches straight from the arrays of a table. Borrowed ones allocate nothing
// once each buffer of the ring has been used.
func gatherBatches(ctx context.Context, table []Column, o order, pass Pass, n int, yield func(int, Batch) bool) error {
	frames := newRing[frame](pass)
	viewed := pass.Borrow && o.ids == nil
	number := pass.Skip
	for start := firstRow(number, n); start < o.length; number++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := o.span(start, n)
		var batch []Column
		if pass.Borrow {
			batch = frames.next().columns(table, rows.length, o.length%n, viewed)
		} else {
			batch = resized(table, rows.length, allocate)
		}
		for i, c := range batch {
			to, from := raw(c.Values), raw(table[i].Values)
			width := to.Size() / rows.length
			switch {
			case viewed:
				to.Point(from, rows.first*width)
			case to.DType() == prim.String:
				gather(prim.Values[string](to), prim.Values[string](from), rows, width)
			default:
				gather(to.Bytes(), from.Bytes(), rows, width*prim.Width(to.DType()))
			}
		}
		if !yield(number, Batch{Columns: batch}) {
			break
		}
		start += rows.length
	}
	return nil
}

func gather[E any](to, from []E, rows order, width int) {
	if rows.ids == nil {
		copy(to, from[rows.first*width:])
		return
	}
	for position, id := range rows.ids {
		copy(to[position*width:], from[id*width:(id+1)*width])
	}
}

// A frame holds the arrays of a borrowed batch: those of the first batch that it is used for, and
// views of them for the short batch at the end.
type frame struct{ first, last []Column }

// columns returns arrays of the given number of rows. If viewed, they have no memory of their own.
func (f *frame) columns(table []Column, rows, lastRows int, viewed bool) []Column {
	switch {
	case f.first != nil:
	case viewed:
		f.first, f.last = resized(table, rows, prim.Header), resized(table, lastRows, prim.Header)
	default:
		f.first = resized(table, rows, allocate)
		f.last = mapColumns(f.first, func(a *prim.Array) *prim.Array { return a.Rows(0, lastRows) })
	}
	if rows == lastRows {
		return f.last
	}
	return f.first
}

func allocate(t prim.Type) *prim.Array { return prim.NewArray(t.DType, t.Shape) }

// resized returns columns like those of table, with new arrays of another number of rows.
func resized(table []Column, rows int, create func(prim.Type) *prim.Array) []Column {
	return mapColumns(table, func(a *prim.Array) *prim.Array {
		return create(prim.Type{DType: a.DType(), Shape: a.Shape().With(0, rows)})
	})
}
