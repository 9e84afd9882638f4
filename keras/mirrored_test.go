package keras_test

import (
	"fmt"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/layers/regularizers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

func mirroredOn(replicas int) distribute.Strategy {
	var names []string
	for i := range replicas {
		names = append(names, fmt.Sprint("cpu:", i))
	}
	return distribute.Mirrored(names...)
}

// classifierOf ends a stack of layers in two classes.
func classifierOf(input keras.Tensor, optimizer keras.Optimizer, stack ...keras.Layer) *keras.Model {
	m := kit.Must(keras.NewSequential(input, append(stack, &layers.Dense{Units: 2, Activation: "softmax"})...))
	m.SetSeed(3)
	kit.Must(0, m.Compile(keras.CompileOptions{
		Optimizer: optimizer, Loss: &losses.SparseCategoricalCrossentropy{}, Metrics: []keras.Metric{metrics.Named("accuracy")},
	}))
	return m
}

func imageClassifier(stack ...keras.Layer) *keras.Model {
	return classifierOf(keras.Input("image", 6, 6, 1), &optimizers.SGD{LearningRate: 0.1, Momentum: 0.5}, append(stack, &layers.Flatten{})...)
}

// sharedCNN is a model whose numbers do not depend on the replicas.
func sharedCNN() *keras.Model {
	return imageClassifier(&layers.Conv2D{Filters: 3, KernelSize: []int{3}, KernelRegularizer: &regularizers.L2{}},
		&layers.BatchNormalization{Synchronized: true}, &layers.ReLU{}, &layers.MaxPooling2D{}, &layers.Dropout{Rate: 0.3})
}

// outcomeOf trains, evaluates and predicts, and returns all the numbers that come out.
func outcomeOf(t *testing.T, m *keras.Model, batches data.Dataset[data.Batch], o keras.FitOptions) (all []float32, err error) {
	t.Helper()
	o.Epochs, o.Progress = 2, io.Discard
	history, err := m.Fit(t.Context(), batches, o)
	if err != nil {
		return nil, err
	}
	logs, err := m.Evaluate(t.Context(), batches, keras.EvaluateOptions{Strategy: o.Strategy})
	if err != nil {
		return nil, err
	}
	outputs, err := m.Predict(t.Context(), batches, keras.PredictOptions{Strategy: o.Strategy})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(history.Metrics)) {
		for _, value := range history.Metrics[name] {
			all = append(all, float32(value), float32(logs[name]))
		}
	}
	return slices.Concat(all, kit.Weights(keras.WeightsOf(m)), kit.Floats(outputs[0])), nil
}

func idRows(rows int) data.Dataset[data.Example] {
	ids, labels := make([]int32, rows*4), make([]int32, rows)
	for i := range ids {
		if labels[i/4] = int32(i / 4 % 2); i%4 <= i/4%4 { // the rest is padding
			ids[i] = int32(1 + i*7%8)
		}
	}
	return data.FromArrays(kit.Must(keras.NewArray(ids, rows, 4)), kit.Must(keras.NewArray(labels)))
}

func sequenceClassifier(stack ...keras.Layer) *keras.Model {
	embedding := &layers.Embedding{InputDim: 9, OutputDim: 4, MaskZero: true}
	return classifierOf(keras.Input("ids", 4), &optimizers.SGD{LearningRate: 0.2}, append([]keras.Layer{embedding}, stack...)...)
}

func TestReplicasGiveTheNumbersOfOneDevice(t *testing.T) {
	images, ids := brightRows(16).Shuffle(16).Batch(7), idRows(16).Batch(7)
	texts := kit.Must(keras.NewArray([]string{"a b", "b", "c a b b", "a", "c c", "b a", "a c b"}))
	for name, c := range map[string]struct {
		model   func() *keras.Model
		batches data.Dataset[data.Batch]
		options keras.FitOptions
	}{
		"dropout, a penalty and synchronized moments": {sharedCNN, images, keras.FitOptions{Validation: images, ClassWeight: map[int]float64{1: 3}}},
		"a last batch of one row":                     {sharedCNN, brightRows(9).Batch(4), keras.FitOptions{}},
		"augmentation": {func() *keras.Model {
			return imageClassifier(&layers.RandomFlip{}, &layers.RandomRotation{Factor: layers.Factor{0.2}}, &layers.GaussianNoise{Stddev: 0.1})
		}, images, keras.FitOptions{}},
		"accumulation, clipping and averages": {func() *keras.Model {
			optimizer := &optimizers.SGD{LearningRate: 0.1, GlobalClipNorm: 0.5, UseEMA: true, GradientAccumulationSteps: 2}
			return classifierOf(keras.Input("image", 6, 6, 1), optimizer, &layers.Flatten{})
		}, images, keras.FitOptions{}},
		"a masked loop with dropout": {func() *keras.Model {
			return sequenceClassifier(&layers.SimpleRNN{Units: 3, ReturnSequences: true, Dropout: 0.2, RecurrentDropout: 0.2}, &layers.LSTM{Units: 3})
		}, ids, keras.FitOptions{}},
		"rows that depend on each other": {func() *keras.Model {
			return imageClassifier(&layers.Dense{Units: 2}, plain(func(x keras.Tensor) keras.Tensor {
				return ops.Add(ops.Subtract(x, ops.Max(x, 0)), ops.Softmax(ops.Flip(x, 0), 0))
			}))
		}, images, keras.FitOptions{}},
		"a sum over the rows inside a loop": {func() *keras.Model {
			return imageClassifier(&layers.Dense{Units: 2}, plain(func(x keras.Tensor) keras.Tensor {
				steps := ops.MoveAxis(x, 1, 0)
				last, _, _ := ops.Scan(ops.Loop{Carries: keras.Tensors{ops.Sum(steps, 0)}, Sequences: keras.Tensors{steps},
					Body: func(carries, elements keras.Tensors) (next, _ keras.Tensors) {
						return keras.Tensors{ops.Tanh(ops.Add(elements[0], ops.Mean(carries[0], 0)))}, nil
					}})
				return last[0]
			}))
		}, images, keras.FitOptions{}},
		"a state that lasts from batch to batch": {func() *keras.Model {
			input := keras.InputWith(keras.InputOptions{Shape: []int{6, 6}, BatchSize: 4})
			return classifierOf(input, &optimizers.SGD{}, &layers.GRU{Units: 3, Stateful: true})
		}, brightRows(12).Batch(4), keras.FitOptions{}},
		"texts padded to the longest": {func() *keras.Model {
			input := keras.InputWith(keras.InputOptions{Shape: []int{}, DType: keras.String})
			return classifierOf(input, &optimizers.SGD{}, &layers.TextVectorization{Vocabulary: []string{"a", "b", "c"}},
				&layers.Embedding{InputDim: 5, OutputDim: 2}, &layers.GlobalAveragePooling1D{})
		}, data.FromArrays(texts, kit.Must(keras.NewArray([]int32{0, 1, 0, 1, 1, 0, 0}))).Batch(5), keras.FitOptions{}},
		"a custom step with plain means and a second derivative": {func() *keras.Model {
			m := imageClassifier(&layers.Dense{Units: 2, Activation: "tanh"})
			kit.Must(0, m.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.5}, Loss: &losses.SparseCategoricalCrossentropy{},
				TrainStep: func(s *keras.Step) error {
					y := s.Forward()[0]
					slope := ops.Mean(ops.Square(ops.Gradients(ops.Square(y), s.Inputs[0])[0]))
					s.Log("slope", slope)
					return s.Minimize(nil, ops.Add(slope, ops.Square(ops.Mean(ops.Square(y)))), keras.TrainableWeightsOf(m))
				}}))
			return m
		}, images, keras.FitOptions{}},
		"a callback that sets weights and the rate": {sharedCNN, images, keras.FitOptions{Callbacks: []keras.Callback{onEvent(func(e *keras.Event) error {
			if e.Kind != keras.TrainBatchEnd {
				return nil
			}
			weights := kit.Must(e.Model.Weights())
			kit.Floats(weights[0])[0] += 0.5
			kit.Must(0, e.Model.SetLearningRate(0.05/float64(1+e.Batch)))
			return e.Model.SetWeights(weights)
		})}}},
	} {
		t.Run(name, func(t *testing.T) {
			want := kit.Must(outcomeOf(t, c.model(), c.batches, c.options))
			c.options.Strategy = mirroredOn(3)
			got, err := outcomeOf(t, c.model(), c.batches, c.options)
			kit.Check(t, err)
			kit.WantClose(t, "the numbers", got, want, 1e-5)
		})
	}
}

// Fault 21.
func TestNineRowsInBatchesOfEightOnFourReplicas(t *testing.T) {
	one, four := sharedCNN(), sharedCNN()
	kit.Must(one.Fit(t.Context(), brightRows(9).Batch(8), keras.FitOptions{Progress: io.Discard}))
	history := kit.Must(four.Fit(t.Context(), brightRows(9).Batch(8), keras.FitOptions{Progress: io.Discard, Strategy: mirroredOn(4)}))
	if loss := history.Metrics["loss"][0]; math.IsNaN(loss) || math.IsInf(loss, 0) {
		t.Errorf("the loss is %v", loss)
	}
	kit.WantClose(t, "weights", kit.Weights(keras.WeightsOf(four)), kit.Weights(keras.WeightsOf(one)), 1e-6)
}

// Two replicas that each normalize their own rows do what one device does that normalizes each half apart.
func TestBatchNormalizationIsPerReplica(t *testing.T) {
	for name, axis := range map[string]int{"fused": -1, "plain": 1} {
		build := func(halves bool) *keras.Model {
			norm, x := &layers.BatchNormalization{Axis: axis, Momentum: new(0.0)}, keras.Input("image", 6, 6, 1)
			y := x.Apply(&layers.Conv2D{Filters: 2, KernelSize: []int{3}, Name: "conv"})
			if halves {
				y = ops.Concatenate(0, ops.Slice(y, 0, 0, 3).Apply(norm), ops.Slice(y, 0, 3, 5).Apply(norm))
			} else {
				y = y.Apply(norm)
			}
			m := modelOf(x, y.Apply(&layers.Flatten{}).Apply(&layers.Dense{Units: 2, Activation: "softmax", Name: "top"}))
			m.SetSeed(1)
			kit.Check(t, m.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.1}, Loss: &losses.SparseCategoricalCrossentropy{}}))
			return m
		}
		mirrored, apart, joint := build(false), build(true), build(false)
		kit.Must(mirrored.Fit(t.Context(), brightRows(5).Batch(5), keras.FitOptions{Progress: io.Discard, Strategy: mirroredOn(2)}))
		for _, m := range []*keras.Model{apart, joint} {
			kit.Must(m.Fit(t.Context(), brightRows(5).Batch(5), keras.FitOptions{Progress: io.Discard}))
		}
		kit.WantClose(t, name, kit.Weights(keras.TrainableWeightsOf(mirrored)), kit.Weights(keras.TrainableWeightsOf(apart)), 1e-5)
		const movingMean = 4
		kit.WantClose(t, name+" mean", kit.Weights(keras.WeightsOf(mirrored)[movingMean:][:1]), kit.Weights(keras.WeightsOf(joint)[movingMean:][:1]), 1e-5)
	}
}

// withBadLabel has 16 rows in two batches, the last row with a label that is none.
func withBadLabel() data.Dataset[data.Batch] {
	x, labels := brightImages(16)
	labels[15] = 99
	return data.FromArrays(x, kit.Must(keras.NewArray(labels))).Batch(8)
}

func TestABadLabelOnOneReplicaChangesNone(t *testing.T) {
	m, reference := sharedCNN(), sharedCNN()
	o := keras.FitOptions{Progress: io.Discard, Strategy: mirroredOn(3)}
	_, err := m.Fit(t.Context(), withBadLabel(), o)
	kit.WantError(t, err, "batch 2", "label is 99")
	kit.Must(reference.Fit(t.Context(), withBadLabel().Take(1), o))
	// Were any replica out of step, the next epoch would show it.
	for _, model := range []*keras.Model{m, reference} {
		kit.Must(model.Fit(t.Context(), brightRows(8).Batch(8), o))
	}
	wantSameWeights(t, m, reference)
}

func TestAModelMovesBetweenStrategies(t *testing.T) {
	moved, still := sharedCNN(), sharedCNN()
	for _, replicas := range []int{2, 1, 2, 3} {
		kit.Must(moved.Fit(t.Context(), brightRows(6).Batch(6), keras.FitOptions{Progress: io.Discard, Strategy: mirroredOn(replicas)}))
		kit.Must(still.Fit(t.Context(), brightRows(6).Batch(6), keras.FitOptions{Progress: io.Discard}))
	}
	kit.WantClose(t, "weights", kit.Weights(keras.WeightsOf(moved)), kit.Weights(keras.WeightsOf(still)), 1e-5)
}

func TestAWarmStepOfReplicasAllocatesNothing(t *testing.T) {
	var before, after runtime.MemStats
	count := onEvent(func(e *keras.Event) error {
		switch {
		case e.Kind == keras.TrainBatchEnd && e.Batch == 0:
			runtime.ReadMemStats(&before)
		case e.Kind == keras.TrainBatchEnd && e.Batch == 199:
			runtime.ReadMemStats(&after)
		}
		return nil
	})
	o := keras.FitOptions{Epochs: 2, Progress: io.Discard, Callbacks: []keras.Callback{count}, Strategy: mirroredOn(2).WithThreads(2)}
	kit.Must(smallCNN(1).Fit(t.Context(), brightRows(8*200).Batch(8), o))
	// The runtime now and then adds to its stock of goroutines, but not once a step.
	if allocations := after.Mallocs - before.Mallocs; allocations >= 100 {
		t.Errorf("199 steps made %d allocations", allocations)
	}
}
