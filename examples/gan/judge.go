package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

type order struct {
	Noise [noiseSize]float32 `keras:"noise"`
	Label int32              `keras:"label"`
}

// judge trains a classifier on a saved generator's drawings alone, and tests it on handwriting. A GAN's own losses
// say little; this score is high only if the drawings are both true to their labels and varied.
func judge(ctx context.Context, path string, test data.Dataset[data.Example]) error {
	generator, err := keras.Load(path, keras.LoadOptions{SkipCompile: true})
	if err != nil {
		return err
	}
	orders, err := data.Collect(ctx, data.RandomMap(data.Range(0, 2000, 1), func(i int, random *rand.Rand) (order, error) {
		o := order{Label: int32(i % 10)}
		for j := range o.Noise {
			o.Noise[j] = float32(random.NormFloat64())
		}
		return o, nil
	}).Batch(256))
	if err != nil {
		return err
	}
	drawings, err := generator.Predict(ctx, data.FromColumns(orders.Columns...).Batch(256), keras.PredictOptions{})
	if err != nil {
		return err
	}

	classifier, err := keras.NewSequential(keras.Input("image", 8, 8, 1),
		&layers.Rescaling{Scale: 1.0 / 16}, &layers.Flatten{}, &layers.Dense{Units: 10, Activation: "softmax"})
	if err != nil {
		return err
	}
	classifier.SetSeed(7)
	if err := classifier.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 0.01},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}); err != nil {
		return err
	}
	drawn := data.FromArrays(drawings[0], orders.Get("label"))
	if _, err := classifier.Fit(ctx, drawn.Batch(50), keras.FitOptions{Epochs: 10, Progress: io.Discard}); err != nil {
		return err
	}
	logs, err := classifier.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy of a classifier that saw only drawings: %.3f\n", logs["accuracy"])
	return nil
}
