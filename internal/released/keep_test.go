package released_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/run"
)

var keep = flag.String("keep", "", "the `folder` of a new release, to fill from its run files")

// stopAfter is a step in the middle of a Fit's epoch, and the first checkpoint of an estimator.
const stopAfter, estimatorStopAfter = 15, 12

func TestKeep(t *testing.T) {
	if *keep == "" {
		t.Skip("no -keep")
	}
	for _, j := range jobsIn(t, *keep) {
		testkit.Check(t, os.Mkdir(string(j), 0o777)) // fails for a release that is kept already
		j.train(t, j.kept(finished))
		j.stopHalfWay(t)
		path := j.kept(finished, "model.keras")
		testkit.Check(t, os.WriteFile(j.kept(predictions), []byte(j.predict(t, path)), 0o666))
		if !j.isEstimator() {
			testkit.Check(t, os.WriteFile(j.kept(trainedOn), []byte(j.trainOn(t)), 0o666))
		}
		model := testkit.Must(keras.Load(path, keras.LoadOptions{}))
		testkit.Check(t, model.SaveWeights(j.kept(finished, "model.weights.h5")))
		testkit.Check(t, export.Safetensors(model, j.kept(finished, "model.safetensors"), export.SafetensorsOptions{}))
		testkit.Check(t, filepath.WalkDir(string(j), removeUnread))
	}
	testkit.Check(t, os.WriteFile(filepath.Join(*keep, namesFile), []byte(currentNames(t).String()), 0o666))
}

func (j job) stopHalfWay(t *testing.T) {
	t.Helper()
	if j.isEstimator() {
		j.train(t, j.kept(stopped), "estimator.max_steps="+strconv.Itoa(estimatorStopAfter))
		testkit.Check(t, os.Remove(j.kept(stopped, "model.keras")))
		return
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := run.File(ctx, j.runFile(), run.Options{
		Set: []string{"output=" + strconv.Quote(j.kept(stopped))}, Progress: io.Discard,
		Callbacks: []keras.Callback{callbacks.Func(func(e *keras.Event) error {
			if e.Step() == stopAfter {
				interrupt()
			}
			return nil
		})},
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("%s was not interrupted: %v", j.runFile(), err)
	}
}

// removeUnread removes what Argali never reads again. Some of it names the machine.
func removeUnread(path string, entry fs.DirEntry, err error) error {
	if err == nil && (slices.Contains([]string{"resolved.yaml", "curves.png", ".lock"}, entry.Name()) || strings.HasPrefix(entry.Name(), "events.out.")) {
		return os.Remove(path)
	}
	return err
}
