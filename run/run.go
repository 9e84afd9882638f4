package run

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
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
	// Profile, if set, is filled with where the time of training goes.
	Profile *keras.Profile

	text []byte // of the file, where a client has sent it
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
	// ValidatedEpochs are those of History.Epochs that the "val_" metrics belong to.
	ValidatedEpochs []int
	// ModelPath and HistoryPath are the files that the two were saved in. On a worker other than the chief,
	// which saves nothing, all paths are empty.
	ModelPath, HistoryPath string
	// ResolvedPath is a copy of the run file with the overrides applied and the paths made absolute.
	ResolvedPath string

	_ struct{}
}

// File trains the model of a run file, and saves model.keras, history.json and resolved.yaml in its output folder.
// If only the saving fails, the result comes with the error, so that the trained model is not lost.
//
// When ctx ends, the step in hand is finished and a checkpoint is saved, from which the same call carries on.
//
// With the strategy multi_worker each worker makes this call, in a program that imports distribute/mpi.
func File(ctx context.Context, path string, options Options) (*Result, error) {
	d, err := read(ctx, path, options)
	if err != nil {
		return nil, err
	}
	if d.has("estimator") {
		return d.runEstimator()
	}
	if err := d.join(); err != nil {
		return nil, err
	}
	j, err := d.prepare()
	if err == nil {
		// Checkpoints are then models that take the same data as the final one.
		err = j.notes.Attach(j.model)
	}
	if err := d.agree(err); err != nil {
		return nil, err
	}
	fit, saved := j.saving()
	fit.Profile = options.Profile
	if _, err := j.model.Fit(ctx, j.batches, fit); err != nil && saved.err == nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved.result, saved.err
}

// Check finds all that [File] would refuse before its first step. It reads the data, downloading a
// named dataset if need be, but trains nothing and leaves the output folder alone.
func Check(ctx context.Context, path string, options Options) error {
	d, err := read(ctx, path, options)
	if err == nil && d.has("estimator") {
		_, err = d.prepareEstimator()
	} else if err == nil {
		_, err = d.prepare()
	}
	return err
}

// Model returns the model of a run file, untrained, and compiled if the file says how. It reads the
// data only to take the inputs from it or to adapt a layer.
func Model(ctx context.Context, path string, options Options) (*keras.Model, error) {
	d, err := read(ctx, path, options)
	if err != nil {
		return nil, err
	}
	if d.has("estimator", "model") {
		return nil, codec.Errorf(d.pos("estimator", "model"), "a canned model is made when it is trained; afterwards it is %s in the output folder", modelFile)
	}
	model, _ := d.compiledModel()
	if err := d.errOrCancelled(); err != nil {
		return nil, err
	}
	return model, nil
}

// job is a run that is ready to start.
type job struct {
	model   *keras.Model
	batches batches
	fit     keras.FitOptions
	output  string
	saves   bool
	notes   feed.Notes

	resolved codec.Value
}

// prepare takes each section as far as the others allow, so that one attempt shows every problem.
func (d *document) prepare() (*job, error) {
	model, compiled := d.compiledModel()
	j := &job{model: model, output: d.outputFolder(), fit: d.fit.options(d.options.progress()), saves: d.isChief()}
	j.fit.Strategy, j.fit.Output = d.strategy(), j.output
	j.fit.Callbacks = slices.Concat(j.fit.Callbacks, d.options.Callbacks)

	s := d.supply()
	if model != nil && d.suitsInputs(s) && d.setTargets(s, model) {
		if !d.has("compile") && !d.has("model", "from") {
			compiled = d.compileAsImplied(s, model)
		}
		j.fit.ClassWeight = d.classWeight(d.signature.Targets[0].Classes)
		j.notes = d.signature.Notes
		d.feed(j, s)
		d.warnOfTail(s, model)
		for _, warning := range d.signature.Respellings() {
			d.warnf(d.pos("data", "train"), "%s", warning)
		}
		if compiled {
			d.checkFit(j, s)
		}
	}
	if err := d.errOrCancelled(); err != nil {
		return nil, err
	}
	j.resolved = d.resolve(j.output)
	if !d.has("fit") && !d.has("estimator") {
		d.notef(d.pos(), "there is no fit section, so training takes 1 epoch in batches of 32; for more, set fit.epochs")
	}
	return j, nil
}
