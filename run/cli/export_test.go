package cli_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestExportFromAFileAndFromCheckpoints(t *testing.T) {
	trained(t)
	kept := "fit: {callbacks: [{BackupAndRestore: {delete_checkpoint: false}}], epochs: 2}\n"
	check(t, os.WriteFile("kept.yaml", []byte(runFile+kept), 0o666))
	succeed(t, "train kept.yaml")
	for format, file := range map[string]string{"onnx": "", "safetensors": "", "saved_model": "/saved_model.pb"} {
		succeed(t, "export out/model.keras --format "+format+" --out file/"+format)
		succeed(t, "export out/backup --format "+format+" --out newest/"+format)
		if a, b := must(os.ReadFile("file/"+format+file)), must(os.ReadFile("newest/"+format+file)); len(a) == 0 || !bytes.Equal(a, b) {
			t.Errorf("%s: the last checkpoint gives %d bytes that differ from the model's %d", format, len(b), len(a))
		}
	}
	if got, want := succeed(t, "evaluate file/saved_model rows.npz"), succeed(t, "evaluate out/model.keras rows.npz"); got != want {
		t.Errorf("the SavedModel evaluates to %q, and the model to %q", got, want)
	}

	for line, want := range map[string]string{
		"export out/model.keras --out a":                               "must be given, as one of onnx, safetensors, saved_model",
		"export out/model.keras --format tflite --out a":               `not "tflite"`,
		"export out/model.keras --format onnx":                         "--out must name",
		"export out/model.keras --format onnx --out ./out/model.keras": "would replace out/model.keras",
	} {
		if status, _, stderr := argali(t.Context(), line); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d: %s", line, status, stderr)
		}
	}
}
