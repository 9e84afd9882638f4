package estimator_test

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/format/tfevents/eventtest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var function = estimator.ModelFunc(classify)

// atStep is a hook that acts after one step.
func atStep(step int64, act func() error) []keras.Callback {
	return []keras.Callback{callbacks.Func(func(e *keras.Event) error {
		if e.Kind == keras.TrainBatchEnd && e.Step() == step {
			return act()
		}
		return nil
	})}
}

func TestMaxStepsIsAbsolute(t *testing.T) {
	whole, folder := weights(train(t, open(function, t.TempDir()), points(1), 31)), t.TempDir()
	train(t, open(function, folder), points(1), 7) // the end of a pass

	ctx, cancel := context.WithCancel(t.Context())
	step, err := open(function, folder).Train(ctx, estimator.TrainSpec{Data: points(1), MaxSteps: 31, Hooks: atStep(12, func() error { cancel(); return nil })})
	if step != 12 || !errors.Is(err, context.Canceled) {
		t.Fatalf("an interrupt gave step %d and %v", step, err)
	}
	crash := errors.New("crash")
	if _, err := open(function, folder).Train(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 31, Hooks: atStep(19, func() error { return crash })}); !errors.Is(err, crash) {
		t.Fatal(err)
	}
	e := train(t, open(function, folder), points(1), 31)
	if step := kit.Must(e.Train(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 20})); step != 31 || !slices.Equal(weights(e), whole) {
		t.Errorf("at step %d, the weights differ from those of one unbroken call", step)
	}
	want(t, "checkpoints", listing(folder, "checkpoint-"), "checkpoint-000000015.keras checkpoint-000000020.keras checkpoint-000000025.keras checkpoint-000000030.keras checkpoint-000000031.keras")

	events := eventtest.Read(t, filepath.Join(folder, "train"))
	want(t, "event files, and the starts that supersede lost steps", []int{events.Files, events.Starts}, "[5 5]")
	for _, tag := range []string{"loss", "learning_rate", "steps_per_second", "first_input", "peak", "hidden"} {
		want(t, tag, events.Steps(tag), "[4 7 8 12 16 16 20 24 28 31]")
	}
	var fourth data.Batch
	for batch, err := range points(1).Read(t.Context(), data.Pass{Seed: 3, Skip: 3}) {
		fourth = kit.Must(batch, err)
		break
	}
	mean := 0.0
	for row := range slices.Chunk(kit.Floats(fourth.Get("x")), 4) {
		mean += float64(row[0]) / 8
	}
	kit.WantClose(t, "the summary of the fourth batch", events.Scalars("first_input")[:1], []float64{mean}, 1e-6)
}

func compiled() *keras.Model {
	model := kit.Must(keras.NewSequential(keras.Input("x", 4), &layers.Dense{Units: 8, Activation: "tanh"}, &layers.Dropout{Rate: 0.1}, &layers.Dense{Units: 3, Activation: "softmax"}))
	model.SetSeed(3)
	return kit.Must(model, model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{LearningRate: 0.03}, Loss: &losses.SparseCategoricalCrossentropy{}}))
}

func TestFromKerasTrainsAsFitDoes(t *testing.T) {
	fitted, given := compiled(), compiled()
	before := kit.Weights(keras.WeightsOf(given))
	kit.Must(fitted.Fit(t.Context(), points(1), keras.FitOptions{Epochs: 3, Progress: io.Discard, Strategy: config("").Strategy}))
	e := train(t, open(estimator.FromKeras(given), t.TempDir()), points(1), 21)
	if !slices.Equal(weights(e), kit.Weights(keras.WeightsOf(fitted))) || !slices.Equal(before, kit.Weights(keras.WeightsOf(given))) {
		t.Error("the weights are not those of Fit, or the given model has changed")
	}
	got := kit.Must(e.Evaluate(t.Context(), estimator.EvalSpec{Data: points(2)}))
	logs := kit.Must(fitted.Evaluate(t.Context(), points(2), keras.EvaluateOptions{Progress: io.Discard}))
	kit.WantClose(t, "step and loss", []float64{float64(got.Step), got.Logs["loss"]}, []float64{21, logs["loss"]}, 1e-6)

	// A model that has been trained starts at step 0 too, and so does its export.
	train(t, open(estimator.FromKeras(fitted), t.TempDir()), points(1), 2)
	path := filepath.Join(t.TempDir(), "1")
	kit.Check(t, export.SavedModel(fitted, path, export.SavedModelOptions{}))
	further := train(t, open(estimator.FromSavedModel(path), t.TempDir()), points(1), 14)
	if after := kit.Must(further.Evaluate(t.Context(), estimator.EvalSpec{Data: points(2)})); after.Logs["loss"] >= logs["loss"] {
		t.Errorf("training on from an export took the loss from %v to %v", logs, after.Logs)
	}
}

// scripted is a model of one weight, which is the count of steps and the prediction. On target, its loss at
// step s is (s - target)².
func scripted(*estimator.Builder) (estimator.Spec, error) {
	count := &layers.Dense{Name: "count", Units: 1, UseBias: new(false), KernelInitializer: &initializers.Zeros{}}
	model, err := keras.NewSequential(keras.Input("x", 1), count)
	if err != nil {
		return estimator.Spec{}, err
	}
	// Each step adds 1, as long as the training target is out of reach.
	return estimator.Spec{Model: model}, model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 1, ClipValue: 1}, Loss: &losses.MeanSquaredError{}})
}

func target(y float32) batches {
	return data.FromColumns(column("x", []float32{1}), column("y", []float32{y})).Batch(1)
}

func TestExporters(t *testing.T) {
	folder := t.TempDir()
	eval := estimator.EvalSpec{Data: target(16), Exporters: []estimator.Exporter{&estimator.LatestExporter{Keep: 2}, &estimator.BestExporter{Keep: 2}}}
	run := func(maxSteps int64, hooks ...keras.Callback) *estimator.Result {
		return kit.Must(open(estimator.ModelFunc(scripted), folder).TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: target(1000), MaxSteps: maxSteps, Hooks: hooks}, eval))
	}
	kit.Check(t, os.MkdirAll(filepath.Join(folder, "export", "best", "1"), 0o777))
	run(18)
	r := run(27) // a new process knows the best
	want(t, "best", listing(filepath.Join(folder, "export", "best"), ""), "1 10 15")
	want(t, "latest", listing(filepath.Join(folder, "export", "latest"), ""), "25 27")
	want(t, "result", []any{r.Step, r.Logs, steps(r.History), filepath.Base(r.Exports["best"])}, "[27 map[loss:121] [5 10 15 18 20 25 27] 15]")
	want(t, "events", eventtest.Read(t, filepath.Join(folder, "eval")).Scalars("loss"), "[121 36 1 4 16 81 121]")
	want(t, "with no step left", steps(run(27).History), "[5 10 15 18 20 25 27]")

	// The checkpoints of 25 and 27 are lost, so what was made of them goes too.
	for _, name := range []string{"checkpoint-000000025.keras", "checkpoint-000000027.keras"} {
		kit.Check(t, os.Truncate(filepath.Join(folder, name), 100))
	}
	want(t, "after a loss", steps(run(22).History), "[5 10 15 18 20 22]")
	want(t, "latest after a loss", listing(filepath.Join(folder, "export", "latest"), ""), "22")

	// Hooks see the evaluations, and a stop lasts.
	folder = t.TempDir()
	for range 2 {
		want(t, "the early stop", run(100, &callbacks.EarlyStopping{Patience: 2}).Step, "25")
	}
}

func TestSavedModelEstimator(t *testing.T) {
	e := open(function, t.TempDir())
	r := kit.Must(e.TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 50},
		estimator.EvalSpec{Data: points(2), Exporters: []estimator.Exporter{&estimator.LatestExporter{}}}))
	if r.Logs["accuracy"] < 0.7 {
		t.Errorf("it has not learned: %v", r.Logs)
	}
	path := r.Exports["latest"]
	saved := open(estimator.FromSavedModel(path), "")
	if got := kit.Must(saved.Evaluate(t.Context(), estimator.EvalSpec{Data: points(2)})); got.Logs["loss"] != r.Logs["loss"] || got.Logs["accuracy"] != r.Logs["accuracy"] {
		t.Errorf("the export evaluates to %v, not %v", got.Logs, r.Logs)
	}
	own, exported := kit.Must(e.Predict(t.Context(), points(2), estimator.PredictOptions{})), kit.Must(saved.Predict(t.Context(), points(2), estimator.PredictOptions{}))
	for _, name := range []string{"probabilities", "logits"} {
		kit.WantClose(t, name, kit.Floats(exported.Get(name)), kit.Floats(own.Get(name)), 0)
	}
	kit.WantError(t, errorOf(open(estimator.FromSavedModel(path), t.TempDir()).Train(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 1})), "warm start")
	kit.WantError(t, errorOf(estimator.New(estimator.FromSavedModel(filepath.Dir(path)), config(""))), "is no SavedModel")
}

func TestWarmStart(t *testing.T) {
	source := t.TempDir()
	trained := train(t, open(function, source), points(1), 6)
	all := weights(trained)
	file, exported := filepath.Join(t.TempDir(), "m.keras"), filepath.Join(t.TempDir(), "1")
	kit.Check(t, kit.Must(trained.KerasModel()).Save(file))
	kit.Check(t, export.SavedModel(kit.Must(trained.KerasModel()), exported, export.SavedModelOptions{}))
	first := func(folder string, warm estimator.WarmStart) (start []float32, err error) {
		c, enough := config(folder), errors.New("enough")
		c.WarmStart = warm
		_, err = kit.Must(estimator.New(function, c)).Train(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 9, Hooks: []keras.Callback{callbacks.Func(func(e *keras.Event) error {
			if e.Kind != keras.TrainBatchBegin {
				return nil
			}
			start = kit.Weights(keras.WeightsOf(e.Model))
			return enough
		})}})
		if errors.Is(err, enough) {
			return start, nil
		}
		return nil, err
	}
	// Each try leaves a checkpoint of step 0, which must not hide the next warm start.
	folder := t.TempDir()
	cold := kit.Must(first(folder, estimator.WarmStart{}))
	for _, from := range []string{source, file, exported} {
		kit.WantClose(t, from, kit.Must(first(folder, estimator.WarmStart{From: from})), all, 0)
	}
	const hidden = 4*8 + 8
	kit.WantClose(t, "a part", kit.Must(first(t.TempDir(), estimator.WarmStart{From: source, Variables: []string{"hid.*/"}})), slices.Concat(all[:hidden], cold[hidden:]), 0)
	further := weights(train(t, open(function, folder), points(2), 2))
	kit.WantClose(t, "with a checkpoint", kit.Must(first(folder, estimator.WarmStart{From: source})), further, 0)

	kit.WantError(t, errorOf(first(t.TempDir(), estimator.WarmStart{From: source, Variables: []string{"hiden/kernel"}})), `"hiden/kernel"`, `"hidden/kernel"`)
	kit.Check(t, compiled().Save(file))
	kit.WantError(t, errorOf(first(t.TempDir(), estimator.WarmStart{From: file})), "hidden/kernel is not there", "variables")
}

func TestFollow(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "not yet")
	model := estimator.ModelFunc(scripted)
	// Training waits for each evaluation, so that the follower misses none.
	evaluated, trained := make(chan struct{}, 9), make(chan error, 1)
	wait := callbacks.Func(func(e *keras.Event) error {
		if e.Kind == keras.EpochBegin && e.Epoch > 0 {
			<-evaluated
		}
		return nil
	})
	go func() {
		trained <- errorOf(open(model, folder).Train(t.Context(), estimator.TrainSpec{Data: target(1000), MaxSteps: 17, Hooks: []keras.Callback{wait}}))
	}()
	spec := estimator.EvalSpec{Data: target(11), Name: "held", Exporters: []estimator.Exporter{&estimator.BestExporter{}}}
	var losses []float64
	for evaluation, err := range open(model, folder).Follow(t.Context(), spec, estimator.FollowOptions{MaxSteps: 17, Interval: time.Millisecond}) {
		kit.Check(t, err)
		losses = append(losses, evaluation.Logs["loss"])
		evaluated <- struct{}{}
	}
	kit.Check(t, <-trained)
	want(t, "losses", losses, "[36 1 16 36]")
	want(t, "exports", listing(filepath.Join(folder, "export", "best"), ""), "10 5")
	want(t, "events", eventtest.Read(t, filepath.Join(folder, "eval_held")).Steps("loss"), "[5 10 15 17]")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range open(model, folder).Follow(ctx, spec, estimator.FollowOptions{}) {
		errs = append(errs, err)
		cancel()
	}
	want(t, "with no end", errs, "[<nil> context canceled]")
}

func TestFaultsComeBeforeTraining(t *testing.T) {
	shifting := estimator.ModelFunc(func(b *estimator.Builder) (estimator.Spec, error) {
		all := []keras.Layer{&layers.Dense{Units: 4}, &layers.Dense{Units: 4}, &layers.Dense{Name: "out", Units: 3}}
		if b.Mode != estimator.ModeTrain {
			all = all[1:]
		}
		model := kit.Must(keras.NewSequential(keras.Input("x", 4), all...))
		return estimator.Spec{Model: model}, model.Compile(keras.CompileOptions{Loss: &losses.SparseCategoricalCrossentropy{FromLogits: true}})
	})
	edited := func(edit func(*estimator.Builder, *estimator.Spec)) estimator.ModelFunc {
		return func(b *estimator.Builder) (estimator.Spec, error) {
			spec, err := classify(b)
			edit(b, &spec)
			return spec, err
		}
	}
	once := kit.Must(classify(&estimator.Builder{}))
	reusing := estimator.ModelFunc(func(*estimator.Builder) (estimator.Spec, error) { return once, nil })
	best := func(x estimator.BestExporter) estimator.EvalSpec {
		return estimator.EvalSpec{Data: points(2), Exporters: []estimator.Exporter{&x}}
	}
	for phrase, c := range map[string]struct {
		model estimator.Model
		eval  estimator.EvalSpec
		hook  keras.Callback
	}{
		`no log "accurcy"`:        {function, best(estimator.BestExporter{Monitor: "accurcy"}), nil},
		"that of a folder":        {function, best(estimator.BestExporter{Name: "../up"}), nil},
		`two exporters are named`: {function, estimator.EvalSpec{Data: points(2), Exporters: []estimator.Exporter{&estimator.BestExporter{}, &estimator.LatestExporter{Name: "best"}}}, nil},
		"validation data":         {function, estimator.EvalSpec{Data: target(1)}, nil},
		"never ends":              {function, estimator.EvalSpec{Data: points(2).RepeatForever()}, nil},
		`"val_los"`:               {function, estimator.EvalSpec{Data: points(2)}, &callbacks.EarlyStopping{Monitor: "val_los"}},
		"anew at each call":       {reusing, estimator.EvalSpec{Data: points(2)}, nil},
		"the evaluation data":     {function, estimator.EvalSpec{Exporters: []estimator.Exporter{&estimator.BestExporter{}}}, nil},
		"give these layers names": {shifting, estimator.EvalSpec{Data: points(2)}, nil},
		"in mode predict: it has returned no model": {edited(func(b *estimator.Builder, s *estimator.Spec) {
			if b.Mode == estimator.ModePredict {
				s.Model = nil
			}
		}), best(estimator.BestExporter{}), nil},
		"estimator_test.go": {edited(func(*estimator.Builder, *estimator.Spec) { panic("oh") }), estimator.EvalSpec{Data: points(2)}, nil},
		"the estimator's own": {edited(func(b *estimator.Builder, s *estimator.Spec) {
			s.Scalars = map[string]keras.Tensor{"loss": s.Scalars["peak"]}
		}), estimator.EvalSpec{Data: points(2)}, nil},
	} {
		folder := filepath.Join(t.TempDir(), "model")
		spec := estimator.TrainSpec{Data: points(1), MaxSteps: 5}
		if c.hook != nil {
			spec.Hooks = []keras.Callback{c.hook}
		}
		kit.WantError(t, open(c.model, folder).Check(t.Context(), spec, c.eval), phrase)
		kit.WantError(t, errorOf(open(c.model, folder).TrainAndEvaluate(t.Context(), spec, c.eval)), phrase)
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s: the folder was made", phrase)
		}
	}
	e := open(function, t.TempDir())
	kit.WantError(t, errorOf(e.Evaluate(t.Context(), estimator.EvalSpec{Data: points(1)})), "has no checkpoint")
	kit.WantError(t, errorOf(e.Train(t.Context(), estimator.TrainSpec{Data: points(1)})), "MaxSteps")
	kit.WantError(t, errorOf(e.Train(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 1, Hooks: []keras.Callback{nil}})), "hook 1 is nil")
	kit.WantError(t, errorOf(estimator.New(function, config(""))), "ModelDir")
	kit.WantError(t, errorOf(estimator.New(estimator.FromKeras(nil), config("x"))), "needs a model")
	kit.WantError(t, errorOf(estimator.New((*estimator.DNNRegressor)(nil), config("x"))), "is nil")
	kit.WantError(t, errorOf(estimator.New(&estimator.DNNRegressor{}, config("x"))), "hidden_units")
	kit.WantError(t, errorOf(new(estimator.Estimator).KerasModel()), "not made by New")
}

func TestNaNKeepsTheCheckpoints(t *testing.T) {
	folder := t.TempDir()
	e := train(t, open(estimator.ModelFunc(scripted), folder), target(1000), 5)
	kit.WantError(t, errorOf(e.Train(t.Context(), estimator.TrainSpec{Data: target(float32(math.NaN())), MaxSteps: 50})), "the loss is NaN by step 8")
	want(t, "weights", weights(e), "[5]")
}
