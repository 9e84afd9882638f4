package keras

import (
	"cmp"
	"context"
	"errors"

	"github.com/argali-ml/argali/data"
)

// errInterrupted is the end of the context at a moment that a checkpoint can hold.
var errInterrupted = errors.New("interrupted")

// run is the loop of Fit. All that it remembers between two steps is in f.at, so that it can start from
// any checkpoint.
func (f *fitting) run(ctx context.Context, resumed *resumption) error {
	defer f.hide()
	endProfile, taken := f.Profile.start(), f.at.Taken
	defer func() { endProfile(int(f.at.Taken - taken)) }()
	f.listeners.event.Epoch = f.at.Epoch
	if err := f.listeners.tell(TrainBegin, 0, nil); err != nil {
		return err
	}
	if err := f.backup.afterTrainBegin(resumed); err != nil {
		return err
	}
	if f.done() && resumed != nil {
		f.listeners.event.Epoch = max(f.at.Epoch-1, 0)
	}
	for !f.done() {
		advance := f.pass
		if f.at.Ending {
			advance = f.endEpoch
		}
		if err := advance(ctx); errors.Is(err, errInterrupted) {
			return f.backup.interrupt(ctx)
		} else if err != nil {
			return err
		}
	}
	if err := f.backup.saveIfAsked(); err != nil {
		return err
	}
	if err := f.finalize(); err != nil {
		return err
	}
	return f.listeners.tell(TrainEnd, 0, f.logs)
}

func (f *fitting) done() bool {
	return f.at.Batch == 0 && (f.at.Epoch >= f.Epochs || f.listeners.event.stop) || f.pace.IsOver(f.at.Taken) && !f.at.Ending
}

// endedBy reports whether an error only says that ctx has ended.
func endedBy(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
}

// pass reads the rest of the data, or until training is done.
func (f *fitting) pass(ctx context.Context) error {
	seed, passes := f.model.position()
	read := f.at.Read
	if read > 0 {
		passes-- // it was counted at its first step
	}
	for batch, err := range f.Profile.waitingFor(f.job.read(ctx, f.batches, data.Pass{Seed: seed, Epoch: passes, Skip: read, Borrow: true})) {
		if err = cmp.Or(err, ctx.Err()); endedBy(ctx, err) {
			return errInterrupted
		} else if err != nil {
			return err
		}
		if read++; isEmpty(batch) {
			continue
		}
		if err := f.step(batch, read); err != nil {
			return err
		}
		if f.at.Ending {
			if err := f.endEpoch(ctx); err != nil || f.done() {
				return err
			}
		}
	}
	if f.at.Read == 0 {
		return errNoRows
	}
	f.at.Read, f.at.Ending = 0, f.StepsPerEpoch == 0 && f.at.Batch > 0
	return nil
}

func (m *Model) countPass() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.epochs++
}

// step trains on a batch, with which so many have been read in the pass.
func (f *fitting) step(batch data.Batch, read int) error {
	index := f.at.Batch
	if index == 0 {
		if err := f.beginEpoch(); err != nil {
			return err
		}
	}
	f.show()
	if err := f.listeners.tell(TrainBatchBegin, index, nil); err != nil {
		return err
	}
	if err := f.job.run(batch, nil); err != nil {
		return inBatch(err, index)
	}
	if f.at.Read == 0 {
		if err := f.job.settle(); err != nil { // a pass whose first step fails is not counted
			return inBatch(err, index+1)
		}
		f.model.countPass()
	}
	f.at.Batch, f.at.Read, f.at.Taken = index+1, read, f.at.Taken+1
	f.shown.step(f.job)
	f.listeners.event.batch = batch
	if err := f.listeners.tell(TrainBatchEnd, index, nil); err != nil {
		return err
	}
	f.at.Ending = f.at.Batch == f.StepsPerEpoch || f.listeners.event.stop || f.pace.EndsEpoch(f.at.Taken)
	return f.backup.afterStep()
}

func (f *fitting) beginEpoch() error {
	f.listeners.event.Epoch = f.at.Epoch
	if err := f.listeners.tell(EpochBegin, 0, Logs{}); err != nil {
		return err
	}
	return cmp.Or(f.job.refresh(), f.job.resetMetrics())
}

// show starts the epoch's report, unless it has been started.
func (f *fitting) show() {
	if f.shown != nil {
		return
	}
	title, steps := f.heading()
	f.shown = startReport(f.Progress, title, steps)
	f.shown.skip(f.at.Batch)
	f.listeners.event.shown = f.shown
}

func (f *fitting) hide() {
	if f.shown != nil {
		f.shown.end()
	}
	f.shown, f.listeners.event.shown = nil, nil
}

func (f *fitting) endEpoch(ctx context.Context) error {
	if err := f.settle(); err != nil {
		return err
	}
	f.show()
	shown, took := f.shown, f.shown.end()
	f.hide()
	results, err := f.job.results("")
	if err != nil {
		return err
	}
	validated, err := f.validate(ctx)
	if err != nil {
		return err
	}
	results = append(results, validated...)
	shown.summarize(took, results)
	f.logs = results.logs()
	err = f.listeners.tell(EpochEnd, f.at.Batch-1, f.logs)
	f.history.record(f.at.Epoch, f.logs)
	f.at.Epoch, f.at.Batch, f.at.Ending = f.at.Epoch+1, 0, false
	if f.StepsPerEpoch == 0 {
		f.at.Read = 0 // also where a callback has cut the pass short
	}
	if err = cmp.Or(err, f.listeners.event.dropAverages()); err != nil {
		return err
	}
	return f.backup.afterEpoch()
}

// validate evaluates the model if that is due. An interrupt leaves no trace of it, so that it can start again.
func (f *fitting) validate(ctx context.Context) (entries, error) {
	if f.Validation.IsZero() || (f.at.Epoch+1)%f.ValidationFreq != 0 {
		return nil, nil
	}
	undo := func() error { return nil }
	if f.backup != nil {
		var err error
		if undo, err = f.model.copyTransients(); err != nil {
			return nil, err
		}
	}
	o := EvaluateOptions{Steps: f.ValidationSteps, Strategy: f.Strategy, Progress: f.Progress}
	validated, err := f.model.evaluate(ctx, f.Validation, o, f.listeners, validationPrefix)
	if endedBy(ctx, err) {
		return nil, cmp.Or(undo(), errInterrupted)
	}
	return validated, inValidation(err)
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
