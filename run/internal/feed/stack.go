package feed

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// takesIntegers reports whether the only input has whole numbers that float32 would round, as ids are.
func (s *Signature) takesIntegers() bool {
	return len(s.Inputs) == 1 && (s.Inputs[0].Tensor.DType() == keras.Int32 || s.Inputs[0].Tensor.DType() == keras.Int64)
}

// Stack returns columns of single numbers side by side, in a type that loses nothing which the only input keeps.
func (s *Signature) Stack(columns []data.Column) (*keras.Array, error) {
	if s.takesIntegers() {
		return stack[int64](columns)
	}
	return stack[float32](columns)
}

func stack[T float32 | int64](columns []data.Column) (*keras.Array, error) {
	if len(columns) == 0 {
		return nil, errors.New("there is no column besides the target")
	}
	rows := columns[0].Values.Shape()[0]
	stacked := make([]T, rows*len(columns))
	for i, c := range columns {
		switch values := (*prim.Array)(c.Values); values.DType() {
		case keras.String:
			return nil, fmt.Errorf("column %q holds text, where numbers are needed; leave it out with the option drop, or name it in target", c.Name)
		case keras.Int64: // float64 would round it
			for row, value := range prim.Values[int64](values) {
				stacked[row*len(columns)+i] = T(value)
			}
		default:
			for row := range rows {
				stacked[row*len(columns)+i] = T(values.Float64(row))
			}
		}
	}
	return keras.NewArray(stacked, rows, len(columns))
}

// CheckComplete refuses a missing number. before is the number of rows that precede these.
func CheckComplete(columns []data.Column, before int) error {
	for _, c := range columns {
		values, _ := keras.Values[float32](c.Values)
		if at := slices.IndexFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) }); at >= 0 {
			return fmt.Errorf("column %q has no value in row %d of the data", c.Name, before+at+1)
		}
	}
	return nil
}

// CheckWhole refuses a number that an input of integers would change. before is as in CheckComplete.
func (s *Signature) CheckWhole(columns []data.Column, before int) error {
	if !s.takesIntegers() {
		return nil
	}
	in, limit := s.Inputs[0], 0x1p63
	if in.Tensor.DType() == keras.Int32 {
		limit = 0x1p31
	}
	for _, c := range columns {
		values := (*prim.Array)(c.Values)
		if values.DType() == keras.String || values.DType() == in.Tensor.DType() {
			continue
		}
		for row := range values.Size() {
			value := values.Float64(row)
			if value == math.Trunc(value) && value >= -limit && value < limit {
				continue
			}
			shown := strconv.FormatFloat(value, 'g', -1, 32)
			if values.DType() == keras.Int64 {
				shown = strconv.FormatInt(prim.Values[int64](values)[row], 10)
			}
			return fmt.Errorf("column %q has %s in row %d of the data, which the %v input %q cannot hold", c.Name, shown, before+row+1, in.Tensor.DType(), in.Name)
		}
	}
	return nil
}
