package manual

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/run"
)

const (
	// A block that lacks these sections gets them after its last line.
	spareModel = "\nmodel: {layers: [{Conv2D: {name: conv, filters: 2, kernel_size: 3}}, Flatten, {Dense: {units: 10, activation: softmax}}]}"
	spareData  = "\ndata: {train: {npz: train.npz}, split: 0.2}"
)

var checksum = regexp.MustCompile(`sha256: [0-9a-f]+…`)

// workspace is a folder with the files that the samples name.
type workspace struct{ folder, baseChecksum string }

func newWorkspace(t *testing.T) workspace {
	t.Helper()
	folder := t.TempDir()
	kit.Check(t, os.CopyFS(folder, os.DirFS("testdata")))

	const rows = 50
	labels := make([]int32, rows)
	for i := range labels {
		labels[i] = int32(i % 10)
	}
	file := kit.Must(os.Create(filepath.Join(folder, "train.npz")))
	kit.Check(t, errors.Join(npy.WriteArchive(file, []npy.Entry{
		{Name: "x", Array: (*prim.Array)(kit.Normal(1, rows, 28, 28, 1))},
		{Name: "y", Array: (*prim.Array)(kit.Must(keras.NewArray(labels, rows)))},
	}), file.Close()))

	base := filepath.Join(folder, "base.keras")
	kit.Check(t, kit.Must(keras.NewSequential(keras.Input("image", 28, 28, 1), &layers.Flatten{}, &layers.Dense{Units: 2})).Save(base))
	return workspace{folder, fmt.Sprintf("%x", sha256.Sum256(kit.Must(os.ReadFile(base))))}
}

// check takes a block for a run file. It has its lines where the page has them, so that errors give those.
func (w workspace) check(ctx context.Context, block passage) error {
	text := strings.Repeat("\n", block.line-1) + block.text
	text = strings.ReplaceAll(text, "https://example.com/", "")
	text = checksum.ReplaceAllString(text, "sha256: "+w.baseChecksum)
	has := func(key string) bool { return strings.Contains("\n"+text, "\n"+key+":") }
	hasModel := has("model") || has("estimator")
	if !hasModel {
		text += spareModel
	}
	if !hasModel && !has("data") {
		text += spareData
	}
	path := filepath.Join(w.folder, "run.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	options := run.Options{Progress: io.Discard, Set: []string{"output=" + filepath.Join(w.folder, "out")}}
	if has("data") {
		return run.Check(ctx, path, options)
	}
	_, err := run.Model(ctx, path, options)
	return err
}

func (w workspace) wrongRunFiles(ctx context.Context, p *page) (problems []string) {
	for _, block := range p.blocks["yaml"] {
		err := w.check(ctx, block)
		if err == nil {
			continue
		}
		for line := range strings.SplitSeq(err.Error(), "\n") {
			if !strings.Contains(line, cuda.ErrNotBuilt.Error()) {
				problems = append(problems, strings.ReplaceAll(line, filepath.Join(w.folder, "run.yaml"), p.path))
			}
		}
	}
	return problems
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("a sample may download nothing")
}

func TestRunFilesPassTheCheck(t *testing.T) {
	http.DefaultClient.Transport = offline{}
	t.Cleanup(func() { http.DefaultClient.Transport = nil })
	w := newWorkspace(t)
	checkPages(t, func(p *page) []string { return w.wrongRunFiles(t.Context(), p) },
		fault{"Text\n'''yaml\nfit:\n  epoch: 3\n'''", "faulty.md:4: "},
		fault{"'''yaml\nfit: {callbacks: [{EarlyStopping: {monitor: val_los}}]}\n'''", "val_los"},
		fault{"'''yaml\nmodel: {inputs: {x: {shape: [2]}}, layers: [Dens]}\n'''", `unknown layer "Dens"`},
		fault{"'''yaml\ndata: {train: {csv: absent.csv}}\n'''", "absent.csv"},
		fault{"'''yaml\ndistribute: {devices: [gpu:0], precision: tf33}\n'''", "tf33"})
}
