package run

import (
	"context"
	"fmt"
	"io"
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
	column, output string
	// width is the number of scores that the output has for a row.
	width int
	ofRow []int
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
				found.output = name
				return found
			}
		}
	}
	return nil
}

func readClasses(ctx context.Context, all rows, column string, output keras.Tensor) *classes {
	found := &classes{column: column, width: 1}
	if output.Rank() > 1 {
		found.width = output.Dim(-1)
	}
	for batch, err := range all.Batch(1024).Read(ctx, data.Pass{Borrow: true}) {
		// Whoever reads the rows to train meets an error again, and reports it.
		if err != nil || batch.Get(column) == nil || len(batch.Get(column).Shape()) > 2 {
			return nil
		}
		targets := numbers(batch.Get(column))
		if len(targets) == 0 {
			return nil
		}
		for target := range slices.Chunk(targets, len(targets)/batch.Rows()) {
			class, ok := classOf(target, found.width)
			if !ok {
				return nil
			}
			found.ofRow = append(found.ofRow, class)
		}
	}
	return found
}

// checkLabels refuses a label that the model has no score for, which training would meet only at its
// batch. Whether that is a fault depends on the loss, so the model is asked to evaluate the row.
func (d *document) checkLabels(ctx context.Context, j *job, key string, all rows) {
	keepsState := j.model.Inputs()[0].Dim(0) > 0
	if _, known := all.Len(); all.IsZero() || !known || keepsState {
		return
	}
	found := findClasses(ctx, all, j.model)
	if found == nil || len(found.ofRow) == 0 || found.width < 2 {
		return
	}
	for _, class := range []int{slices.Max(found.ofRow), slices.Min(found.ofRow)} {
		if class >= 0 && class < found.width {
			continue
		}
		row := all.Skip(slices.Index(found.ofRow, class)).Take(1).Batch(1)
		if _, err := j.model.Evaluate(ctx, row, keras.EvaluateOptions{Strategy: j.fit.Strategy, Progress: io.Discard}); err != nil {
			d.problemf(d.pos("data", key), "data.%s: column %q has the label %d, but the output %q has %d scores, for the classes 0 to %d",
				key, found.column, class, found.output, found.width, found.width-1)
			return
		}
	}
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
