package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/internal/prim"
)

// A csvFile is one file of a table. Each may have a dialect and a column order of its own.
type csvFile struct {
	table  *csvTable
	path   string
	layout csv.Layout
	// at has the position of each of the table's columns.
	at []int
	// mark is the decimal mark, which is csv.NoMark until a cell needs one.
	mark atomic.Uint32
}

// open reads the header of a file. That of the first decides the table's columns.
func (t *csvTable) open(path string, hints csv.Hints, choice columnChoice) (*csvFile, error) {
	f := &csvFile{table: t, path: path}
	if mark := t.options.DecimalMark; mark != "" {
		f.mark.Store(uint32(mark[0]))
	}
	return f, readLines(t.options.FS, path, t.options.Encoding, func(lines *text.Lines) (err error) {
		if f.layout, err = csv.ReadLayout(lines, hints); err != nil {
			return err
		}
		h := newHeader(columnNames(f.layout.Names))
		f.layout.Names = f.layout.Names[:len(h.names)]
		if t.columns == nil {
			if t.columns, err = choice.columns(h); err != nil {
				return err
			}
		} else if first := t.files[0]; choice.listed() == nil && len(h.names) > len(first.layout.Names) {
			return fmt.Errorf("it has %d columns, but %s has %d; name those to read in the option select", len(h.names), first.path, len(first.layout.Names))
		}
		f.at, err = h.positions(t.columns)
		return err
	})
}

// columnNames drops the empty cells at the end of a header, and names the others by their position.
func columnNames(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	names := make([]string, len(cells))
	for i, cell := range cells {
		if names[i] = composed(cell); cell == "" {
			names[i] = "column_" + strconv.Itoa(i+1)
		}
	}
	return names
}

// eachRecord visits the rows of data, each of which has a cell for every column of the header.
func (f *csvFile) eachRecord(ctx context.Context, visit func(cells [][]byte, reader *csv.Reader) (more bool, err error)) error {
	options := &f.table.options
	return readLines(options.FS, f.path, options.Encoding, func(lines *text.Lines) error {
		for range f.layout.Skip {
			if _, err := lines.Next(); err != nil {
				return err
			}
		}
		reader := csv.NewReader(lines, f.layout.Dialect)
		for ctx.Err() == nil {
			cells, err := reader.Next()
			if err == nil && len(cells) != len(f.layout.Names) {
				err = f.checkWidth(cells, reader.Line(0))
			}
			if err != nil {
				return err
			}
			if options.SkipMissingTarget && f.lacksTarget(cells) {
				continue
			}
			if more, err := visit(cells, reader); err != nil || !more {
				return err
			}
		}
		return ctx.Err()
	})
}

// checkWidth lets a row have empty cells to spare.
func (f *csvFile) checkWidth(cells [][]byte, line int) error {
	width := len(f.layout.Names)
	mend := fmt.Sprintf("a cell with a %q in it needs quotes around it", f.layout.Delimiter)
	switch {
	case len(cells) < width && len(f.table.options.Names) > 0:
		mend = "if it is a title, pass over it with the option skip_rows"
	case len(cells) < width:
		mend = "a missing value needs an empty cell, and notes have no place in the table"
	case !slices.ContainsFunc(cells[width:], func(cell []byte) bool { return len(cell) > 0 }):
		return nil
	}
	return fmt.Errorf("line %d: the table has %d columns divided by %q, but this row has %d; %s", line, width, f.layout.Delimiter, len(cells), mend)
}

func (f *csvFile) lacksTarget(cells [][]byte) bool {
	for i := range f.table.columns {
		if c := &f.table.columns[i]; c.Target && f.table.missing.has(c.bare(cells[f.at[i]])) {
			return true
		}
	}
	return false
}

// survey adds the cells of the file to the tallies of their columns, and its rows to a count.
func (f *csvFile) survey(tallies []tally, rows *int) error {
	t := f.table
	var totals sighting
	endsInTotals := false
	err := f.eachRecord(context.Background(), func(cells [][]byte, reader *csv.Reader) (bool, error) {
		*rows++
		for i := range t.columns {
			at := func() place { return place{f.path, reader.Line(f.at[i])} }
			switch cell := t.columns[i].bare(cells[f.at[i]]); {
			case t.columns[i].stated:
			case t.missing.has(cell):
				tallies[i].missing.add(cell, at)
			default:
				tallies[i].add(cell, t.missing, at)
			}
		}
		if endsInTotals = isWord(cells[0], "total") || isWord(cells[0], "totals") || isWord(cells[0], "grand total"); endsInTotals {
			totals.add(cells[0], func() place { return place{f.path, reader.Line(0)} })
		}
		return true, nil
	})
	if first := slices.Index(f.at, 0); err == nil && endsInTotals && totals.count == 1 && first >= 0 && !t.columns[first].stated {
		return totals.errorf(&t.columns[first], "%s in the last row seems to begin a row of totals; remove the row or, if it is data, "+
			"state the column's type in the option types", totals.cell)
	}
	return err
}

// pack parses a record. With an error it returns the column at fault.
func (f *csvFile) pack(ctx context.Context, p *packer, cells [][]byte) (int, error) {
	columns, missing, mark := f.table.columns, f.table.missing, byte(f.mark.Load())
	p.begin(len(columns))
	for i, at := range f.at {
		c, cell := &columns[i], cells[at]
		bare := csv.Trim(cell)
		if len(c.strip) > 0 {
			bare = c.bare(cell)
			cell = bare
		}
		var value scalar
		var err error
		switch {
		case missing.has(bare):
			if value, err = c.absent(); c.DType == prim.String {
				value = 0 // a text that ends where it starts
			}
		case c.DType == prim.String:
			p.setText(i, cell)
			continue
		default:
			if value, err = c.parse(bare, mark); err != nil {
				value, err = f.reconsider(ctx, c, bare, err)
			}
		}
		if err != nil {
			return i, err
		}
		p.setScalar(i, value)
	}
	return 0, nil
}

// reconsider reads a cell that did not parse at once, or says what is wrong with it.
func (f *csvFile) reconsider(ctx context.Context, c *textColumn, cell []byte, cause error) (scalar, error) {
	if f.table.missing.hasInAnyCase(cell) {
		return c.absent()
	}
	if !errors.Is(cause, errNotNumber) || csv.ParseEither(cell).Form == csv.NotNumber {
		return 0, c.refusal(cell, cause)
	}
	mark, err := f.decimalMark(ctx, cell)
	if err != nil {
		return 0, err
	}
	if csv.ParseNumber(cell, mark).Form == csv.NotNumber {
		return 0, fmt.Errorf("%.40q is not a number with this file's decimal mark %q, which the option decimal_mark can state; %s", cell, mark, c.asText())
	}
	value, err := c.parse(cell, mark)
	if err != nil {
		return 0, c.refusal(cell, err)
	}
	return value, nil
}

// decimalMark returns the file's mark, for the first cell that needs one. It reads ahead as far as
// the first number that only one mark explains, which 1,234 is not.
func (f *csvFile) decimalMark(ctx context.Context, first []byte) (byte, error) {
	if mark := byte(f.mark.Load()); mark != csv.NoMark {
		return mark, nil
	}
	var mark byte
	var commas bool
	err := f.eachRecord(ctx, func(cells [][]byte, _ *csv.Reader) (bool, error) {
		for i := 0; i < len(f.at) && mark == csv.NoMark; i++ {
			c := &f.table.columns[i]
			if cell := c.bare(cells[f.at[i]]); c.DType != prim.String && !f.table.missing.has(cell) {
				mark = f.markShownBy(cell)
				commas = commas || bytes.IndexByte(cell, ',') >= 0
			}
		}
		return mark == csv.NoMark, nil
	})
	switch delimiter := f.layout.Delimiter; {
	case err != nil:
		return 0, fmt.Errorf("while looking ahead for the decimal mark: %w", err)
	case mark == ',' && delimiter == ',':
		return 0, fmt.Errorf(`%.40q seems to be written with decimal commas, though commas also divide the cells; if so, set the option `+
			`decimal_mark to ",", and if it is text, state that in the option types`, first)
	case mark == csv.NoMark && (commas || delimiter == ';'):
		return 0, fmt.Errorf(`%.40q may have a decimal mark or a thousands separator, and no other number in the file shows which; `+
			`set the option decimal_mark to "." or ","`, first)
	case mark == csv.NoMark:
		mark = '.'
	}
	f.mark.Store(uint32(mark))
	return mark, nil
}

// markShownBy returns the only decimal mark under which a cell is a number, or csv.NoMark.
func (f *csvFile) markShownBy(cell []byte) byte {
	withPoint, withComma := csv.ParseNumber(cell, '.').Form, csv.ParseNumber(cell, ',').Form
	switch {
	case withPoint == csv.NotNumber && withComma != csv.NotNumber:
		return ','
	case withPoint != csv.NotNumber && withComma == csv.NotNumber, withPoint == csv.Decimal && withComma != csv.Decimal && f.layout.Delimiter == ',':
		return '.'
	}
	return csv.NoMark
}
