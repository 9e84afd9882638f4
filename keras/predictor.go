package keras

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// Predictor answers rows of type In with rows of type Out. It has its own copy of a model's weights and
// vocabularies and never changes, so any number of goroutines may use it, also while the model trains on.
// It runs on the processor, and needs no closing.
type Predictor[In, Out any] struct {
	arrays  *ArrayPredictor
	inputs  []wiring.Field // for each of the model's inputs
	answers []answerField
	desks   sync.Pool // of *desk[In, Out]
}

// desk is what one call works with. Its rows lie on the heap already, so reflection moves nothing there.
type desk[In, Out any] struct {
	*stage
	readers []wiring.FieldReader
	in      [1]In
	out     [1]Out
}

// NewPredictor returns a predictor for the model as it is now. It refuses a stateful model, and types that
// cannot suit the model.
//
// In is what [data.Dataset.Batch] takes: a struct whose fields have tags such as `keras:"age"` for the
// model's inputs, or for a model with one input a bare value, such as []float32, [28][28]uint8, a string or
// an *Array. A row has no batch axis. Targets and other spare fields are passed over.
//
// Out is alike. A tag names an output or its [Target]'s column, and "y" stands for the only output. A last
// axis of length 1 may be left out. A string gets the name of the likeliest class.
func NewPredictor[In, Out any](m *Model, o PredictorOptions) (*Predictor[In, Out], error) {
	arrays, err := NewArrayPredictor(m, o)
	if err != nil {
		return nil, err
	}
	inputs, inErr := arrays.bindInputs(reflect.TypeFor[In]())
	answers, outErr := arrays.bindAnswers(reflect.TypeFor[Out]())
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p := &Predictor[In, Out]{arrays: arrays, inputs: inputs, answers: answers}
	p.desks.New = func() any {
		d := &desk[In, Out]{stage: newStage(len(inputs))}
		for _, field := range inputs {
			d.readers = append(d.readers, field.NewReader())
		}
		return d
	}
	return p, nil
}

// bindInputs returns the field for each of the model's inputs.
func (p *ArrayPredictor) bindInputs(row reflect.Type) ([]wiring.Field, error) {
	fields, err := insideData.Fields(row)
	if err != nil {
		return nil, err
	}
	fields = slices.DeleteFunc(fields, func(f wiring.Field) bool { return f.Target })
	var columns []string
	for _, f := range fields {
		columns = append(columns, f.Column)
	}
	var bound []wiring.Field
	for _, in := range p.inputs {
		at := slices.Index(columns, in.Name)
		if at < 0 && len(p.inputs) == 1 {
			at = slices.Index(columns, onlyInput)
		}
		if at < 0 {
			err = errors.Join(err, in.refuse(AnyRow, "%v has no field with that tag%s", row, codec.Suggest(in.Name, columns)))
			continue
		}
		f := fields[at]
		_, fits := conformedShape(batchShapeOf(f), in.Shape)
		if !f.Ready && (!fits || (f.Type.DType == String) != (in.DType == String)) {
			err = errors.Join(err, in.refuse(AnyRow, "needs rows of %v of shape %v, which %v cannot hold", in.DType, prim.Shape(in.Shape[1:]), typeAt(row, f.Path)))
		}
		bound = append(bound, f)
	}
	return bound, err
}

// batchShapeOf returns what is known of the shape of a batch of a field's values.
func batchShapeOf(f wiring.Field) prim.Shape {
	shape := prim.Shape{None}
	for _, n := range f.Type.Shape {
		if n == 0 {
			n = None
		}
		shape = append(shape, n)
	}
	return shape
}

func typeAt(row reflect.Type, path []int) reflect.Type {
	for _, i := range path {
		if row.Kind() == reflect.Pointer {
			row = row.Elem()
		}
		row = row.Field(i).Type
	}
	return row
}

// Predict answers one row. What does not suit the model is an [*InputError].
func (p *Predictor[In, Out]) Predict(ctx context.Context, row In) (answer Out, err error) {
	if p == nil || p.arrays == nil {
		return answer, errNoPredictor
	}
	d := p.desks.Get().(*desk[In, Out])
	d.in[0] = row
	if err = p.answer(ctx, d, d.in[:], d.out[:]); err == nil {
		answer = d.out[0]
	}
	clear(d.in[:])
	clear(d.out[:])
	p.desks.Put(d)
	return answer, err
}

// PredictBatch answers any number of rows, faster than one by one. They must be alike in shape.
func (p *Predictor[In, Out]) PredictBatch(ctx context.Context, rows []In) ([]Out, error) {
	if p == nil || p.arrays == nil {
		return nil, errNoPredictor
	}
	d := p.desks.Get().(*desk[In, Out])
	defer p.desks.Put(d)
	answers := make([]Out, len(rows))
	if err := p.answer(ctx, d, rows, answers); err != nil {
		return nil, err
	}
	return answers, nil
}

func (p *Predictor[In, Out]) answer(ctx context.Context, d *desk[In, Out], rows []In, answers []Out) (err error) {
	defer guard.Recover(&err)
	fill := func(start, count int) error {
		for row := start; row < start+count; row++ {
			if err := d.takeRow(p.arrays.inputs, reflect.ValueOf(&rows[row]).Elem(), row, start, count); err != nil {
				return err
			}
		}
		return nil
	}
	return p.arrays.run(ctx, d.stage, len(rows), fill, func(start, count int, outputs []*prim.Array) error {
		for i := range p.answers {
			field := &p.answers[i]
			out, err := field.prepare(p.arrays, outputs[field.output], count)
			for row := 0; row < count && err == nil; row++ {
				err = field.set(reflect.ValueOf(&answers[start+row]).Elem(), out, row)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// takeRow puts a row on the stage, in the chunk of count rows from start.
func (d *desk[In, Out]) takeRow(inputs []Port, value reflect.Value, row, start, count int) error {
	for i, read := range d.readers {
		in := &inputs[i]
		values, err := read(value)
		if err != nil {
			return in.refuse(row, "%v", err)
		}
		if err := d.fit(in, count, values.DType(), values.Shape(), row); err != nil {
			return err
		}
		if row > 0 && !slices.Equal(d.shape[1:], d.feeds[i].Shape()[1:]) {
			return in.refuse(row, "has shape %v, but the rows before it have %v; pad them alike, or predict them apart", d.shape[1:], d.feeds[i].Shape()[1:])
		}
		if row == start {
			d.reserve(i, in.DType)
		}
		if size := values.Size(); copyElements(d.feeds[i], (row-start)*size, values, 0, size) < size {
			return in.refuseNumber(row)
		}
	}
	return nil
}
