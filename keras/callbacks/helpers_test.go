package callbacks_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

type batches = data.Dataset[data.Batch]

// regressor compiles a seeded model of three inputs.
func regressor(optimizer keras.Optimizer, stack ...keras.Layer) *keras.Model {
	m := kit.Must(keras.NewSequential(keras.Input("x", 3), append(stack, &layers.Dense{Name: "out", Units: 1})...))
	m.SetSeed(5)
	kit.Must(0, m.Compile(keras.CompileOptions{
		Optimizer: optimizer, Loss: &losses.MeanSquaredError{}, Metrics: []keras.Metric{metrics.Named("mae"), metrics.Named("accuracy")},
	}))
	return m
}

func plainModel() *keras.Model { return regressor(&optimizers.SGD{LearningRate: 0.1}) }

func noise(rows int) data.Dataset[data.Example] {
	return data.FromArrays(kit.Normal(1, rows, 3), kit.Normal(2, rows, 1))
}

func silently(epochs int, output string, all ...keras.Callback) keras.FitOptions {
	return keras.FitOptions{Epochs: epochs, Output: output, Callbacks: all, Progress: io.Discard}
}

// scripted replaces each epoch's logs by one given value, and makes the bias the number of the epoch.
func scripted(name string, values ...float64) keras.Callback {
	return callbacks.Func(func(e *keras.Event) error {
		if e.Kind != keras.EpochEnd {
			return nil
		}
		logs := kit.Must(e.Logs())
		clear(logs)
		logs[name] = values[e.Epoch]
		return keras.WeightsOf(e.Model)[1].SetValue(kit.Must(keras.NewArray([]float32{float32(e.Epoch)})))
	})
}

// epochOf returns the epoch, from 0, at which a scripted model had its present weights.
func epochOf(m *keras.Model) int { return int(kit.Weights(keras.WeightsOf(m)[1:])[0]) }

var errCrash = errors.New("crash")

// crashAfter fails a Fit, which then saves nothing more, once the model has taken so many steps.
func crashAfter(steps int64) keras.Callback {
	return callbacks.Func(func(e *keras.Event) error {
		if e.Kind == keras.TrainBatchBegin && e.Step() == steps {
			return errCrash
		}
		return nil
	})
}

func wantCrash(t *testing.T, m *keras.Model, train batches, o keras.FitOptions, steps int64) {
	t.Helper()
	o.Callbacks = append(slices.Clip(o.Callbacks), crashAfter(steps))
	if _, err := m.Fit(t.Context(), train, o); !errors.Is(err, errCrash) {
		t.Fatalf("got %v, want a crash after %d steps", err, steps)
	}
}

// interruptAfter returns a context that the callback ends after so many steps.
func interruptAfter(t *testing.T, steps int64) (context.Context, keras.Callback) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return ctx, callbacks.Func(func(e *keras.Event) error {
		if e.Kind == keras.TrainBatchEnd && e.Step() == steps {
			cancel()
		}
		return nil
	})
}

func filesIn(parts ...string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(parts...))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func textOf(parts ...string) string { return string(kit.Must(os.ReadFile(filepath.Join(parts...)))) }

func weightsOf(m *keras.Model) []float32 { return kit.Weights(keras.WeightsOf(m)) }
