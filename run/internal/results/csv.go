package results

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/prim"
)

// WriteCSV writes a header and then a line for each row. An array with several values a row takes
// several columns, as in y_0, y_1, or y_0_0, y_0_1 with two axes.
func WriteCSV(w io.Writer, columns []data.Column) error {
	var header []string
	var rows int
	widths := make([]int, len(columns))
	for i, c := range columns {
		shape := c.Values.Shape()
		if len(shape) == 0 || i > 0 && shape[0] != rows {
			return fmt.Errorf("the output %q, %v, does not have one row for each row of a table; write an .npz file", c.Name, c.Values)
		}
		headers := headersOf(c.Name, shape[1:])
		header, rows, widths[i] = append(header, headers...), shape[0], len(headers)
	}
	out := csv.NewWriter(w)
	for _, name := range header {
		out.Text(name)
	}
	err := out.EndRow()
	for row := 0; row < rows && err == nil; row++ {
		for i, c := range columns {
			for at := row * widths[i]; at < (row+1)*widths[i]; at++ {
				writeCell(out, (*prim.Array)(c.Values), at)
			}
		}
		err = out.EndRow()
	}
	return cmp.Or(err, out.Flush())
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

func writeCell(out *csv.Writer, a *prim.Array, at int) {
	switch a.DType() {
	case prim.Float32:
		out.Float(prim.Values[float32](a)[at])
	case prim.Int64:
		out.Int(prim.Values[int64](a)[at])
	case prim.Bool:
		out.Bool(prim.Values[bool](a)[at])
	case prim.String:
		out.Text(prim.Values[string](a)[at])
	default:
		out.Int(int64(a.Float64(at)))
	}
}
