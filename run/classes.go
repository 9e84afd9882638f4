package run

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// classes is a target column that sorts rows into classes.
type classes struct {
	column string
	ofRow  []int
}

// findClasses returns the first target of the model that is classes, or nil.
func findClasses(ctx context.Context, all rows, model *keras.Model) *classes {
	if model == nil {
		return nil
	}
	outputs := model.Outputs()
	for i, name := range model.OutputNames() {
		columns := []string{name}
		if len(outputs) == 1 {
			columns = append(columns, "y")
		}
		for _, column := range columns {
			if found := readClasses(ctx, all, column, outputs[i]); found != nil {
				return found
			}
		}
	}
	return nil
}

func readClasses(ctx context.Context, all rows, column string, output keras.Tensor) *classes {
	width := 1
	if output.Rank() > 1 {
		width = output.Dim(-1)
	}
	found := &classes{column: column}
	for row, err := range all.Read(ctx, data.Pass{Borrow: true}) {
		// Whoever reads the rows to train meets an error again, and reports it.
		if err != nil || row.Get(column) == nil || len(row.Get(column).Shape()) > 1 {
			return nil
		}
		class, ok := classOf(numbers(row.Get(column)), width)
		if !ok {
			return nil
		}
		found.ofRow = append(found.ofRow, class)
	}
	return found
}

// classOf reads a target as 0 or 1, as the index of one of width scores, or as one-hot.
func classOf(target []float64, width int) (class int, ok bool) {
	if len(target) == 1 {
		label := target[0]
		return int(label), label == math.Trunc(label) && (width > 1 || label == 0 || label == 1)
	}
	class = slices.Index(target, 1)
	notZero := func(v float64) bool { return v != 0 }
	return class, class >= 0 && !slices.ContainsFunc(target[:class], notZero) && !slices.ContainsFunc(target[class+1:], notZero)
}

// absentFrom names the classes that only rows outside a range have, or returns "".
func (c *classes) absentFrom(from, to int) string {
	const shown = 8
	absent := map[int]bool{}
	for _, class := range c.ofRow {
		absent[class] = true
	}
	for _, class := range c.ofRow[from:to] {
		delete(absent, class)
	}
	var names []string
	for _, class := range slices.Sorted(maps.Keys(absent)) {
		names = append(names, fmt.Sprint(class))
	}
	switch n := len(names); {
	case n == 0:
		return ""
	case n == 1:
		return "class " + names[0]
	case n > shown:
		return fmt.Sprintf("classes %s and %d more", strings.Join(names[:shown], ", "), n-shown)
	}
	return "classes " + strings.Join(names, ", ")
}

// numbers returns the elements of an array, with 1 for true. Strings give none.
func numbers(values *keras.Array) []float64 {
	switch a := (*prim.Array)(values); a.DType() {
	case prim.Float32:
		return widened(prim.Values[float32](a))
	case prim.Int32:
		return widened(prim.Values[int32](a))
	case prim.Int64:
		return widened(prim.Values[int64](a))
	case prim.Uint8, prim.Bool:
		return widened(a.Bytes())
	default:
		return nil
	}
}

func widened[T float32 | int32 | int64 | uint8](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}
