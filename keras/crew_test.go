package keras_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/distributedoor"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// onWorkers runs a program on so many workers, and returns the error of each.
func onWorkers(count int, strategy distribute.Strategy, program func(worker int, o keras.FitOptions) error) []error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for worker, world := range collective.InMemory(count) {
		running.Go(func() {
			errs[worker] = program(worker, keras.FitOptions{Epochs: 2, Progress: io.Discard, Strategy: distributedoor.Open[distribute.Strategy]().In(strategy, world)})
			// A worker that is still waiting then fails, and does not hang the test.
			world.Abort(errors.New("it has left"))
		})
	}
	running.Wait()
	return errs
}

func TestWorkersGiveTheNumbersOfOneDevice(t *testing.T) {
	batches := brightRows(17).Shuffle(17).Batch(7)
	want := kit.Must(outcomeOf(t, sharedCNN(), batches, keras.FitOptions{Validation: batches}))
	got := make([][]float32, 2)
	kit.Check(t, errors.Join(onWorkers(2, distribute.MultiWorker("cpu:0", "cpu:1"), func(worker int, o keras.FitOptions) (err error) {
		m := sharedCNN()
		if o.Validation = batches; worker > 0 {
			// The chief's seed and weights are to replace these.
			m.SetSeed(99)
			kit.Must(m.Weights())
		}
		got[worker], err = outcomeOf(t, m, batches, o)
		return err
	})...))
	kit.WantClose(t, "the numbers", got[0], want, 1e-5)
	if !slices.Equal(got[0], got[1]) {
		t.Error("the workers differ")
	}
}

type countedRow struct {
	ID float32 `keras:"x"`
}

// counter has a weight for each row, which a step raises by 1 for each time that it has the row.
func counter(rows int) *keras.Model {
	m := kit.Must(keras.NewSequential(keras.Input("x", 1), &layers.Embedding{InputDim: rows, OutputDim: 1}))
	kit.Must(0, m.SetWeights([]*keras.Array{kit.Must(keras.NewArray(make([]float32, rows), rows, 1))}))
	kit.Must(0, m.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 1}, Loss: &losses.MeanSquaredError{},
		TrainStep: func(s *keras.Step) error {
			return s.Minimize(nil, ops.Negative(ops.Sum(s.Forward()[0])), keras.TrainableWeightsOf(m))
		}}))
	return m
}

// filesOf writes a CSV file for each list of rows.
func filesOf(t *testing.T, files ...string) data.Dataset[countedRow] {
	t.Helper()
	folder := t.TempDir()
	for i, rows := range files {
		kit.Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".csv")), []byte("x\n"+rows), 0o600))
	}
	return data.CSV[countedRow](filepath.Join(folder, "*.csv"), data.CSVOptions{})
}

// Fault 22, and workers whose data ends at different times.
func TestEachRowIsTrainedOnOnceAnEpoch(t *testing.T) {
	rows := filesOf(t, "0\n1\n2\n3\n", "4\n")
	for name, c := range map[string]struct {
		sharding       distribute.Sharding
		workers, batch int
	}{
		"rows": {distribute.ShardRows, 2, 4}, "files": {distribute.ShardFiles, 2, 4}, "own parts": {distribute.ShardNone, 2, 4},
		"files of other lengths": {distribute.ShardFiles, 2, 1}, "a worker with no file": {distribute.ShardFiles, 3, 2},
	} {
		kit.Check(t, errors.Join(onWorkers(c.workers, distribute.MultiWorker().WithSharding(c.sharding), func(worker int, o keras.FitOptions) error {
			m, own := counter(5), rows
			if c.sharding == distribute.ShardNone {
				own = rows.Shard(c.workers, worker)
			}
			_, err := m.Fit(t.Context(), own.Cache().Shuffle(5).Batch(c.batch).Prefetch(1), o)
			kit.WantClose(t, name, kit.Weights(keras.WeightsOf(m)), []float32{2, 2, 2, 2, 2}, 0)
			return err
		})...))
	}
}

func TestAWorkerReadsOnlyItsFiles(t *testing.T) {
	rows, read := filesOf(t, "0\n1\n", "2\n", "3\n"), make([][]float32, 2)
	kit.Check(t, errors.Join(onWorkers(2, distribute.MultiWorker().WithSharding(distribute.ShardFiles), func(worker int, o keras.FitOptions) error {
		o.Epochs = 1
		_, err := counter(4).Fit(t.Context(), rows.Filter(func(row countedRow) (bool, error) {
			read[worker] = append(read[worker], row.ID)
			return true, nil
		}).Batch(2), o)
		return err
	})...))
	kit.WantClose(t, "worker 0", read[0], []float32{0, 1, 3}, 0)
	kit.WantClose(t, "worker 1", read[1], []float32{2}, 0)
}

func at(kind keras.EventKind, batch int, act func(e *keras.Event) error) []keras.Callback {
	return []keras.Callback{onEvent(func(e *keras.Event) error {
		if e.Kind == kind && e.Batch == batch {
			return act(e)
		}
		return nil
	})}
}

func TestAllWorkersHearOfTheTroubleOfOne(t *testing.T) {
	type trial struct {
		keras.FitOptions
		model   *keras.Model
		batches data.Dataset[data.Batch]
	}
	fail := func(*keras.Event) error { return errors.New("the disk is full") }
	for want, spoil := range map[string]func(c *trial){
		"disagrees with worker 0 on the model's layers": func(c *trial) { c.model = imageClassifier() },
		"on the epochs: it has 3, not 2":                func(c *trial) { c.Epochs = 3 },
		"on the sharding":                               func(c *trial) { c.Strategy = c.Strategy.WithSharding(distribute.ShardNone) },
		"must not be negative":                          func(c *trial) { c.Epochs = -1 },
		"have read different batches":                   func(c *trial) { c.batches = c.batches.Take(1) },
		"set the sharding to none":                      func(c *trial) { c.batches = c.batches.Skip(1) },
		"the disk is full":                              func(c *trial) { c.Callbacks = at(keras.TrainBatchBegin, 1, fail) },
		"disk is full":                                  func(c *trial) { c.Callbacks = at(keras.TrainEnd, 0, fail) },
		"no luck":                                       func(c *trial) { c.Callbacks = at(keras.EpochEnd, 1, func(*keras.Event) error { panic("no luck") }) },
	} {
		for _, err := range onWorkers(3, distribute.MultiWorker(), func(worker int, o keras.FitOptions) error {
			c := trial{o, imageClassifier(&layers.ReLU{}), brightRows(8).Batch(4)}
			if worker == 1 {
				spoil(&c)
			}
			_, err := c.model.Fit(t.Context(), c.batches, c.FitOptions)
			return err
		}) {
			kit.WantError(t, err, want)
		}
	}
}

func TestABadLabelOnOneWorkerChangesNone(t *testing.T) {
	reference := sharedCNN()
	kit.Must(reference.Fit(t.Context(), withBadLabel().Take(1), keras.FitOptions{Progress: io.Discard}))
	models := []*keras.Model{sharedCNN(), sharedCNN()}
	errs := onWorkers(2, distribute.MultiWorker(), func(worker int, o keras.FitOptions) error {
		_, err := models[worker].Fit(t.Context(), withBadLabel(), o)
		return err
	})
	for worker, err := range errs {
		kit.WantError(t, err, "batch 2", "label is 99")
		if _, ok := errors.AsType[*keras.DataError](err); !ok {
			t.Errorf("%v is no DataError", err)
		}
		kit.WantClose(t, "weights", kit.Weights(keras.WeightsOf(models[worker])), kit.Weights(keras.WeightsOf(reference)), 1e-6)
	}
	kit.WantError(t, errs[0], "worker 1")
}

func TestOneWorkerStopsAll(t *testing.T) {
	rows := filesOf(t, "0\n1\n2\n3\n4\n5\n").Batch(2)
	kit.Check(t, errors.Join(onWorkers(2, distribute.MultiWorker(), func(worker int, o keras.FitOptions) error {
		if worker == 1 {
			o.Callbacks = at(keras.TrainBatchEnd, 1, func(e *keras.Event) error { e.StopTraining(); return nil })
		}
		m := counter(6)
		_, err := m.Fit(t.Context(), rows, o)
		kit.WantClose(t, "visits", kit.Weights(keras.WeightsOf(m)), []float32{1, 1, 1, 1, 0, 0}, 0)
		return err
	})...))
}

func TestAnInterruptedJobResumesOnOtherWorkers(t *testing.T) {
	batches, reference := brightRows(20).Shuffle(20).Batch(6), sharedCNN()
	kit.Must(reference.Fit(t.Context(), batches, keras.FitOptions{Epochs: 2, Progress: io.Discard}))
	// Each worker has a disk of its own.
	folders, progress := []string{t.TempDir(), t.TempDir(), t.TempDir()}, make([]bytes.Buffer, 3)
	fit := func(ctx context.Context, worker int, o keras.FitOptions) (*keras.Model, error) {
		m := sharedCNN()
		o.Output, o.Progress = folders[worker], &progress[worker]
		o.Callbacks = append(o.Callbacks, &callbacks.BackupAndRestore{}, &callbacks.CSVLogger{}, &callbacks.ModelCheckpoint{}, &callbacks.TensorBoard{})
		_, err := m.Fit(ctx, batches, o)
		return m, err
	}
	for _, err := range onWorkers(2, distribute.MultiWorker(), func(worker int, o keras.FitOptions) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if worker == 1 {
			o.Callbacks = at(keras.TrainBatchEnd, 1, func(*keras.Event) error { cancel(); return nil })
		}
		_, err := fit(ctx, worker, o)
		return err
	}) {
		if kit.WantError(t, err, folders[0]); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	kit.Check(t, errors.Join(onWorkers(3, distribute.MultiWorker(), func(worker int, o keras.FitOptions) error {
		m, err := fit(t.Context(), worker, o)
		kit.WantClose(t, "weights", kit.Weights(keras.WeightsOf(m)), kit.Weights(keras.WeightsOf(reference)), 1e-5)
		return err
	})...))
	if !bytes.Contains(progress[0].Bytes(), []byte("after step 2 of epoch 1")) {
		t.Errorf("the chief says %q", &progress[0])
	}
	for worker, folder := range folders {
		if files := kit.Must(os.ReadDir(folder)); len(files) > 0 != (worker == 0) || progress[worker].Len() > 0 != (worker == 0) {
			t.Errorf("worker %d has written %v, and says %q", worker, files, &progress[worker])
		}
	}
}

func TestResumingWithShardedFiles(t *testing.T) {
	rows := filesOf(t, "0\n1\n", "2\n3\n", "4\n5\n").Batch(2)
	// With other workers the place in the files is lost, and so the epoch starts again.
	for workers, want := range map[int][]float32{2: {2, 2, 2, 2, 2, 2}, 3: {3, 3, 2, 2, 2, 2}} {
		folder, strategy := t.TempDir(), distribute.MultiWorker().WithSharding(distribute.ShardFiles)
		onWorkers(2, strategy, func(_ int, o keras.FitOptions) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			o.Output, o.Callbacks = folder, append(at(keras.TrainBatchEnd, 0, func(*keras.Event) error { cancel(); return nil }), &callbacks.BackupAndRestore{})
			_, err := counter(6).Fit(ctx, rows, o)
			return err
		})
		kit.Check(t, errors.Join(onWorkers(workers, strategy, func(_ int, o keras.FitOptions) error {
			m := counter(6)
			o.Output, o.Callbacks = folder, []keras.Callback{&callbacks.BackupAndRestore{}}
			_, err := m.Fit(t.Context(), rows, o)
			kit.WantClose(t, "visits", kit.Weights(keras.WeightsOf(m)), want, 0)
			return err
		})...))
	}
}

func TestShardingByFileNeedsFiles(t *testing.T) {
	for _, err := range onWorkers(2, distribute.MultiWorker().WithSharding(distribute.ShardFiles), func(_ int, o keras.FitOptions) error {
		_, err := counter(2).Fit(t.Context(), filesOf(t, "0\n", "1\n").Take(1).Batch(2), o)
		return err
	}) {
		kit.WantError(t, err, "sharding by file needs")
	}
}

// meter counts the floats that a worker sums.
type meter struct {
	collective.World
	calls, floats int
}

func (m *meter) SumFloats(values []float32) error {
	m.calls, m.floats = m.calls+1, m.floats+len(values)
	return m.World.SumFloats(values)
}

// Computing a layer whole, or passing its rows round, gives the right numbers too, and only this test would tell.
func TestAStepSumsLittleButTheGradients(t *testing.T) {
	attending := func() *keras.Model {
		ids := keras.Input("ids", 4)
		x := ids.Apply(&layers.Embedding{InputDim: 9, OutputDim: 4})
		x = keras.Apply(&layers.MultiHeadAttention{NumHeads: 2, KeyDim: 2, Dropout: 0.1}, x, x).Apply(&layers.LayerNormalization{})
		return classifierOf(keras.Input("ids", 4), &optimizers.Adam{}, modelOf(ids, x), &layers.Dense{Units: 3, Activation: "gelu"}, &layers.GlobalMaxPooling1D{})
	}
	images, ids := brightRows(60).Batch(60), idRows(60).Batch(60)
	for name, c := range map[string]struct {
		model   func() *keras.Model
		batches data.Dataset[data.Batch]
	}{
		"convolution": {func() *keras.Model { return smallCNN(1) }, images},
		"augmentation": {func() *keras.Model {
			return imageClassifier(&layers.RandomFlip{}, &layers.RandomRotation{Factor: layers.Factor{0.2}})
		}, images},
		"attention": {attending, ids},
		"recurrence": {func() *keras.Model {
			return sequenceClassifier(&layers.SimpleRNN{Units: 3, ReturnSequences: true, Dropout: 0.1}, &layers.GRU{Units: 3, ReturnSequences: true}, &layers.LSTM{Units: 3})
		}, ids},
	} {
		kit.Check(t, errors.Join(onWorkers(2, distribute.MultiWorker(), func(_ int, o keras.FitOptions) error {
			m, counted := c.model(), &meter{World: kit.Must(distributedoor.Open[distribute.Strategy]().World(o.Strategy))}
			o.Epochs, o.Strategy = 1, distributedoor.Open[distribute.Strategy]().In(o.Strategy, counted)
			_, err := m.Fit(t.Context(), c.batches, o)
			// The loss, the accuracy and the mark of a failure come on top.
			if weights := len(kit.Weights(keras.WeightsOf(m))); counted.calls != 1 || counted.floats > weights+3 {
				t.Errorf("%s: %d calls sum %d floats for %d weights", name, counted.calls, counted.floats, weights)
			}
			return err
		})...))
	}
}

func TestWhatTheChiefsCallbackSetsHoldsOnAll(t *testing.T) {
	rows := filesOf(t, "0\n1\n2\n3\n").Batch(2)
	kit.Check(t, errors.Join(onWorkers(2, distribute.MultiWorker(), func(worker int, o keras.FitOptions) error {
		if o.Epochs = 1; worker == 0 {
			o.Callbacks = at(keras.TrainBatchBegin, 1, func(e *keras.Event) error { return e.Model.SetLearningRate(5) })
		}
		m := counter(4)
		_, err := m.Fit(t.Context(), rows, o)
		kit.WantClose(t, "weights", kit.Weights(keras.WeightsOf(m)), []float32{1, 1, 5, 5}, 0)
		return err
	})...))
}

func TestTheDebuggerNamesTheCauseOnAllWorkers(t *testing.T) {
	for _, err := range onWorkers(2, distribute.MultiWorker("cpu:0", "cpu:1"), func(_ int, o keras.FitOptions) error {
		o.Callbacks = []keras.Callback{&callbacks.Debugger{}}
		m := imageClassifier(&layers.BatchNormalization{}, &layers.Lambda{Name: "root", Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Sqrt(x) }})
		_, err := m.Fit(t.Context(), brightRows(8).Batch(8), o)
		return err
	}) {
		kit.WantError(t, err, "root", "Sqrt")
	}
}

func TestWorkersPassBatchesOfTextRound(t *testing.T) {
	texts := [][]string{{"a", "", "b"}, {"b"}}
	build := func() *keras.Model {
		input := keras.InputWith(keras.InputOptions{Shape: []int{}, DType: keras.String})
		return classifierOf(input, &optimizers.SGD{}, &layers.StringLookup{Vocabulary: []string{"a", "b"}}, &layers.Embedding{InputDim: 3, OutputDim: 2})
	}
	rowsOf := func(texts []string) data.Dataset[data.Example] {
		return data.FromArrays(kit.Must(keras.NewArray(texts)), kit.Must(keras.NewArray(make([]int32, len(texts)))))
	}
	reference := build()
	kit.Must(reference.Fit(t.Context(), rowsOf(slices.Concat(texts...)).Batch(3), keras.FitOptions{Epochs: 2, Progress: io.Discard}))
	kit.Check(t, errors.Join(onWorkers(2, distribute.MultiWorker().WithSharding(distribute.ShardNone), func(worker int, o keras.FitOptions) error {
		m, own := build(), rowsOf(texts[worker]).Batch(3)
		if _, err := m.Fit(t.Context(), own, o); err != nil {
			return err
		}
		got, err := m.Predict(t.Context(), own, keras.PredictOptions{Strategy: o.Strategy})
		if err == nil {
			kit.WantClose(t, "predictions", kit.Floats(got[0]), kit.Floats(kit.Must(reference.Predict(t.Context(), own, keras.PredictOptions{}))[0]), 1e-6)
		}
		return err
	})...))
}
