// Fashion_mnist trains a convolutional network to tell ten kinds of clothes apart, and saves it as
// fashion_mnist.keras. It is configs/fashion_mnist.yaml in Go.
//
//	go run ./examples/fashion_mnist
//	go run ./examples/fashion_mnist -rows 12000 -batch 16 -epochs 1
//
// A short run needs small batches: BatchNormalization's averages take some hundreds of steps to settle, and until
// then the model predicts badly.
//
// The first run downloads 30 MB into the user's cache. The images are by Zalando SE, under the MIT license.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/optimizers/schedules"
)

var (
	epochs = flag.Int("epochs", 10, "passes over the training images")
	rows   = flag.Int("rows", 60_000, "the most images to train on")
	batch  = flag.Int("batch", 128, "images in a step")
	dir    = flag.String("dir", "", "a `folder` with the dataset, in place of a download")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	train, test, err := datasets.FashionMNIST(ctx, datasets.Options{Dir: *dir})
	if err != nil {
		return err
	}
	batches := train.Take(*rows).Shuffle(*rows).Batch(*batch)
	steps, _ := batches.Len()
	model, err := newModel(*epochs * steps)
	if err != nil {
		return err
	}
	if _, err := model.Fit(ctx, batches, keras.FitOptions{Epochs: *epochs}); err != nil {
		return err
	}
	logs, err := model.Evaluate(ctx, test.Batch(128), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", logs["accuracy"])
	return model.Save("fashion_mnist.keras")
}

// newModel returns a compiled model whose learning rate falls to zero in the given steps.
func newModel(steps int) (*keras.Model, error) {
	model, err := keras.NewSequential(keras.Input("image", 28, 28, 1),
		&layers.Rescaling{Scale: 1.0 / 255},
		&layers.Conv2D{Filters: 32, KernelSize: []int{3}, Padding: "same", Activation: "relu"},
		&layers.MaxPooling2D{},
		&layers.BatchNormalization{},
		&layers.Conv2D{Filters: 64, KernelSize: []int{3}, Padding: "same", Activation: "relu"},
		&layers.MaxPooling2D{},
		&layers.BatchNormalization{},
		&layers.Flatten{},
		&layers.Dropout{Rate: 0.3},
		&layers.Dense{Units: 128, Activation: "relu"},
		&layers.Dropout{Rate: 0.3},
		&layers.Dense{Name: "garment", Units: 10, Activation: "softmax"})
	if err != nil {
		return nil, err
	}
	model.SetSeed(7)
	return model, model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{Schedule: &schedules.CosineDecay{InitialLearningRate: 2e-3, DecaySteps: float64(steps)}},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	})
}
