package data

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// A pile copies rows into arrays that grow as needed. Setting rows to 0 empties it and keeps the arrays.
type pile struct {
	columns []Column // with room for more rows
	rows    int
}

// addRow adds one row. Arrays that it allocates have room for the given number.
func (p *pile) addRow(row []Column, room int) error { return p.add(row, 0, 1, room) }

func (p *pile) addBatch(batch Batch) error {
	rows, err := countRows(batch.Columns)
	if err != nil {
		return err
	}
	return p.add(batch.Columns, 1, rows, rows)
}

// add copies in some rows. The axes of their arrays from rowAxis on are those of a row.
func (p *pile) add(columns []Column, rowAxis, rows, room int) error {
	if err := p.match(columns, rowAxis); err != nil {
		if p.rows > 0 {
			return err
		}
		if err := checkColumns(columns); err != nil {
			return err
		}
		p.columns = mapColumns(columns, func(a *prim.Array) *prim.Array {
			return prim.NewArray(a.DType(), append(prim.Shape{room}, a.Shape()[rowAxis:]...))
		})
	}
	if capacity := p.capacity(); p.rows+rows > capacity {
		grown := resized(p.columns, max(p.rows+rows, 2*capacity), allocate)
		for i, c := range p.columns {
			copyAt(raw(grown[i].Values), 0, raw(c.Values))
		}
		p.columns = grown
	}
	for i, c := range p.columns {
		store := raw(c.Values)
		copyAt(store, p.rows*store.Shape()[1:].Size(), counterpart(columns, i, c.Name))
	}
	p.rows += rows
	return nil
}

func (p *pile) capacity() int { return Batch{Columns: p.columns}.Rows() }

// match checks that columns have the names, types and row shapes of those in the pile.
func (p *pile) match(columns []Column, rowAxis int) error {
	differ := func() error {
		if err := checkColumns(columns); err != nil {
			return err
		}
		return fmt.Errorf("it has the columns %q, but earlier rows have %q", names(columns), names(p.columns))
	}
	if len(columns) != len(p.columns) || len(columns) == 0 {
		return differ()
	}
	for i, c := range p.columns {
		values := counterpart(columns, i, c.Name)
		if values == nil {
			return differ()
		}
		got := prim.Type{DType: values.DType(), Shape: values.Shape()[rowAxis:]}
		want := prim.Type{DType: c.Values.DType(), Shape: raw(c.Values).Shape()[1:]}
		if !got.Equal(want) {
			return fmt.Errorf("column %q is %v, but in earlier rows it is %v", c.Name, got, want)
		}
	}
	return nil
}

// counterpart returns the values of the named column, which is most likely at position i.
func counterpart(columns []Column, i int, name string) *prim.Array {
	if columns[i].Name == name {
		return raw(columns[i].Values)
	}
	return raw(get(columns, name))
}

// copyAt copies all of from into to, from the given element of to on.
func copyAt(to *prim.Array, element int, from *prim.Array) {
	if to.DType() == prim.String {
		copy(prim.Values[string](to)[element:], prim.Values[string](from))
		return
	}
	copy(to.Bytes()[element*prim.Width(to.DType()):], from.Bytes())
}

// batch returns the rows so far, in the pile's own memory.
func (p *pile) batch() Batch {
	if p.rows == p.capacity() {
		return Batch{Columns: slices.Clip(p.columns)}
	}
	return Batch{Columns: mapColumns(p.columns, func(a *prim.Array) *prim.Array { return a.Rows(0, p.rows) })}
}
