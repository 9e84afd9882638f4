package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Hints are what is known of a file before it is read.
type Hints struct {
	// Dialect's Delimiter may be 0, for unknown.
	Dialect
	// SkipRows is the number of lines to pass over first.
	SkipRows int
	// Names stand in for a header. A first row that repeats them is passed over.
	Names []string
	// Known reports whether a name is expected in the header.
	Known func(name string) bool
}

// Layout says where and how a file holds its table.
type Layout struct {
	Dialect
	// Names has an entry for each column, which is empty where the header is.
	Names []string
	// Skip is the number of lines above the first row of data.
	Skip int
}

// The layout is judged by this much of a file.
const sampleLines, sampleBytes = 200, 1 << 20

// ReadLayout finds the delimiter and the header from the first lines of a file.
func ReadLayout(lines Lines, hints Hints) (Layout, error) {
	top, err := readSample(lines, hints.SkipRows)
	if err != nil {
		return Layout{}, err
	}
	// Among equals the first wins: a comma in every row may well be a decimal mark.
	delimiters := []byte{'\t', ';', ',', '|'}
	if stated, ok := top.cutSepLine(); ok {
		delimiters = []byte{stated}
	}
	if hints.Delimiter != 0 {
		delimiters = []byte{hints.Delimiter}
	}
	var best *trial
	for _, delimiter := range delimiters {
		if t := try(top, Dialect{delimiter, hints.NoQuotes}, hints); best == nil || t.beats(best) {
			best = t
		}
	}
	if len(hints.Names) > 0 {
		return best.withNames(hints.Names, top.skipped), nil
	}
	header, err := best.header()
	if err != nil {
		return Layout{}, err
	}
	return Layout{Dialect: best.dialect, Names: header.cells, Skip: header.lastLine}, nil
}

// A sample is some lines that can be read again: a copy of it reads on from where it was made.
type sample struct {
	lines [][]byte
	// skipped is the number of lines before them.
	skipped int
}

func (s *sample) Number() int { return s.skipped }

func (s *sample) Next() ([]byte, error) {
	if len(s.lines) == 0 {
		return nil, io.EOF
	}
	line := s.lines[0]
	s.lines, s.skipped = s.lines[1:], s.skipped+1
	return line, nil
}

func readSample(lines Lines, skip int) (sample, error) {
	var s sample
	for size := 0; len(s.lines) < sampleLines && (size < sampleBytes || len(s.lines) < 3); {
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			return s, nil
		case err != nil:
			return s, err
		case lines.Number() <= skip || len(s.lines) == 0 && len(Trim(line)) == 0:
			s.skipped++
		default:
			s.lines, size = append(s.lines, bytes.Clone(line)), size+len(line)
		}
	}
	return s, nil
}

// cutSepLine removes a first line such as sep=; by which Excel is told the delimiter.
func (s *sample) cutSepLine() (delimiter byte, ok bool) {
	if len(s.lines) == 0 {
		return 0, false
	}
	rest, found := bytes.CutPrefix(bytes.ToLower(bytes.Trim(s.lines[0], `" `)), []byte("sep="))
	if !found || len(rest) == 0 || len(bytes.Trim(rest, string(rest[:1]))) > 0 {
		return 0, false
	}
	_, _ = s.Next()
	return rest[0], true
}

// A row is a record of the sample.
type row struct {
	cells          []string
	line, lastLine int
	afterBlank     bool
	// filled counts the cells that are not empty, and known those that are expected names.
	filled, known int
	err           error
}

func (r row) hasNumber() bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return ParseEither([]byte(cell)).Form != NotNumber })
}

// A trial is the sample as one dialect reads it.
type trial struct {
	dialect Dialect
	rows    []row
	// width is the commonest number of cells above one, and regular the number of rows that have it.
	width, regular int
	known          int
}

func try(lines sample, dialect Dialect, hints Hints) *trial {
	t := &trial{dialect: dialect, width: 1}
	reader := NewReader(&lines, dialect)
	widths := map[int]int{}
	for {
		before := lines.Number()
		cells, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		r := row{line: reader.Line(0), lastLine: lines.Number(), afterBlank: reader.Line(0) > before+1, err: err}
		for _, cell := range cells {
			name := string(Trim(cell))
			if r.cells = append(r.cells, name); name != "" {
				r.filled++
			}
			if hints.Known != nil && hints.Known(name) {
				r.known++
			}
		}
		t.rows, t.known = append(t.rows, r), max(t.known, r.known)
		if width := len(cells); width > 1 && width >= len(hints.Names) {
			if widths[width]++; widths[width] >= t.regular {
				t.width, t.regular = width, widths[width]
			}
		}
	}
	// A character in few rows is part of their text.
	if 3*t.regular < len(t.rows) && t.known < 2 || len(hints.Names) == 1 {
		t.width, t.regular = 1, 0
	}
	return t
}

func (t *trial) beats(other *trial) bool {
	if t.known != other.known {
		return t.known > other.known
	}
	return t.regular > other.regular || other.regular == 0 && t.dialect.Delimiter == ','
}

func (t *trial) withNames(names []string, skip int) Layout {
	if len(t.rows) > 0 && slices.EqualFunc(t.rows[0].cells, names, strings.EqualFold) {
		skip = t.rows[0].lastLine
	}
	return Layout{Dialect: t.dialect, Names: names, Skip: skip}
}

// firstFull returns the first row that could name all columns that have values, or 0, and the number
// of those columns. The first column may lack a name, as an index does.
func (t *trial) firstFull() (first, columns int) {
	var used []int
	for column := range t.width {
		if slices.ContainsFunc(t.rows, func(r row) bool { return len(r.cells) == t.width && r.cells[column] != "" }) {
			used = append(used, column)
		}
	}
	first = slices.IndexFunc(t.rows, func(r row) bool {
		return !slices.ContainsFunc(used, func(column int) bool {
			return column >= len(r.cells) || column > 0 && r.cells[column] == ""
		})
	})
	return max(first, 0), len(used)
}

// header picks the header from among titles and data. It passes over no row that could be data.
func (t *trial) header() (row, error) {
	if len(t.rows) == 0 {
		return row{}, errors.New("the file is empty")
	}
	full, columns := t.firstFull()
	chosen := 0
	for i, r := range t.rows {
		best := t.rows[chosen]
		if (i <= full || r.afterBlank) && r.known > best.known || i == full && r.known > 0 && r.known == best.known && r.filled > best.filled {
			chosen = i
		}
	}
	if t.rows[chosen].known == 0 && !t.rows[full].hasNumber() {
		wide := func(r row) bool { return 2*r.filled > columns || 2*r.filled == columns && columns == 2 }
		if t.rows[full].afterBlank || !slices.ContainsFunc(t.rows[:full], wide) {
			chosen = full
		}
	}
	for _, r := range t.rows[:chosen+1] {
		if r.err != nil {
			return row{}, r.err
		}
	}
	switch header := t.rows[chosen]; {
	case header.known > 0:
		return header, nil
	case header.hasNumber():
		return row{}, fmt.Errorf("line %d holds numbers, so it seems to be data and not a header; give the columns' names in the option names, "+
			"pass over titles with skip_rows, or, if it is the header, mention one of its columns in types", header.line)
	case 2*len(header.cells) <= t.width:
		return row{}, fmt.Errorf("line %d has %d of the %d cells of the rows below, so it is not clear where the table begins; pass over titles with the "+
			"option skip_rows, give names if there is no header, or state the delimiter", header.line, len(header.cells), t.width)
	default:
		return header, nil
	}
}
