package keras

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/prim"
)

// PredictOptions are the options of [Model.Predict].
type PredictOptions struct {
	// Steps is the most batches to read. With 0 all are read.
	Steps    int
	Strategy distribute.Strategy
	// Progress gets a progress bar if it is a terminal. The default is standard error.
	Progress io.Writer

	_ [0]func()
}

// Predict returns the model's outputs, in the order of [Model.OutputNames], with a row for each row
// of batches. Columns that are not inputs are passed over. The model need not be compiled.
func (m *Model) Predict(ctx context.Context, batches data.Dataset[data.Batch], o PredictOptions) (outputs []*Array, err error) {
	err = together(ctx, o.Strategy, func(shared context.Context, c *crew) (err error) {
		if err := c.muster(m, o.Strategy, nil, settingOf("the call", "Predict"), settingOf("the steps", o.Steps)); err != nil {
			return err
		}
		if o.Progress = c.progress(o.Progress); c.hasOwnData() {
			shared, c = ctx, nil
		}
		outputs, err = m.predict(shared, batches, o, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

func (m *Model) predict(ctx context.Context, batches data.Dataset[data.Batch], o PredictOptions, c *crew) ([]*Array, error) {
	j, err := m.newJob(predicting, o.Strategy, c)
	if err != nil {
		return nil, err
	}
	pieces := make([][]*prim.Array, len(m.outputs))
	keep := func(outputs []*prim.Array) error {
		for i, out := range outputs {
			if len(out.Shape()) == 0 {
				return fmt.Errorf("output %q is a scalar, so it has no rows", m.outputs[i].name)
			}
			if pieces[i] = append(pieces[i], out.Clone()); !slices.Equal(out.Shape()[1:], pieces[i][0].Shape()[1:]) {
				return fmt.Errorf("output %q has shape %v in one batch and %v in another; predict them apart, or pad them alike",
					m.outputs[i].name, pieces[i][0].Shape(), out.Shape())
			}
		}
		return nil
	}
	shown := newReport(o.Progress, "Predicting", batches, o.Steps)
	defer shown.end()
	if err := j.pass(ctx, batches, o.Steps, keep, func() error { shown.step(nil); return nil }); err != nil {
		return nil, err
	}
	outputs := make([]*Array, len(pieces))
	for i := range pieces {
		outputs[i] = (*Array)(joinRows(pieces[i]))
	}
	return outputs, nil
}

func joinRows(pieces []*prim.Array) *prim.Array {
	if len(pieces) == 1 {
		return pieces[0]
	}
	rows := 0
	for _, piece := range pieces {
		rows += piece.Shape()[0]
	}
	whole, start := prim.NewArray(pieces[0].DType(), pieces[0].Shape().With(0, rows)), 0
	for _, piece := range pieces {
		whole.Rows(start, start+piece.Shape()[0]).CopyFrom(piece)
		start += piece.Shape()[0]
	}
	return whole
}
