package cli_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/run/cli"
)

const runFile = `model:
  inputs: {image: {shape: [8, 8, 1]}}
  layers: [Flatten, {Dense: {name: digit, units: 10, activation: softmax}}]
compile: {optimizer: adam, loss: sparse_categorical_crossentropy, metrics: [accuracy]}
data: {train: {dataset: digits}, validation: {npz: rows.npz}}
output: out
`

const rowCount = 50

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

func argali(ctx context.Context, line string) (status int, stdout, stderr string) {
	return argaliWith(ctx, strings.Fields(line))
}

func argaliWith(ctx context.Context, args []string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = cli.Run(ctx, args, &out, &errs)
	return status, out.String(), errs.String()
}

// succeed returns what a command prints on standard output.
func succeed(t *testing.T, line string) string {
	t.Helper()
	status, stdout, stderr := argali(t.Context(), line)
	if status != 0 {
		t.Fatalf("%s: status %d: %s", line, status, stderr)
	}
	return stdout
}

// trained moves into a new folder with run.yaml, rows.npz and the output of two epochs, and returns the rows.
func trained(t *testing.T) data.Batch {
	t.Helper()
	t.Chdir(t.TempDir())
	rows := must(data.Collect(t.Context(), datasets.Digits().Take(rowCount).Batch(rowCount)))
	check(t, data.WriteNPZ("rows.npz", rows.Columns...))
	check(t, os.WriteFile("run.yaml", []byte(runFile), 0o666))
	status, stdout, stderr := argali(t.Context(), "train run.yaml --set fit.epochs=9 --set fit.epochs=2")
	if status != 0 || !strings.Contains(stdout, filepath.Join("out", "model.keras")) || strings.Count(stderr, "val_accuracy") != 2 {
		t.Fatalf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
	return rows
}

func TestEvaluateAndPredictAgreeWithTraining(t *testing.T) {
	labels := must(keras.Values[int32](trained(t).Get("y")))
	var history map[string][]float64
	check(t, json.Unmarshal(must(os.ReadFile("out/history.json")), &history))
	for _, rows := range []string{"rows.npz", "run.yaml"} {
		var logs map[string]float64
		check(t, json.Unmarshal([]byte(succeed(t, "evaluate out/model.keras "+rows+" --json --device cpu:0")), &logs))
		if len(logs) != 2 || logs["loss"] != history["val_loss"][1] || logs["accuracy"] != history["val_accuracy"][1] {
			t.Errorf("%s gives %v, but the history is %v", rows, logs, history)
		}
	}
	if text := succeed(t, "evaluate out/model.keras rows.npz"); !strings.HasPrefix(text, "accuracy: 0.") || !strings.Contains(text, "\nloss: ") {
		t.Errorf("evaluate prints %q", text)
	}

	succeed(t, "predict out/model.keras rows.npz --batch-size 7 --out new/scores.npz")
	saved := must(data.Collect(t.Context(), data.NPZ("new/scores.npz", data.FileOptions{}).Batch(rowCount)))
	scores := must(keras.Values[float32](saved.Get("digit")))
	right := 0
	for i, label := range labels {
		if row := scores[i*10 : i*10+10]; row[label] == slices.Max(row) {
			right++
		}
	}
	if want := history["val_accuracy"][1]; float32(right)/rowCount != float32(want) {
		t.Errorf("%d of %d predictions are right, but the accuracy is %v", right, rowCount, want)
	}

	printed := succeed(t, "predict out/model.keras rows.npz --batch-size 7")
	if succeed(t, "predict out/model.keras rows.npz --batch-size 7 --out scores.CSV") != "" || string(must(os.ReadFile("scores.CSV"))) != printed {
		t.Error("the file differs from standard output")
	}
	table := must(csv.NewReader(strings.NewReader(printed)).ReadAll())
	sameNumber := func(cell string, score float32) bool { return float32(must(strconv.ParseFloat(cell, 32))) == score }
	if table[0][9] != "digit_9" || !slices.EqualFunc(slices.Concat(table[1:]...), scores, sameNumber) {
		t.Errorf("the table differs from the .npz file: %v", table[:2])
	}
}

func TestCommandsThatOnlyReport(t *testing.T) {
	trained(t)
	for line, want := range map[string]string{
		"summary out/model.keras": "Total params: 650",
		"summary run.yaml --set model.layers[1].Dense.units=2 --set data.train={}": "Total params: 130",
		"check run.yaml": "run.yaml: ready to train",
		"version":        "argali ",
		"--version":      "argali ",
		"":               "Available Commands",
	} {
		if got := succeed(t, line); !strings.Contains(got, want) {
			t.Errorf("%s prints %q, without %q", line, got, want)
		}
	}
}

// Scale is a program's own layer.
type Scale struct {
	keras.Base
	Factor float64
}

func (s *Scale) Call(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Multiply(x, s.Factor) }

func TestARegisteredLayerTrainsSavesAndPredicts(t *testing.T) {
	check(t, keras.Register(&Scale{}))
	trained(t)
	check(t, os.WriteFile("run.yaml", []byte(strings.Replace(runFile, "Flatten", "Flatten, {Scale: {factor: 0}}, ReLU", 1)), 0o666))
	succeed(t, "train run.yaml")
	// With every input scaled to 0, all rows get the same scores.
	if lines := strings.Fields(succeed(t, "predict out/model.keras rows.npz")); len(lines) != rowCount+1 || len(slices.Compact(lines)) != 2 {
		t.Errorf("predict prints %q", lines)
	}
}

func TestOnlyEvaluateNeedsTheLossOfAModel(t *testing.T) {
	trained(t)
	archive := must(zip.OpenReader("out/model.keras"))
	var foreign bytes.Buffer
	rewritten := zip.NewWriter(&foreign)
	for _, member := range archive.File {
		content := must(fs.ReadFile(archive, member.Name))
		must(must(rewritten.Create(member.Name)).Write(bytes.ReplaceAll(content, []byte("sparse_categorical_crossentropy"), []byte("python_loss"))))
	}
	check(t, errors.Join(archive.Close(), rewritten.Close(), os.WriteFile("foreign.keras", foreign.Bytes(), 0o666)))

	if status, _, stderr := argali(t.Context(), "evaluate foreign.keras rows.npz"); status != 1 || !strings.Contains(stderr, "python_loss") {
		t.Errorf("evaluate: status %d, stderr %q", status, stderr)
	}
	if succeed(t, "predict foreign.keras rows.npz") != succeed(t, "predict out/model.keras rows.npz") {
		t.Error("the predictions differ without the loss")
	}
	if got := succeed(t, "summary foreign.keras"); !strings.Contains(got, "Total params: 650") {
		t.Errorf("summary prints %q", got)
	}
	if status, _, stderr := argali(t.Context(), "export foreign.keras --format saved_model --out saved"); status != 0 || !strings.Contains(stderr, "are left out") {
		t.Errorf("export: status %d, stderr %q", status, stderr)
	}
	if status, _, stderr := argaliWith(t.Context(), []string{"train", "run.yaml", "--set", "model={from: foreign.keras}"}); status != 0 {
		t.Errorf("train with a compile section of its own: status %d, stderr %q", status, stderr)
	}
}

func TestAnOutputFolderStandsForItsModel(t *testing.T) {
	trained(t)
	for _, line := range []string{"summary %s", "evaluate %s rows.npz", "predict %s rows.npz"} {
		if got, want := succeed(t, fmt.Sprintf(line, "out")), succeed(t, fmt.Sprintf(line, "out/model.keras")); got != want {
			t.Errorf("%s prints %q for the folder, and %q for the file", line, got, want)
		}
	}
	succeed(t, "export out --format safetensors --out weights.safetensors")
}

func TestANilContextIsAnError(t *testing.T) {
	var none context.Context
	if status, _, stderr := argali(none, "version"); status != 1 || !strings.Contains(stderr, "nil context") {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

// snapshot returns the files below the working directory, with their contents.
func snapshot(t *testing.T) (files []string) {
	t.Helper()
	check(t, filepath.WalkDir(".", func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path, string(must(os.ReadFile(path))))
		}
		return err
	}))
	return files
}

func TestAFailureIsOneLineAndChangesNoFile(t *testing.T) {
	rows := trained(t)
	succeed(t, "predict out/model.keras rows.npz --out scores.npz")
	for from, to := range map[string]string{"out/model.keras": "cut.keras", "rows.npz": "cut.npz"} {
		whole := must(os.ReadFile(from))
		check(t, os.WriteFile(to, whole[:len(whole)-40], 0o666))
	}
	check(t, data.WriteNPZ("flat.npz", data.Column{Name: "x", Values: must(rows.Get("x").Reshape(rowCount, 64))}))
	before := snapshot(t)

	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"trian run.yaml --set a=1", 2, `unknown command "trian"; did you mean "train"?`},
		{"help trian", 2, `did you mean "train"?`},
		{"help train run.yaml", 2, `unexpected argument "run.yaml"`},
		{"completion tcsh", 2, `unknown shell "tcsh"`},
		{"train", 2, "missing RUN.yaml; usage: argali train RUN.yaml"},
		{"train run.yaml fit.epochs=1", 2, `unexpected argument "fit.epochs=1"`},
		{"predict out/model.keras rows.npz --out=", 2, "--out is empty"},
		{"predict out/model.keras rows.npz --device=", 2, "--device is empty"},
		{"predict out/model.keras rows.csv --skip-rows -1", 2, "argali: skip_rows must be 0 or more"},
		{"predict out/model.keras rows.csv --delimiter ab", 2, "argali: the delimiter must be"},
		{"predict out/model.keras rows.csv --select=", 2, "--select is empty"},
		{"predict out/model.keras rows.csv --missing=", 2, "--missing is empty"},
		{"export out --format onnx --out out/model.keras", 2, "would replace out/model.keras"},
		{"serve out/model.keras --max-body-mib 2000", 2, "at most 1024"},
		{"serve out/model.keras --name a/b", 2, "--name cannot hold a slash"},
		{"serve out/model.keras --port 99999", 2, "--port cannot be 99999"},
		{"serve out/model.keras --max_batch 0", 2, "must be above 0"},
		{"predict out/model.keras rows.csv --skip-missing-target", 2, "unknown flag"},
		{"evaluate out/model.keras rows.npz --batchsize 3", 2, `did you mean "--batch-size"?`},
		{"evaluate out/model.keras rows.npz --batch-size many", 2, `--batch-size must be a whole number, not "many"`},
		{"evaluate out/model.keras rows.npz --batch-size 0", 2, "at least 1"},
		{"evaluate out/model.keras rows.npz --device tpu:0", 2, `"tpu:0"`},
		{"predict out/model.keras rows.npz --out scores.txt", 2, ".npz or .csv"},
		{"predict out/model.keras rows.npz --out ./rows.npz", 2, "would replace rows.npz"},
		{"predict out/model.keras run.yaml --out rows.npz", 2, "rows.npz, which is being read"},
		{"predict out/model.keras r*.npz --out rows.npz", 2, "would replace rows.npz"},
		{"summary out/model.keras --set a=1", 2, "--set is for run files"},
		{"train absent.yaml", 1, "absent.yaml"},
		{"train out/model.keras", 1, "not a run file"},
		{"train run.yaml --set fit.epoch=1", 1, `did you mean "epochs"?`},
		{"summary cut.keras", 1, "cut.keras"},
		{"evaluate absent.keras rows.npz", 1, "absent.keras"},
		{"evaluate flat.npz rows.npz", 1, "flat.npz"},
		{"evaluate out/model.keras rows.csv", 1, "rows.csv"},
		{"predict cut.keras rows.npz --out scores.npz", 1, "cut.keras"},
		{"predict out/model.keras cut.npz --out scores.npz", 1, "cut.npz"},
		{"predict out/model.keras out/model.keras --out scores.npz", 1, "model.keras"},
		{"predict out/model.keras flat.npz --out scores.npz", 1, `flat.npz: input "image" needs shape (None, 8, 8, 1)`},
		{"predict out/model.keras rows.npz --out run.yaml/scores.npz", 1, "run.yaml is a file"},
	} {
		status, stdout, stderr := argali(t.Context(), c.line)
		if status != c.status || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want status %d and %q", c.line, status, stdout, stderr, c.status, c.want)
		}
	}

	if status, _, stderr := argaliWith(t.Context(), []string{"predict", "out/model.keras", ""}); status != 2 || !strings.Contains(stderr, "DATA is empty") {
		t.Errorf("an empty argument: status %d, stderr %q", status, stderr)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, line := range []string{"train run.yaml", "evaluate out/model.keras rows.npz", "predict out/model.keras rows.npz --out scores.npz"} {
		if status, _, stderr := argali(ctx, line); status != 130 || !strings.Contains(stderr, "interrupted") {
			t.Errorf("%s, cancelled: status %d, stderr %q", line, status, stderr)
		}
	}
	if !slices.Equal(snapshot(t), before) {
		t.Error("a file changed")
	}
}
