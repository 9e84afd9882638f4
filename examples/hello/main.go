// Hello trains a small network to read handwritten digits. They are built into Argali, so nothing is downloaded.
//
//	go run ./examples/hello
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var (
	epochs = flag.Int("epochs", 30, "passes over the training rows")
	save   = flag.String("save", "", "a .keras `file` to save the model as")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	train, test := data.Split(datasets.Digits(), 0.2, data.SplitOptions[data.Example]{Seed: 7})

	model, err := keras.NewSequential(keras.Input("image", 8, 8, 1),
		&layers.Rescaling{Scale: 1.0 / 16},
		&layers.Flatten{},
		&layers.Dense{Units: 32, Activation: "relu"},
		&layers.Dense{Name: "digit", Units: 10, Activation: "softmax"})
	if err != nil {
		return err
	}
	model.SetSeed(7)
	if err := model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 3e-3},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}); err != nil {
		return err
	}
	if _, err := model.Fit(ctx, train.Shuffle(2000).Batch(32), keras.FitOptions{Epochs: *epochs}); err != nil {
		return err
	}

	logs, err := model.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", logs["accuracy"])
	if *save == "" {
		return nil
	}
	return model.Save(*save)
}
