package regularizers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/layers/regularizers"
)

// The predictions are right, so the loss is the penalty alone: 0.1 times the squares of two weights of 1.
func ExampleL2() {
	model, err := keras.NewSequential(keras.Input("x", 2), &layers.Dense{
		Units: 1, KernelInitializer: &initializers.Ones{}, KernelRegularizer: &regularizers.L2{L2: new(0.1)},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := model.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}}); err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{3, 4}, 1, 2)
	y, _ := keras.NewArray([]float32{7})
	logs, err := model.Evaluate(context.Background(), data.FromArrays(x, y).Batch(1), keras.EvaluateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", logs["loss"])
	// Output: 0.20
}
