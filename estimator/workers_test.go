package estimator_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/distributedoor"
	"github.com/argali-ml/argali/internal/format/tfevents/eventtest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
)

// together runs workers as goroutines. Only the chief is given the folder, and the others must leave theirs alone.
func together(t *testing.T, workers int, folder string, work func(rank int, c estimator.RunConfig)) {
	t.Helper()
	var all sync.WaitGroup
	unused := filepath.Join(t.TempDir(), "unused")
	for rank, world := range collective.InMemory(workers) {
		c := config(folder)
		if c.Strategy = distributedoor.Open[distribute.Strategy]().In(distribute.MultiWorker(), world); rank > 0 {
			c.ModelDir = unused
		}
		all.Go(func() { work(rank, c) })
	}
	all.Wait()
	if _, err := os.Stat(unused); err == nil {
		t.Error("a worker other than the chief has written")
	}
}

func TestSeveralWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		model       estimator.Model
		train, held batches
	}{
		"function":      {function, points(1), points(2)},
		"wide and deep": {&estimator.WideAndDeepClassifier{Wide: crossed, HiddenUnits: []int{4}, Dropout: 0.1, BatchNorm: true}, table("churn"), customers(2, 45, "churn").Batch(20)},
	} {
		t.Run(name, func(t *testing.T) {
			eval := estimator.EvalSpec{Data: c.held, Exporters: []estimator.Exporter{&estimator.BestExporter{}}}
			spec := func(steps int64) estimator.TrainSpec {
				return estimator.TrainSpec{Data: c.train, MaxSteps: steps, Hooks: []keras.Callback{&callbacks.EarlyStopping{Patience: 9}}}
			}
			alone, folder := open(c.model, t.TempDir()), t.TempDir()
			expected := kit.Must(alone.TrainAndEvaluate(t.Context(), spec(12), estimator.EvalSpec{Data: c.held}))
			predicted := kit.Floats(kit.Must(alone.Predict(t.Context(), c.held, estimator.PredictOptions{})).Columns[0].Values)

			together(t, 3, folder, func(_ int, config estimator.RunConfig) {
				if step, err := kit.Must(estimator.New(c.model, config)).Train(t.Context(), estimator.TrainSpec{Data: c.train, MaxSteps: 7}); step != 7 || err != nil {
					t.Errorf("step %d, %v", step, err)
				}
			})
			together(t, 2, folder, func(rank int, config estimator.RunConfig) {
				e := kit.Must(estimator.New(c.model, config))
				r, err := e.TrainAndEvaluate(t.Context(), spec(12), eval)
				if err != nil || r.Step != 12 || !slices.Equal(steps(r.History), []int64{10, 12}) || filepath.Dir(r.Exports["best"]) != filepath.Join(folder, "export", "best") {
					t.Errorf("worker %d got %+v and %v", rank, r, err)
					return
				}
				again, err := e.Evaluate(t.Context(), estimator.EvalSpec{Data: c.held})
				kit.WantClose(t, "losses", []float64{r.Logs["loss"], again.Logs["loss"]}, []float64{expected.Logs["loss"], expected.Logs["loss"]}, 1e-4)
				got, other := e.Predict(t.Context(), c.held, estimator.PredictOptions{})
				if err != nil || other != nil {
					t.Error(err, other)
					return
				}
				kit.WantClose(t, "predictions", kit.Floats(got.Columns[0].Values), predicted, 1e-4)
			})
			want(t, "summaries", eventtest.Read(t, filepath.Join(folder, "train")).Steps("loss"), "[4 7 8 12]")
		})
	}
}

func TestOneWorkerStopsAll(t *testing.T) {
	for ending, history := range map[string]string{"stop": "[5 7]", "interrupt": "[5 10]"} {
		folder := t.TempDir()
		together(t, 2, folder, func(rank int, c estimator.RunConfig) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			hook := callbacks.Func(func(e *keras.Event) error {
				if due := rank == 1 && e.Kind == keras.TrainBatchEnd && e.Step() == 7; due && ending == "stop" {
					e.StopTraining()
				} else if due {
					cancel()
				}
				return nil
			})
			e, spec := kit.Must(estimator.New(function, c)), estimator.TrainSpec{Data: points(1), MaxSteps: 10, Hooks: []keras.Callback{hook}}
			r, err := e.TrainAndEvaluate(ctx, spec, estimator.EvalSpec{Data: points(2)})
			if ending == "interrupt" {
				kit.WantError(t, err, "checkpoint-000000007.keras")
				r, err = e.TrainAndEvaluate(t.Context(), spec, estimator.EvalSpec{Data: points(2)})
			}
			if err != nil {
				t.Errorf("%s: worker %d: %v", ending, rank, err)
				return
			}
			want(t, ending, steps(r.History), history)
		})
	}
}

func TestWorkersFailTogether(t *testing.T) {
	together(t, 2, t.TempDir(), func(rank int, c estimator.RunConfig) {
		held := []batches{points(2), target(1)}[rank]
		_, err := kit.Must(estimator.New(function, c)).TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 5}, estimator.EvalSpec{Data: held})
		kit.WantError(t, err, []string{"worker 1: validation data", "validation data"}[rank])
	})
	// A folder in the export's place fails the chief alone, in the middle of training.
	folder := t.TempDir()
	kit.Check(t, os.MkdirAll(filepath.Join(folder, "export", "latest", "10", "mine"), 0o777))
	together(t, 2, folder, func(_ int, c estimator.RunConfig) {
		eval := estimator.EvalSpec{Data: points(2), Exporters: []estimator.Exporter{&estimator.LatestExporter{}}}
		_, err := kit.Must(estimator.New(function, c)).TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 20}, eval)
		kit.WantError(t, err, `exporter "latest"`)
	})
}

func TestMirrored(t *testing.T) {
	c := config(t.TempDir())
	c.Strategy, c.Protocol = distribute.Mirrored("cpu:0", "cpu:1"), distribute.MPI
	e := train(t, kit.Must(estimator.New(function, c)), points(1), 9)
	kit.WantClose(t, "weights", weights(e), weights(train(t, open(function, t.TempDir()), points(1), 9)), 1e-4)

	c.Protocol = distribute.NCCL
	kit.WantError(t, errorOf(kit.Must(estimator.New(function, c)).Train(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 10})), "nccl needs GPUs")
	c.Cluster = &client.Cluster{Hosts: []string{"localhost"}}
	kit.WantError(t, errorOf(estimator.New(function, c)), "needs the strategy distribute.MultiWorker")
}
