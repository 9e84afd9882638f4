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

// Any loss can be watched as a metric.
func ExampleMeanMetricWrapper() {
	model, err := keras.NewSequential(keras.Input("x", 1), &layers.Identity{})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{
		Loss:    &losses.MeanSquaredError{},
		Metrics: []keras.Metric{&metrics.MeanMetricWrapper{Name: "huber", Fn: &losses.Huber{}}, &metrics.MeanAbsoluteError{}},
	})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{1, 2}, 2, 1)
	y, _ := keras.NewArray([]float32{1, 12})
	fmt.Println(model.Evaluate(context.Background(), data.FromArrays(x, y).Batch(2), keras.EvaluateOptions{}))
	// Output: map[huber:4.75 loss:50 mean_absolute_error:5] <nil>
}
