package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/run"
)

const canned = `estimator:
  model: {DNNClassifier: {hidden_units: [4]}}
  max_steps: 6
  checkpoint_steps: 4
  exporters: [{BestExporter: {monitor: accuracy}}]
data:
  train: {csv: {path: rows.csv, target: kind, missing: ["-"]}}
  split: {fraction: 0.25, by: id}
output: out
`

func sizesWorkspace(t *testing.T) {
	t.Helper()
	workspace(t)
	rows := "id,size,colour,kind\n0,-,red,small\n"
	for i := range 80 {
		rows += fmt.Sprintf("%d,%d,%s,%s\n", i/2, i%10, []string{"red", "blue"}[i%2], []string{"small", "large"}[i%10/5])
	}
	write(t, "rows.csv", rows)
}

func TestAnEstimatorTrainsAsFitDoes(t *testing.T) {
	workspace(t)
	want := weightsOf(t, train(t, plain, "output=fitted").Model)
	file := strings.Replace(plain, "fit:\n  epochs: 2", "estimator:\n  max_steps: 4", 1)
	train(t, file, "estimator.max_steps=3")
	if got := train(t, file); !slices.Equal(weightsOf(t, got.Model), want) {
		t.Error("3 steps and then 1 do not give the weights of 2 epochs of 2")
	}
}

func TestCannedEstimators(t *testing.T) {
	for _, model := range []string{"{DNNClassifier: {hidden_units: [4]}}", "{BoostedTreesClassifier: {min_leaf_rows: 2}}"} {
		sizesWorkspace(t)
		train(t, canned, "estimator.model="+model)
		result := train(t, string(must(os.ReadFile("out/resolved.yaml"))), "estimator.max_steps=8")
		if got := len(result.History.Metrics["val_accuracy"]); got != 3 {
			t.Errorf("%s: the history has %d evaluations, not those of steps 4, 6 and 8", model, got)
		}
		if inputs := result.Model.InputNames(); !slices.Equal(inputs, []string{"size", "colour"}) || !strings.Contains(result.Model.Metadata["argali.data"], `"-"`) {
			t.Errorf("%s: the model takes %q, and has the metadata %v", model, inputs, result.Model.Metadata)
		}
	}
}

func TestTrainerAndEvaluator(t *testing.T) {
	sizesWorkspace(t)
	train(t, canned, "estimator.role=trainer")
	if exports := must(filepath.Glob("out/e*")); exports != nil {
		t.Errorf("the trainer has written %q", exports)
	}
	result := train(t, canned, "estimator.role=evaluator")
	if _, err := os.Stat("out/export/best/6/saved_model.pb"); err != nil || result.ModelPath != "" {
		t.Errorf("the evaluator has saved %q, and its export gives %v", result.ModelPath, err)
	}
}

func TestProblemsOfAnEstimator(t *testing.T) {
	sizesWorkspace(t)
	for _, c := range [][]string{
		{"DNNClassifier", "DNNClasifier", `run.yaml:2: …"DNNClasifier"…"DNNClassifier"`},
		{"  max_steps: 6\n", "", "run.yaml:…max_steps"},
		{"output: out", "fit: {epochs: 2}\ncompile: {loss: mse}", "run.yaml:9: …not both", "run.yaml:10: …needs no compile section"},
		{"accuracy", "accurcy", `run.yaml:1: …exporter "best"…"accuracy"`},
		{"  split: {fraction: 0.25, by: id}\n", "", "run.yaml:5: estimator.exporters needs validation rows"},
		{"DNNClassifier", "DNNRegressor", "run.yaml:1: …needs a classifier"},
		{"{DNNClassifier: {hidden_units: [4]}}", "BoostedTreesClassifier\n  batch_size: 8", "run.yaml:3: …no effect"},
		{"checkpoint_steps: 4", "hooks: [{EarlyStopping: {monitor: val_los}}]", `run.yaml:4: estimator.hooks: EarlyStopping…"val_loss"`},
		{"checkpoint_steps: 4", "warm_start: {from: nowhere}", "run.yaml:1: …warm start…nowhere"},
	} {
		wantLines(t, run.Check(t.Context(), write(t, "run.yaml", strings.Replace(canned, c[0], c[1], 1)), quiet()), c[2:]...)
	}
	check(t, run.Check(t.Context(), write(t, "run.yaml", canned), quiet()))
	if _, err := os.Stat("out"); err == nil {
		t.Error("a check has made the output folder")
	}
}
