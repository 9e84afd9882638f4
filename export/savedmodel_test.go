package export_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/export"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

func wordScorer() *keras.Model {
	return kit.Must(keras.NewSequential(keras.InputWith(keras.InputOptions{Name: "word", Shape: []int{1}, DType: keras.String}),
		&layers.StringLookup{Vocabulary: []string{"good", "bad"}, OutputMode: "one_hot"}, &layers.Dense{Units: 1}))
}

func TestASavedModelLoadsBack(t *testing.T) {
	model, path := wordScorer(), filepath.Join(t.TempDir(), "1")
	rows := data.FromArrays(kit.Must(keras.NewArray([]string{"good", "bad", "odd"}, 3, 1)), kit.Must(keras.NewArray([]float32{1, -1, 0}))).Batch(3)
	if err := model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{}, Loss: &losses.MeanSquaredError{}}); err != nil {
		t.Fatal(err)
	}
	kit.Must(model.Fit(t.Context(), rows, keras.FitOptions{Epochs: 2, Progress: io.Discard}))
	if err := export.SavedModel(model, path, export.SavedModelOptions{}); err != nil {
		t.Fatal(err)
	}
	loaded := kit.Must(keras.Load(path, keras.LoadOptions{}))
	embedded := kit.Must(keras.Load("1", keras.LoadOptions{FS: os.DirFS(filepath.Dir(path))}))
	warm := wordScorer()
	if err := warm.LoadWeights(path); err != nil {
		t.Fatal(err)
	}
	predict := func(m *keras.Model) []float32 {
		return kit.Must(keras.Values[float32](kit.Must(m.Predict(t.Context(), rows, keras.PredictOptions{}))[0]))
	}
	for name, m := range map[string]*keras.Model{"Load": loaded, "Load from an FS": embedded, "LoadWeights": warm} {
		if got, want := predict(m), predict(model); !slices.Equal(got, want) {
			t.Errorf("%s predicts %v, not %v", name, got, want)
		}
	}
	evaluate := func(m *keras.Model) keras.Logs {
		return kit.Must(m.Evaluate(t.Context(), rows, keras.EvaluateOptions{}))
	}
	if got, want := evaluate(loaded), evaluate(model); !maps.Equal(got, want) {
		t.Errorf("evaluates to %v, not %v", got, want)
	}

	// This is how a graph of TensorFlow's starts, which has been saved over the export.
	if err := os.WriteFile(filepath.Join(path, "saved_model.pb"), []byte("\x08\x01\x12\x09\x0a\x07\x22\x05serve"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := keras.Load(path, keras.LoadOptions{}); !strings.Contains(fmt.Sprint(err), "Argali did not export") {
		t.Errorf("got %v", err)
	}
}

// lastPlace is a layer that is not registered.
type lastPlace struct {
	keras.Base
	Name      string
	Trainable *bool
}

func (*lastPlace) Call(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Slice(x, -1, 1, 2) }

func TestASavedModelCanDoWithoutItsKerasFile(t *testing.T) {
	model, path := kit.Must(keras.NewSequential(keras.Input("x", 2), &lastPlace{})), filepath.Join(t.TempDir(), "1")
	if err := export.SavedModel(model, path, export.SavedModelOptions{}); !strings.Contains(fmt.Sprint(err), "SkipKerasFile") {
		t.Errorf("got %v", err)
	}
	if err := export.SavedModel(model, path, export.SavedModelOptions{SkipKerasFile: true}); err != nil {
		t.Fatal(err)
	}
	if _, err := keras.Load(path, keras.LoadOptions{}); !strings.Contains(fmt.Sprint(err), "only TensorFlow can load it") {
		t.Errorf("got %v", err)
	}
}

func TestASavedModelListsAllThatItCannotHold(t *testing.T) {
	steps := keras.InputWith(keras.InputOptions{Name: "steps", Shape: []int{3, 2}, BatchSize: 1})
	deep := keras.Input("deep", 1, 1, 1, 1, 1, 1, 1, 2)
	model := kit.Must(keras.NewModel(keras.Tensors{steps, deep},
		keras.Tensors{steps.Apply(&layers.GRU{Name: "memory", Units: 2, Stateful: true}), deep.Apply(&lastPlace{Name: "cut"})}))
	parent := t.TempDir()
	err := export.SavedModel(model, filepath.Join(parent, "1"), export.SavedModelOptions{})
	unsupported, ok := errors.AsType[*export.UnsupportedError](err)
	if !ok || len(unsupported.Problems) != 2 || !strings.Contains(err.Error(), "cut: uses Slice on 9 axes") || !strings.Contains(err.Error(), "memory: keeps a state") {
		t.Errorf("got %v", err)
	}
	if entries, _ := os.ReadDir(parent); len(entries) > 0 {
		t.Errorf("wrote %v", entries)
	}
	if err := export.SavedModel(nil, filepath.Join(parent, "1"), export.SavedModelOptions{}); err == nil {
		t.Error("a nil model was exported")
	}
}
