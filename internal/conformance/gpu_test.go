//go:build gpu

package conformance

import (
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var onCPU, onGPU = distribute.OneDevice("cpu:0"), distribute.OneDevice("gpu:0")

func open(t *testing.T, index int, precision cuda.Precision) function.Device {
	t.Helper()
	device, err := cuda.Open(index, precision)
	kit.Check(t, err)
	return device
}

func TestGPU(t *testing.T) { conform(t, open(t, 0, cuda.Float32)) }

// The tolerances are four times the formats' spacing at 1.
var reduced = []struct {
	name      string
	precision cuda.Precision
	tolerance float64
}{{"tf32", cuda.TF32, 0x1p-8}, {"mixed_bfloat16", cuda.MixedBFloat16, 0x1p-5}}

func TestGPUInReducedPrecision(t *testing.T) {
	for _, c := range reduced {
		t.Run(c.name, func(t *testing.T) {
			device := open(t, 0, c.precision)
			r := newTrial(t, device, 50)
			r.addProducts()
			r.addConvolutions(30)
			r.checkRuns(2, c.tolerance)

			// All but products and convolutions keep float32.
			r = newTrial(t, device, 51)
			r.want(apply(prim.Softmax{}, apply(prim.Mul, r.floats(4, 9), r.floats(9))))
			r.check(funcTolerance)

			model, twin := newModel(t), newModel(t)
			got, want := fit(t, model, onGPU.WithPrecision(distribute.Precision(c.name)), 2), fit(t, twin, onCPU, 2)
			kit.WantClose(t, "loss", got.Metrics["loss"], want.Metrics["loss"], c.tolerance)
			kit.WantClose(t, "weights", weights(model), weights(twin), c.tolerance)
		})
	}
}

const (
	batchSize, batches = 8, 5
	imageBytes         = 4 * 6 * 6
)

// newModel has far more bytes of weights than an epoch has of data. All its results start with the same weights.
func newModel(t *testing.T) *keras.Model {
	t.Helper()
	model := kit.Must(keras.NewSequential(keras.Input("image", 6, 6, 1),
		&layers.Conv2D{Filters: 4, KernelSize: []int{3}, Activation: "tanh"}, &layers.BatchNormalization{}, &layers.Flatten{},
		&layers.Dense{Units: 96, Activation: "tanh"}, &layers.Dropout{Rate: 0.25}, &layers.Dense{Units: 3, Activation: "softmax"}))
	model.SetSeed(1)
	kit.Check(t, model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.SGD{LearningRate: 0.02, Momentum: 0.5},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}))
	return model
}

// images are labelled 0, 1, 2, 0 ... but for the label of the given row, if there is such a row.
func images(badRow int) data.Dataset[data.Batch] {
	labels := make([]int32, batchSize*batches)
	for i := range labels {
		labels[i] = when(i == badRow, 7, int32(i%3))
	}
	return data.FromArrays(kit.Normal(2, len(labels), 6, 6, 1), kit.Must(keras.NewArray(labels))).Batch(batchSize)
}

func fit(t *testing.T, model *keras.Model, strategy distribute.Strategy, epochs int) *keras.History {
	t.Helper()
	history, err := model.Fit(t.Context(), images(-1), keras.FitOptions{Epochs: epochs, Strategy: strategy, Progress: io.Discard})
	kit.Check(t, err)
	return history
}

func weights(model *keras.Model) []float32 { return kit.Weights(keras.WeightsOf(model)) }

func TestGPUTrainsAsTheCPUDoes(t *testing.T) {
	model, again, twin := newModel(t), newModel(t), newModel(t)
	got, want := fit(t, model, onGPU, 2), fit(t, twin, onCPU, 2)
	for name, values := range want.Metrics {
		kit.WantClose(t, name, got.Metrics[name], values, graphTolerance)
	}
	if fit(t, again, onGPU, 2); !slices.Equal(weights(again), weights(model)) {
		t.Error("two runs with one seed give different weights")
	}
	// The weights and the momentum go back and forth.
	for _, strategy := range []distribute.Strategy{onCPU, onGPU} {
		fit(t, model, strategy, 1)
		fit(t, twin, onCPU, 1)
	}
	predictions := func(m *keras.Model, strategy distribute.Strategy) []float32 {
		return kit.Floats(kit.Must(m.Predict(t.Context(), images(-1), keras.PredictOptions{Strategy: strategy}))[0])
	}
	kit.WantClose(t, "predictions", predictions(model, onGPU), predictions(twin, onCPU), graphTolerance)
	kit.WantClose(t, "weights", weights(model), weights(twin), graphTolerance)
}

func TestGPUWeightsAreSavedAndLoaded(t *testing.T) {
	model, twin, file := newModel(t), newModel(t), filepath.Join(t.TempDir(), "model.keras")
	fit(t, model, onGPU, 1)
	fit(t, twin, onCPU, 1)
	kit.Check(t, model.Save(file))
	loaded := kit.Must(keras.Load(file, keras.LoadOptions{}))
	kit.WantClose(t, "saved weights", weights(loaded), weights(twin), graphTolerance)
	// One more epoch shows whether the momentum was saved too.
	loaded.SetSeed(1)
	fit(t, loaded, onGPU, 1)
	fit(t, twin, onCPU, 1)
	kit.WantClose(t, "weights after another epoch", weights(loaded), weights(twin), graphTolerance)

	// What is loaded replaces what the GPU holds.
	file = filepath.Join(t.TempDir(), "twin.weights.h5")
	kit.Check(t, twin.SaveWeights(file))
	kit.Check(t, model.LoadWeights(file))
	loss := func(m *keras.Model, strategy distribute.Strategy) []float64 {
		return []float64{kit.Must(m.Evaluate(t.Context(), images(-1), keras.EvaluateOptions{Strategy: strategy, Progress: io.Discard}))["loss"]}
	}
	kit.WantClose(t, "loss", loss(model, onGPU), loss(twin, onCPU), graphTolerance)
}

// The host runs ahead of the GPU, so later batches are queued before the bad one is noticed.
func TestGPUStopsAtABadLabel(t *testing.T) {
	model, twin := newModel(t), newModel(t)
	for m, strategy := range map[*keras.Model]distribute.Strategy{model: onGPU, twin: onCPU} {
		_, err := m.Fit(t.Context(), images(2*batchSize+1), keras.FitOptions{Strategy: strategy, Progress: io.Discard})
		kit.WantError(t, err, "is 7, but must be a whole number from 0 to 2")
	}
	kit.WantClose(t, "weights after the failure", weights(model), weights(twin), graphTolerance)
	fit(t, model, onGPU, 1)
	fit(t, twin, onCPU, 1)
	kit.WantClose(t, "weights after a good epoch", weights(model), weights(twin), graphTolerance)
}

// Large batches travel on a stream of their own while the step before runs, and large weights travel in parts.
func TestGPUWithLargeArrays(t *testing.T) {
	for name, c := range map[string]struct{ rows, width, units int }{
		"batches": {7*batchSize + 5, 2000, 2},
		"weights": {1, 1000, 1100},
	} {
		var trained [][]float32
		for _, strategy := range []distribute.Strategy{onGPU, onCPU} {
			model := kit.Must(keras.NewSequential(keras.Input("x", c.width), &layers.Dense{Units: c.units}, &layers.Dense{Units: 1}))
			model.SetSeed(1)
			kit.Check(t, model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 1e-3}, Loss: &losses.MeanSquaredError{}}))
			rows := data.FromArrays(kit.Normal(3, c.rows, c.width), kit.Normal(4, c.rows, 1))
			_, err := model.Fit(t.Context(), rows.Batch(batchSize), keras.FitOptions{Epochs: 2, Strategy: strategy, Progress: io.Discard})
			kit.Check(t, err)
			trained = append(trained, weights(model))
		}
		kit.WantClose(t, "weights with large "+name, trained[0], trained[1], funcTolerance)
	}
}

func TestGPUThatIsNotThere(t *testing.T) {
	_, err := newModel(t).Fit(t.Context(), images(-1), keras.FitOptions{Strategy: distribute.OneDevice("gpu:99"), Progress: io.Discard})
	kit.WantError(t, err, "gpu:99", "argali devices")
}
