package estimator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// read makes examples of a table, and a forest with no trees if there is none yet.
func (b *boosting) read(ctx context.Context, table data.Batch) (err error) {
	if table.Rows() == 0 {
		return errors.New("it has no rows")
	}
	columns, err := b.survey(table)
	if err != nil {
		return err
	}
	var h head
	if b.forest == nil {
		h, err = findHead(ctx, data.FromSlice([]data.Batch{table}), b.task)
	} else {
		h, err = headOf(b.forest), cmp.Or(b.checkTask(b.forest), checkSameColumns(columns, b.forest.Columns))
		columns = b.forest.Columns
	}
	if err != nil {
		return err
	}
	e := &b.examples
	if e.Targets, err = h.numbers(table); err != nil {
		return err
	}
	if e.Weights, err = rowWeights(table); err != nil {
		return err
	}
	if b.forest == nil {
		loss := trees.Softmax
		if b.task == regression {
			loss = trees.SquaredError
		} else if h.Units == 1 {
			loss = trees.Logistic
		}
		b.forest = &trees.Forest{Columns: columns, Target: h.Column, Classes: h.Classes, Loss: loss, Bias: trees.Bias(loss, h.Units, e)}
	}
	e.Features, err = trees.NewEncoder(columns).Encode(b.pool, table)
	return err
}

// survey describes the columns that the arguments choose.
func (b *boosting) survey(table data.Batch) ([]trees.Column, error) {
	features := adapt.Features(table)
	names := adapt.Names(features)
	for _, name := range slices.Concat(b.Exclude, b.Categorical) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("it has no column %q besides its targets and weights%s", name, codec.Suggest(name, names))
		}
		if slices.Contains(b.Exclude, name) && slices.Contains(b.Categorical, name) {
			return nil, fmt.Errorf("column %q is both categorical and excluded", name)
		}
	}
	features = slices.DeleteFunc(features, func(c data.Column) bool { return slices.Contains(b.Exclude, c.Name) })
	if len(features) == 0 {
		return nil, errors.New("it has no columns to take besides its targets and weights")
	}
	columns, problems := make([]trees.Column, len(features)), make([]error, len(features))
	b.pool.Run(len(features), func(_, i int) {
		c, err := trees.Survey(features[i], slices.Contains(b.Categorical, features[i].Name), b.MaxBins)
		if err == nil && b.forest == nil && c.Kind != trees.Number && len(c.Texts)+len(c.Integers) == 0 {
			err = fmt.Errorf("column %q has only missing values; exclude it", c.Name)
		}
		columns[i], problems[i] = c, err
	})
	return columns, errors.Join(problems...)
}

func checkSameColumns(now, before []trees.Column) error {
	for _, c := range now {
		if !slices.ContainsFunc(before, func(old trees.Column) bool { return old.Name == c.Name && old.Kind == c.Kind }) {
			return fmt.Errorf("column %q is new to the trees so far, or was of another kind; exclude it, or choose another folder", c.Name)
		}
	}
	for _, old := range before {
		if !slices.ContainsFunc(now, func(c trees.Column) bool { return old.Name == c.Name }) {
			return fmt.Errorf("the trees so far need column %q, which is absent or excluded", old.Name)
		}
	}
	return nil
}

// numbers returns the targets as trees take them: amounts, or the numbers of classes.
func (h *head) numbers(table data.Batch) ([]float32, error) {
	values, err := h.targets(table)
	switch {
	case err != nil:
		return nil, err
	case values.Shape()[1] != 1:
		return nil, fmt.Errorf("the target %q has %d values a row, but trees predict one", h.Column, values.Shape()[1])
	case (values.DType() == keras.String) != (h.Classes != nil):
		return nil, fmt.Errorf("the target %q holds %v, unlike that of the trees so far", h.Column, values.DType())
	}
	numbers, ids := make([]float32, values.Size()), map[string]float32{}
	for id, class := range h.Classes {
		ids[class] = float32(id)
	}
	for row := range numbers {
		if h.Classes != nil {
			class := prim.Values[string](values)[row]
			id, known := ids[class]
			if numbers[row] = id; !known {
				return nil, fmt.Errorf("column %q, row %d: the trees so far lack the class %.40q", h.Column, row+1, class)
			}
			continue
		}
		x := values.Float64(row)
		if isLabel := x == math.Trunc(x) && x >= 0 && x < float64(h.ClassCount); h.task() == classification && !isLabel {
			return nil, fmt.Errorf("column %q, row %d: got %v, but needs a class from 0 to %d", h.Column, row+1, x, h.ClassCount-1)
		} else if math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("column %q, row %d: got %v, but needs a finite number", h.Column, row+1, x)
		}
		numbers[row] = float32(x)
	}
	return numbers, nil
}

// rowWeights returns nil for a table without any.
func rowWeights(table data.Batch) ([]float32, error) {
	const name = "sample_weight"
	for _, c := range table.Columns {
		if strings.HasSuffix(c.Name, "_"+name) {
			return nil, fmt.Errorf("column %q weighs nothing: trees take the weights of the rows from %q", c.Name, name)
		}
	}
	values := (*prim.Array)(table.Get(name))
	if values == nil {
		return nil, nil
	}
	if values.DType() == keras.String || values.Size() != table.Rows() {
		return nil, fmt.Errorf("column %q is %v, but needs a number for each row", name, values.Type())
	}
	weights := make([]float32, values.Size())
	for row := range weights {
		x := values.Float64(row)
		if x < 0 || math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("column %q, row %d: got %v, but needs a finite number that is not negative", name, row+1, x)
		}
		weights[row] = float32(x)
	}
	if slices.Max(weights) == 0 {
		return nil, fmt.Errorf("column %q is 0 in all rows", name)
	}
	return weights, nil
}
