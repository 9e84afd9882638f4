package keras_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

type onEvent func(*keras.Event) error

func (f onEvent) On(e *keras.Event) error { return f(e) }

// smallCNN has every kind of state: weights, moving averages, optimizer slots and random numbers.
func smallCNN(seed int64) *keras.Model {
	m := kit.Must(keras.NewSequential(keras.Input("image", 6, 6, 1),
		&layers.Conv2D{Filters: 4, KernelSize: []int{3}}, &layers.BatchNormalization{}, &layers.ReLU{}, &layers.MaxPooling2D{},
		&layers.Flatten{}, &layers.Dropout{Rate: 0.2}, &layers.Dense{Units: 2, Activation: "softmax"}))
	m.SetSeed(seed)
	kit.Must(0, m.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 0.02},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}))
	return m
}

// brightImages are noise, to which class 1 adds light.
func brightImages(rows int) (x *keras.Array, labels []int32) {
	x, labels = kit.Normal(1, rows, 6, 6), make([]int32, rows)
	pixels := kit.Floats(x)
	for i := range pixels {
		labels[i/36] = int32(i / 36 % 2)
		pixels[i] += 1.5 * float32(labels[i/36])
	}
	return x, labels
}

func brightRows(rows int) data.Dataset[data.Example] {
	x, labels := brightImages(rows)
	return data.FromArrays(x, kit.Must(keras.NewArray(labels)))
}

func TestFitLearnsAndReports(t *testing.T) {
	m, rows := smallCNN(1), brightRows(100)
	var shown strings.Builder
	history, err := m.Fit(t.Context(), rows.Shuffle(100).Batch(16), keras.FitOptions{Epochs: 12, Validation: rows.Batch(64), ValidationFreq: 2, Progress: &shown})
	kit.Check(t, err)
	accuracy := history.Metrics["val_accuracy"]
	if len(history.Epochs) != 12 || len(history.Metrics["loss"]) != 12 || len(accuracy) != 6 || accuracy[5] < 0.9 {
		t.Errorf("history %+v", history)
	}
	lines := strings.Split(strings.TrimSuffix(shown.String(), "\n"), "\n")
	last := regexp.MustCompile(`^Epoch 12/12 - 7 steps - \S+ - \S+/step - loss: \S+ - accuracy: \S+ - val_loss: \S+ - val_accuracy: \S+$`)
	if len(lines) != 12 || !last.MatchString(lines[11]) {
		t.Errorf("progress:\n%s", &shown)
	}
}

func TestResultsDoNotDependOnTheBatchSize(t *testing.T) {
	m, rows := smallCNN(1), brightRows(23)
	want := kit.Floats(kit.Must(m.Predict(t.Context(), rows.Batch(23), keras.PredictOptions{}))[0])
	loss := kit.Must(m.Evaluate(t.Context(), rows.Batch(23), keras.EvaluateOptions{}))["loss"]
	for _, size := range []int{1, 2, 5, 22, 100} {
		got := kit.Must(m.Predict(t.Context(), rows.Batch(size), keras.PredictOptions{}))[0]
		kit.WantClose(t, fmt.Sprint("predictions in batches of ", size), kit.Floats(got), want, 1e-6)
		logs := kit.Must(m.Evaluate(t.Context(), rows.Batch(size), keras.EvaluateOptions{}))
		kit.WantClose(t, fmt.Sprint("loss in batches of ", size), []float64{logs["loss"]}, []float64{loss}, 1e-6)
	}
}

func TestASeedFixesTheBitsHoweverFitIsCalled(t *testing.T) {
	batches := brightRows(40).Shuffle(40).Batch(16)
	train := func(seed int64, calls ...keras.FitOptions) []float32 {
		m := smallCNN(seed)
		for _, o := range calls {
			o.Progress = io.Discard
			kit.Must(m.Fit(t.Context(), batches, o))
		}
		return kit.Weights(keras.WeightsOf(m))
	}
	want := train(1, keras.FitOptions{Epochs: 2})
	for name, got := range map[string][]float32{
		"again":           train(1, keras.FitOptions{Epochs: 2}),
		"in two calls":    train(1, keras.FitOptions{}, keras.FitOptions{InitialEpoch: 1, Epochs: 2}),
		"with validation": train(1, keras.FitOptions{Epochs: 2, Validation: batches}),
		"by steps":        train(1, keras.FitOptions{Epochs: 3, StepsPerEpoch: 2}),
	} {
		if !slices.Equal(got, want) {
			t.Errorf("%s: other weights", name)
		}
	}
	if slices.Equal(train(2, keras.FitOptions{Epochs: 2}), want) {
		t.Error("another seed gave the same weights")
	}
}

func TestAWarmStepAllocatesNothing(t *testing.T) {
	m := smallCNN(1)
	batches := brightRows(16*200 + 5).Shuffle(1000).Batch(16)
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
	o := keras.FitOptions{Epochs: 2, Progress: io.Discard, Callbacks: []keras.Callback{count}, Strategy: distribute.Strategy{}.WithThreads(1)}
	kit.Must(m.Fit(t.Context(), batches, o))
	// The runtime's own goroutines may allocate now and then, but not once a step.
	if allocations := after.Mallocs - before.Mallocs; allocations >= 20 {
		t.Errorf("199 steps made %d allocations", allocations)
	}
}

func TestAnInterruptedFitKeepsItsLastWholeStep(t *testing.T) {
	x, labels := brightImages(40)
	batches := data.FromArrays(x, kit.Must(keras.NewArray(labels))).Batch(8)
	reference := smallCNN(1)
	kit.Must(reference.Fit(t.Context(), batches.Take(2), keras.FitOptions{Progress: io.Discard}))
	want := kit.Weights(keras.WeightsOf(reference))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m := smallCNN(1)
	_, err := m.Fit(ctx, batches, keras.FitOptions{Progress: io.Discard, Callbacks: []keras.Callback{onEvent(func(e *keras.Event) error {
		if e.Kind == keras.TrainBatchEnd && e.Batch == 1 {
			cancel()
		}
		return nil
	})}})
	if !errors.Is(err, context.Canceled) || !slices.Equal(kit.Weights(keras.WeightsOf(m)), want) {
		t.Errorf("cancelling gave %v, or other weights", err)
	}

	for _, label := range []int32{99, -3} {
		labels[17], m = label, smallCNN(1)
		_, err = m.Fit(t.Context(), batches, keras.FitOptions{Progress: io.Discard})
		kit.WantError(t, err, "batch 3", "label", fmt.Sprint("is ", label))
		if !slices.Equal(kit.Weights(keras.WeightsOf(m)), want) {
			t.Errorf("the step with label %d changed the weights", label)
		}
	}
}

func TestCallbacksSeeEachEventAndMayStop(t *testing.T) {
	m, batches := smallCNN(1), brightRows(16).Batch(8)
	var seen []keras.EventKind
	history, err := m.Fit(t.Context(), batches, keras.FitOptions{Epochs: 5, Validation: batches, ValidationSteps: 1, Progress: io.Discard,
		Callbacks: []keras.Callback{onEvent(func(e *keras.Event) error {
			if seen = append(seen, e.Kind); e.Kind != keras.EpochEnd {
				return nil
			}
			kit.Must(e.Logs())["mine"] = 7
			e.StopTraining()
			_, err := e.Model.Fit(t.Context(), batches, keras.FitOptions{})
			kit.WantError(t, err, "already being trained")
			_, err = e.Model.Predict(t.Context(), batches, keras.PredictOptions{})
			return err
		})}})
	kit.Check(t, err)
	want := []keras.EventKind{
		keras.TrainBegin, keras.EpochBegin, keras.TrainBatchBegin, keras.TrainBatchEnd, keras.TrainBatchBegin, keras.TrainBatchEnd,
		keras.TestBegin, keras.TestBatchEnd, keras.TestEnd, keras.EpochEnd, keras.TrainEnd,
	}
	if !slices.Equal(seen, want) || !slices.Equal(history.Metrics["mine"], []float64{7}) {
		t.Errorf("events %v, history %v", seen, history.Metrics)
	}
	_, err = m.Fit(t.Context(), batches, keras.FitOptions{Callbacks: []keras.Callback{onEvent(func(*keras.Event) error { panic("oops") })}})
	kit.WantError(t, err, "oops", "fit_test.go")
}

func TestFreezingTakesEffectWithoutCompiling(t *testing.T) {
	m, batches := smallCNN(1), brightRows(16).Batch(8)
	first := m.Layers()[0]
	for _, trainable := range []bool{true, false, true} {
		keras.SetTrainable(first, trainable)
		before := kit.Weights(keras.WeightsOf(first))
		kit.Must(m.Fit(t.Context(), batches, keras.FitOptions{Progress: io.Discard}))
		if moved := !slices.Equal(before, kit.Weights(keras.WeightsOf(first))); moved != trainable {
			t.Errorf("trainable is %v, but the weights moved: %v", trainable, moved)
		}
	}
}

func TestPredictFromManyGoroutines(t *testing.T) {
	m, rows := smallCNN(1), brightRows(30)
	want := kit.Floats(kit.Must(m.Predict(t.Context(), rows.Batch(30), keras.PredictOptions{}))[0])
	var group sync.WaitGroup
	for size := 1; size <= 8; size++ {
		group.Go(func() {
			kit.WantClose(t, "predictions", kit.Floats(kit.Must(m.Predict(t.Context(), rows.Batch(size), keras.PredictOptions{}))[0]), want, 1e-6)
		})
	}
	group.Wait()
}

func TestFitRefusesBeforeTheFirstStep(t *testing.T) {
	x, labels := brightImages(8)
	y := kit.Must(keras.NewArray(labels))
	good := data.FromArrays(x, y).Batch(4)
	columns := func(names ...string) data.Dataset[data.Batch] {
		all := []data.Column{{Name: names[0], Values: x}}
		for _, name := range names[1:] {
			all = append(all, data.Column{Name: name, Values: y})
		}
		return data.FromColumns(all...).Batch(4)
	}
	narrow := data.FromArrays(kit.Normal(1, 8, 6, 5), y).Batch(4)
	for want, c := range map[string]struct {
		batches data.Dataset[data.Batch]
		options keras.FitOptions
	}{
		`needs a column named "image" or "x", but the data has "img", "y"`:   {batches: columns("img", "y")},
		`the target of output "dense"`:                                       {batches: columns("image")},
		`did you mean "sample_weight"`:                                       {batches: columns("x", "y", "sample_weights")},
		`needs shape (None, 6, 6, 1), but column "x" has shape (None, 6, 5)`: {batches: narrow},
		`validation data: input "image"`:                                     {good, keras.FitOptions{Validation: narrow}},
		"no rows":                                                            {batches: good.Take(0)},
		"never ends; set StepsPerEpoch":                                      {batches: good.RepeatForever()},
		"validation data: the data never ends":                               {good, keras.FitOptions{Validation: good.RepeatForever()}},
		"zero value":                                                         {},
		"must not be negative":                                               {good, keras.FitOptions{Epochs: -1}},
		"no validation data":                                                 {good, keras.FitOptions{ValidationFreq: 2}},
		"no GPU back end":                                                    {good, keras.FitOptions{Strategy: distribute.OneDevice("gpu:0")}},
	} {
		m := smallCNN(1)
		before := kit.Weights(keras.WeightsOf(m))
		kit.WantError(t, m.Check(t.Context(), c.batches, c.options), want)
		_, err := m.Fit(t.Context(), c.batches, c.options)
		kit.WantError(t, err, want)
		if !slices.Equal(before, kit.Weights(keras.WeightsOf(m))) {
			t.Errorf("%s: a step was taken", want)
		}
	}
	_, err := kit.Must(keras.NewSequential(keras.Input("x", 2), &layers.Dense{Units: 1})).Fit(t.Context(), good, keras.FitOptions{})
	kit.WantError(t, err, "not compiled")
	_, err = new(keras.Model).Predict(t.Context(), good, keras.PredictOptions{})
	kit.WantError(t, err, "not made by")
}
