package constraints_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/layers/constraints"
	"github.com/argali-ml/argali/optimizers"
)

// The best weights would be 2 and -3, but none may be negative.
func ExampleNonNeg() {
	dense := &layers.Dense{Units: 1, UseBias: new(false), KernelConstraint: &constraints.NonNeg{}}
	model, err := keras.NewSequential(keras.Input("x", 2), dense)
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.5}, Loss: &losses.MeanSquaredError{}})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{1, 0, 0, 1}, 2, 2)
	y, _ := keras.NewArray([]float32{2, -3})
	if _, err := model.Fit(context.Background(), data.FromArrays(x, y).Batch(2), keras.FitOptions{Epochs: 20, Progress: io.Discard}); err != nil {
		log.Fatal(err)
	}
	kernel, _ := keras.WeightsOf(dense)[0].Value()
	weights, _ := keras.Values[float32](kernel)
	fmt.Printf("%.1f %v\n", weights[0], weights[1] == 0)
	// Output: 2.0 true
}
