package csv

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Writer writes comma-separated UTF-8, cell by cell. The first failure comes out of EndRow and Flush.
type Writer struct {
	out   *bufio.Writer
	row   []byte
	cells int
}

// NewWriter returns a buffered writer.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriter(w)} }

// next returns the row, ready for another cell.
func (w *Writer) next() []byte {
	if w.cells++; w.cells > 1 {
		return append(w.row, ',')
	}
	return w.row
}

// Text adds a cell of text. What a spreadsheet would run as a formula gets an apostrophe before it.
// A plain number, such as the class name -1, does not.
func (w *Writer) Text(text string) {
	if isFormula(text) {
		text = "'" + text
	}
	// Semicolons, tabs and bars are quoted too, since a reader may take them for the delimiter.
	if strings.ContainsAny(text, ",;|\t\"\r\n") || strings.TrimSpace(text) != text {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	w.row = append(w.next(), text...)
}

func isFormula(text string) bool {
	if strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\r") {
		return true
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace))
	isNumber := !strings.ContainsAny(text, " ,'") && ParseNumber([]byte(text), '.').Form != NotNumber
	return strings.ContainsRune("=+-@＝＋－＠", first) && !isNumber
}

// Float adds the shortest number that reads back as value.
func (w *Writer) Float(value float32) {
	w.row = strconv.AppendFloat(w.next(), float64(value), 'g', -1, 32)
}

// Int adds an integer.
func (w *Writer) Int(value int64) { w.row = strconv.AppendInt(w.next(), value, 10) }

// Bool adds true or false.
func (w *Writer) Bool(value bool) { w.row = strconv.AppendBool(w.next(), value) }

// EndRow ends the row.
func (w *Writer) EndRow() error {
	if len(w.row) == 0 {
		w.row = append(w.row, `""`...) // readers pass over a blank line
	}
	_, err := w.out.Write(append(w.row, '\n'))
	w.row, w.cells = w.row[:0], 0
	return err
}

// Flush writes out the rows that have been ended.
func (w *Writer) Flush() error { return w.out.Flush() }
