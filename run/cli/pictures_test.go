package cli_test

import (
	"image/png"
	"os"
	"strings"
	"testing"
)

func TestTrainDrawsCurves(t *testing.T) {
	trained(t)
	file := must(os.Open("out/curves.png"))
	size := must(png.DecodeConfig(file))
	check(t, file.Close())
	if size.Width < 2*size.Height {
		t.Errorf("%d by %d is not a panel each for the loss and the accuracy", size.Width, size.Height)
	}

	check(t, os.MkdirAll("blocked/curves.png", 0o777))
	status, _, stderr := argali(t.Context(), "train run.yaml --set output=blocked")
	if status != 0 || !strings.Contains(stderr, "warning: the model is saved, but its learning curves were not drawn") {
		t.Errorf("status %d: %s", status, stderr)
	}
	succeed(t, "summary blocked/model.keras")
}

func TestSummaryAsDot(t *testing.T) {
	trained(t)
	for line, want := range map[string]string{
		"summary out/model.keras --dot":     `digit (Dense)\n(None, 10)\n650 params`,
		"summary --dot run.yaml":            `flatten (Flatten)\n(None, 64)`,
		"summary out/model.keras --dot=ops": `MatMul\n(1, 10)`,
		"summary run.yaml --dot=ops --set model.inputs.image.shape=[null,3] --set model.layers.0=GlobalMaxPooling1D": `(1, 224, 3)`,
	} {
		if got := succeed(t, line); !strings.HasPrefix(got, "digraph {") || !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", line, want, got)
		}
	}
	if status, _, stderr := argali(t.Context(), "summary run.yaml --dot=png"); status != 2 || !strings.Contains(stderr, "choose from layers and ops") {
		t.Errorf("status %d: %s", status, stderr)
	}
}
