//go:build gpu && double

package conformance

import (
	"errors"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/cuda/double"
	"github.com/argali-ml/argali/internal/distributedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var (
	threeGPUs = distribute.Mirrored("gpu:0", "gpu:1", "gpu:2")
	protocols = []distribute.Protocol{distribute.NCCL, distribute.MPI}
)

// sharedModel sums over the replicas in its forward pass, in its backward pass, and for its gradients.
func sharedModel() *keras.Model {
	model := kit.Must(keras.NewSequential(keras.Input("image", 6, 6, 1),
		&layers.Conv2D{Filters: 4, KernelSize: []int{3}, Activation: "tanh"}, &layers.BatchNormalization{Synchronized: true}, &layers.Flatten{},
		&layers.Dense{Units: 24, Activation: "tanh"}, &layers.Dropout{Rate: 0.25}, &layers.Dense{Units: 3, Activation: "softmax"}))
	model.SetSeed(1)
	kit.Must(0, model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.SGD{LearningRate: 0.02, Momentum: 0.5},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}))
	return model
}

// unevenImages end with a batch of one row, which leaves most replicas none.
func unevenImages() data.Dataset[data.Batch] {
	labels := make([]int32, 3*batchSize+1)
	for i := range labels {
		labels[i] = int32(i % 3)
	}
	return data.FromArrays(kit.Normal(2, len(labels), 6, 6, 1), kit.Must(keras.NewArray(labels))).Batch(batchSize)
}

// outcome trains a model, and returns its weights, predictions and history.
func outcome(t *testing.T, model *keras.Model, strategy distribute.Strategy) ([]float32, error) {
	t.Helper()
	rows := unevenImages()
	history, err := model.Fit(t.Context(), rows, keras.FitOptions{Epochs: 2, Validation: rows, Strategy: strategy, Progress: io.Discard})
	if err != nil {
		return nil, err
	}
	predictions, err := model.Predict(t.Context(), rows, keras.PredictOptions{Strategy: strategy})
	if err != nil {
		return nil, err
	}
	numbers := slices.Concat(weights(model), kit.Floats(predictions[0]))
	for _, name := range []string{"loss", "accuracy", "val_loss", "val_accuracy"} {
		numbers = append(numbers, float32(history.Metrics[name][1]))
	}
	return numbers, nil
}

// allReduces returns how many of them f runs on each of the four GPUs.
func allReduces(f func()) (counts [4]int64) {
	for i := range counts {
		counts[i] = -double.Device(i).Get("all-reduces")
	}
	f()
	for i := range counts {
		counts[i] += double.Device(i).Get("all-reduces")
	}
	return counts
}

func wantProtocol(t *testing.T, protocol distribute.Protocol, counts []int64) {
	t.Helper()
	if (counts[0] > 0) != (protocol == distribute.NCCL) || slices.Min(counts) != slices.Max(counts) {
		t.Errorf("under %s the GPUs have run %v of NCCL's all-reduces", protocol, counts)
	}
}

func TestMirroredGPUsTrainAsOneDoes(t *testing.T) {
	want := kit.Must(outcome(t, sharedModel(), onGPU))
	for _, protocol := range protocols {
		counts := allReduces(func() {
			// With no devices named it takes all.
			got := kit.Must(outcome(t, sharedModel(), distribute.Mirrored().WithProtocol(protocol)))
			kit.WantClose(t, string(protocol), got, want, graphTolerance)
		})
		wantProtocol(t, protocol, counts[:])
	}
}

func TestWorkersWithGPUsTrainAsOneDoes(t *testing.T) {
	want := kit.Must(outcome(t, sharedModel(), onGPU))
	for _, protocol := range protocols {
		var got [2][]float32
		var errs [2]error
		counts := allReduces(func() {
			var working sync.WaitGroup
			for i, world := range collective.InMemory(2) {
				strategy := distributedoor.Open[distribute.Strategy]().In(distribute.MultiWorker().WithProtocol(protocol), world)
				working.Go(func() { got[i], errs[i] = outcome(t, sharedModel(), strategy) })
			}
			working.Wait()
		})
		kit.Check(t, errors.Join(errs[:]...))
		kit.WantClose(t, string(protocol), got[0], want, graphTolerance)
		if wantProtocol(t, protocol, counts[:]); !slices.Equal(got[0], got[1]) {
			t.Errorf("under %s the workers differ", protocol)
		}
	}
}

// Their collectives share a communicator, and must not mingle.
func TestTwoModelsShareMirroredGPUs(t *testing.T) {
	var got []float32
	var err error
	var training sync.WaitGroup
	training.Go(func() { got, err = outcome(t, sharedModel(), threeGPUs) })
	fit(t, newModel(t), threeGPUs, 2)
	training.Wait()
	kit.Check(t, err)
	kit.WantClose(t, "numbers", got, kit.Must(outcome(t, sharedModel(), onGPU)), graphTolerance)
}

func TestABadLabelStopsAllGPUs(t *testing.T) {
	for _, protocol := range protocols {
		// Of the third batch, the first row is the first GPU's and the last the third's.
		for _, badRow := range []int{2 * batchSize, 3*batchSize - 1} {
			model, twin, mirrored := sharedModel(), sharedModel(), threeGPUs.WithProtocol(protocol)
			for m, strategy := range map[*keras.Model]distribute.Strategy{model: mirrored, twin: onCPU} {
				_, err := m.Fit(t.Context(), images(badRow), keras.FitOptions{Strategy: strategy, Progress: io.Discard})
				kit.WantError(t, err, "is 7, but must be a whole number from 0 to 2")
			}
			kit.WantClose(t, "weights after the failure", weights(model), weights(twin), graphTolerance)
			fit(t, model, mirrored, 1)
			fit(t, twin, onCPU, 1)
			kit.WantClose(t, "weights after a good epoch", weights(model), weights(twin), graphTolerance)
		}
	}
}

// unlinked stands in for the host's side of buckets, which linked GPUs do without.
type unlinked struct{ plan.Link }

func (unlinked) Open(*plan.Bucket) (terms, sums *prim.Array) { return nil, nil }

// One GPU alone has calls on the host, before its kernels and between them, and one of those fails.
func TestAHostOpStopsAllGPUs(t *testing.T) {
	linked := kit.Must(cuda.Link([]function.Device{open(t, 0, cuda.Float32), open(t, 1, cuda.Float32)}, nil))
	var programs [2]compiled
	for i, device := range linked {
		r := newTrial(t, device, 1)
		early, late, total := given[float32](r, 1), given[float32](r, 1), given[int32](r, 0)
		term := constant[int32](100)
		if i == 0 {
			late = apply(prim.Add, late, apply(prim.Cast{To: prim.Float32}, total))
			term = apply(prim.Reduce{Func: prim.Add, Axes: []int{0}}, apply(prim.Add, apply(measure{}, apply(spell{}, early)), apply(measure{}, apply(spell{}, late))))
		}
		term = apply(prim.Reshape{Shape: prim.Shape{1}}, apply(prim.Cast{To: prim.Int64}, term))
		r.keep(total, apply(prim.Add, total, apply(prim.Cast{To: prim.Int32}, apply(plan.Sum{Link: unlinked{}}, term))))
		r.states[0].Ledger = &residence.Ledger{}
		programs[i] = r.compile()
	}
	// step queues a run with these inputs and then a sound one, and returns how they ended on each GPU.
	step := func(early, late float32) (errs [2]error) {
		var running sync.WaitGroup
		for i, c := range programs {
			running.Go(func() {
				queue := c.program.(function.Queue)
				for _, inputs := range [][]float32{{early, late}, {1, 1}} {
					queue.Feed(0, prim.Wrap(inputs[:1], prim.Shape{1}))
					queue.Feed(1, prim.Wrap(inputs[1:], prim.Shape{1}))
					errs[i] = errors.Join(errs[i], queue.Start())
				}
				errs[i] = errors.Join(errs[i], queue.Wait())
			})
		}
		running.Wait()
		return errs
	}
	for _, inputs := range [][2]float32{{nan, 1}, {1, nan}} {
		for i, err := range step(inputs[0], inputs[1]) {
			if late, ok := errors.AsType[*function.LateError](err); !ok || late.Lost != 2 || !errors.Is(err, when(i == 0, errUnspeakable, collective.ErrElsewhere)) {
				t.Errorf("with %v, gpu:%d ends with %v", inputs, i, err)
			}
		}
	}
	errs := step(1, 1)
	kit.Check(t, errors.Join(errs[:]...))
	for i, c := range programs {
		// The digits of 1 and 1, and then of 1 and 103.
		state, want := c.states[0], float64(100+2+100+4)
		if kit.Check(t, state.Ledger.Fetch(state.Array)); state.Array.Float64(0) != want {
			t.Errorf("gpu:%d has %v, want %v", i, state.Array.Float64(0), want)
		}
	}
}

func TestBucketsStayOnTheGPUs(t *testing.T) {
	const steps, width = 3, 1100
	rows := data.FromArrays(kit.Normal(3, 2*steps, 4), kit.Normal(4, 2*steps, 1)).Batch(2)
	train := func(strategy distribute.Strategy) (all []float32, counts map[string]int64, sums [4]int64) {
		model := kit.Must(keras.NewSequential(keras.Input("x", 4), &layers.Dense{Units: width}, &layers.Dense{Units: width}, &layers.Dense{Units: 1}))
		model.SetSeed(1)
		kit.Check(t, model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 1e-2}, Loss: &losses.MeanSquaredError{}}))
		sums = allReduces(func() {
			counts = counted(func() {
				kit.Must(model.Fit(t.Context(), rows, keras.FitOptions{Strategy: strategy, Progress: io.Discard}))
			})
		})
		return weights(model), counts, sums
	}
	want, _, _ := train(onCPU)
	got, counts, sums := train(distribute.Mirrored("gpu:0", "gpu:1"))
	kit.WantClose(t, "weights", got, want, funcTolerance)
	// The middle layer fills a bucket, which leaves before the first layer's gradients are computed.
	if sums[0] < 2*steps || counts["bytes down"] > 1024 || counts["graph launches"] < 3*(steps-1) {
		t.Errorf("%d all-reduces, and %v", sums[0], counts)
	}
}

func TestAFailureOfNCCLEndsTraining(t *testing.T) {
	const remoteError = 6
	strategy, gpu := distribute.Mirrored("gpu:2", "gpu:1"), double.Device(1)
	model, aborts := sharedModel(), gpu.Get("aborts")
	fit(t, model, strategy, 1)
	defer gpu.Set("nccl error", remoteError)()
	_, err := model.Fit(t.Context(), images(-1), keras.FitOptions{Strategy: strategy, Progress: io.Discard})
	if kit.WantError(t, err, "gpu:1", "NCCL", "network"); gpu.Get("aborts") == aborts {
		t.Error("the communicator has not been aborted")
	}
	// The next model gets a new communicator.
	kit.WantClose(t, "numbers", kit.Must(outcome(t, sharedModel(), strategy)), kit.Must(outcome(t, sharedModel(), onGPU)), graphTolerance)
}
