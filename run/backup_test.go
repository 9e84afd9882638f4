package run_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

// interrupt cancels a run of run.yaml after its third step.
func interrupt(t *testing.T, set ...string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := quiet(set...)
	options.Callbacks = []keras.Callback{callback(func(e *keras.Event) error {
		if e.Step() == 3 {
			cancel()
		}
		return nil
	})}
	if _, err := run.File(ctx, "run.yaml", options); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAfterAnInterruptAnEditedFileStartsAfreshButMoreEpochsCarryOn(t *testing.T) {
	for edit, want := range map[string]string{
		"fit.epochs=3":                    "Resuming from",
		"model.layers.1.Dropout.rate=0.5": "starting afresh, since out/interrupted/checkpoint-000000003.keras is of another run: model.dropout.rate was 0.2 and is 0.5",
		"model.layers.0.Dense.units=4":    "is of another model: hidden/bias is float32(4",
	} {
		workspace(t)
		unbroken := train(t, plain, edit)
		interrupt(t)
		var said strings.Builder
		result := must(run.File(t.Context(), "run.yaml", run.Options{Set: []string{edit}, Progress: &said}))
		_, err := os.Stat("out/interrupted")
		if !strings.Contains(strings.ReplaceAll(said.String(), `\`, "/"), want) || err == nil || !slices.Equal(weightsOf(t, result.Model), weightsOf(t, unbroken.Model)) {
			t.Errorf("%s: other weights, a folder left, or other words:\n%s", edit, &said)
		}
	}
}

func TestCheckpointsOutlastAFailureToSaveTheResult(t *testing.T) {
	workspace(t)
	want := train(t, plain, "output=unbroken")
	options := quiet("fit.callbacks=[BackupAndRestore]")
	options.Callbacks = []keras.Callback{callback(func(*keras.Event) error { return os.MkdirAll("out/model.keras", 0o777) })}
	if result, err := run.File(t.Context(), "run.yaml", options); result == nil || err == nil {
		t.Fatalf("got %v and %v", result, err)
	}
	check(t, os.Remove("out/model.keras"))
	var said strings.Builder
	result := must(run.File(t.Context(), "run.yaml", run.Options{Set: options.Set, Progress: &said}))
	if !strings.Contains(said.String(), "Nothing is left to train") || !slices.Equal(weightsOf(t, result.Model), weightsOf(t, want.Model)) {
		t.Errorf("other weights, or other words:\n%s", &said)
	}
}

func TestCheckFindsWhatCallbacksWouldRefuse(t *testing.T) {
	workspace(t)
	listing := func(callbacks string) string {
		return write(t, "run.yaml", strings.Replace(plain, "output:", "  validation_split: 0.1\n  callbacks:\n"+callbacks+"output:", 1))
	}
	wantLines(t, run.Check(t.Context(), listing("    - EarlyStopping: {monitor: val_los}\n    - CSVLogger\n    - SwapEMAWeights\n"), quiet()),
		`run.yaml:17: fit.callbacks: EarlyStopping: …did you mean "val_loss"?`, "run.yaml:19: …use_ema")
	wantLines(t, run.Check(t.Context(), listing("    - BackupAndRestore: {save_freq: batch}\n    - LearningRateScheduler\n"), quiet()),
		"run.yaml:17: …save_freq…give epoch or a number", "run.yaml:18: …takes a Go function")

	listing("    - BackupAndRestore\n")
	interrupt(t)
	wantLines(t, run.Check(t.Context(), "run.yaml", quiet("fit.batch_size=8")), "run.yaml:17: …data.batch_size was 32 and is 8…allow_changes")
}

func TestATableResumesAndItsCheckpointsKnowItsColumns(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "size,colour,kind\n"+strings.Repeat("1,red,a\n2,blue,b\n,green,c\n4,red,b\n", 5))
	const table = `model: {layers: [FeatureSpace, {Dense: {units: 3, activation: softmax}}]}
data: {train: {csv: {path: rows.csv, target: kind}}, split: 0.2}
fit: {epochs: 3, batch_size: 8, class_weight: {a: 2}, callbacks: [BackupAndRestore]}
output: out
`
	want := train(t, table)
	interrupt(t)
	saved := must(keras.Load("out/backup", keras.LoadOptions{}))
	got := train(t, table)
	if !slices.Equal(weightsOf(t, got.Model), weightsOf(t, want.Model)) || !maps.Equal(saved.Metadata, want.Model.Metadata) {
		t.Errorf("other weights, or the metadata %v", saved.Metadata)
	}
}
