package data

import (
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// FromSlice returns the elements of a slice. It does not copy them, so leave them unchanged.
func FromSlice[T any](elements []T) Dataset[T] {
	return FromFunc(len(elements), func(i int) (T, error) { return elements[i], nil })
}

// FromArrays returns the rows of x and y as the columns "x" and "y". y may be nil.
func FromArrays(x, y *engine.Array) Dataset[Example] { return fromTable("data", pair(x, y)) }

func pair(x, y *engine.Array) []Column {
	if y == nil {
		return []Column{named(inputName, x)}
	}
	return []Column{named(inputName, x), named(targetName, y)}
}

// FromColumns returns the rows of arrays whose first axes are of equal length. It does not copy the
// arrays, so leave them unchanged.
func FromColumns(columns ...Column) Dataset[Example] { return fromTable("data", slices.Clone(columns)) }

// FromTensors is [FromArrays] for gorgonia's tensors, converted as by [engine.FromDense].
func FromTensors(x, y *tensor.Dense) Dataset[Example] {
	inputs, err := engine.FromDense(x)
	if err != nil {
		return failed[Example](fmt.Errorf("data: x: %w", err))
	}
	if y == nil {
		return FromArrays(inputs, nil)
	}
	targets, err := engine.FromDense(y)
	if err != nil {
		return failed[Example](fmt.Errorf("data: y: %w", err))
	}
	return FromArrays(inputs, targets)
}

// fromTable returns the rows of table. Errors begin with its origin.
func fromTable(origin string, table []Column) Dataset[Example] {
	rows, err := countRows(table)
	if err != nil {
		return failed[Example](fmt.Errorf("%s: %w", origin, err))
	}
	return indexedSource(rows, table, func(pass Pass) func(int) (Example, error) {
		rowAt := rowsOf(table, pass)
		return func(id int) (Example, error) { return rowAt(id), nil }
	})
}

// rowsOf returns a function that gives a row of table: a view if the pass borrows, or else a copy.
func rowsOf(table []Column, pass Pass) func(row int) Example {
	views := newRing[[]Column](pass)
	return func(row int) Example {
		view := views.next()
		if *view == nil {
			*view = mapColumns(table, func(a *prim.Array) *prim.Array {
				return prim.Header(prim.Type{DType: a.DType(), Shape: a.Shape()[1:]})
			})
		}
		for i, c := range *view {
			raw(c.Values).Point(raw(table[i].Values), row*raw(c.Values).Size())
		}
		if pass.Borrow {
			return Example{Columns: *view}
		}
		return Example{Columns: cloneColumns(*view)}
	}
}
