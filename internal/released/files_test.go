package released_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

const everyRelease = "testdata/*"

func TestModelsPredictAsTheyDid(t *testing.T) {
	for _, j := range jobsIn(t, everyRelease) {
		t.Run(string(j), func(t *testing.T) {
			j.want(t, predictions, j.predict(t, j.kept(finished, "model.keras")))
			if j.isEstimator() {
				j.want(t, predictions, j.predict(t, testkit.Must(filepath.Glob(j.kept(finished, "export/*/*")))[0]))
			} else {
				j.want(t, trainedOn, j.trainOn(t))
			}
		})
	}
}

func TestRunFilesTrainAsTheyDid(t *testing.T) {
	for _, j := range jobsIn(t, everyRelease) {
		t.Run(string(j), func(t *testing.T) {
			output := t.TempDir()
			j.train(t, output)
			j.want(t, predictions, j.predict(t, filepath.Join(output, "model.keras")))
		})
	}
}

func TestStoppedRunsCarryOn(t *testing.T) {
	for _, j := range jobsIn(t, everyRelease) {
		t.Run(string(j), func(t *testing.T) {
			output := t.TempDir()
			testkit.Check(t, os.CopyFS(output, os.DirFS(j.kept(stopped))))
			if progress := j.train(t, output); !strings.Contains(progress, "Resuming from") {
				t.Errorf("the run started afresh:\n%s", progress)
			}
			j.want(t, predictions, j.predict(t, filepath.Join(output, "model.keras")))
		})
	}
}

func TestWeightsAloneLoad(t *testing.T) {
	for _, j := range jobsIn(t, everyRelease) {
		t.Run(string(j), func(t *testing.T) {
			for name, load := range map[string]func(*keras.Model, string) error{
				"model.weights.h5": (*keras.Model).LoadWeights, "model.safetensors": export.LoadSafetensors,
			} {
				model := testkit.Must(keras.Load(j.kept(finished, "model.keras"), keras.LoadOptions{}))
				weights := testkit.Must(model.Weights())
				for i, w := range weights {
					if w.DType() == engine.Float32 {
						weights[i] = testkit.Normal(1, w.Shape()...)
					}
				}
				testkit.Check(t, model.SetWeights(weights))
				testkit.Check(t, load(model, j.kept(finished, name)))
				path := filepath.Join(t.TempDir(), "model.keras")
				testkit.Check(t, model.Save(path))
				j.want(t, predictions, j.predict(t, path))
			}
		})
	}
}
