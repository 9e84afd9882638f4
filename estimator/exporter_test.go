package estimator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argali-ml/argali/estimator"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
)

func TestALoneEvaluationDisplacesNoExport(t *testing.T) {
	folder, latest, best := t.TempDir(), &estimator.LatestExporter{}, &estimator.BestExporter{Keep: 1}
	e := open(estimator.ModelFunc(scripted), folder)
	kit.Must(e.TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: target(1000), MaxSteps: 15},
		estimator.EvalSpec{Data: target(5), Exporters: []estimator.Exporter{latest, best}}))

	other := estimator.EvalSpec{Name: "train", Data: target(15), Exporters: []estimator.Exporter{best}}
	kit.WantError(t, errorOf(e.Evaluate(t.Context(), other)), `this one is named "train"`)
	want(t, "best", listing(filepath.Join(folder, "export", "best"), ""), "5")

	var said strings.Builder
	c := config(folder)
	c.Progress = &said
	kit.Check(t, os.Remove(filepath.Join(folder, "checkpoint-000000015.keras")))
	kit.Must(kit.Must(estimator.New(estimator.ModelFunc(scripted), c)).Evaluate(t.Context(), estimator.EvalSpec{Data: target(5), Exporters: []estimator.Exporter{latest}}))
	want(t, "latest", listing(filepath.Join(folder, "export", "latest"), ""), "10 15 5")
	if !strings.Contains(said.String(), "step 10 is not exported") {
		t.Errorf("it says %q", &said)
	}
}

func TestExportedTreesGiveWayToTheFoldersCheckpoints(t *testing.T) {
	folder, eval := t.TempDir(), estimator.EvalSpec{Data: points(2), Exporters: []estimator.Exporter{&estimator.LatestExporter{}}}
	kit.Must(open(&estimator.BoostedTreesClassifier{}, folder).TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: points(1), MaxSteps: 10}, eval))
	early := estimator.FromSavedModel(filepath.Join(folder, "export", "latest", "5"))
	for modelDir, step := range map[string]string{"": "5", t.TempDir(): "5", folder: "10"} {
		want(t, "the step", kit.Must(open(early, modelDir).Evaluate(t.Context(), estimator.EvalSpec{Data: points(2)})).Step, step)
	}
}

func TestAnEvaluationsHooksKnowTheStepAndTheFolder(t *testing.T) {
	var seen []int64
	folder, training := t.TempDir(), estimator.TrainSpec{Data: target(1000), MaxSteps: 10}
	e := open(estimator.ModelFunc(scripted), folder)
	kit.WantError(t, e.Check(t.Context(), training, estimator.EvalSpec{Data: target(5), Hooks: []keras.Callback{nil}}), "hook 1 is nil")
	kit.Must(e.TrainAndEvaluate(t.Context(), training, estimator.EvalSpec{Data: target(5), Hooks: []keras.Callback{callbacks.Func(func(e *keras.Event) error {
		if e.Kind == keras.TestEnd {
			seen = append(seen, e.Step())
		}
		if e.Output != folder {
			return fmt.Errorf("the output folder is %q", e.Output)
		}
		return nil
	})}}))
	want(t, "the steps", seen, "[5 10]")
}
