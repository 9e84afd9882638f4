package objective

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

// tally is the running sums of one entry of the logs. It is nil until it has been traced.
type tally []*runningSum

// runningSum adds up tensors without the loss that a float32 total suffers once it dwarfs its terms.
// Whole numbers go into an int64, and floats are summed by Kahan's method. One trace may bring the
// one kind and another the other, so each variable is made when it is first needed.
type runningSum struct {
	shape                []int
	whole, total, excess *engine.Variable
}

// add adds each term to its total.
func (t *tally) add(c *engine.Call, name string, terms ...engine.Tensor) error {
	for _, term := range terms {
		if _, err := internals.Node(term); err != nil {
			return err
		}
		if slices.ContainsFunc(term.Shape(), func(n int) bool { return n < 0 }) {
			return fmt.Errorf("totals must be of known shape, but one is %v", term)
		}
	}
	if *t == nil {
		for _, term := range terms {
			*t = append(*t, &runningSum{shape: term.Shape()})
		}
	}
	if !slices.EqualFunc(*t, terms, func(s *runningSum, term engine.Tensor) bool { return slices.Equal(s.shape, term.Shape()) }) {
		return fmt.Errorf("the totals %v differ in shape from those of earlier batches", terms)
	}
	for i, term := range terms {
		if err := (*t)[i].add(c, name, ops.StopGradient(term)); err != nil {
			return err
		}
	}
	return nil
}

func (s *runningSum) add(c *engine.Call, name string, term engine.Tensor) error {
	_, err := internals.Declare(nil, func(b *engine.Build) error {
		declare := func(part string, dtype engine.DType) *engine.Variable {
			return b.AddWeight(engine.Weight{Name: name + "/" + part, Shape: s.shape, DType: dtype, Trainable: new(false)})
		}
		switch floats := term.DType() == engine.Float32; {
		case floats && s.total == nil:
			s.total, s.excess = declare("total", engine.Float32), declare("excess", engine.Float32)
		case !floats && s.whole == nil:
			s.whole = declare("count", engine.Int64)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if term.DType() != engine.Float32 {
		c.Assign(s.whole, ops.Add(c.Read(s.whole), ops.Cast(term, engine.Int64)))
		return nil
	}
	before := c.Read(s.total)
	term = ops.Subtract(term, c.Read(s.excess))
	after := ops.Add(before, term)
	c.Assign(s.total, after)
	// An infinite total would make the excess NaN, and then itself.
	c.Assign(s.excess, ops.Where(ops.Less(ops.Abs(after), math.Inf(1)), ops.Subtract(ops.Subtract(after, before), term), 0))
	return nil
}

func (s *runningSum) variables() []*engine.Variable {
	return slices.DeleteFunc([]*engine.Variable{s.whole, s.total, s.excess}, func(v *engine.Variable) bool { return v == nil })
}

func (t tally) read() ([][]float64, error) {
	totals := make([][]float64, len(t))
	for i, s := range t {
		for _, v := range s.variables() {
			storage, err := internals.Storage(v)
			if err != nil {
				return nil, err
			}
			if totals[i] == nil {
				totals[i] = make([]float64, storage.Size())
			}
			sign := 1.0
			if v == s.excess {
				sign = -1
			}
			for j := range totals[i] {
				totals[i][j] += sign * storage.Float64(j)
			}
		}
	}
	return totals, nil
}

func (t tally) reset() error {
	for _, s := range t {
		for _, v := range s.variables() {
			storage, err := internals.Storage(v)
			if err != nil {
				return err
			}
			clear(storage.Bytes())
			internals.Touch(v)
		}
	}
	return nil
}

// meanOf divides the first total by the second.
func meanOf(totals [][]float64) []float64 { return []float64{Ratio(totals[0][0], totals[1][0])} }

// Ratio returns a / b, and 0 if b is 0.
func Ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// tracker is the running mean of a scalar.
type tracker struct {
	name string
	sums tally
}

func (t *tracker) add(c *engine.Call, value, rows engine.Tensor) error {
	err := errors.Join(value.Err(), rows.Err())
	switch {
	case err != nil:
	case value.IsZero() || value.Rank() != 0:
		err = fmt.Errorf("needs a scalar, but got %v", value)
	default:
		err = t.sums.add(c, t.name, ops.Multiply(ops.Cast(value, engine.Float32), rows), rows)
	}
	if err != nil {
		return fmt.Errorf("tracking %q: %w", t.name, err)
	}
	return nil
}
