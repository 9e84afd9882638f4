package keras_test

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
)

// lagging has the processor tell of failures as late as a GPU does.
type lagging struct{ function.Device }

func (lagging) On(*keras.Event) error { return nil }

func (lagging) WrapDevice(inner function.Device) function.Device { return lagging{inner} }

func (l lagging) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	p, err := l.Device.Compile(g, states)
	return &laggingProgram{Program: p}, err
}

type laggingProgram struct {
	function.Program
	late function.LateError
}

func (p *laggingProgram) Start() error {
	if p.late.Lost == 2 {
		return p.Wait()
	}
	if p.late.Err == nil {
		p.late.Err = p.RunAll()
	}
	if p.late.Err != nil {
		p.late.Lost++
	}
	return nil
}

func (p *laggingProgram) Wait() error {
	late := p.late
	if p.late = (function.LateError{}); late.Err == nil {
		return nil
	}
	return &late
}

func TestALateFailureIsThatOfItsBatch(t *testing.T) {
	const rows, size = 22, 4 // the last batch has a program of its own
	for name, beside := range map[string]func(folder string) keras.Callback{
		"alone": func(string) keras.Callback { return onEvent(func(*keras.Event) error { return nil }) },
		"with checkpoints": func(folder string) keras.Callback {
			return &callbacks.BackupAndRestore{BackupDir: folder, SaveFreq: 1}
		},
		"with another job between the steps": func(string) keras.Callback {
			return onEvent(func(e *keras.Event) error {
				_, err := e.Model.Predict(t.Context(), brightRows(2).Batch(2), keras.PredictOptions{Progress: io.Discard})
				return err
			})
		},
	} {
		for bad := 0; bad < rows; bad += size {
			x, labels := brightImages(rows)
			labels[bad] = 5
			spoiled := data.FromArrays(x, kit.Must(keras.NewArray(labels))).Batch(size)
			// outcome fails, and then trains on, which shows whether steps and passes were counted right.
			outcome := func(lag ...keras.Callback) (string, []float32) {
				m := smallCNN(1)
				_, testErr := m.Evaluate(t.Context(), spoiled, keras.EvaluateOptions{Callbacks: lag, Progress: io.Discard})
				o := keras.FitOptions{Callbacks: append(lag, beside(t.TempDir())), Progress: io.Discard}
				_, fitErr := m.Fit(t.Context(), spoiled, o)
				kit.WantError(t, fitErr, fmt.Sprintf("batch %d: ", bad/size+1))
				_, err := m.Fit(t.Context(), brightRows(rows).Shuffle(rows).Batch(size), keras.FitOptions{Callbacks: lag, Progress: io.Discard})
				kit.Check(t, err)
				return fmt.Sprint(testErr, "; ", fitErr), kit.Weights(keras.WeightsOf(m))
			}
			gotErrors, got := outcome(lagging{})
			wantErrors, want := outcome()
			if gotErrors != wantErrors || !slices.Equal(got, want) {
				t.Errorf("%s, row %d: got %q, want %q; the weights are the same: %v", name, bad, gotErrors, wantErrors, slices.Equal(got, want))
			}
		}
	}
}
