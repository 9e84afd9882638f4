// Package csv reads tables as people and spreadsheets save them, and writes tables that are safe to
// open in a spreadsheet.
//
// Unlike encoding/csv it finds the delimiter and the header, allows spaces around quoted cells, and
// allocates nothing for a record.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/argali-ml/argali/internal/format/text"
)

const (
	// MaxRecord is the most bytes that a record may have.
	MaxRecord = text.MaxLine
	// MaxCells is the most cells that a record may have.
	MaxCells = 1 << 20
)

// Lines is what records are read from, such as a *text.Lines.
type Lines interface {
	Next() ([]byte, error)
	Number() int
}

// Dialect says how a line divides into cells.
type Dialect struct {
	// Delimiter is an ASCII character. A space stands for any number of them.
	Delimiter byte
	// NoQuotes makes the double quote an ordinary character.
	NoQuotes bool
}

// Reader reads records. It drops the spaces around cells, and passes over rows with nothing in them.
type Reader struct {
	lines   Lines
	dialect Dialect
	cells   [][]byte
	line    int
	// joined holds the cells of a record with quotes, and ends says where each ends.
	joined []byte
	ends   []int
}

// NewReader returns a reader of the lines that are left.
func NewReader(lines Lines, dialect Dialect) *Reader { return &Reader{lines: lines, dialect: dialect} }

// Line returns the line on which a cell of the last record begins.
func (r *Reader) Line(cell int) int {
	line := r.line
	for _, before := range r.cells[:min(cell, len(r.cells))] {
		line += bytes.Count(before, []byte{'\n'})
	}
	return line
}

// Next returns the cells of the next record, which are valid until the next call, or io.EOF.
func (r *Reader) Next() ([][]byte, error) {
	for {
		line, err := r.lines.Next()
		if err != nil {
			return nil, err
		}
		r.line, r.cells = r.lines.Number(), r.cells[:0]
		quoted := !r.dialect.NoQuotes && bytes.IndexByte(line, '"') >= 0
		if quoted || r.dialect.Delimiter == ' ' || len(line) >= MaxCells {
			err = r.splitCarefully(line)
		} else {
			r.split(line)
		}
		if err != nil {
			return nil, err
		}
		// "" is how a table of one column writes a missing value.
		if quoted && len(r.cells) == 1 || hasValue(r.cells) {
			return r.cells, nil
		}
	}
}

func hasValue(cells [][]byte) bool {
	for _, cell := range cells {
		if len(cell) > 0 {
			return true
		}
	}
	return false
}

func (r *Reader) split(line []byte) {
	cells, delimiter, start := r.cells, r.dialect.Delimiter, 0
	for i, c := range line {
		if c == delimiter {
			cells = append(cells, Trim(line[start:i]))
			start = i + 1
		}
	}
	cells = append(cells, Trim(line[start:]))
	r.cells = cells
}

// Trim drops the white space around a cell.
func Trim(cell []byte) []byte {
	// As int8, the bytes of longer characters are negative.
	if len(cell) == 0 || int8(cell[0]) > ' ' && int8(cell[len(cell)-1]) > ' ' {
		return cell
	}
	return bytes.TrimSpace(cell)
}

func (r *Reader) splitCarefully(line []byte) error {
	r.joined, r.ends = r.joined[:0], r.ends[:0]
	for more := true; more; {
		if len(r.ends) == MaxCells {
			return fmt.Errorf("line %d: it has more than the limit of %d cells", r.line, MaxCells)
		}
		var err error
		if line = r.skipSpaces(line); !r.dialect.NoQuotes && len(line) > 0 && line[0] == '"' {
			if line, more, err = r.quotedCell(line[1:]); err != nil {
				return err
			}
		} else {
			var cell []byte
			cell, line, more = bytes.Cut(line, []byte{r.dialect.Delimiter})
			r.joined = append(r.joined, Trim(cell)...)
		}
		r.ends = append(r.ends, len(r.joined))
	}
	start := 0
	for _, end := range r.ends {
		r.cells = append(r.cells, r.joined[start:end])
		start = end
	}
	return nil
}

func (r *Reader) skipSpaces(line []byte) []byte {
	for len(line) > 0 && (line[0] == ' ' || line[0] == '\t' && r.dialect.Delimiter != '\t') {
		line = line[1:]
	}
	return line
}

// quotedCell reads a cell from after its opening quote, and returns what follows its delimiter.
func (r *Reader) quotedCell(line []byte) (rest []byte, more bool, err error) {
	const mend = "double each quote inside a quoted cell, or set the option no_quotes if quotes are plain text in this file"
	opened := r.lines.Number()
	fault := func(what string) error {
		return fmt.Errorf("line %d, column %d: %s; %s", opened, len(r.ends)+1, what, mend)
	}
	for {
		part, after, closed := bytes.Cut(line, []byte{'"'})
		if len(r.joined)+len(part) > MaxRecord {
			return nil, false, fault(fmt.Sprintf("a quote is not closed within the limit of %d MiB for a record", MaxRecord>>20))
		}
		r.joined = append(r.joined, part...)
		switch next := r.skipSpaces(after); {
		case !closed:
			r.joined = append(r.joined, '\n')
			if line, err = r.lines.Next(); errors.Is(err, io.EOF) {
				return nil, false, fault("a quote is never closed")
			} else if err != nil {
				return nil, false, err
			}
		case len(after) > 0 && after[0] == '"':
			r.joined, line = append(r.joined, '"'), after[1:]
		case len(next) == 0:
			return nil, false, nil
		case next[0] == r.dialect.Delimiter:
			return next[1:], true, nil
		case after[0] == r.dialect.Delimiter:
			return next, true, nil
		default:
			return nil, false, fault("text follows the closing quote")
		}
	}
}
