// Transfer learns handwritten digits from few labels, with the frozen convolutions of a model that was trained on
// clothes. For comparison it trains the same last layer on the bare pixels.
//
//	go run ./examples/fashion_mnist
//	go run ./examples/transfer fashion_mnist.keras
//
// The file may as well come from Keras. It must take images of 28 by 28 by 1, from 0 to 255.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/keras/pretrained"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var (
	epochs = flag.Int("epochs", 100, "passes over the training rows")
	cut    = flag.String("cut", "flatten", "the last `layer` to keep of the saved model")
)

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: transfer [-epochs N] [-cut LAYER] BASE.keras")
	}
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	// From may also be a URL, with the file's SHA256.
	base, err := pretrained.Layer(ctx, pretrained.Source{From: path},
		pretrained.LayerOptions{Outputs: []string{*cut}, Trainable: new(false)})
	if err != nil {
		return err
	}
	transferred, err := accuracyWith(ctx, 1e-3, &layers.Resizing{Height: 28, Width: 28}, &layers.Rescaling{Scale: 255.0 / 16}, base)
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy with the base: %.3f\n", transferred)

	// So few features need a higher learning rate, or the comparison would flatter the base.
	bare, err := accuracyWith(ctx, 1e-2, &layers.Rescaling{Scale: 1.0 / 16})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy on bare pixels: %.3f\n", bare)
	return nil
}

// accuracyWith trains a new last layer on what features make of 5% of the digits, and judges it on the rest.
func accuracyWith(ctx context.Context, rate float64, features ...keras.Layer) (float64, error) {
	train, test := data.Split(datasets.Digits(), 0.95, data.SplitOptions[data.Example]{Seed: 7, Stratify: data.ByColumn("y")})

	model, err := keras.NewSequential(keras.Input("image", 8, 8, 1),
		append(features, &layers.Flatten{}, &layers.Dense{Units: 10, Activation: "softmax"})...)
	if err != nil {
		return 0, err
	}
	model.SetSeed(7)
	if err := model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: rate},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}); err != nil {
		return 0, err
	}
	if _, err := model.Fit(ctx, train.Shuffle(100).Batch(10), keras.FitOptions{Epochs: *epochs, Progress: io.Discard}); err != nil {
		return 0, err
	}
	logs, err := model.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	return logs["accuracy"], err
}
