package run_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

// plain is a sound run file for the data that workspace makes. Tests count its lines.
const plain = `model:
  inputs: {features: {shape: [4]}}
  layers:
    - Dense: {name: hidden, units: 8, activation: relu}
    - Dropout: {rate: 0.2}
    - Dense: {name: kind, units: 3, activation: softmax}
compile:
  optimizer: {Adam: {learning_rate: 5e-4}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {npz: rows.npz}
fit:
  epochs: 2
output: out
`

const rowCount = 60

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// features returns rows of 4 numbers, of which the first is the row's position over rowCount.
func features() data.Column {
	values := make([]float32, rowCount*4)
	for i := range values {
		values[i] = float32(i/4*(i%4+1)%rowCount) / rowCount
	}
	return data.Column{Name: "x", Values: must(keras.NewArray(values, rowCount, 4))}
}

// sortedLabels returns 30 rows of class 0, then 20 of class 1 and 10 of class 2.
func sortedLabels() []int32 {
	return slices.Concat(slices.Repeat([]int32{0}, 30), slices.Repeat([]int32{1}, 20), slices.Repeat([]int32{2}, 10))
}

func labelColumn(labels []int32) data.Column {
	return data.Column{Name: "y", Values: must(keras.NewArray(labels))}
}

// workspace moves into a new folder that holds rows.npz.
func workspace(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	check(t, data.WriteNPZ("rows.npz", features(), labelColumn(sortedLabels())))
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

func quiet(set ...string) run.Options { return run.Options{Set: set, Progress: io.Discard} }

func train(t *testing.T, text string, set ...string) *run.Result {
	t.Helper()
	result, err := run.File(t.Context(), write(t, "run.yaml", text), quiet(set...))
	check(t, err)
	// So the schema must admit every file that a test trains, with its overrides.
	if result.ResolvedPath != "" {
		check(t, validate(string(must(os.ReadFile(result.ResolvedPath)))))
	}
	return result
}

func weightsOf(t *testing.T, layer keras.Layer) (all []float32) {
	t.Helper()
	for _, v := range keras.WeightsOf(layer) {
		values, err := v.Value()
		check(t, err)
		if values.DType() == keras.Float32 {
			all = append(all, must(keras.Values[float32](values))...)
		}
	}
	return all
}

// wantLines requires a line of err for each pattern, whose parts between "…" it must hold in order.
func wantLines(t *testing.T, err error, patterns ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", patterns)
	}
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != len(patterns) {
		t.Fatalf("got %d lines, want %q:\n%v", len(lines), patterns, err)
	}
	for i, rest := range lines {
		for part := range strings.SplitSeq(patterns[i], "…") {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Errorf("got  %s\nwant %s", lines[i], patterns[i])
				break
			}
		}
	}
}
