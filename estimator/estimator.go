package estimator

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/distributedoor"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/keras"
)

var (
	strategies = distributedoor.Open[distribute.Strategy]()
	internals  = enginedoor.Open()
	backstage  = kerasdoor.Open[keras.Model, keras.Event]()
)

// Model is what an [Estimator] trains: a canned model, a [ModelFunc], [FromKeras] or [FromSavedModel].
type Model interface {
	learner(c RunConfig) (learner, error)
}

// learner is a kind of model, with its kind of checkpoints.
type learner interface {
	// newest returns the model as the folder has it, or nil if that has none.
	newest(t *team) (snapshot, error)
	// prepare readies training from the newest checkpoint. It writes nothing.
	prepare(ctx context.Context, t *team, spec TrainSpec) (training, error)
}

// training is one call of Train.
type training interface {
	// current returns the model as it now is.
	current() (snapshot, error)
	// check finds what would stop run before its first step.
	check(ctx context.Context, v *evaluator) error
	// run trains, has any evaluator look at the model before each checkpoint, and returns the last step.
	run(ctx context.Context, v *evaluator) (int64, error)
}

// snapshot is a model after some step.
type snapshot interface {
	// progress returns that step, and whether a hook has ended training there.
	progress() (step int64, stopped bool)
	evaluate(ctx context.Context, t *team, spec EvalSpec) (keras.Logs, error)
	higherIsBetter(log string) (higher, known bool)
	predict(ctx context.Context, t *team, rows batches, o PredictOptions) (data.Batch, error)
	// serving returns the model that predicts.
	serving() (*keras.Model, error)
	// extras returns the files that an export has beside that model, and whether that model alone can be trained on.
	extras() (files map[string][]byte, trainable bool, err error)
}

// Estimator is a model and its folder. It keeps nothing between calls, so several goroutines may use it, and
// other processes the folder. One of them at a time can train.
type Estimator struct {
	learner learner
	config  RunConfig
}

var errNilModel = errors.New("the estimator's model is nil")

// New checks a model and a config. It reads no data and writes no file.
func New(model Model, config RunConfig) (_ *Estimator, err error) {
	defer guard.Recover(&err)
	if v := reflect.ValueOf(model); model == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errNilModel
	}
	if class, canned := codec.ClassOf(model); canned {
		if err := codec.Validate(model); err != nil {
			return nil, fmt.Errorf("%s: %w", class.Name, err)
		}
	}
	e := &Estimator{}
	if e.config, err = config.settled(); err != nil {
		return nil, err
	}
	if _, exported := model.(savedModel); config.ModelDir == "" && !exported {
		return nil, errNoFolder
	}
	if e.learner, err = model.learner(e.config); err != nil {
		return nil, err
	}
	return e, nil
}

// Train trains from the newest checkpoint until spec.MaxSteps, and returns the step that it has reached. However
// often it is interrupted or killed, and whichever MaxSteps come between, it ends with the same weights.
//
// The end of ctx saves a checkpoint. Other data or other settings than the checkpoint's are no error, as long as
// the weights match.
func (e *Estimator) Train(ctx context.Context, spec TrainSpec) (step int64, err error) {
	defer guard.Recover(&err)
	if err := e.checkTraining(spec); err != nil {
		return 0, err
	}
	return launch(ctx, e.config, func(ctx context.Context, t *team) (int64, error) {
		training, err := e.learner.prepare(ctx, t, spec)
		if err := t.agree(err); err != nil {
			return 0, err
		}
		return training.run(ctx, nil)
	})
}

var errNotMade = errors.New("the estimator was not made by New")

func (e *Estimator) checkTraining(spec TrainSpec) error {
	switch {
	case e == nil || e.learner == nil:
		return errNotMade
	case e.config.ModelDir == "":
		return errNoFolder
	}
	return spec.check()
}

// Evaluation is how good a model was after some step.
type Evaluation struct {
	Step int64
	Logs keras.Logs

	_ struct{}
}

// Result is what [Estimator.TrainAndEvaluate] leaves.
type Result struct {
	// Evaluation is that of the last step.
	Evaluation
	// History has all evaluations in order, those of earlier calls too.
	History []Evaluation
	// Exports has the newest folder of each exporter that has one, by its name.
	Exports map[string]string

	_ struct{}
}

// TrainAndEvaluate is [Estimator.Train] with an evaluation, and then the exporters, at each checkpoint. If no step
// is left it still evaluates once. The end of ctx lets an evaluation finish.
func (e *Estimator) TrainAndEvaluate(ctx context.Context, train TrainSpec, eval EvalSpec) (_ *Result, err error) {
	defer guard.Recover(&err)
	if err := e.checkTraining(train); err != nil {
		return nil, err
	}
	return launch(ctx, e.config, func(ctx context.Context, t *team) (*Result, error) { return e.trainAndEvaluate(ctx, t, train, eval) })
}

func (e *Estimator) trainAndEvaluate(ctx context.Context, t *team, train TrainSpec, eval EvalSpec) (_ *Result, err error) {
	training, v, err := e.prepareBoth(ctx, t, train, eval)
	if err := t.agree(err); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, v.close()) }()
	step, err := training.run(ctx, v)
	if err != nil {
		return nil, err
	}
	if v.last == nil || v.last.Step != step {
		if _, err := e.evaluateNewest(ctx, v); err != nil {
			return nil, err
		}
	}
	return fromChief(t, v.result)
}

// prepareBoth tries the evaluation and the exports on the model as it is, so that their faults come before the training.
func (e *Estimator) prepareBoth(ctx context.Context, t *team, train TrainSpec, eval EvalSpec) (training, *evaluator, error) {
	training, err := e.learner.prepare(ctx, t, train)
	if err != nil {
		return nil, nil, err
	}
	v, err := newEvaluator(t, eval, true)
	if err != nil {
		return nil, nil, err
	}
	now, err := training.current()
	if err != nil {
		return nil, nil, err
	}
	return training, v, v.rehearse(ctx, now)
}

// Check finds what [Estimator.TrainAndEvaluate] would refuse before its first step, or with the zero EvalSpec what
// [Estimator.Train] would. It trains nothing, leaves the folder alone, and asks no other worker.
func (e *Estimator) Check(ctx context.Context, train TrainSpec, eval EvalSpec) (err error) {
	defer guard.Recover(&err)
	if err := e.checkTraining(train); err != nil {
		return err
	}
	var training training
	var v *evaluator
	if t := e.config.alone(); eval.Data.IsZero() && len(eval.Exporters)+len(eval.Hooks) == 0 {
		training, err = e.learner.prepare(ctx, t, train)
	} else {
		training, v, err = e.prepareBoth(ctx, t, train, eval)
	}
	if err != nil {
		return err
	}
	return training.check(ctx, v)
}

// Evaluate evaluates the newest checkpoint, writes the logs for TensorBoard, and runs the exporters.
func (e *Estimator) Evaluate(ctx context.Context, spec EvalSpec) (_ Evaluation, err error) {
	defer guard.Recover(&err)
	t, err := e.inferring()
	if err != nil {
		return Evaluation{}, err
	}
	v, err := newEvaluator(t, spec, false)
	if err := t.agree(err); err != nil {
		return Evaluation{}, err
	}
	defer func() { err = errors.Join(err, v.close()) }()
	return e.evaluateNewest(ctx, v)
}

func (e *Estimator) evaluateNewest(ctx context.Context, v *evaluator) (Evaluation, error) {
	s, err := e.trained(v.team)
	if err != nil {
		return Evaluation{}, err
	}
	evaluation, err := v.judge(ctx, s)
	if err != nil {
		return Evaluation{}, err
	}
	return evaluation, v.agree(v.publish(s, evaluation))
}

// inferring returns who evaluates and predicts.
func (e *Estimator) inferring() (*team, error) {
	if e == nil || e.learner == nil {
		return nil, errNotMade
	}
	if e.config.Cluster != nil {
		return e.config.alone(), nil
	}
	return e.config.join()
}

// trained returns the model as the folder has it.
func (e *Estimator) trained(t *team) (snapshot, error) {
	s, err := e.learner.newest(t)
	if err == nil && s == nil {
		err = fmt.Errorf("%s has no checkpoint; train the estimator first", t.ModelDir)
	}
	return s, t.agree(err)
}

// PredictOptions adjust [Estimator.Predict].
type PredictOptions struct {
	// LeafIndices, for boosted trees, adds the column "leaf_indices": for each tree the number of the row's leaf.
	LeafIndices bool

	_ [0]func()
}

// Predict returns what the newest checkpoint says of each row, with a column for each of the model's outputs. A
// canned classifier adds "class_ids", and a model whose only target is text adds "classes".
func (e *Estimator) Predict(ctx context.Context, rows data.Dataset[data.Batch], o PredictOptions) (_ data.Batch, err error) {
	defer guard.Recover(&err)
	t, err := e.inferring()
	if err != nil {
		return data.Batch{}, err
	}
	s, err := e.trained(t)
	if err != nil {
		return data.Batch{}, err
	}
	return s.predict(ctx, t, rows, o)
}

// KerasModel returns the model that predicts, with the weights of the newest checkpoint. It is the caller's to
// save, export or serve. This process reads the folder itself, whatever the strategy.
func (e *Estimator) KerasModel() (_ *keras.Model, err error) {
	defer guard.Recover(&err)
	s, err := e.trainedAlone()
	if err != nil {
		return nil, err
	}
	return s.serving()
}

func (e *Estimator) trainedAlone() (snapshot, error) {
	if e == nil || e.learner == nil {
		return nil, errNotMade
	}
	return e.trained(e.config.alone())
}

// FeatureImportances returns, for boosted trees, each column's share of the gain of all splits.
func (e *Estimator) FeatureImportances() (_ map[string]float64, err error) {
	defer guard.Recover(&err)
	s, err := e.trainedAlone()
	if err != nil {
		return nil, err
	}
	grown, ok := s.(*forest)
	if !ok {
		return nil, errors.New("only boosted trees have feature importances")
	}
	return grown.Importances(), nil
}
