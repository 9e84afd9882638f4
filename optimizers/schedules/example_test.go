package schedules_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/optimizers/schedules"
)

// ratesOf trains a model for six steps, and returns the learning rate of each.
func ratesOf(schedule keras.Schedule) (rates []float64) {
	model, err := keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{Schedule: schedule}, Loss: &losses.MeanSquaredError{}})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{1}, 1, 1)
	for range 6 {
		rate, err := model.LearningRate()
		if err != nil {
			log.Fatal(err)
		}
		rates = append(rates, rate)
		if _, err := model.Fit(context.Background(), data.FromArrays(x, x).Batch(1), keras.FitOptions{Progress: io.Discard}); err != nil {
			log.Fatal(err)
		}
	}
	return rates
}

// Two steps of warm-up, and then four of decay.
func ExampleCosineDecay() {
	fmt.Printf("%.3f\n", ratesOf(&schedules.CosineDecay{InitialLearningRate: 0, WarmupTarget: new(0.1), WarmupSteps: 2, DecaySteps: 4}))
	// Output: [0.000 0.050 0.100 0.085 0.050 0.015]
}

func ExampleExponentialDecay() {
	fmt.Printf("%.3f\n", ratesOf(&schedules.ExponentialDecay{InitialLearningRate: 0.1, DecaySteps: 2, DecayRate: 0.5, Staircase: true}))
	// Output: [0.100 0.100 0.050 0.050 0.025 0.025]
}

func ExamplePiecewiseConstantDecay() {
	fmt.Printf("%.3f\n", ratesOf(&schedules.PiecewiseConstantDecay{Boundaries: []float64{1, 3}, Values: []float64{0.1, 0.01, 0.001}}))
	// Output: [0.100 0.100 0.010 0.010 0.001 0.001]
}
