package callbacks_test

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// spread is a user's metric that has no direction.
type spread struct{}

func (spread) Measure(o *keras.Outcome) keras.Tensor { return ops.Mean(ops.Abs(o.Predictions)) }

func TestMistakesAreRefusedBeforeTheFirstStep(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	kit.Check(t, os.WriteFile(file, []byte("epoch,other\n"), 0o666))
	for want, callback := range map[string]keras.Callback{
		`EarlyStopping: monitor: there is no log "val_los"; did you mean "val_loss"?`: &callbacks.EarlyStopping{Monitor: "val_los"},
		`there is no log "val_f1"`:                   &callbacks.ModelCheckpoint{Monitor: "val_f1", SaveBestOnly: true},
		`"recall" has several values`:                &callbacks.EarlyStopping{Monitor: "recall"},
		`whether a higher "val_spread" is better`:    &callbacks.EarlyStopping{Monitor: "val_spread"},
		"patience must be at least 0":                &callbacks.EarlyStopping{Patience: -1},
		"factor must be below 1":                     &callbacks.ReduceLROnPlateau{Factor: 1},
		"follows a schedule":                         &callbacks.ReduceLROnPlateau{},
		"needs a Schedule":                           &callbacks.LearningRateScheduler{},
		"use_ema":                                    &callbacks.SwapEMAWeights{},
		"must end in .keras":                         &callbacks.ModelCheckpoint{Filepath: "model.h5"},
		"must end in .weights.h5":                    &callbacks.ModelCheckpoint{Filepath: "model.keras", SaveWeightsOnly: true},
		`"epcoh"; did you mean "epoch"`:              &callbacks.ModelCheckpoint{Filepath: "{epcoh}.keras"},
		`"{" is no field`:                            &callbacks.ModelCheckpoint{Filepath: "{epoch.keras"},
		"loss is no whole number":                    &callbacks.ModelCheckpoint{Filepath: "{loss:02d}.keras"},
		"{batch} needs a save_freq":                  &callbacks.ModelCheckpoint{Filepath: "{batch}.keras"},
		"only at the end of an epoch":                &callbacks.ModelCheckpoint{SaveFreq: 5, SaveBestOnly: true},
		"not every epoch has":                        &callbacks.ModelCheckpoint{Filepath: "{val_loss}.keras"},
		"ModelCheckpoint: the model cannot be saved": &callbacks.ModelCheckpoint{},
		"is a file, not a folder":                    &callbacks.BackupAndRestore{BackupDir: file},
		"save_freq must be at least 0":               &callbacks.BackupAndRestore{SaveFreq: -1},
		"separator must be one character":            &callbacks.CSVLogger{Separator: "::"},
		`its first line has no column "loss"`:        &callbacks.CSVLogger{Filename: file, Append: true},
		"callback 1 is nil":                          (*callbacks.EarlyStopping)(nil),
		"SlogLogger: has both a Logger and a Format": &callbacks.SlogLogger{Logger: slog.Default(), Format: "json"},
	} {
		m := scheduledAdam()
		kit.Check(t, m.Compile(keras.CompileOptions{
			Optimizer: scheduledOptimizer(), Loss: &losses.MeanSquaredError{},
			Metrics: []keras.Metric{spread{}, &metrics.Recall{Thresholds: []float64{0.2, 0.6}}},
		}))
		before, o := weightsOf(m), silently(1, t.TempDir(), callback)
		o.Validation, o.ValidationFreq = noise(2).Batch(2), 2
		kit.WantError(t, m.Check(t.Context(), o.Validation, o), want)
		_, err := m.Fit(t.Context(), o.Validation, o)
		kit.WantError(t, err, want)
		if !slices.Equal(weightsOf(m), before) || filesIn(o.Output) != nil {
			t.Errorf("%s: a step was taken, or a file written", want)
		}
	}
	_, err := plainModel().Fit(t.Context(), noise(2).Batch(2), silently(1, "", &callbacks.EarlyStopping{}))
	kit.WantError(t, err, `"val_loss" needs validation data; give some, or use "loss"`)
	_, err = plainModel().Fit(t.Context(), noise(2).Batch(2), silently(1, t.TempDir(), &callbacks.BackupAndRestore{}, &callbacks.BackupAndRestore{}))
	kit.WantError(t, err, "given twice")
}

func TestAUsersLogCanBeMonitoredButASlipIsStillRefused(t *testing.T) {
	o := silently(5, "", scripted("val_bleu", 1, 2, 1), &callbacks.EarlyStopping{Monitor: "val_bleu", Mode: "max"})
	if history := kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), o)); len(history.Epochs) != 3 {
		t.Errorf("epochs %v", history.Epochs)
	}
	o.Callbacks[1], o.Validation = &callbacks.EarlyStopping{Monitor: "val_los"}, noise(1).Batch(1)
	kit.WantError(t, plainModel().Check(t.Context(), o.Validation, o), `did you mean "val_loss"`)
}

func TestNeitherANaNNorAnEpochWithoutValidationIsTheBest(t *testing.T) {
	output := t.TempDir()
	best := &callbacks.ModelCheckpoint{Filepath: "{output}/{epoch}.keras", Monitor: "loss", SaveBestOnly: true}
	kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), silently(3, output, scripted("loss", math.NaN(), 2, 3), best)))
	o := silently(3, output, &callbacks.ModelCheckpoint{Filepath: "{output}/validated-{epoch}.keras", SaveBestOnly: true})
	o.Validation, o.ValidationFreq = noise(1).Batch(1), 2
	kit.Must(plainModel().Fit(t.Context(), o.Validation, o))
	if got := filesIn(output); !slices.Equal(got, []string{"2.keras", "validated-2.keras"}) {
		t.Errorf("saved %v", got)
	}
}

func TestSavingEverySoManyStepsCountsAcrossEpochs(t *testing.T) {
	o := silently(3, t.TempDir(), &callbacks.ModelCheckpoint{Filepath: "{output}/new/{epoch}-{batch}.keras", SaveFreq: 4})
	kit.Must(plainModel().Fit(t.Context(), noise(3).Batch(1), o))
	if got := filesIn(o.Output, "new"); !slices.Equal(got, []string{"2-1.keras", "3-2.keras"}) {
		t.Errorf("saved %v", got)
	}
}

func TestTheSchedulerSetsAndLogsTheRate(t *testing.T) {
	scheduler := &callbacks.LearningRateScheduler{Schedule: func(epoch int, rate float64) float64 { return rate / float64(epoch+1) }}
	history := kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), silently(3, "", scheduler)))
	kit.WantClose(t, "rates", history.Metrics["learning_rate"], []float64{0.1, 0.05, 0.05 / 3}, 1e-8)
}

func TestAppendingFollowsTheHeaderOfAFileThatWasEdited(t *testing.T) {
	const kept = "\ufeffnote,\"mae\",loss,accuracy,epoch\nfirst try,1,2,3,0"
	path := filepath.Join(t.TempDir(), "log.csv")
	kit.Check(t, os.WriteFile(path, []byte(kept), 0o666))
	kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), silently(1, "", scripted("loss", 0.5), &callbacks.CSVLogger{Filename: path, Append: true})))
	if got := textOf(path); got != kept+"\r\nNA,NA,0.5,NA,0\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestTerminateOnNaN(t *testing.T) {
	x := kit.Normal(1, 6, 3)
	kit.Floats(x)[7] = float32(math.NaN())
	train, counter := data.FromArrays(x, kit.Normal(2, 6, 1)).Batch(1), &stepCounter{}
	history := kit.Must(plainModel().Fit(t.Context(), train, silently(5, "", &callbacks.TerminateOnNaN{}, counter)))
	if counter.steps != 3 || len(history.Epochs) != 1 {
		t.Errorf("%d steps, and the epochs %v", counter.steps, history.Epochs)
	}
	_, err := plainModel().Fit(t.Context(), train, silently(5, "", &callbacks.TerminateOnNaN{RaiseError: true}))
	kit.WantError(t, err, "the loss is NaN at step 3 of epoch 1")
}

func TestAveragesAreEvaluatedAndSavedButNotTrained(t *testing.T) {
	train := noise(8).Batch(2)
	build := func() *keras.Model {
		return regressor(&optimizers.SGD{LearningRate: 0.1, UseEMA: true, EMAMomentum: new(0.8)})
	}
	// A Fit that ends leaves the averages in the weights.
	afterOne, afterTwo, m := build(), build(), build()
	kit.Must(afterOne.Fit(t.Context(), train, silently(1, "")))
	kit.Must(afterTwo.Fit(t.Context(), train, silently(2, "")))
	o := silently(2, t.TempDir(), &callbacks.SwapEMAWeights{SwapOnEpoch: true}, &callbacks.ModelCheckpoint{Filepath: "{output}/{epoch}.keras"})
	o.Validation = train
	validated := kit.Must(m.Fit(t.Context(), train, o)).Metrics["val_loss"][0]
	saved := kit.Must(keras.Load(filepath.Join(o.Output, "1.keras"), keras.LoadOptions{}))
	if want := kit.Must(afterOne.Evaluate(t.Context(), train, keras.EvaluateOptions{}))["loss"]; validated != want ||
		!slices.Equal(weightsOf(saved), weightsOf(afterOne)) || !slices.Equal(weightsOf(m), weightsOf(afterTwo)) {
		t.Errorf("val_loss is %v, want %v; or the weights differ", validated, want)
	}
}

func TestSlogLogger(t *testing.T) {
	var said strings.Builder
	logger := slog.New(slog.NewJSONHandler(&said, &slog.HandlerOptions{ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey || len(groups) > 0 && a.Key != "mine" {
			return slog.Attr{}
		}
		return a
	}}))
	o := silently(2, t.TempDir(), scripted("mine", 0.5, math.NaN()), &callbacks.SlogLogger{Logger: logger, LogFreq: 3}, &callbacks.BackupAndRestore{})
	wantCrash(t, plainModel(), noise(2).Batch(1), o, 2)
	kit.Must(plainModel().Fit(t.Context(), noise(2).Batch(1), o))
	const want = `{"msg":"training begins","epoch":1,"step":0}
{"msg":"epoch","epoch":1,"step":2,"logs":{"mine":0.5}}
{"msg":"training is cut short","epoch":2,"step":2}
{"msg":"training resumes","epoch":2,"step":2}
{"msg":"step","epoch":2,"step":3}
{"msg":"epoch","epoch":2,"step":4,"logs":{"mine":"NaN"}}
{"msg":"training ends","epoch":2,"step":4,"logs":{"mine":"NaN"}}
`
	if said.String() != want {
		t.Errorf("got:\n%s", &said)
	}
}

func TestAWarmStepAllocatesNothingUnderTheCallbacks(t *testing.T) {
	var before, after runtime.MemStats
	count := callbacks.Func(func(e *keras.Event) error {
		switch {
		case e.Kind == keras.TrainBatchEnd && e.Batch == 0:
			runtime.ReadMemStats(&before)
		case e.Kind == keras.TrainBatchEnd && e.Batch == 399:
			runtime.ReadMemStats(&after)
		}
		return nil
	})
	o := silently(2, t.TempDir(), count, &callbacks.EarlyStopping{Patience: 5}, &callbacks.ModelCheckpoint{}, &callbacks.BackupAndRestore{SaveFreq: 1000},
		&callbacks.ReduceLROnPlateau{}, &callbacks.CSVLogger{}, &callbacks.TerminateOnNaN{}, &callbacks.SwapEMAWeights{},
		&callbacks.SlogLogger{Logger: slog.New(slog.DiscardHandler), LogFreq: 1000})
	o.Validation, o.Strategy = noise(4).Batch(4), distribute.Strategy{}.WithThreads(1)
	kit.Must(regressor(&optimizers.Adam{UseEMA: true}).Fit(t.Context(), noise(1600).Shuffle(1600).Batch(4), o))
	// The runtime's own goroutines may allocate now and then, but not once a step.
	if allocations := after.Mallocs - before.Mallocs; allocations >= 100 {
		t.Errorf("399 steps made %d allocations", allocations)
	}
}
