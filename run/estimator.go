package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

// estimatorSection takes the place of the fit section.
type estimatorSection struct {
	// Model is a canned one. Without it the file's model section counts.
	Model                                          estimator.Model
	MaxSteps                                       int64 `required:"true" min:"1"`
	BatchSize                                      int   `default:"32" min:"1"`
	Shuffle                                        *bool `default:"true"`
	CheckpointSteps, SummarySteps, KeepCheckpoints *int  `min:"1"`
	EvalSteps, EvalBatchSize                       *int  `min:"1"`
	WarmStart                                      *struct {
		From      inputPath `required:"true"`
		Variables []string
	}
	Exporters []estimator.Exporter
	Hooks     []keras.Callback
	Role      string `oneof:"both trainer evaluator"`
}

const (
	trainerRole   = "trainer"
	evaluatorRole = "evaluator"
)

// estimatorJob is a run with an estimator section that is ready to start.
type estimatorJob struct {
	*job
	estimator *estimator.Estimator
	train     estimator.TrainSpec
	eval      estimator.EvalSpec
	role      string
}

// runEstimator is File for such a run.
func (d *document) runEstimator() (*Result, error) {
	// The evaluator reads the same file as the workers, but is none of them.
	if d.root.At("estimator", "role").Text != evaluatorRole {
		if err := d.join(); err != nil {
			return nil, err
		}
	}
	j, err := d.prepareEstimator()
	if err := d.agree(err); err != nil {
		return nil, err
	}
	evaluations, err := j.run(d)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.path, err)
	}
	history := &keras.History{Metrics: map[string][]float64{}}
	for i, e := range evaluations {
		history.Epochs = append(history.Epochs, i)
		for name, value := range e.Logs {
			history.Metrics["val_"+name] = append(history.Metrics["val_"+name], value)
		}
	}
	if j.model, j.saves = nil, j.saves && j.role != evaluatorRole; j.saves {
		if j.model, err = j.estimator.KerasModel(); err != nil {
			return nil, err
		}
	}
	return j.save(history)
}

func (j *estimatorJob) run(d *document) (evaluations []estimator.Evaluation, err error) {
	switch {
	case j.role == evaluatorRole:
		for evaluation, err := range j.estimator.Follow(d.ctx, j.eval, estimator.FollowOptions{MaxSteps: j.train.MaxSteps}) {
			if err != nil {
				return nil, err
			}
			evaluations = append(evaluations, evaluation)
		}
		return evaluations, nil
	case j.eval.Data.IsZero():
		_, err = j.estimator.Train(d.ctx, j.train)
		return nil, err
	}
	result, err := j.estimator.TrainAndEvaluate(d.ctx, j.train, j.eval)
	if err != nil {
		return nil, err
	}
	return result.History, nil
}

func (d *document) prepareEstimator() (_ *estimatorJob, err error) {
	section, understood := decode[estimatorSection](d, "estimator", d.root.At("estimator"))
	if !understood {
		// The other sections are still looked over, with the defaults.
		section = estimatorSection{Model: section.Model}
	}
	if d.has("fit") {
		d.problemf(d.pos("fit"), "a file has a fit section or an estimator section, not both")
	}
	if d.options.Profile != nil {
		d.problemf(d.pos("estimator"), "a run with an estimator section cannot be profiled")
	}
	d.fit = codec.Filled(&section).asFit(d)
	j := &estimatorJob{role: section.Role}
	model := section.Model
	if d.has("estimator", "model") {
		j.job = d.prepareCanned(model)
	} else if j.job, err = d.prepare(); err == nil {
		model = estimator.FromKeras(j.model)
	}
	if err := d.errOrCancelled(); err != nil {
		return nil, err
	}
	j.train = estimator.TrainSpec{Data: j.batches, MaxSteps: section.MaxSteps, Hooks: slices.Concat(section.Hooks, d.options.Callbacks)}
	j.eval = estimator.EvalSpec{Data: j.fit.Validation, Steps: orZero(section.EvalSteps), Exporters: section.Exporters}
	d.checkEvaluates(j)
	config, err := section.config(d, j.job)
	if err == nil {
		j.estimator, err = estimator.New(model, config)
	}
	if j.role == trainerRole {
		j.eval = estimator.EvalSpec{}
	}
	// Only the chief has the folder, and the estimator tries the rest again before it trains.
	if err == nil && d.err() == nil && d.isChief() {
		err = j.estimator.Check(d.ctx, j.train, j.eval)
	}
	d.reportEstimator(err)
	return j, d.errOrCancelled()
}

// asFit returns what the rest of the file reads in a fit section.
func (s estimatorSection) asFit(d *document) fitSection {
	fit := fitSection{Epochs: 1, BatchSize: s.BatchSize, Shuffle: s.Shuffle, ValidationBatchSize: s.EvalBatchSize}
	switch s.Model.(type) {
	case *estimator.BoostedTreesClassifier, *estimator.BoostedTreesRegressor:
		for _, key := range []string{"batch_size", "shuffle"} {
			if d.has("estimator", key) {
				d.problemf(d.pos("estimator", key), "estimator.%s has no effect on boosted trees, which see all rows at each step; remove it", key)
			}
		}
		fit.BatchSize, fit.Shuffle = 4096, new(false)
	}
	return fit
}

func (s estimatorSection) config(d *document, j *job) (estimator.RunConfig, error) {
	config := estimator.RunConfig{
		ModelDir: j.output, Seed: d.seed, Strategy: j.fit.Strategy, Progress: j.fit.Progress,
		CheckpointSteps: orZero(s.CheckpointSteps), SummarySteps: orZero(s.SummarySteps), KeepCheckpoints: orZero(s.KeepCheckpoints),
	}
	if !d.has("model", "from") {
		config.Seed = new(orZero(d.seed))
	}
	if s.WarmStart != nil {
		config.WarmStart = estimator.WarmStart{From: string(s.WarmStart.From), Variables: s.WarmStart.Variables}
	}
	var carrier keras.Model
	err := j.notes.Attach(&carrier)
	config.Metadata = carrier.Metadata
	return config, err
}

// prepareCanned is prepare for a model that finds its own inputs.
func (d *document) prepareCanned(model estimator.Model) *job {
	for _, key := range []string{"model", "compile"} {
		if d.has(key) {
			d.problemf(d.pos(key), "estimator.model is a canned model, so the file needs no %s section; remove one of them", key)
		}
	}
	j := &job{output: d.outputFolder(), saves: d.isChief(), fit: keras.FitOptions{Strategy: d.strategy(), Progress: d.options.progress()}}
	s := d.supply()
	if s.train.IsZero() {
		return j
	}
	d.checkValidationColumns(s)
	d.feed(j, s)
	if s.key != "" {
		// The column that data.split goes by names the rows, and is no feature.
		j.batches = data.Map(j.batches, func(b data.Batch) (data.Batch, error) {
			b.Columns = slices.DeleteFunc(slices.Clone(b.Columns), func(c data.Column) bool { return c.Name == s.key && !c.Target })
			return b, nil
		})
	}
	d.noteClasses(model, s.all.sample.Columns)
	if j.notes = d.signature.Notes; d.err() == nil {
		j.resolved = d.resolve(j.output)
	}
	return j
}

// noteClasses notes that a canned classifier's target holds numbers or bools. Classes of text are in the model itself.
func (d *document) noteClasses(model estimator.Model, columns []data.Column) {
	switch model.(type) {
	case *estimator.LinearClassifier, *estimator.DNNClassifier, *estimator.WideAndDeepClassifier, *estimator.BoostedTreesClassifier:
		for _, target := range adapt.Targets(data.Batch{Columns: columns}) {
			d.signature.Numbered = target.Values.DType() != keras.String
			if target.Values.DType() == keras.Bool {
				d.signature.Labels = []string{"false", "true"}
			}
		}
	}
}

// checkEvaluates refuses the keys that concern evaluations, in a run that has none.
func (d *document) checkEvaluates(j *estimatorJob) {
	for _, key := range []string{"exporters", "eval_steps", "eval_batch_size", "role"} {
		if j.eval.Data.IsZero() && d.has("estimator", key) && (key != "role" || j.role != trainerRole) {
			d.problemf(d.pos("estimator", key), "estimator.%s needs validation rows; give data.validation or data.split", key)
		}
	}
}

func (d *document) reportEstimator(err error) {
	for _, problem := range split(err) {
		bad, inData := errors.AsType[*keras.DataError](problem)
		_, ofHook := errors.AsType[*wiring.CallbackError](problem)
		switch {
		case inData && bad.Validation:
			d.reportData(d.validationKey(), bad.Err)
		case inData:
			d.reportData("train", bad.Err)
		case ofHook:
			d.reportAt(d.pos("estimator", "hooks"), "estimator.hooks: ", problem)
		default:
			d.reportAt(d.pos("estimator"), "estimator: ", problem)
		}
	}
}
