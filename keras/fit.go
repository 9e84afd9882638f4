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
func (m *Model) Fit(ctx context.Context, batches data.Dataset[data.Batch], o FitOptions) (*History, error) {
	f, err := m.newFitting(batches, o)
	if err != nil {
		return nil, err
	}
	if !m.setFitting(true) {
		return nil, errors.New("the model is already being trained")
	}
	defer m.setFitting(false)
	if err := f.checkValidation(ctx); err != nil {
		return nil, err
	}
	return f.history, f.run(ctx)
}

// Check finds what would make [Model.Fit] fail on its first batch of training or validation data,
// short of the values in them. It trains nothing.
func (m *Model) Check(ctx context.Context, batches data.Dataset[data.Batch], o FitOptions) error {
	f, err := m.newFitting(batches, o)
	if err != nil {
		return err
	}
	return errors.Join(f.job.rehearseFirst(ctx, batches), f.checkValidation(ctx))
}

// fitting is one call of Fit.
type fitting struct {
	FitOptions
	model     *Model
	batches   data.Dataset[data.Batch]
	job       *job
	listeners *audience
	history   *History
	epoch     int
	shown     *report // nil between epochs
	logs      Logs    // of the last epoch
}

func (m *Model) newFitting(batches data.Dataset[data.Batch], o FitOptions) (*fitting, error) {
	if err := cmp.Or(o.check(), batches.Err()); err != nil {
		return nil, err
	}
	if endless := o.ValidationSteps == 0 && o.Validation.IsEndless(); endless || o.StepsPerEpoch == 0 && batches.IsEndless() {
		return nil, &DataError{Validation: endless, Err: errEndless}
	}
	j, err := m.newJob(training, o.Strategy)
	if err != nil {
		return nil, err
	}
	listeners, err := newAudience(m, o.Callbacks)
	if err != nil {
		return nil, err
	}
	listeners.event.job, listeners.event.Output = j, o.Output
	j.watchedBy(o.Callbacks)
	j.classWeight, o.Epochs, o.ValidationFreq = o.ClassWeight, cmp.Or(o.Epochs, 1), cmp.Or(o.ValidationFreq, 1)
	history := &History{Metrics: map[string][]float64{}}
	return &fitting{FitOptions: o, model: m, batches: batches, job: j, listeners: listeners, history: history, epoch: o.InitialEpoch}, nil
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

func (f *fitting) checkValidation(ctx context.Context) error {
	if f.Validation.IsZero() {
		return nil
	}
	j, err := f.model.newJob(evaluating, f.Strategy)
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
	for batch, err := range batches.Read(ctx, data.Pass{Borrow: true}) {
		if err != nil {
			return err
		}
		if !isEmpty(batch) {
			return j.rehearse(batch)
		}
	}
	return errNoRows
}

func (f *fitting) done() bool {
	return f.shown == nil && (f.epoch >= f.Epochs || f.listeners.event.stop)
}

func (f *fitting) run(ctx context.Context) error {
	defer func() {
		if f.shown != nil {
			f.shown.end()
		}
	}()
	f.listeners.event.Epoch = f.epoch
	if err := f.listeners.tell(TrainBegin, 0, nil); err != nil {
		return err
	}
	for !f.done() {
		if err := f.pass(ctx); err != nil {
			return err
		}
	}
	if err := f.finalize(); err != nil {
		return err
	}
	return f.listeners.tell(TrainEnd, 0, f.logs)
}

// pass reads the data once, or until training is done.
func (f *fitting) pass(ctx context.Context) error {
	seed, passes := f.model.position()
	empty := true
	for batch, err := range f.batches.Read(ctx, data.Pass{Seed: seed, Epoch: passes, Borrow: true}) {
		if err != nil {
			return err
		}
		if isEmpty(batch) {
			continue
		}
		if err := f.step(batch); err != nil {
			return err
		}
		if empty {
			empty = false
			f.model.countPass()
		}
		if f.shown.steps == f.StepsPerEpoch || f.listeners.event.stop {
			if err := f.endEpoch(ctx); err != nil || f.done() {
				return err
			}
		}
	}
	switch {
	case empty:
		return errNoRows
	case f.StepsPerEpoch == 0:
		return f.endEpoch(ctx)
	}
	return nil
}

func (m *Model) countPass() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.epochs++
}

func (f *fitting) step(batch data.Batch) error {
	if f.shown == nil {
		if err := f.beginEpoch(); err != nil {
			return err
		}
	}
	index := f.shown.steps
	if err := f.listeners.tell(TrainBatchBegin, index, nil); err != nil {
		return err
	}
	if err := f.job.run(batch, nil); err != nil {
		return inBatch(err, index)
	}
	f.shown.step(f.job)
	return f.listeners.tell(TrainBatchEnd, index, nil)
}

func (f *fitting) beginEpoch() error {
	f.listeners.event.Epoch = f.epoch
	if err := f.listeners.tell(EpochBegin, 0, Logs{}); err != nil {
		return err
	}
	if err := cmp.Or(f.job.refresh(), f.job.resetMetrics()); err != nil {
		return err
	}
	total, _ := f.batches.Len()
	f.shown = startReport(f.Progress, fmt.Sprintf("Epoch %d/%d", f.epoch+1, f.Epochs), cmp.Or(f.StepsPerEpoch, total))
	return nil
}

func (f *fitting) endEpoch(ctx context.Context) error {
	shown := f.shown
	f.shown = nil
	took := shown.end()
	results, err := f.job.results("")
	if err != nil {
		return err
	}
	if !f.Validation.IsZero() && (f.epoch+1)%f.ValidationFreq == 0 {
		o := EvaluateOptions{Steps: f.ValidationSteps, Strategy: f.Strategy, Progress: f.Progress}
		validated, err := f.model.evaluate(ctx, f.Validation, o, f.listeners, "val_")
		if err != nil {
			return inValidation(err)
		}
		results = append(results, validated...)
	}
	shown.summarize(took, results)
	f.logs = results.logs()
	err = f.listeners.tell(EpochEnd, shown.steps-1, f.logs)
	f.history.record(f.epoch, f.logs)
	f.epoch++
	return err
}

// finalize gives the weights their moving averages, where an optimizer keeps them.
func (f *fitting) finalize() error {
	f.model.mutex.Lock()
	defer f.model.mutex.Unlock()
	if f.job.trace == nil {
		return nil
	}
	for state, variables := range f.job.trace.updated {
		if err := state.Finalize(variables); err != nil {
			return err
		}
	}
	return nil
}
