//go:build !gpu

package cli_test

import (
	"strings"
	"testing"
)

func TestKernels(t *testing.T) {
	status, stdout, stderr := argali(t.Context(), "kernels")
	if status != 0 || !strings.Contains(stdout, "\nMatMul ") || strings.Contains(stdout, " gpu ") || !strings.Contains(stderr, "no GPU") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
	if _, stdout, _ := argali(t.Context(), "kernels Not Mul"); stdout != "OP   DEVICE  DTYPES\nNot  cpu     bool\nMul  cpu     float32 int32 int64 uint8\n" {
		t.Errorf("got %q", stdout)
	}
	if status, _, stderr := argali(t.Context(), "kernels Sofmax"); status != 2 || !strings.Contains(stderr, `did you mean "Softmax"`) {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestDevicesWithoutTheGPUBackEnd(t *testing.T) {
	status, stdout, stderr := argali(t.Context(), "devices")
	if status != 0 || !strings.HasPrefix(stdout, "DEVICE ") || !strings.Contains(stdout, "\ncpu:0 ") || !strings.Contains(stderr, "tools/build-gpu") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
	trained(t)
	for line, want := range map[string]string{
		"evaluate out/model.keras rows.npz --device gpu:0":         "tools/build-gpu",
		"predict out/model.keras rows.npz --precision tf32":        "tf32 needs a GPU",
		"train run.yaml --set distribute.devices=[gpu:0]":          "tools/build-gpu",
		"train run.yaml --set distribute.precision=mixed_bfloat16": "mixed_bfloat16 needs a GPU",
		"train run.yaml --set distribute.precision=float16":        "mixed_bfloat16",
	} {
		if status, _, stderr := argali(t.Context(), line); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, stderr %q, want %q", line, status, stderr, want)
		}
	}
}
