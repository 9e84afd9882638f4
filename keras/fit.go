package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/wiring"
)

// FitOptions are the options of [Model.Fit].
type FitOptions struct {
	// Epochs is the number of the last epoch, 1 by default. The first is the one after InitialEpoch.
	Epochs, InitialEpoch int
	// StepsPerEpoch, if set, ends an epoch after so many batches and not with the data. The next
	// epoch reads on, and the data starts again where it runs out.
	StepsPerEpoch int
	// Validation is evaluated after each epoch, or each ValidationFreq epochs, and logged with the
	// prefix "val_". ValidationSteps is the most batches of it to read.
	Validation                      data.Dataset[data.Batch]
	ValidationSteps, ValidationFreq int
	// ClassWeight weighs each row's loss by its class. Classes that it lacks weigh 1.
	ClassWeight map[int]float64
	Callbacks   []Callback
	Strategy    distribute.Strategy
	// Output is the folder in which callbacks put the files that are given no path, and which
	// "{output}" stands for in their paths. The default is the working directory.
	Output string
	// Progress gets a line for each epoch, and a progress bar if it is a terminal. The default is
	// standard error; [io.Discard] keeps Fit silent.
	Progress io.Writer
	// Profile, if set, is filled with the time of each layer and kernel.
	Profile *Profile

	_ struct{}
}

func (o FitOptions) check() error {
	switch {
	case min(o.Epochs, o.InitialEpoch, o.StepsPerEpoch, o.ValidationSteps, o.ValidationFreq) < 0:
		return errors.New("the numbers of epochs and steps must not be negative")
	case o.InitialEpoch > cmp.Or(o.Epochs, 1):
		return fmt.Errorf("the initial epoch, %d, lies after the last, %d", o.InitialEpoch, cmp.Or(o.Epochs, 1))
	case o.Validation.IsZero() && o.ValidationSteps+o.ValidationFreq > 0:
		return errors.New("the steps or the frequency of validation are set, but there is no validation data")
	}
	return nil
}

// Fit trains the model. It does not shuffle: a [data.Dataset.Shuffle] in batches does, anew in each
// epoch, from the model's seed.
//
// A step either happens whole or not at all. So when ctx ends, or a batch holds a bad label, the model
// is as the last good step left it. Fit then returns the error along with the epochs that it finished.
// With callbacks.BackupAndRestore, the end of ctx also saves a checkpoint, from which the next Fit carries on.
func (m *Model) Fit(ctx context.Context, batches data.Dataset[data.Batch], o FitOptions) (history *History, err error) {
	err = together(ctx, o.Strategy, func(ctx context.Context, c *crew) (err error) {
		history, err = m.fit(ctx, batches, o, c)
		return err
	})
	return history, err
}

func (m *Model) fit(ctx context.Context, batches data.Dataset[data.Batch], o FitOptions, c *crew) (*History, error) {
	f, err := m.newFitting(batches, o, c)
	if err != nil {
		return nil, err
	}
	if !m.setFitting(true) {
		return nil, errors.New("the model is already being trained")
	}
	defer m.setFitting(false)
	if err := f.prepare(ctx); err != nil {
		return nil, err
	}
	if err := f.backup.claim(); err != nil {
		return nil, err
	}
	defer f.backup.release()
	resumed, err := f.backup.resume(ctx)
	if err != nil {
		return nil, err
	}
	if err = f.run(ctx, resumed); err != nil {
		err = cmp.Or(f.settle(), err)
	}
	if err := c.leave(err); err != nil {
		return f.history, f.listeners.abort(err, f.logs)
	}
	f.backup.finish()
	return f.history, nil
}

// Check finds what would make [Model.Fit] fail on its first batch of training or validation data,
// short of the values in them, and what its callbacks would refuse. It trains nothing, and asks no
// other worker.
func (m *Model) Check(ctx context.Context, batches data.Dataset[data.Batch], o FitOptions) error {
	if strategies.IsMultiWorker(o.Strategy) {
		if err := o.Strategy.Err(); err != nil {
			return err
		}
		o.Strategy = strategies.Alone(o.Strategy)
	}
	f, err := m.newFitting(batches, o, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(f.job.rehearseFirst(ctx, batches), f.checkValidation(ctx)); err != nil {
		return err
	}
	if err := f.consultCallbacks(ctx); err != nil {
		return err
	}
	_, err = f.backup.find(ctx)
	return err
}

// fitting is one call of Fit.
type fitting struct {
	FitOptions
	model     *Model
	batches   data.Dataset[data.Batch]
	job       *job
	listeners *audience
	history   *History
	backup    *backup
	at        checkpoint.Position
	first     data.Batch // of the data, if a callback has needed it
	shown     *report    // nil between epochs
	logs      Logs       // of the last epoch
	pace      wiring.Pace
}

func (m *Model) newFitting(batches data.Dataset[data.Batch], o FitOptions, c *crew) (*fitting, error) {
	if err := cmp.Or(o.check(), batches.Err()); err != nil {
		return nil, err
	}
	if o.ValidationSteps == 0 && o.Validation.IsEndless() {
		return nil, &DataError{Validation: true, Err: errEndless("ValidationSteps")}
	}
	if o.StepsPerEpoch == 0 && batches.IsEndless() {
		return nil, &DataError{Err: errEndless("StepsPerEpoch")}
	}
	o.Progress = c.progress(o.Progress)
	if err := c.muster(m, o.Strategy, o.Callbacks, o.settings()...); err != nil {
		return nil, err
	}
	j, err := m.newJob(training, o.Strategy, c)
	if err != nil {
		return nil, err
	}
	listeners, err := newAudience(m, o.Callbacks, o.Progress, c)
	if err != nil {
		return nil, err
	}
	listeners.event.job, listeners.event.Output = j, o.Output
	if j.device, err = o.Profile.watch(j.device); err != nil {
		return nil, err
	}
	j.watchedBy(o.Callbacks)
	j.classWeight, o.Epochs, o.ValidationFreq = o.ClassWeight, cmp.Or(o.Epochs, 1), cmp.Or(o.ValidationFreq, 1)
	f := &fitting{FitOptions: o, model: m, batches: batches, job: j, listeners: listeners, history: &History{Metrics: map[string][]float64{}}}
	f.at.Epoch, listeners.event.history = o.InitialEpoch, f.history
	f.pace = paceOf(o.Callbacks)
	f.backup, err = f.findBackup()
	return f, err
}

// setFitting reports whether that changed the state.
func (m *Model) setFitting(on bool) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.fitting == on {
		return false
	}
	m.fitting = on
	if on && m.compiled.options.TrainStep != nil {
		// What a custom step closes over may have changed since the last Fit.
		m.runner.traces = slices.DeleteFunc(m.runner.traces, func(t *trace) bool { return t.mode == training })
	}
	return true
}

// prepare finds the faults that must not wait for the end of an epoch.
func (f *fitting) prepare(ctx context.Context) error {
	if err := f.checkValidation(ctx); err != nil {
		return err
	}
	return f.consultCallbacks(ctx)
}

// consultCallbacks traces the step, so that its logs and variables are known, and has the callbacks check them.
func (f *fitting) consultCallbacks(ctx context.Context) (err error) {
	// Workers read their first batch together, whoever of them needs it.
	if c := f.job.crew; !f.hasCheckers() && (c == nil || !c.listening) {
		return nil
	}
	if f.first, err = f.job.firstBatch(ctx, f.batches); err != nil {
		return err
	}
	if err := f.job.traceOnly(f.first); err != nil {
		return err
	}
	if err := f.checkCallbacks(); err != nil || f.backup == nil {
		return err
	}
	return f.backup.survey()
}

func (f *fitting) checkValidation(ctx context.Context) error {
	if f.Validation.IsZero() {
		return nil
	}
	j, err := f.model.newJob(evaluating, f.Strategy, f.job.crew)
	if err != nil {
		return err
	}
	return inValidation(j.rehearseFirst(ctx, f.Validation))
}

func inValidation(err error) error {
	if fault, ok := errors.AsType[*DataError](err); ok {
		return &DataError{Validation: true, Err: fault.Err}
	}
	return err
}

func (j *job) rehearseFirst(ctx context.Context, batches data.Dataset[data.Batch]) error {
	batch, err := j.firstBatch(ctx, batches)
	if err != nil {
		return err
	}
	return j.rehearse(batch)
}

// traceOnly finds or makes the trace for a batch, but plans no program and draws no weight.
func (j *job) traceOnly(batch data.Batch) error {
	j.model.mutex.Lock()
	defer j.model.mutex.Unlock()
	return j.prepare(batch)
}

// firstBatch returns the first that has rows, under no seed.
func (j *job) firstBatch(ctx context.Context, batches data.Dataset[data.Batch]) (data.Batch, error) {
	all := batches.All(ctx)
	if j.crew.hasOwnData() {
		all = j.read(ctx, batches, data.Pass{})
	}
	for batch, err := range all {
		if err != nil || !isEmpty(batch) {
			return batch, err
		}
	}
	return data.Batch{}, errNoRows
}
