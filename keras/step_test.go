package keras_test

import (
	"io"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// gain returns the model y = w * x.
func gain(w float64) *keras.Model {
	return kit.Must(keras.NewSequential(keras.Input("x", 1),
		&layers.Dense{Units: 1, UseBias: new(false), KernelInitializer: &initializers.Constant{Value: w}}))
}

func oneRow(x float32) data.Dataset[data.Batch] {
	return data.FromArrays(kit.Must(keras.NewArray([]float32{x}, 1, 1)), nil).Batch(1)
}

func TestTheDocumentedStepIsTheStandardOne(t *testing.T) {
	batches := brightRows(20).Batch(8)
	var results [2][]float32
	for i := range results {
		m := smallCNN(1)
		o := keras.CompileOptions{Optimizer: &optimizers.Adam{}, Loss: &losses.SparseCategoricalCrossentropy{}}
		if i == 1 {
			o.TrainStep = func(s *keras.Step) error { return s.Minimize(nil, s.Loss(s.Forward()), keras.TrainableWeightsOf(m)) }
		}
		kit.Check(t, m.Compile(o))
		history := kit.Must(m.Fit(t.Context(), batches, keras.FitOptions{Epochs: 2, Progress: io.Discard}))
		results[i] = append(kit.Weights(keras.WeightsOf(m)), float32(history.Metrics["loss"][1]))
	}
	if !slices.Equal(results[0], results[1]) {
		t.Error("the two steps train differently")
	}
}

func TestAStepWithTwoOptimizersAndASecondDerivative(t *testing.T) {
	generator, critic := gain(2), gain(3)
	slow := &optimizers.SGD{LearningRate: 0.01, Momentum: 0.5}
	kit.Check(t, generator.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.1}, TrainStep: func(s *keras.Step) error {
		fake := s.Forward()[0]
		slope := ops.Gradients(s.Call.Apply(critic, fake), fake)[0]
		penalty := ops.Mean(ops.Square(ops.Subtract(slope, 1)))
		s.Log("penalty", penalty)
		if err := s.Minimize(slow, penalty, keras.TrainableWeightsOf(critic)); err != nil {
			return err
		}
		return s.Minimize(nil, ops.Mean(s.Call.Apply(critic, fake)), keras.TrainableWeightsOf(generator))
	}}))
	epochs := 0
	history := kit.Must(generator.Fit(t.Context(), oneRow(5), keras.FitOptions{Epochs: 2, Progress: io.Discard,
		Callbacks: []keras.Callback{onEvent(func(e *keras.Event) error {
			if e.Kind == keras.EpochEnd {
				epochs++
			}
			return nil
		})}}))
	// The penalty is (c-1)^2, so c moves by 0.01 * 2(c-1) with momentum. The generator sees the new c.
	const c1 = 3 - 0.01*4
	const c2 = c1 - 0.5*0.04 - 0.01*2*(c1-1)
	kit.WantClose(t, "penalty", history.Metrics["penalty"], []float64{4, (c1 - 1) * (c1 - 1)}, 1e-6)
	kit.WantClose(t, "critic", kit.Weights(keras.WeightsOf(critic)), []float32{c2}, 1e-6)
	kit.WantClose(t, "generator", kit.Weights(keras.WeightsOf(generator)), []float32{2 - 0.1*5*(c1+c2)}, 1e-6)
	if epochs != 2 {
		t.Errorf("the callback saw %d epochs", epochs)
	}
}

func TestMistakesInAStepAreErrors(t *testing.T) {
	for want, step := range map[string]func(*keras.Step) error{
		`no column "z"`:   func(s *keras.Step) error { s.Column("z"); return nil },
		"needs a scalar":  func(s *keras.Step) error { s.Log("y", s.Forward()[0]); return nil },
		"has no target":   func(s *keras.Step) error { return s.Loss(s.Forward()).Err() },
		"for 0 variables": func(s *keras.Step) error { return s.ApplyGradients(nil, s.Inputs, nil) },
		"step_test.go":    func(s *keras.Step) error { return s.Inputs[3].Err() },
	} {
		m := gain(1)
		kit.Check(t, m.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}, TrainStep: step}))
		_, err := m.Fit(t.Context(), oneRow(1), keras.FitOptions{})
		kit.WantError(t, err, want)
	}
}
