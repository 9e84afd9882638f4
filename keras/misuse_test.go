package keras_test

import (
	"context"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/guard"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// labelled is rows of x = 1 with the given targets, one to a batch.
func labelled(targets ...float32) data.Dataset[data.Batch] {
	x := kit.Must(keras.NewArray(slices.Repeat([]float32{1}, len(targets)), -1, 1))
	return data.FromArrays(x, kit.Must(keras.NewArray(targets))).Batch(1)
}

// silent predicts 0, and learns nothing.
func silent() *keras.Model {
	m := gain(0)
	keras.SetTrainable(m, false)
	kit.Must(0, m.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}}))
	return m
}

func TestRunsThatInterleaveKeepTheirOwnMetrics(t *testing.T) {
	m := silent()
	var inner, running []float64
	peek := []keras.Callback{onEvent(func(e *keras.Event) error {
		if e.Kind != keras.TrainBatchEnd && e.Kind != keras.TestBatchEnd {
			return nil
		}
		inner = append(inner, kit.Must(m.Evaluate(t.Context(), labelled(10), keras.EvaluateOptions{}))["loss"])
		running = append(running, kit.Must(e.Logs())["loss"])
		return nil
	})}
	history := kit.Must(m.Fit(t.Context(), labelled(1, 1, 4), keras.FitOptions{Validation: labelled(2, 4), Callbacks: peek, Progress: io.Discard}))
	kit.WantClose(t, "the epoch's losses", slices.Concat(history.Metrics["loss"], history.Metrics["val_loss"]), []float64{6, 10}, 0)
	kit.WantClose(t, "the running losses", running, []float64{1, 1, 6, 4, 10}, 0)
	kit.WantClose(t, "the callback's losses", inner, slices.Repeat([]float64{100}, 5), 0)
}

func TestAnUnknownDimensionServesAsANumberAndAsABound(t *testing.T) {
	x := kit.Must(keras.NewArray([]float32{10, 20, 30}, 1, 3))
	model := func(f func(x keras.Tensor) keras.Tensor) *keras.Model {
		return kit.Must(keras.NewSequential(keras.Input("x", keras.None), plain(f)))
	}
	mean := model(func(x keras.Tensor) keras.Tensor { return ops.Divide(ops.Sum(x, 1), x.Dim(1)) })
	kit.WantClose(t, "the mean", predictAll(t, mean, x), []float32{20}, 0)
	last := model(func(x keras.Tensor) keras.Tensor {
		return ops.Add(ops.Sum(x, 1), ops.Sum(ops.Slice(ops.Vector(1.0, 2, 4, 8, 16), 0, 0, x.Dim(1))))
	})
	kit.WantClose(t, "the sum with three of a table's rows", predictAll(t, last, x), []float32{67}, 0)
	for _, f := range []func(x keras.Tensor) keras.Tensor{
		func(x keras.Tensor) keras.Tensor { return ops.Add(x, x.Dim(1)-1) },
		func(x keras.Tensor) keras.Tensor { return ops.Ones(x.Dim(0), x.Dim(1)+1) },
	} {
		_, err := model(f).Predict(t.Context(), data.FromArrays(x, nil).Batch(1), keras.PredictOptions{})
		kit.WantError(t, err, "use ops.Size")
	}
}

func TestASeededModelKeepsItsWeightsInsideAnother(t *testing.T) {
	var weights [2][]float32
	for i := range weights {
		m := kit.Must(keras.NewSequential(keras.Input("x", 3), &layers.Dense{Units: 3}))
		m.SetSeed(1)
		if i == 1 {
			kit.Must(keras.NewSequential(keras.Input("x", 3), m))
		}
		weights[i] = kit.Weights(keras.WeightsOf(m))
	}
	kit.WantClose(t, "the weights", weights[1], weights[0], 0)
}

func TestModelsThatShareLayersMayDrawThemAtOnce(t *testing.T) {
	x := keras.Input("x", 1)
	wide := &layers.Dense{Units: 1 << 20, UseBias: new(false)}
	y := keras.Tensors{ops.Max(x.Apply(wide), 1)}
	models := []*keras.Model{kit.Must(keras.NewModel(keras.Tensors{x}, y)), kit.Must(keras.NewModel(keras.Tensors{x}, y))}
	one := kit.Must(keras.NewArray([]float32{1}, 1, 1))
	var group sync.WaitGroup
	for _, m := range models {
		group.Go(func() { predictAll(t, m, one) })
	}
	group.Wait()
	kit.Check(t, keras.WeightsOf(wide)[0].SetValue(kit.Must(keras.NewArray(make([]float32, wide.Units), 1, -1))))
	for _, m := range models {
		kit.WantClose(t, "the output of zero weights", predictAll(t, m, one), []float32{0}, 0)
	}
}

func TestLayersThatOnlyAStepAppliesFollowTheSeed(t *testing.T) {
	draw := func(seed int64) (first, second []float32) {
		m, a, b := gain(1), &layers.Dense{Units: 3}, &layers.Dense{Units: 3}
		m.SetSeed(seed)
		kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error {
			s.Log("gap", ops.Mean(ops.Subtract(s.Call.Apply(a, s.Inputs[0]), s.Call.Apply(b, s.Inputs[0]))))
			return nil
		}}))
		kit.Must(m.Fit(t.Context(), oneRow(1), keras.FitOptions{Progress: io.Discard}))
		return kit.Weights(keras.WeightsOf(a)), kit.Weights(keras.WeightsOf(b))
	}
	a, b := draw(1)
	again, _ := draw(1)
	other, _ := draw(2)
	if slices.Equal(a, b) || slices.Equal(a, other) || !slices.Equal(a, again) {
		t.Errorf("two layers drew %v and %v; the first drew %v with the same seed, and %v with another", a, b, again, other)
	}
}

func TestFreezingAModelThatOnlyAStepAppliesTakesEffectWithTheNextEpoch(t *testing.T) {
	m, critic := gain(1), gain(3)
	kit.Check(t, m.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 1}, TrainStep: func(s *keras.Step) error {
		return s.Minimize(nil, ops.Sum(s.Call.Apply(critic, s.Inputs[0])), keras.TrainableWeightsOf(critic))
	}}))
	kit.Must(m.Fit(t.Context(), oneRow(1), keras.FitOptions{Epochs: 4, Progress: io.Discard, Callbacks: []keras.Callback{
		onEvent(func(e *keras.Event) error {
			keras.SetTrainable(critic, e.Epoch%2 == 0)
			return nil
		})}}))
	kit.WantClose(t, "the weight after two steps", kit.Weights(keras.WeightsOf(critic)), []float32{1}, 0)
}

func TestFitRefusesWhatWouldHaveNoEffect(t *testing.T) {
	fit := func(m *keras.Model, classWeight map[int]float64) error {
		_, err := m.Fit(t.Context(), labelled(1), keras.FitOptions{ClassWeight: classWeight, Progress: io.Discard})
		return err
	}
	m := silent()
	keras.SetTrainable(m.Layers()[0], true)
	kit.WantError(t, fit(m, nil), "dense/kernel", "frozen")

	m = gain(1)
	kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error {
		return s.Minimize(nil, ops.Sum(s.Forward()[0]), keras.WeightsOf(m))
	}}))
	kit.WantError(t, fit(m, map[int]float64{1: 2}), "class weights", "Step.Loss")

	kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error {
		_ = s.Minimize(nil, ops.Matmul(s.Forward()[0], ops.Ones(3, 3)), keras.WeightsOf(m))
		return nil
	}}))
	kit.WantError(t, fit(m, nil), "cannot multiply")
}

// baseless embeds a pointer where a layer needs the Base itself.
type baseless struct{ *keras.Base }

func (*baseless) Call(_ *keras.Call, x keras.Tensor) keras.Tensor { return x }

// forgetful panics when its state is reset.
type forgetful struct{ keras.Base }

func (*forgetful) Call(_ *keras.Call, x keras.Tensor) keras.Tensor { return x }

func (*forgetful) ResetState() error { panic("no state") }

// unbuilt has a Build that is not that of a Builder.
type unbuilt struct{ forgetful }

func (*unbuilt) Build(*keras.Build) {}

func TestNilAndUsersPanicsComeBackAsErrors(t *testing.T) {
	var none *keras.Model
	var noContext context.Context
	x := keras.Input("x", 1)
	for _, c := range []struct {
		want string
		call func() error
	}{
		{"not made", func() error { return none.Compile(keras.CompileOptions{}) }},
		{"not made", func() error { return none.SetLearningRate(1) }},
		{"not made", func() error { _, err := none.LearningRate(); return err }},
		{"not made", none.ResetState},
		{"not made", func() error { none.SetSeed(1); return none.OutputOf("dense").Err() }},
		{"at least one input", func() error { _, err := keras.NewModel(none.Inputs(), none.Outputs()); return err }},
		{"nil context", func() error { _, err := silent().Fit(noContext, labelled(1), keras.FitOptions{}); return err }},
		{"nil array", func() error { _, err := data.Batch{}.Get("absent").Reshape(-1, 1); return err }},
		{"nil array", func() error { _, err := new(keras.Array).Reshape(); return err }},
		{"no loss", func() error { new(keras.Event).Step(); _, err := new(keras.Event).Loss(); return err }},
		{"must return an error", func() error { return x.Apply(&unbuilt{}).Err() }},
		{"positive or None, not the shape [0]", keras.Input("x", 0).Err},
		{`did you mean "dense_sample_weight"`, func() error {
			misspelt := data.Map(labelled(1), func(b data.Batch) (data.Batch, error) { return b.With("dence_sample_weight", b.Get("y")), nil })
			_, err := silent().Evaluate(t.Context(), misspelt, keras.EvaluateOptions{})
			return err
		}},
		{"writer is nil", func() error { return gain(1).Summary(nil) }},
		{"no state", kit.Must(keras.NewSequential(x, &forgetful{})).ResetState},
		{"embed keras.Base", func() error { keras.SetTrainable(&baseless{}, false); return x.Apply(&baseless{}).Err() }},
	} {
		var err error
		if panicked := guard.Run(func() error { err = c.call(); return nil }); panicked != nil {
			t.Errorf("%s: %v", c.want, panicked)
			continue
		}
		kit.WantError(t, err, c.want)
	}
}
