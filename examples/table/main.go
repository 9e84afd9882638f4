// Table tells three species of penguin apart, from a CSV file with text columns and missing values.
//
//	go run ./examples/table penguins.csv
//
// The file is at https://allisonhorst.github.io/palmerpenguins/; Horst, Hill and Gorman (2020), CC0.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

// The tags name the file's columns, and the model's inputs. A missing value is nil or "".
type penguin struct {
	Island     string   `keras:"island"`
	Sex        string   `keras:"sex"`
	BillLength *float32 `keras:"bill_length_mm"`
	BillDepth  *float32 `keras:"bill_depth_mm"`
	Flipper    *float32 `keras:"flipper_length_mm"`
	Mass       *float32 `keras:"body_mass_g"`
	Species    string   `keras:"species,target"`
}

var epochs = flag.Int("epochs", 30, "passes over the training rows")

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: table [-epochs N] penguins.csv")
	}
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	train, test := data.Split(data.CSV[penguin](path, data.CSVOptions{}), 0.2, data.SplitOptions[penguin]{
		Seed:     7,
		Stratify: func(p penguin) (string, error) { return p.Species, nil },
	})
	batches := train.Shuffle(1000).Batch(32)
	model, err := newModel(ctx, batches)
	if err != nil {
		return err
	}
	if _, err := model.Fit(ctx, batches, keras.FitOptions{Epochs: *epochs}); err != nil {
		return err
	}
	logs, err := model.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", logs["accuracy"])

	predictor, err := keras.NewPredictor[penguin, string](model, keras.PredictorOptions{})
	if err != nil {
		return err
	}
	species, err := predictor.Predict(ctx, penguin{Island: "Biscoe", Flipper: new(float32(220)), Mass: new(float32(5400))})
	if err != nil {
		return err
	}
	fmt.Println("a heavy penguin on Biscoe whose bill nobody measured:", species)
	return nil
}

// newModel learns the columns' means and vocabularies, and the names of the classes, from the training rows.
func newModel(ctx context.Context, train data.Dataset[data.Batch]) (*keras.Model, error) {
	space := &keras.FeatureSpace{}
	if err := space.Adapt(ctx, train); err != nil {
		return nil, err
	}
	target, err := keras.FindTarget(ctx, train, "species")
	if err != nil {
		return nil, err
	}
	model, err := keras.NewSequential(space.Output(),
		&layers.Dense{Units: 32, Activation: "relu"},
		&layers.Dense{Units: len(target.Classes), Activation: "softmax"})
	if err != nil {
		return nil, err
	}
	if err := model.SetTarget(target); err != nil {
		return nil, err
	}
	model.SetSeed(7)
	return model, model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 3e-3},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	})
}
