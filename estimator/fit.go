package estimator

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

// fitting trains a Keras model. Fit does the work, with this as its first callback.
type fitting struct {
	*team
	spec   TrainSpec
	model  *keras.Model
	hooks  []keras.Callback
	others *models
	probe  *probe
	warmUp func() error // nil without a warm start
	step   int64

	ctx       context.Context
	evaluator *evaluator // may be nil
	events    eventLog
	clock     stopwatch
}

func (f *functional) prepare(ctx context.Context, t *team, spec TrainSpec) (training, error) {
	if f.untrainable != nil {
		return nil, f.untrainable
	}
	c, err := newestCheckpoint(t)
	if err != nil {
		return nil, err
	}
	var warm *warmSource
	from := &origin{earlier: func() (*keras.Model, error) { return nil, nil }}
	switch {
	case c != nil && c.Position.Taken > 0:
		from = originIn(c)
	case t.WarmStart.From != "":
		if warm, err = openWarmSource(t); err != nil {
			return nil, err
		}
		from = &origin{earlier: warm.model, partial: len(t.WarmStart.Variables) > 0}
	}
	from.train = spec.Data
	built, err := f.build(ctx, ModeTrain, from, t.Metadata)
	if err != nil {
		return nil, err
	}
	r := &fitting{team: t, spec: spec, model: built.Model, hooks: slices.Concat(spec.Hooks, built.Hooks), events: eventLog{folder: filepath.Join(t.ModelDir, trainFolder)}}
	r.others = &models{functional: f, metadata: t.Metadata, training: r.model, origin: &origin{binding: true, earlier: func() (*keras.Model, error) { return r.model, nil }}}
	if from.binding || warm != nil {
		// The classes are those of other data.
		r.spec.Data = headIn(r.model).checked(spec.Data)
	}
	if r.probe, err = newProbe(built); err != nil {
		return nil, err
	}
	if backstage.Rewind(r.model); t.Seed != nil {
		r.model.SetSeed(*t.Seed)
	}
	if warm != nil {
		r.warmUp = func() error { return warm.fill(r.model) }
		if err := r.warmUp(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (f *fitting) current() (snapshot, error) {
	weights, err := weightsOf(f.model)
	return &network{models: f.others, step: f.step, weights: weights, source: "that of mode train"}, err
}

func (f *fitting) options(ctx context.Context, v *evaluator) keras.FitOptions {
	f.ctx, f.evaluator = ctx, v
	// The pace ends the epochs. With StepsPerEpoch set, one reads on where the last has stopped.
	return keras.FitOptions{
		Epochs: math.MaxInt32, StepsPerEpoch: math.MaxInt32, Callbacks: slices.Concat([]keras.Callback{(*driver)(f)}, f.hooks),
		Strategy: f.Strategy, Output: f.ModelDir, Progress: f.Progress,
	}
}

func (f *fitting) check(ctx context.Context, v *evaluator) error {
	return f.explain(f.model.Check(ctx, f.spec.Data, f.options(ctx, v)))
}

func (f *fitting) run(ctx context.Context, v *evaluator) (int64, error) {
	_, err := f.model.Fit(ctx, f.spec.Data, f.options(ctx, v))
	return f.step, f.explain(err)
}

// explain takes the name of the driver, which means nothing to a user, out of an error.
func (*fitting) explain(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) == 1 {
		err = joined.Unwrap()[0]
	}
	if blamed, ok := err.(*wiring.CallbackError); ok && blamed.Index == 0 { //nolint:errorlint // A wrapper's own words must be kept.
		return blamed.Err
	}
	return withoutMap(err)
}

// driver is the callback that makes a Fit an estimator's training.
type driver fitting

func (d *driver) Pace() wiring.Pace {
	return wiring.Pace{Every: int64(cmp.Or(d.CheckpointSteps, 1000)), Last: d.spec.MaxSteps}
}

func (d *driver) CheckpointPolicy(string) checkpoint.Policy {
	return checkpoint.Policy{Folder: d.ModelDir, Keep: cmp.Or(d.KeepCheckpoints, defaultKeep), AllowChanges: true}
}

const validationPrefix = "val_"

func (d *driver) Check(o *keras.Outline) error {
	if err := d.probe.check(o.Logs); err != nil {
		return err
	}
	if d.evaluator != nil {
		o.Options.Validation = d.evaluator.spec.Data // for the hooks that follow
		for _, name := range d.evaluator.logs {
			o.Logs = append(o.Logs, validationPrefix+name)
		}
	}
	if !d.isChief() {
		return nil
	}
	return atomicfile.CheckWritable(filepath.Join(d.events.folder, "events"))
}

func (d *driver) On(e *keras.Event) error {
	switch e.Kind {
	case keras.TrainBegin:
		d.step = e.Step()
		if d.clock.lap(d.step); d.isChief() {
			return d.events.open(d.step+1, true)
		}
	case keras.EpochBegin:
		// A run that ended before its first step has left its first weights, which may be others.
		if e.Resumed && d.step == 0 && d.warmUp != nil {
			return d.warmUp()
		}
	case keras.TrainBatchEnd:
		if d.step++; d.step%int64(cmp.Or(d.SummarySteps, 100)) == 0 || d.step == d.spec.MaxSteps {
			return d.summarize(e)
		}
	case keras.EpochEnd:
		return d.endEpoch(e)
	case keras.TrainEnd, keras.TrainAbort:
		return d.events.close()
	}
	return nil
}

// finiteLogs refuses to go on with a lost model, whose checkpoints would push out the good ones.
func (d *driver) finiteLogs(e *keras.Event) (keras.Logs, error) {
	logs, err := e.Logs()
	if loss := logs["loss"]; err == nil && (math.IsNaN(loss) || math.IsInf(loss, 0)) {
		err = fmt.Errorf("the loss is %v by step %d, so no further checkpoint is saved; lower the learning rate, or look for a NaN in the data", loss, d.step)
	}
	return logs, err
}

func (d *driver) summarize(e *keras.Event) error {
	logs, err := d.finiteLogs(e)
	if err != nil || !d.isChief() {
		return err
	}
	if logs[rateTag], err = e.Model.LearningRate(); err != nil {
		return err
	}
	logs[speedTag] = d.clock.lap(d.step)
	own, err := d.probe.measure(context.WithoutCancel(d.ctx), backstage.Batch(e), strategies.Threads(d.Strategy))
	if err != nil {
		return err
	}
	return d.events.write(d.step, append(scalars(logs), own...)...)
}

func (d *driver) endEpoch(e *keras.Event) error {
	logs, err := d.finiteLogs(e)
	if err != nil || d.evaluator == nil {
		return err
	}
	evaluated, err := d.evaluator.atCheckpoint(d.ctx, (*fitting)(d))
	for name, value := range evaluated {
		logs[validationPrefix+name] = value
	}
	d.clock.lap(d.step)
	return err
}
