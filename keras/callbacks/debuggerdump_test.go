package callbacks_test

import (
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/ops"
)

// debugDumps returns the files under a folder, and their total size.
func debugDumps(t *testing.T, folder string) (names []string, total int64) {
	t.Helper()
	kit.Check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names, total = append(names, name), total+kit.Must(entry.Info()).Size()
		}
		return err
	}))
	return names, total
}

func TestDebuggerDumps(t *testing.T) {
	folder, model := t.TempDir(), debugModel(t, debugStill(), debugLambda(`..\odd:`, ops.Log))
	kit.Check(t, keras.WeightsOf(model)[2].SetValue(kit.Must(keras.NewArray([]float32{1, 2, 3}, 3, 1))))
	debugger := &callbacks.Debugger{Watch: []string{"f*", `..\odd:`}, DumpDir: folder, DumpFreq: 100}
	kit.WantError(t, debugFit(t, model, debugRows(4, 5, -6), debugger), "Log(-6)")

	// The first batch has the output 0 and the targets 1 and 2, so the gradients of its outputs are -1 and -2.
	rows := []float32{-1, -2, -3, -2, -4, -6}
	first := map[string][]float32{
		"first.kernel": {1, 0, 0, 0, 1, 0, 0, 0, 1}, "first.kernel.gradient": slices.Repeat([]float32{-3, -6, -9}, 3),
		"first.bias": {0, 0, 0}, "first.bias.gradient": {-3, -6, -9},
		"first.Add": {1, 1, 1, 1, 1, 1}, "first.Add.gradient": rows,
		"___odd_.Log": {0, 0, 0, 0, 0, 0}, "___odd_.Log.gradient": rows,
	}
	read := func(step, name string) []float32 {
		values := data.NPY(filepath.Join(folder, "epoch_0001", step, name+".npy"), "", data.FileOptions{})
		return kit.Floats(kit.Must(data.Collect(t.Context(), values.Batch(8))).Columns[0].Values)
	}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		kit.WantClose(t, name, read("train_000001", name), first[name], 1e-6)
	}
	kit.WantClose(t, "the step that failed", read("train_000002", "first.Add"), []float32{1, 1, 1, 4, 5, -6}, 1e-6)
	if names, _ := debugDumps(t, folder); len(names) != 2*len(first) {
		t.Errorf("the dumps are %v", names)
	}
}

func TestDumpsStopAtTheLimit(t *testing.T) {
	var warnings strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&warnings, nil)))
	t.Setenv("TFDBG_DISK_BYTES_LIMIT", "1500")
	folder := t.TempDir()
	kit.Check(t, os.WriteFile(filepath.Join(folder, "earlier.npy"), make([]byte, 500), 0o666))
	debugger := &callbacks.Debugger{Watch: []string{"first"}, DumpDir: folder}
	kit.WantError(t, debugFit(t, debugModel(t, debugStill()), debugRows(1, 1, debugNaN), debugger), "holds NaN")
	if names, total := debugDumps(t, folder); total > 1500 || total < 1300 || strings.Count(warnings.String(), "reached their limit") != 1 {
		t.Errorf("%d bytes in %v, and the warnings %q", total, names, warnings.String())
	}
}

func TestDebuggerRefuses(t *testing.T) {
	fit := func(d *callbacks.Debugger) error {
		return debugFit(t, debugModel(t, debugStill()), debugRows(1, 1, 1), d)
	}
	kit.WantError(t, fit(&callbacks.Debugger{Watch: []string{"frist"}}), `no layer fits "frist"`, `"first"`)
	kit.WantError(t, fit(&callbacks.Debugger{DumpDir: t.TempDir()}), "need watch")
	kit.WantError(t, fit(&callbacks.Debugger{DumpFreq: -1}), "dump_freq")
	for _, limit := range []string{"100GB", "-1", "1e9", "99999999999999999999"} {
		t.Setenv("TFDBG_DISK_BYTES_LIMIT", limit)
		kit.WantError(t, fit(&callbacks.Debugger{Watch: []string{"*"}, DumpDir: t.TempDir()}), "TFDBG_DISK_BYTES_LIMIT", limit)
	}
}
