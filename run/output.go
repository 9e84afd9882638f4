package run

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/results"
)

const (
	modelFile   = checkpoint.TrainedFile
	historyFile = "history.json"
)

// outputFolder returns where the run is saved, having checked that it can be: hours may pass until it is.
func (d *document) outputFolder() string {
	folder := filepath.Join("runs", strings.TrimSuffix(filepath.Base(d.path), filepath.Ext(d.path)))
	if d.has("output") {
		given, ok := decode[string](d, "output", d.root.At("output"))
		if !ok {
			return ""
		}
		if given == "" {
			d.problemf(d.pos("output"), "output must name a folder; the working directory is .")
			return ""
		}
		folder = wiring.ExpandHome(given)
	}
	for _, name := range []string{modelFile, historyFile, resolvedFile} {
		if !d.isChief() || !d.reportAt(d.pos("output"), "output: ", atomicfile.CheckWritable(filepath.Join(folder, name))) {
			break
		}
	}
	return folder
}

// resultIn returns a result that has only the paths.
func resultIn(folder string) *Result {
	return &Result{
		ModelPath: filepath.Join(folder, modelFile), HistoryPath: filepath.Join(folder, historyFile), ResolvedPath: filepath.Join(folder, resolvedFile),
	}
}

func (j *job) save(history *keras.History) (*Result, error) {
	folder, model := j.output, j.model
	r := resultIn(folder)
	r.Model, r.History = model, history
	for _, epoch := range history.Epochs {
		if !j.fit.Validation.IsZero() && (epoch+1)%max(j.fit.ValidationFreq, 1) == 0 {
			r.ValidatedEpochs = append(r.ValidatedEpochs, epoch)
		}
	}
	if !j.saves {
		return &Result{Model: model, History: history, ValidatedEpochs: r.ValidatedEpochs}, nil
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return r, fmt.Errorf("cannot save the trained model: %w", err)
	}
	if err := model.Save(r.ModelPath); err != nil {
		return r, err
	}
	err := atomicfile.Write(r.HistoryPath, func(w io.Writer) error {
		_, err := w.Write(results.HistoryJSON(history.Metrics))
		return err
	})
	if err != nil {
		return r, err
	}
	return r, writeResolved(r.ResolvedPath, j.resolved)
}
