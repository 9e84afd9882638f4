// Multi_gpu trains on Fashion-MNIST with a copy of the model on each of several devices. They divide each batch, and
// the result is that of one device, up to rounding.
//
//	go run ./examples/multi_gpu -devices cpu:0,cpu:1   # replicas on the processor, on any machine
//	tools/build-gpu ./examples/multi_gpu && ./multi_gpu   # every GPU; see docs/gpu.md
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"

	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var (
	devices = flag.String("devices", "", "a `list` such as gpu:0,gpu:1 or cpu:0,cpu:1 (default every GPU)")
	epochs  = flag.Int("epochs", 3, "passes over the training images")
	rows    = flag.Int("rows", 60_000, "the most images to train on")
	dir     = flag.String("dir", "", "a `folder` with the dataset, in place of a download")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	strategy := distribute.Mirrored()
	if *devices != "" {
		strategy = distribute.Mirrored(strings.Split(*devices, ",")...)
	}
	if err := strategy.Err(); err != nil {
		return err
	}
	train, test, err := datasets.FashionMNIST(ctx, datasets.Options{Dir: *dir})
	if err != nil {
		return err
	}
	model, err := newModel()
	if err != nil {
		return err
	}

	// The batch size is that of all devices together.
	batches := train.Take(*rows).Shuffle(*rows).Batch(128)
	if _, err := model.Fit(ctx, batches, keras.FitOptions{Epochs: *epochs, Strategy: strategy}); err != nil {
		return err
	}
	logs, err := model.Evaluate(ctx, test.Batch(512), keras.EvaluateOptions{Strategy: strategy})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", logs["accuracy"])
	return nil
}

func newModel() (*keras.Model, error) {
	model, err := keras.NewSequential(keras.Input("image", 28, 28, 1),
		&layers.Rescaling{Scale: 1.0 / 255},
		&layers.Conv2D{Filters: 32, KernelSize: []int{3}, Activation: "relu"},
		&layers.MaxPooling2D{},
		&layers.Flatten{},
		&layers.Dense{Units: 10, Activation: "softmax"})
	if err != nil {
		return nil, err
	}
	model.SetSeed(7)
	return model, model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 3e-3},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	})
}
