// Package adapt holds what preprocessing learns from data, in one pass: moments, quantiles and vocabularies.
package adapt

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// Batches visits each batch that has rows. The batch lasts only as long as the visit.
func Batches(ctx context.Context, batches data.Dataset[data.Batch], visit func(data.Batch) error) (err error) {
	defer guard.Recover(&err)
	if batches.IsEndless() {
		return errors.New("the data never ends; limit it with Take")
	}
	count := 0
	for batch, err := range batches.Read(ctx, data.Pass{Borrow: true}) {
		if err != nil {
			return err
		}
		for _, column := range batch.Columns {
			if column.Values == nil || len(column.Values.Shape()) == 0 {
				return fmt.Errorf("column %q of a batch has no rows", column.Name)
			}
		}
		if batch.Rows() == 0 {
			continue
		}
		if err := visit(batch); err != nil {
			return err
		}
		count++
	}
	if count == 0 {
		return errors.New("the data has no rows")
	}
	return nil
}

// Targets returns the columns that are marked as targets or, if none is, the one named "y".
func Targets(batch data.Batch) []data.Column {
	marked := slices.ContainsFunc(batch.Columns, func(c data.Column) bool { return c.Target })
	return slices.DeleteFunc(slices.Clone(batch.Columns), func(c data.Column) bool { return !c.Target && (marked || c.Name != "y") })
}

// Features returns the columns that hold neither targets nor weights.
func Features(batch data.Batch) []data.Column {
	targets := Names(Targets(batch))
	return slices.DeleteFunc(slices.Clone(batch.Columns), func(c data.Column) bool {
		return slices.Contains(targets, c.Name) || c.Name == "sample_weight" || strings.HasSuffix(c.Name, "_sample_weight")
	})
}

// Names returns the names of columns.
func Names(columns []data.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// OnlyFeature visits the only feature of each batch. If that has no axis but the batch axis, it gets one.
func OnlyFeature(ctx context.Context, batches data.Dataset[data.Batch], visit func(*prim.Array) error) error {
	rows := 0
	return Batches(ctx, batches, func(batch data.Batch) error {
		features := Features(batch)
		if len(features) != 1 {
			return fmt.Errorf("needs one column besides targets and weights, but the data has %q; keras.Adapt picks the one for an input",
				Names(features))
		}
		err := Locate(visit(AtLeastMatrix((*prim.Array)(features[0].Values))), features[0].Name, rows)
		rows += batch.Rows()
		return err
	})
}

// AtLeastMatrix makes a vector a matrix of one column.
func AtLeastMatrix(a *prim.Array) *prim.Array {
	if len(a.Shape()) == 1 {
		return a.Reshaped(prim.Shape{a.Size(), 1})
	}
	return a
}

// valueError is a value that nothing can be learned from.
type valueError struct {
	row   int // within its batch
	value float64
	want  string
}

func (e *valueError) Error() string { return fmt.Sprintf("got %v, but needs %s", e.value, e.want) }

func badValue(a *prim.Array, index int, want string) error {
	return &valueError{row: index / a.Shape()[1:].Size(), value: a.Float64(index), want: want}
}

// Locate says which column an error is about and, if it is about a value, which row.
func Locate(err error, column string, rowsBefore int) error {
	if bad, ok := errors.AsType[*valueError](err); ok {
		return fmt.Errorf("column %q, row %d: %w", column, rowsBefore+bad.row+1, err)
	} else if err != nil {
		return fmt.Errorf("column %q: %w", column, err)
	}
	return nil
}

// eachNumber visits the finite elements of a. Any other is an error, unless it is NaN and skipNaN is set.
func eachNumber(a *prim.Array, skipNaN bool, visit func(index int, x float64)) error {
	if a.DType() == prim.String {
		return errors.New("holds text, but numbers are needed")
	}
	for i := range a.Size() {
		switch x := a.Float64(i); {
		case math.IsNaN(x) && skipNaN:
		case math.IsNaN(x) || math.IsInf(x, 0):
			return badValue(a, i, "a finite number")
		default:
			visit(i, x)
		}
	}
	return nil
}

// Strings returns the elements of a, which must be strings.
func Strings(a *prim.Array) ([]string, error) {
	if a.DType() != prim.String {
		return nil, fmt.Errorf("holds %v, but text is needed", a.DType())
	}
	return prim.Values[string](a), nil
}

// Integers returns the elements of a, which must be whole numbers. With skipNaN, NaN is left out.
func Integers(a *prim.Array, skipNaN bool) ([]int64, error) {
	if a.DType() == prim.Int64 {
		return prim.Values[int64](a), nil
	}
	var problem error
	integers := make([]int64, 0, a.Size())
	err := eachNumber(a, skipNaN, func(i int, x float64) {
		if problem == nil && (x != math.Trunc(x) || math.Abs(x) >= math.MaxInt64) {
			problem = badValue(a, i, "a whole number that fits int64")
		}
		integers = append(integers, int64(x))
	})
	if problem != nil {
		return nil, problem
	}
	return integers, err
}
