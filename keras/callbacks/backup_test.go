package callbacks_test

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

// crashed returns the output of a plain model's run that has crashed after 7 steps of its 4 in each epoch.
func crashed(t *testing.T, backup *callbacks.BackupAndRestore) string {
	t.Helper()
	output := t.TempDir()
	wantCrash(t, plainModel(), noise(8).Batch(2), silently(3, output, backup), 7)
	return output
}

func TestCheckpointsAreKeptUnlessALimitIsSet(t *testing.T) {
	for want, backup := range map[string]*callbacks.BackupAndRestore{
		"0 4":     {},
		"0 2 4 6": {SaveFreq: 2},
		"2 4 6":   {SaveFreq: 2, MaxToKeep: 3},
		"7":       {SaveFreq: 1, MaxToKeep: 1},
		"6 7":     {SaveFreq: 1, MaxToKeep: 1, DoubleCheckpoint: true},
	} {
		names := strings.Join(filesIn(crashed(t, backup), "backup"), " ")
		if got := strings.NewReplacer("checkpoint-00000000", "", ".keras", "").Replace(names); got != want {
			t.Errorf("%+v leaves %s, want the steps %s", backup, names, want)
		}
	}
}

func TestADamagedCheckpointIsReportedAndTheOneBeforeItUsed(t *testing.T) {
	backup, want := &callbacks.BackupAndRestore{SaveFreq: 3}, plainModel()
	kit.Must(want.Fit(t.Context(), noise(8).Batch(2), silently(3, "")))
	folder := filepath.Join(crashed(t, backup), "backup")
	kit.Check(t, os.Truncate(filepath.Join(folder, "checkpoint-000000006.keras"), 900))
	// What a kill in the middle of a save leaves, and a file of the user's.
	for _, name := range []string{".argali-killed.tmp", "notes.txt"} {
		kit.Check(t, os.WriteFile(filepath.Join(folder, name), []byte("PK"), 0o666))
	}
	var said strings.Builder
	m, o := plainModel(), silently(3, filepath.Dir(folder), backup)
	o.Progress = &said
	kit.Must(m.Fit(t.Context(), noise(8).Batch(2), o))
	if !strings.Contains(said.String(), "06.keras is damaged") || !strings.Contains(said.String(), "03.keras, after step 3 of epoch 1") ||
		!slices.Equal(weightsOf(m), weightsOf(want)) || !slices.Equal(filesIn(folder), []string{"notes.txt"}) {
		t.Errorf("left %v, and said:\n%s", filesIn(folder), &said)
	}

	kit.Check(t, os.WriteFile(filepath.Join(folder, "checkpoint-000000001.keras"), nil, 0o666))
	_, err := plainModel().Fit(t.Context(), noise(8).Batch(2), o)
	kit.WantError(t, err, "01.keras is damaged", "no whole checkpoint")
}

func TestACheckpointOfAnotherRunIsRefusedWithWhatDiffers(t *testing.T) {
	backup := &callbacks.BackupAndRestore{SaveFreq: 2}
	output := crashed(t, backup)
	before := filesIn(output, "backup")
	sgd := func() keras.Optimizer { return &optimizers.SGD{LearningRate: 0.1} }
	for want, change := range map[string]func(*program){
		"more/kernel is not in the checkpoint; out/kernel is float32(2, 1), but float32(3, 1) in the checkpoint": func(p *program) {
			p.model = regressor(sgd(), &layers.Dense{Name: "more", Units: 2})
		},
		"optimizer:out/bias/momentum is not in":      func(p *program) { p.model = regressor(&optimizers.SGD{LearningRate: 0.1, Momentum: 0.5}) },
		"optimizer.learning_rate was 0.1 and is 0.2": func(p *program) { p.model = regressor(&optimizers.SGD{LearningRate: 0.2}) },
		"model was a list of 2 and is a list of 3":   func(p *program) { p.model = regressor(sgd(), &layers.ReLU{}) },
		"compile.loss was MeanSquaredError and is Huber": func(p *program) {
			kit.Check(t, p.model.Compile(keras.CompileOptions{Optimizer: sgd(), Loss: &losses.Huber{}}))
		},
		"seed was 5 and is 6":                        func(p *program) { p.model.SetSeed(6) },
		`frozen layers were [] and are ["out"]`:      func(p *program) { keras.SetTrainable(p.model.Layers()[0], false) },
		"data.batch_size was 2 and is 4":             func(p *program) { p.train = noise(8).Batch(4) },
		"data.batches was 4 and is 5":                func(p *program) { p.train = noise(10).Batch(2) },
		"the data begins with other values":          func(p *program) { p.train = noise(9).Skip(1).Batch(2) },
		"data.steps_per_epoch was 0 and is 3":        func(p *program) { p.options.StepsPerEpoch = 3 },
		"has reached epoch 2, but the last is now 1": func(p *program) { p.options.Epochs = 1 },
	} {
		p := program{model: plainModel(), train: noise(8).Batch(2), options: silently(3, output, backup)}
		change(&p)
		kit.WantError(t, p.model.Check(t.Context(), p.train, p.options), want)
		untouched := weightsOf(p.model)
		got, err := p.run(t.Context(), output)
		kit.WantError(t, err, "BackupAndRestore", "checkpoint-000000006.keras", want, "to start afresh, remove")
		if !slices.Equal(got.weights, untouched) || !slices.Equal(filesIn(output, "backup"), before) {
			t.Errorf("%s: the model or the folder has changed", want)
		}
	}
}

func TestAllowedChangesTakeEffect(t *testing.T) {
	backup := &callbacks.BackupAndRestore{SaveFreq: 2, AllowChanges: true}
	var said strings.Builder
	m, counter := regressor(&optimizers.SGD{LearningRate: 0.25}), &stepCounter{}
	o := silently(3, crashed(t, backup), backup, counter)
	o.Progress = &said
	history := kit.Must(m.Fit(t.Context(), noise(8).Batch(1), o))
	if kit.Must(m.LearningRate()) != 0.25 || counter.steps != 16 || len(history.Epochs) != 3 || !strings.Contains(said.String(), "batch_size was 2 and is 1") {
		t.Errorf("%d steps, epochs %v, and:\n%s", counter.steps, history.Epochs, &said)
	}
}

func TestARunThatTookNoStepBindsNothing(t *testing.T) {
	o := silently(1, t.TempDir(), &callbacks.BackupAndRestore{})
	wantCrash(t, plainModel(), noise(8).Batch(2), o, 1)
	_, err := scheduledAdam().Fit(t.Context(), noise(8).Batch(2), o)
	kit.Check(t, err)
}

func TestDataThatIsNeverTheSameStillResumes(t *testing.T) {
	fresh := data.FromFunc(8, func(int) (data.Example, error) { return noise(1000).At(t.Context(), rand.IntN(1000)) }).Batch(4)
	var said strings.Builder
	o := silently(3, t.TempDir(), &callbacks.BackupAndRestore{})
	o.Progress = &said
	wantCrash(t, plainModel(), fresh, o, 3)
	kit.Must(plainModel().Fit(t.Context(), fresh, o))
	if !strings.Contains(said.String(), "the data differs each time") {
		t.Errorf("it said:\n%s", &said)
	}
}

func TestMorePatienceUndoesAnEarlyStop(t *testing.T) {
	output, keep := t.TempDir(), &callbacks.BackupAndRestore{DeleteCheckpoint: new(false)}
	for _, c := range []struct{ patience, epochs int }{{1, 2}, {1, 2}, {3, 4}} {
		o := silently(9, output, scripted("loss", 1, 2, 3, 4), &callbacks.EarlyStopping{Monitor: "loss", Patience: c.patience}, keep)
		if history := kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), o)); len(history.Epochs) != c.epochs {
			t.Errorf("with patience %d: epochs %v", c.patience, history.Epochs)
		}
	}
}

func TestTwoRunsCannotWriteOneFolder(t *testing.T) {
	output, train := t.TempDir(), noise(1).Batch(1)
	options := func() keras.FitOptions {
		return silently(2, output, &callbacks.CSVLogger{}, &callbacks.BackupAndRestore{})
	}
	o := options()
	o.Callbacks = append(o.Callbacks, callbacks.Func(func(*keras.Event) error {
		_, err := plainModel().Fit(t.Context(), train, options())
		kit.WantError(t, err, "another run is writing")
		return nil
	}))
	kit.Must(plainModel().Fit(t.Context(), train, o))
	if table := textOf(output, "training.csv"); strings.Count(table, "\n") != 3 {
		t.Errorf("the run that was refused has changed the log:\n%s", table)
	}
}

func TestACheckpointOpensAsAModel(t *testing.T) {
	m, o := scheduledAdam(), silently(2, t.TempDir(), &callbacks.BackupAndRestore{DeleteCheckpoint: new(false)})
	kit.Must(m.Fit(t.Context(), noise(8).Batch(4), o))
	folder := filepath.Join(o.Output, "backup")
	for _, path := range []string{folder, filepath.Join(folder, "checkpoint-000000004.keras")} {
		loaded := kit.Must(keras.Load(path, keras.LoadOptions{}))
		if !slices.Equal(weightsOf(loaded), weightsOf(m)) || kit.Must(loaded.LearningRate()) != kit.Must(m.LearningRate()) {
			t.Errorf("%s is another model", path)
		}
	}

	m, o.Output = regressor(nil, &jitter{}), t.TempDir()
	kit.Must(m.Fit(t.Context(), noise(8).Batch(4), o))
	folder = filepath.Join(o.Output, "backup")
	_, err := keras.Load(folder, keras.LoadOptions{})
	kit.WantError(t, err, "without layers", "jitter", "LoadWeights")
	rebuilt := regressor(nil, &jitter{})
	if kit.Check(t, rebuilt.LoadWeights(folder)); !slices.Equal(weightsOf(rebuilt), weightsOf(m)) {
		t.Error("the weights differ")
	}
}

func TestAModelWithNoSeedResumesWithTheOneItPicked(t *testing.T) {
	unseeded := func() *keras.Model {
		m := kit.Must(keras.NewSequential(keras.Input("x", 3), &layers.Dropout{Rate: 0.5}, &layers.Dense{Units: 1}))
		kit.Check(t, m.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}}))
		return m
	}
	train, o := noise(8).Shuffle(8).Batch(2), silently(2, t.TempDir(), &callbacks.BackupAndRestore{SaveFreq: 3})
	first, second := unseeded(), unseeded()
	wantCrash(t, first, train, o, 7)
	wantCrash(t, second, train, o, 7)
	if !slices.Equal(weightsOf(first), weightsOf(second)) {
		t.Error("the seventh step differs")
	}
}

func TestTheCSVFileIsMendedFromTheCheckpoint(t *testing.T) {
	o := keras.FitOptions{Epochs: 3, Output: t.TempDir(), Progress: io.Discard, Callbacks: []keras.Callback{&callbacks.CSVLogger{}}}
	kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), o))
	want := textOf(o.Output, "training.csv")
	o.Callbacks = append(o.Callbacks, &callbacks.BackupAndRestore{})
	wantCrash(t, plainModel(), noise(1).Batch(1), o, 2)
	kit.Check(t, os.Truncate(filepath.Join(o.Output, "training.csv"), 70)) // as after a power cut
	kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), o))
	if got := textOf(o.Output, "training.csv"); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
