// Regression fits a line that gives a penguin's mass from the length of its flipper.
//
//	go run ./examples/regression penguins.csv
//
// The file is at https://allisonhorst.github.io/palmerpenguins/; Horst, Hill and Gorman (2020), CC0.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

// A pointer is nil where the file has no value.
type penguin struct {
	Flipper *float32 `keras:"flipper_length_mm"`
	Mass    *float32 `keras:"body_mass_g,target"`
}

var epochs = flag.Int("epochs", 100, "passes over the training rows")

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: regression [-epochs N] penguins.csv")
	}
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	measured := data.CSV[penguin](path, data.CSVOptions{}).
		Filter(func(p penguin) (bool, error) { return p.Flipper != nil && p.Mass != nil, nil })
	train, test := data.Split(measured, 0.2, data.SplitOptions[penguin]{Seed: 7})
	batches := train.Shuffle(1000).Batch(32)

	// Gradient descent is slow on an input that is far from zero, so the model centres it.
	normalize := &layers.Normalization{}
	model, err := keras.NewSequential(keras.Input("flipper_length_mm", 1), normalize, &layers.Dense{Units: 1})
	if err != nil {
		return err
	}
	if err := normalize.Adapt(ctx, batches); err != nil {
		return err
	}
	model.SetSeed(7)
	if err := model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.SGD{},
		Loss:      &losses.MeanSquaredError{},
		Metrics:   []keras.Metric{&metrics.R2Score{}},
	}); err != nil {
		return err
	}
	if _, err := model.Fit(ctx, batches, keras.FitOptions{Epochs: *epochs}); err != nil {
		return err
	}

	logs, err := model.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out root mean squared error: %.0f g\n", math.Sqrt(logs["loss"]))
	fmt.Printf("held-out R²: %.3f (no constant gets above 0)\n", logs["r2_score"])

	predictor, err := keras.NewPredictor[float32, float32](model, keras.PredictorOptions{})
	if err != nil {
		return err
	}
	mass, err := predictor.PredictBatch(ctx, []float32{200, 201})
	if err != nil {
		return err
	}
	fmt.Printf("the line: %.0f g at 200 mm, and %.1f g for each further mm\n", mass[0], mass[1]-mass[0])
	return nil
}
