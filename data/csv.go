package data

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/csv"
)

// CSVOptions are the options of [CSV]. Messages spell them as run files do: skip_rows is SkipRows.
type CSVOptions struct {
	// FS is where paths are looked up. Nil means the operating system's files.
	FS fs.FS

	// Target is the column to be predicted. It, Select, Drop and Types are for [Example] rows.
	Target string
	// Select lists the only columns to read besides the target. Drop lists those to leave out.
	Select, Drop []string
	// Types states the types of columns, which are otherwise inferred.
	Types map[string]engine.DType
	// SkipMissingTarget leaves out the rows whose target is missing, which are otherwise an error.
	SkipMissingTarget bool

	// Names are the names of all columns, for a file with no header.
	Names []string
	// SkipRows is the number of lines to pass over at the top of each file.
	SkipRows int
	// Delimiter is one character. Empty means whichever of comma, semicolon, tab and bar the file has.
	Delimiter string
	// NoQuotes reads the double quote as an ordinary character, as some TSV files need.
	NoQuotes bool
	// Encoding is as in [TextOptions].
	Encoding string

	// DecimalMark is "." or ",". Empty means the one that the numbers in the file show.
	DecimalMark string
	// Missing lists the cells that stand for no value, as an empty one always does. Nil means NA, N/A,
	// n/a, #N/A, ?, NaN, nan, NULL and null.
	Missing []string
	// Strip gives, for a column, a text to remove from the end or else the start of its cells: a unit,
	// a currency sign, or a full stop after a label.
	Strip map[string]string

	_ [0]func()
}

// CSV returns the rows of a table in a text file, or in all that match a pattern as in [ListFiles].
// The files may be gzipped. They are streamed again in each pass, so memory does not grow with them.
//
// If T is a struct, or a pointer to one, each field tagged `keras:"name"` or `keras:"name,target"`
// gets the column of that name, in any letter case. A missing value leaves a pointer nil and a string
// empty, and is an error for other fields.
//
// If T is [Example], CSV reads the files once to infer the types that the options do not state:
// numbers are float32, with NaN for missing, and text is string, with "" for missing. Integers that
// float32 would round are int64, digits with leading zeros stay text, and true and false are bool. Text
// among numbers is an error that names its file, line and column. [Dataset.Schema] gives the result.
//
// The encoding, the delimiter, the decimal mark and titles above the header are recognized, and where
// they are unclear an error names the option to set. A row may have up to 64 MiB and 1,048,576 cells.
func CSV[T any](pattern string, options CSVOptions) Dataset[T] {
	choice, err := chooseFor[T](columnChoice{
		target: options.Target, keep: options.Select, drop: options.Drop, types: options.Types, strip: options.Strip})
	if err == nil {
		err = options.check(choice)
	}
	if err != nil {
		return failed[T](fmt.Errorf("data: CSV: %w", err))
	}
	table, err := openCSV(pattern, options, choice)
	if err != nil {
		return failed[T](err)
	}
	return fromPacked[T](packedFiles(table.length, table.read), table.columns)
}

func (o CSVOptions) check(choice columnChoice) error {
	isDelimiter := func(r rune) bool {
		return r == '\t' || r == ' ' || r <= unicode.MaxASCII && (unicode.IsPunct(r) || unicode.IsSymbol(r)) && r != '"' || r == '\x01' || r == '\x1f'
	}
	switch {
	case len(o.Delimiter) > 1 || o.Delimiter != "" && !strings.ContainsFunc(o.Delimiter, isDelimiter):
		return fmt.Errorf(`the delimiter must be one ASCII sign other than the quote, such as ";" or a tab, not %q`, o.Delimiter)
	case o.DecimalMark != "" && o.DecimalMark != "." && o.DecimalMark != ",":
		return fmt.Errorf(`decimal_mark must be "." or ",", not %q`, o.DecimalMark)
	case o.SkipRows < 0:
		return fmt.Errorf("skip_rows must be 0 or more, not %d", o.SkipRows)
	case slices.Contains(o.Names, ""):
		return errors.New("one of names is empty")
	}
	for _, f := range choice.fields {
		if len(f.field.layout.shape) > 0 {
			return fmt.Errorf("a cell holds one value, but the field for %q is a %v", f.Name, f.fieldType)
		}
	}
	return choice.checkSkipping(o.SkipMissingTarget)
}

// A csvTable is the files of a CSV source, with the columns that are wanted from them.
type csvTable struct {
	pattern string
	options CSVOptions
	missing *missingWords
	files   []*csvFile
	columns []textColumn
	length  int
}

func openCSV(pattern string, options CSVOptions, choice columnChoice) (*csvTable, error) {
	paths, err := matchFiles(options.FS, pattern)
	if err != nil {
		return nil, err
	}
	t := &csvTable{pattern: pattern, options: options, missing: newMissingWords(options.Missing), length: unknownLength}
	hints := csv.Hints{SkipRows: options.SkipRows, Names: options.Names, Known: choice.mentions()}
	if hints.NoQuotes = options.NoQuotes; options.Delimiter != "" {
		hints.Delimiter = options.Delimiter[0]
	}
	for _, path := range paths {
		file, err := t.open(path, hints, choice)
		if err != nil {
			return nil, err
		}
		t.files = append(t.files, file)
	}
	if slices.ContainsFunc(t.columns, func(c textColumn) bool { return !c.stated }) {
		return t, t.infer()
	}
	return t, nil
}

// infer reads all rows, to count them and to settle the types that are not stated.
func (t *csvTable) infer() error {
	tallies := make([]tally, len(t.columns))
	for i, c := range t.columns {
		if c.Target {
			tallies[i].classes = map[string]string{}
		}
	}
	t.length = 0
	for _, file := range t.files {
		if err := file.survey(tallies, &t.length); err != nil {
			return err
		}
	}
	if t.length == 0 {
		return fmt.Errorf("%s: it has no rows below its header", t.pattern)
	}
	for i := range t.columns {
		if c := &t.columns[i]; !c.stated {
			if err := tallies[i].settle(c); err != nil {
				return err
			}
		}
	}
	// A column with neither a name nor a value is a margin.
	for i := len(t.columns) - 1; i >= 0 && len(t.columns) > 1; i-- {
		if first := t.files[0]; !t.columns[i].stated && tallies[i].isEmpty() && first.layout.Names[first.at[i]] == "" {
			t.columns = slices.Delete(t.columns, i, i+1)
			for _, file := range t.files {
				file.at = slices.Delete(file.at, i, i+1)
			}
		}
	}
	return nil
}

func (t *csvTable) read(ctx context.Context, pass Pass, yield func(int, packedRow) bool) error {
	var p packer
	id, more := 0, true
	for _, file := range dealt(pass.hand, t.files) {
		err := file.eachRecord(ctx, func(cells [][]byte, reader *csv.Reader) (bool, error) {
			if id++; id <= pass.Skip {
				return true, nil
			}
			if column, err := file.pack(ctx, &p, cells); err != nil {
				return false, cellError(reader.Line(file.at[column]), t.columns[column].Name, err)
			}
			more = yield(id-1, p.end(t.columns))
			return more, nil
		})
		if err != nil || !more {
			return err
		}
	}
	if t.length != unknownLength && pass.hand.isAll() && id != t.length {
		return changedError(t.pattern, t.length)
	}
	return nil
}
