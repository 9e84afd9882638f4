package optimizers_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/optimizers/schedules"
)

// learnDoubling fits a line to y = 2x, and returns its slope.
func learnDoubling(optimizer keras.Optimizer) (float32, error) {
	model, err := keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 1})
	if err != nil {
		return 0, err
	}
	if err := model.Compile(keras.CompileOptions{Optimizer: optimizer, Loss: &losses.MeanSquaredError{}}); err != nil {
		return 0, err
	}
	x, _ := keras.NewArray([]float32{-1, 0, 1}, 3, 1)
	y, _ := keras.NewArray([]float32{-2, 0, 2}, 3, 1)
	if _, err := model.Fit(context.Background(), data.FromArrays(x, y).Batch(3), keras.FitOptions{Epochs: 200, Progress: io.Discard}); err != nil {
		return 0, err
	}
	kernel, err := keras.WeightsOf(model)[0].Value()
	if err != nil {
		return 0, err
	}
	slope, err := keras.Values[float32](kernel)
	if err != nil {
		return 0, err
	}
	return slope[0], nil
}

func ExampleAdamW() {
	slope, err := learnDoubling(&optimizers.AdamW{
		Schedule:               &schedules.CosineDecay{WarmupTarget: new(0.2), WarmupSteps: 10, DecaySteps: 190},
		ExcludeFromWeightDecay: []string{"bias"},
		GlobalClipNorm:         1,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", slope)
	// Output: 2.0
}

// Signum steps by the sign of its momentum. Declaring Schedule is all that it takes to support one.
type Signum struct {
	LearningRate float64 `default:"0.001"`
	Schedule     engine.Schedule
	Beta         float64
}

func (o *Signum) Slots(*engine.Variable) []engine.Slot { return []engine.Slot{{Name: "momentum"}} }

func (o *Signum) Update(u *engine.Update) engine.Tensor {
	u.Slots["momentum"] = ops.Add(ops.Multiply(o.Beta, u.Slots["momentum"]), u.Gradient)
	return ops.Subtract(u.Value, ops.Multiply(u.LearningRate, ops.Sign(u.Slots["momentum"])))
}

func Example_custom() {
	slope, err := learnDoubling(&Signum{
		Beta:     0.5,
		Schedule: &schedules.ExponentialDecay{InitialLearningRate: 0.2, DecaySteps: 25, DecayRate: 0.5},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", slope)
	// Output: 2.0
}
