package distribute_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

func ExampleMirrored() {
	type point struct {
		X float32 `keras:"x"`
		Y float32 `keras:"y"`
	}
	batches := data.FromSlice([]point{{1, 3}, {2, 5}, {3, 7}, {4, 9}, {5, 11}}).Batch(5)
	for _, strategy := range []distribute.Strategy{{}, distribute.Mirrored("cpu:0", "cpu:1")} {
		model, err := keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 1})
		if err != nil {
			log.Fatal(err)
		}
		model.SetSeed(1)
		if err := model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{}, Loss: &losses.MeanSquaredError{}}); err != nil {
			log.Fatal(err)
		}
		history, err := model.Fit(context.Background(), batches, keras.FitOptions{Epochs: 5, Strategy: strategy, Progress: io.Discard})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.2f\n", history.Metrics["loss"])
	}
	// Output:
	// [72.57 42.30 24.66 14.38 8.39]
	// [72.57 42.30 24.66 14.38 8.39]
}

func ExampleStrategy_Worker() {
	worker, err := distribute.Mirrored("cpu:0", "cpu:1").Worker()
	fmt.Println(worker.Index, worker.Count, worker.IsChief(), err)
	// Output: 0 1 true <nil>
}

func ExampleStrategy_WithPrecision() {
	strategy := distribute.OneDevice("cpu:0").WithPrecision(distribute.TF32)
	fmt.Println(strategy.Err())
	// Output: the precision tf32 needs a GPU; cpu:0 computes in float32
}

func ExampleDevices() {
	strategy := distribute.OneDevice("cpu:0")
	if devices := distribute.Devices(); len(devices) > 1 {
		strategy = distribute.Mirrored() // every GPU
	}
	fmt.Println(distribute.Devices()[0].Name, strategy.Err())
	// Output: cpu:0 <nil>
}
