package run_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

func TestTheResolvedFileRepeatsTheRunFromAnywhere(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("project", 0o777))
	for name, content := range map[string]string{
		// The table has the name of its target, on the same line, and only the one is a path.
		"project/job.yaml": `model:
  inputs: {word: {shape: [1], dtype: string}}
  layers: [{StringLookup: {vocabulary: words.txt, output_mode: one_hot}}, {Dropout: {rate: 0.1}}, {Dense: {units: 1}}]
compile: {loss: mse}
data:
  train: {csv: {path: price, target: price}}
fit: {epochs: 9, validation_freq: 2}
`,
		"project/words.txt": "tea\ncake\n",
		"project/price":     "word,price\ntea,1.5\ncake,2.5\npie,3.5\n",
		"held.csv":          "word,price\ntea,1.25\n",
	} {
		check(t, os.WriteFile(name, []byte(content), 0o666))
	}
	set := []string{"fit.epochs=5", "data.validation={csv: {path: held.csv, target: price}}"}
	first := must(run.File(t.Context(), "project/job.yaml", run.Options{Set: set, Progress: io.Discard}))
	if !slices.Equal(first.ValidatedEpochs, []int{1, 3}) {
		t.Errorf("the validated epochs are %v", first.ValidatedEpochs)
	}
	resolved, history, model := must(os.ReadFile(first.ResolvedPath)), must(os.ReadFile(first.HistoryPath)), must(filepath.Abs(first.ModelPath))

	t.Chdir(t.TempDir())
	check(t, os.WriteFile("moved.yaml", resolved, 0o666))
	second := must(run.File(t.Context(), "moved.yaml", run.Options{Progress: io.Discard}))
	if second.ModelPath != model || !slices.Equal(must(os.ReadFile(second.HistoryPath)), history) ||
		!slices.Equal(kit.Weights(keras.WeightsOf(second.Model)), kit.Weights(keras.WeightsOf(first.Model))) {
		t.Errorf("the run went to %s, with another result, from\n%s", second.ModelPath, resolved)
	}
	if again := must(os.ReadFile(second.ResolvedPath)); !slices.Equal(again, resolved) {
		t.Errorf("resolving twice gives\n%s", again)
	}
}
