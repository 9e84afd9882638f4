package trees

import (
	"errors"
	"fmt"
	"math"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// Kind is how a column's values are compared.
type Kind uint8

// The kinds. The last two are categorical.
const (
	Number Kind = iota
	Text
	Integer
)

// MissingInteger stands for no value in a column of integer categories, as in a FeatureSpace.
const MissingInteger = -1

// Column is a column of the data that trees split on. Each element of a row's vector is a feature.
type Column struct {
	Name  string
	Kind  Kind
	Width int
	// Texts or Integers are the categories, by their bins. Any other value counts as missing.
	Texts    []string
	Integers []int64
}

func (c *Column) categories() int { return len(c.Texts) + len(c.Integers) }

// Matrix has the features of some rows: numbers, the bins of categories, and NaN for what is missing.
type Matrix struct {
	Rows, Features int
	Values         []float32
}

func (m Matrix) row(i int) []float32 { return m.Values[i*m.Features:][:m.Features] }

// Survey describes a column of the training rows. It keeps the most frequent categories, and at most so many.
func Survey(column data.Column, categorical bool, most int) (Column, error) {
	values := adapt.AtLeastMatrix((*prim.Array)(column.Values))
	if len(values.Shape()) != 2 || values.Shape()[1] == 0 {
		return Column{}, fmt.Errorf("column %q has shape %v, but a feature is a value or a vector; exclude it", column.Name, values.Shape().With(0, prim.Unknown))
	}
	c := Column{Name: column.Name, Width: values.Shape()[1]}
	switch {
	case values.DType() == prim.String:
		var counter adapt.Counter[string]
		counter.Add(prim.Values[string](values))
		ranked := counter.Ranked("", "[UNK]") // no StringLookup could hold the second
		c.Kind, c.Texts = Text, ranked[:min(len(ranked), most)]
	case categorical:
		integers, err := adapt.Integers(values, true)
		if err != nil {
			return c, adapt.Locate(err, c.Name, 0)
		}
		var counter adapt.Counter[int64]
		counter.Add(integers)
		ranked := counter.Ranked(MissingInteger)
		c.Kind, c.Integers = Integer, ranked[:min(len(ranked), most)]
	}
	return c, nil
}

// Encoder turns batches into features. It may serve several goroutines.
type Encoder struct {
	columns  []Column
	texts    []map[string]float32
	integers []map[int64]float32
	offsets  []int
	features int
}

// NewEncoder returns the encoder for some columns.
func NewEncoder(columns []Column) *Encoder {
	e := &Encoder{columns: columns}
	for _, c := range columns {
		e.texts, e.integers = append(e.texts, binsOf(c.Texts)), append(e.integers, binsOf(c.Integers))
		e.offsets, e.features = append(e.offsets, e.features), e.features+c.Width
	}
	return e
}

func binsOf[T comparable](categories []T) map[T]float32 {
	bins := make(map[T]float32, len(categories))
	for bin, category := range categories {
		bins[category] = float32(bin)
	}
	return bins
}

// Encode returns the features of a batch.
func (e *Encoder) Encode(pool *parallel.Pool, batch data.Batch) (Matrix, error) {
	x := Matrix{Rows: batch.Rows(), Features: e.features}
	arrays, problems := make([]*prim.Array, len(e.columns)), make([]error, len(e.columns))
	for i := range e.columns {
		arrays[i], problems[i] = e.columns[i].find(batch)
	}
	if err := errors.Join(problems...); err != nil {
		return x, err
	}
	x.Values = make([]float32, x.Rows*x.Features)
	const rowsAtOnce = 2048
	pool.Run((x.Rows+rowsAtOnce-1)/rowsAtOnce, func(_, task int) {
		for column, values := range arrays {
			width, read := e.columns[column].Width, e.reader(column, values)
			for row := task * rowsAtOnce; row < min((task+1)*rowsAtOnce, x.Rows); row++ {
				into := x.row(row)[e.offsets[column]:][:width]
				for i := range into {
					into[i] = read(row*width + i)
				}
			}
		}
	})
	return x, nil
}

func (c *Column) find(batch data.Batch) (*prim.Array, error) {
	values := (*prim.Array)(batch.Get(c.Name))
	if values == nil {
		return nil, fmt.Errorf("the data has no column %q%s", c.Name, codec.Suggest(c.Name, adapt.Names(batch.Columns)))
	}
	switch shape := adapt.AtLeastMatrix(values).Shape(); {
	case len(shape) != 2 || shape[0] != batch.Rows() || shape[1] != c.Width:
		return nil, fmt.Errorf("column %q has shape %v, but %d rows of %d values are needed", c.Name, values.Shape(), batch.Rows(), c.Width)
	case c.Kind == Text && values.DType() != prim.String:
		return nil, fmt.Errorf("column %q holds %v, but the trees were trained on text", c.Name, values.DType())
	case c.Kind != Text && values.DType() == prim.String:
		return nil, fmt.Errorf("column %q holds text, but the trees were trained on numbers", c.Name)
	}
	return values, nil
}

// reader returns the feature for each element of a column.
func (e *Encoder) reader(column int, values *prim.Array) func(element int) float32 {
	switch kind := e.columns[column].Kind; {
	case kind == Text:
		texts := prim.Values[string](values)
		return func(i int) float32 { return binOrMissing(e.texts[column], texts[i]) }
	case kind == Integer && values.DType() == prim.Int64:
		integers := prim.Values[int64](values)
		return func(i int) float32 { return binOrMissing(e.integers[column], integers[i]) }
	case kind == Integer:
		return func(i int) float32 {
			if value := values.Float64(i); math.Abs(value) < math.MaxInt64 {
				return binOrMissing(e.integers[column], int64(value))
			}
			return missing
		}
	case values.DType() == prim.Float32:
		floats := values.Floats()
		return func(i int) float32 { return floats[i] }
	}
	return func(i int) float32 { return float32(values.Float64(i)) }
}

var missing = float32(math.NaN())

func binOrMissing[T comparable](bins map[T]float32, category T) float32 {
	if bin, known := bins[category]; known {
		return bin
	}
	return missing
}
