package keras_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

func second(_ any, err error) error { return err }

// usesOfAModel are the methods that take turns with a running model, but for Fit.
func usesOfAModel(t *testing.T, folder string) map[string]func(m *keras.Model) error {
	t.Helper()
	batch := data.Batch{Columns: []data.Column{{Name: "x", Values: kit.Normal(1, 1, 1)}}}
	return map[string]func(m *keras.Model) error{
		"LearningRate": func(m *keras.Model) error { return second(m.LearningRate()) },
		"Weights":      func(m *keras.Model) error { return second(m.Weights()) },
		"ResetState":   (*keras.Model).ResetState,
		"Save":         func(m *keras.Model) error { return m.Save(filepath.Join(folder, "model.keras")) },
		"SetSeed":      func(m *keras.Model) error { m.SetSeed(1); return nil },
		"Targets":      func(m *keras.Model) error { m.Targets(); return nil },
		"Predict":      func(m *keras.Model) error { return second(m.Predict(t.Context(), oneRow(1), keras.PredictOptions{})) },
		"Graph":        func(m *keras.Model) error { return second(m.Graph(batch, keras.GraphOptions{})) },
		"NewArrayPredictor": func(m *keras.Model) error {
			return second(keras.NewArrayPredictor(m, keras.PredictorOptions{}))
		},
	}
}

func shrinkOutput(s *keras.Step) error {
	return s.Minimize(nil, ops.Mean(ops.Square(s.Forward()[0])), keras.TrainableWeightsOf(s.Model))
}

func TestAStepThatCallsItsOwnModelFails(t *testing.T) {
	folder, quiet := t.TempDir(), keras.FitOptions{Progress: io.Discard}
	uses := usesOfAModel(t, folder)
	uses["Compile"] = func(m *keras.Model) error { return m.Compile(keras.CompileOptions{}) }
	uses["Fit"] = func(m *keras.Model) error { return second(m.Fit(t.Context(), oneRow(1), quiet)) }
	for name, use := range uses {
		t.Run(name, func(t *testing.T) {
			m := gain(2)
			kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error { return use(s.Model) }}))
			kit.WantError(t, second(m.Fit(t.Context(), oneRow(1), quiet)), "lock_test.go:", "would wait for ever")

			kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: shrinkOutput}))
			kit.Check(t, second(m.Fit(t.Context(), oneRow(1), quiet)))
		})
	}
	if left := kit.Must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("the refused Save left %v", left)
	}
}

func TestALayerThatCallsItsOwnModelFails(t *testing.T) {
	var m *keras.Model
	m = kit.Must(keras.NewSequential(keras.Input("x", 1), &layers.Lambda{Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor {
		m.SetSeed(1)
		return x
	}}))
	kit.WantError(t, second(m.Predict(t.Context(), oneRow(1), keras.PredictOptions{})), "Lambda", "would wait for ever")
	kit.WantError(t, second(keras.NewArrayPredictor(m, keras.PredictorOptions{})), "Lambda", "would wait for ever")
}

func TestCallbacksAndOtherGoroutinesMayCallTheModel(t *testing.T) {
	for name, use := range usesOfAModel(t, t.TempDir()) {
		t.Run(name, func(t *testing.T) {
			m, elsewhere, started := gain(2), make(chan error, 1), make(chan struct{})
			kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error {
				go func() {
					close(started)
					elsewhere <- use(m)
				}()
				<-started
				if err := use(gain(3)); err != nil && name != "LearningRate" {
					return err
				}
				return shrinkOutput(s)
			}}))
			atEachEvent := callbacks.Func(func(e *keras.Event) error { return use(e.Model) })
			kit.Check(t, second(m.Fit(t.Context(), oneRow(1), keras.FitOptions{Progress: io.Discard, Callbacks: []keras.Callback{atEachEvent}})))
			kit.Check(t, <-elsewhere)
		})
	}
}

func TestACallbackCannotFitItsOwnModel(t *testing.T) {
	m := gain(2)
	kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: shrinkOutput}))
	fitAgain := callbacks.Func(func(e *keras.Event) error { return second(e.Model.Fit(t.Context(), oneRow(1), keras.FitOptions{})) })
	kit.WantError(t, second(m.Fit(t.Context(), oneRow(1), keras.FitOptions{Callbacks: []keras.Callback{fitAgain}})), "already being trained")
}
