package run

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
)

// Options adjust a run.
type Options struct {
	// Set overrides keys of the file, in order. Each is a dotted path, "=" and a value in YAML, such
	// as "fit.epochs=1" or "model.layers.0.Dense.units=64".
	Set []string
	// Callbacks are called after those that the file names.
	Callbacks []keras.Callback
	// Progress gets progress and warnings. Nil means standard error.
	Progress io.Writer

	_ struct{}
}

func (o Options) progress() io.Writer {
	if o.Progress == nil {
		return os.Stderr
	}
	return o.Progress
}

// Result is what a run leaves.
type Result struct {
	Model   *keras.Model
	History *keras.History
	// ModelPath and HistoryPath are the files that the two were saved in.
	ModelPath, HistoryPath string

	_ struct{}
}

// File trains the model of a run file, and saves model.keras and history.json in its output folder.
// A run that fails or is cancelled writes nothing. If only the saving fails, the result comes with
// the error, so that the trained model is not lost.
func File(ctx context.Context, path string, options Options) (*Result, error) {
	j, err := prepare(ctx, path, options)
	if err != nil {
		return nil, err
	}
	history, err := j.model.Fit(ctx, j.batches, j.fit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return save(j.output, j.model, history)
}

// Check finds all that [File] would refuse before its first step. It reads the data, downloading a
// named dataset if need be, but trains nothing and leaves the output folder alone.
func Check(ctx context.Context, path string, options Options) error {
	_, err := prepare(ctx, path, options)
	return err
}

// Model returns the model of a run file, untrained, and compiled if the file says how. It reads no data.
func Model(path string, options Options) (*keras.Model, error) {
	d, err := read(path, options)
	if err != nil {
		return nil, err
	}
	model, _ := d.compiledModel()
	if err := d.err(); err != nil {
		return nil, err
	}
	return model, nil
}

// ValidationRows returns the rows that a run file validates on: data.validation, or those that
// data.split or fit.validation_split hold out.
func ValidationRows(ctx context.Context, path string, options Options) (rows data.Dataset[data.Example], err error) {
	d, err := read(path, options)
	if err != nil {
		return rows, err
	}
	model, _ := d.compiledModel()
	_, rows = d.rows(ctx, model, d.fitSection())
	if d.err() == nil && rows.IsZero() {
		d.problemf(d.pos("data"), "there are no validation rows; give data.validation or data.split")
	}
	return rows, d.errOr(ctx)
}

// job is a run that is ready to start.
type job struct {
	model   *keras.Model
	batches data.Dataset[data.Batch]
	fit     keras.FitOptions
	output  string
}

// prepare takes each section as far as the others allow, so that one attempt shows every problem.
func prepare(ctx context.Context, path string, options Options) (*job, error) {
	d, err := read(path, options)
	if err != nil {
		return nil, err
	}
	model, compiled := d.compiledModel()
	if !d.has("compile") && d.has("model") && !d.has("model", "from") {
		d.missing("compile", "with an optimizer and a loss")
		compiled = false
	}
	fit := d.fitSection()
	j := &job{model: model, output: d.outputFolder(), fit: fit.options(options.progress())}
	j.fit.Strategy = d.strategy()
	j.fit.Callbacks = slices.Concat(j.fit.Callbacks, options.Callbacks)

	train, validation := d.rows(ctx, model, fit)
	j.batches, j.fit.Validation = fit.batches(train, validation)
	if validation.IsZero() {
		// If these were given, a problem already says why there are no rows for them.
		j.fit.ValidationSteps, j.fit.ValidationFreq = 0, 0
	}
	if compiled && !train.IsZero() {
		d.checkFit(ctx, j, train, validation)
	}
	if err := d.errOr(ctx); err != nil {
		return nil, err
	}
	return j, nil
}
