package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

// EvaluateOptions are the options of [Model.Evaluate].
type EvaluateOptions struct {
	// Steps is the most batches to read. With 0 all are read.
	Steps     int
	Callbacks []Callback
	// Output is the folder for the callbacks' files, as in [FitOptions].
	Output   string
	Strategy distribute.Strategy
	// Progress gets a progress bar if it is a terminal. The default is standard error.
	Progress io.Writer

	_ struct{}
}

// Evaluate returns the loss and the metrics over batches. Every row counts the same, whatever the
// size of its batch.
func (m *Model) Evaluate(ctx context.Context, batches data.Dataset[data.Batch], o EvaluateOptions) (Logs, error) {
	var results entries
	err := together(ctx, o.Strategy, func(ctx context.Context, c *crew) error {
		if err := c.muster(m, o.Strategy, o.Callbacks, settingOf("the call", "Evaluate"), settingOf("the steps", o.Steps)); err != nil {
			return err
		}
		o.Progress = c.progress(o.Progress)
		listeners, err := newAudience(m, o.Callbacks, o.Progress, c)
		if err == nil {
			listeners.event.Output = o.Output
			results, err = m.evaluate(ctx, batches, o, listeners, "")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results.logs(), nil
}

func (m *Model) evaluate(ctx context.Context, batches data.Dataset[data.Batch], o EvaluateOptions, listeners *audience, prefix string) (_ entries, err error) {
	j, err := m.newJob(evaluating, o.Strategy, listeners.crew)
	if err != nil {
		return nil, err
	}
	defer func(outer *job) {
		listeners.event.job, listeners.event.shown = outer, nil
		err = cmp.Or(err, listeners.event.dropAverages())
	}(listeners.event.job)
	listeners.event.job = j
	j.watchedBy(listeners.callbacks)
	if err := listeners.tell(TestBegin, 0, nil); err != nil {
		return nil, err
	}
	shown := newReport(o.Progress, "Evaluating", batches, o.Steps)
	listeners.event.shown = shown
	defer shown.end()
	err = j.pass(ctx, batches, o.Steps, nil, func() error {
		shown.step(j)
		return listeners.tell(TestBatchEnd, shown.steps-1, nil)
	})
	if err != nil {
		return nil, err
	}
	results, err := j.results(prefix)
	if err != nil {
		return nil, err
	}
	return results, listeners.tell(TestEnd, shown.steps-1, nil)
}

func errEndless(option string) error { return fmt.Errorf("the data never ends; set %s", option) }

var errNoRows = &DataError{Err: errors.New("the data has no rows")}

// pass runs the batches once, or the first limit of them, and calls done after each.
func (j *job) pass(ctx context.Context, batches data.Dataset[data.Batch], limit int, keep func([]*prim.Array) error, done func() error) (err error) {
	if limit < 0 {
		return fmt.Errorf("the number of steps must not be negative, but is %d", limit)
	}
	if limit == 0 && batches.IsEndless() {
		return &DataError{Err: errEndless("Steps")}
	}
	seed, _ := j.model.position()
	count := 0
	defer func() { err = cmp.Or(inBatch(j.settle(), count), err) }()
	for batch, err := range j.read(ctx, batches, data.Pass{Seed: seed, Borrow: true}) {
		if err != nil {
			return err
		}
		if isEmpty(batch) {
			continue
		}
		if err := j.run(batch, keep); err != nil {
			return inBatch(err, count)
		}
		count++
		if err := done(); err != nil {
			return err
		}
		if count == limit {
			break
		}
	}
	if count == 0 {
		return errNoRows
	}
	return nil
}

// isEmpty reports whether a well-formed batch has no rows, as after a filter.
func isEmpty(batch data.Batch) bool { return checkBatch(batch) == nil && batch.Rows() == 0 }

// inBatch says where a bad value was met, given the batch that is next to be counted. Other faults are not those of one batch.
func inBatch(err error, batch int) error {
	_, outOfRange := errors.AsType[*prim.RangeError](err)
	_, unknownToken := errors.AsType[*token.UnknownError](err)
	if _, unknownClass := errors.AsType[*token.UnknownClassError](err); outOfRange || unknownToken || unknownClass {
		return &DataError{Err: fmt.Errorf("batch %d: %w", batch+1-lostSteps(err), err)}
	}
	return err
}

// position returns the seed, and the number of passes over training data that have been made.
func (m *Model) position() (seed int64, passes int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.seed, int(m.epochs)
}
