package results

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/prim"
)

// WriteCSV writes a header and then a line for each row. An array with several values a row takes
// several columns, as in y_0, y_1, or y_0_0, y_0_1 with two axes.
func WriteCSV(w io.Writer, columns []data.Column) error {
	var record []string
	var rows int
	widths := make([]int, len(columns))
	for i, c := range columns {
		shape := c.Values.Shape()
		if len(shape) == 0 || i > 0 && shape[0] != rows {
			return fmt.Errorf("the output %q, %v, does not have one row for each row of a table; write an .npz file", c.Name, c.Values)
		}
		headers := headersOf(asText(c.Name), shape[1:])
		record, rows, widths[i] = append(record, headers...), shape[0], len(headers)
	}
	out := csv.NewWriter(w)
	err := out.Write(record)
	for row := 0; row < rows && err == nil; row++ {
		record = record[:0]
		for i, c := range columns {
			for at := row * widths[i]; at < (row+1)*widths[i]; at++ {
				record = append(record, cell((*prim.Array)(c.Values), at))
			}
		}
		err = out.Write(record)
	}
	out.Flush()
	return out.Error()
}

func headersOf(name string, shape []int) []string {
	if len(shape) == 0 || len(shape) == 1 && shape[0] == 1 {
		return []string{name}
	}
	var headers []string
	for i := range shape[0] {
		headers = append(headers, headersOf(name+"_"+strconv.Itoa(i), shape[1:])...)
	}
	return headers
}

func cell(a *prim.Array, at int) string {
	switch a.DType() {
	case prim.Float32:
		return strconv.FormatFloat(float64(prim.Values[float32](a)[at]), 'g', -1, 32)
	case prim.Int32:
		return strconv.Itoa(int(prim.Values[int32](a)[at]))
	case prim.Int64:
		return strconv.FormatInt(prim.Values[int64](a)[at], 10)
	case prim.Uint8:
		return strconv.Itoa(int(prim.Values[uint8](a)[at]))
	case prim.Bool:
		return strconv.FormatBool(prim.Values[bool](a)[at])
	default:
		return asText(prim.Values[string](a)[at])
	}
}

// asText keeps a spreadsheet from taking text for a formula.
func asText(text string) string {
	if text != "" && strings.ContainsAny(text[:1], "=+-@\t\r") {
		return "'" + text
	}
	return text
}
