package data

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Column is a named array. A model binds columns to its inputs and outputs by name: "x" stands for
// its only input, "y" for its only output, and "sample_weight" for the weights of the rows.
type Column struct {
	Name string
	// Target marks what is to be predicted, such as a field tagged `keras:"churn,target"`.
	Target bool
	Values *engine.Array

	_ struct{}
}

const (
	inputName  = "x"
	targetName = "y"
)

// named returns a column that is a target if its name says so.
func named(name string, values *engine.Array) Column {
	return Column{Name: name, Target: name == targetName, Values: values}
}

// Batch is some rows of a dataset. The first axis of every column counts the same rows.
type Batch struct {
	Columns []Column

	_ struct{}
}

// Rows returns the number of rows.
func (b Batch) Rows() int {
	if len(b.Columns) == 0 || b.Columns[0].Values == nil {
		return 0
	}
	if shape := raw(b.Columns[0].Values).Shape(); len(shape) > 0 {
		return shape[0]
	}
	return 0
}

// Get returns the values of the named column, or nil if there is none.
func (b Batch) Get(name string) *engine.Array { return get(b.Columns, name) }

// With returns a batch in which the named column, replaced or added, has these values.
func (b Batch) With(name string, values *engine.Array) Batch {
	return Batch{Columns: with(b.Columns, name, values)}
}

// Example is one row of named arrays. They have no axis for rows: a label is a scalar.
type Example struct {
	Columns []Column

	_ struct{}
}

// Get returns the values of the named column, or nil if there is none.
func (e Example) Get(name string) *engine.Array { return get(e.Columns, name) }

// With returns an example in which the named column, replaced or added, has these values.
func (e Example) With(name string, values *engine.Array) Example {
	return Example{Columns: with(e.Columns, name, values)}
}

func raw(a *engine.Array) *prim.Array { return (*prim.Array)(a) }

func find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
}

func get(columns []Column, name string) *engine.Array {
	if i := find(columns, name); i >= 0 {
		return columns[i].Values
	}
	return nil
}

func with(columns []Column, name string, values *engine.Array) []Column {
	i := find(columns, name)
	if i < 0 {
		return append(slices.Clip(columns), named(name, values))
	}
	columns = slices.Clone(columns)
	columns[i].Values = values
	return columns
}

func names(columns []Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name
	}
	return list
}

// mapColumns returns the same columns with other values.
func mapColumns(columns []Column, change func(*prim.Array) *prim.Array) []Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		columns[i].Values = (*engine.Array)(change(raw(c.Values)))
	}
	return columns
}

// checkColumns requires at least one column, and of each a name of its own and values.
func checkColumns(columns []Column) error {
	if len(columns) == 0 {
		return errors.New("there are no columns")
	}
	for i, c := range columns {
		switch {
		case c.Name == "":
			return fmt.Errorf("column %d has no name", i)
		case raw(c.Values).Missing():
			return fmt.Errorf("column %q has no values", c.Name)
		case prim.IsBitPattern(c.Values.DType()):
			return fmt.Errorf("column %q holds %v, which a dataset cannot; give it as int64", c.Name, c.Values.DType())
		case find(columns, c.Name) != i:
			return fmt.Errorf("two columns are named %q", c.Name)
		}
	}
	return nil
}

// countRows checks that columns make up a table, and returns its length.
func countRows(columns []Column) (int, error) {
	if err := checkColumns(columns); err != nil {
		return 0, err
	}
	rows := Batch{Columns: columns}.Rows()
	for _, c := range columns {
		switch shape := raw(c.Values).Shape(); {
		case len(shape) == 0:
			return 0, fmt.Errorf("column %q is a scalar, and has no rows", c.Name)
		case shape[0] != rows:
			return 0, fmt.Errorf("column %q has %d rows, but %q has %d", c.Name, shape[0], columns[0].Name, rows)
		}
	}
	return rows, nil
}
