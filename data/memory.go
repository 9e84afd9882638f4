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
	return indexedSource(len(elements), nil, func(pass Pass) func(int) (T, error) {
		if pass.Borrow {
			return func(id int) (T, error) { return elements[id], nil }
		}
		return func(id int) (T, error) { return detached(elements[id]), nil }
	})
}

// detached returns an Example or a Batch with arrays of its own, and any other element as it is.
func detached[T any](element T) T {
	clone := func(a *prim.Array) *prim.Array {
		if a == nil {
			return nil
		}
		return a.Clone()
	}
	switch e := any(&element).(type) {
	case *Example:
		e.Columns = mapColumns(e.Columns, clone)
	case *Batch:
		e.Columns = mapColumns(e.Columns, clone)
	}
	return element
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
		return func(id int) (Example, error) {
			return Example{Columns: mapColumns(table, func(a *prim.Array) *prim.Array {
				row := prim.Header(prim.Type{DType: a.DType(), Shape: a.Shape()[1:]})
				row.Point(a, id*row.Size())
				if pass.Borrow {
					return row
				}
				return row.Clone()
			})}, nil
		}
	})
}
