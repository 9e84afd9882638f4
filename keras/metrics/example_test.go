package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
)

// For one sigmoid unit, "accuracy" is the binary accuracy.
func ExampleNamed() {
	model, err := keras.NewSequential(keras.Input("score", 1), &layers.Activation{Activation: "sigmoid"})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{
		Loss:    &losses.BinaryCrossentropy{},
		Metrics: []keras.Metric{metrics.Named("accuracy"), &metrics.Recall{Thresholds: []float64{0.1, 0.5}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	scores, _ := keras.NewArray([]float32{-3, -2, -1, 2}, 4, 1)
	labels, _ := keras.NewArray([]bool{false, false, true, true}, 4)
	logs, err := model.Evaluate(context.Background(), data.FromArrays(scores, labels).Batch(4), keras.EvaluateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(logs["accuracy"], logs["recall[0]"], logs["recall[1]"])
	// Output: 0.75 1 0.5
}
