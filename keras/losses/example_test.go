package losses_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
)

// lossOf returns the loss of one row of predictions, through a model that passes them on.
func lossOf(loss keras.Loss, predictions, targets []float32) float64 {
	model, err := keras.NewSequential(keras.Input("x", len(predictions)), &layers.Identity{})
	if err != nil {
		log.Fatal(err)
	}
	if err := model.Compile(keras.CompileOptions{Loss: loss}); err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray(predictions, 1, -1)
	y, _ := keras.NewArray(targets, 1, -1)
	logs, err := model.Evaluate(context.Background(), data.FromArrays(x, y).Batch(1), keras.EvaluateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	return logs["loss"]
}

// The target is the number of a class. CategoricalCrossentropy takes the same one-hot.
func ExampleSparseCategoricalCrossentropy() {
	probabilities := []float32{0.1, 0.2, 0.7}
	fmt.Printf("%.3f\n", lossOf(&losses.SparseCategoricalCrossentropy{}, probabilities, []float32{2}))
	fmt.Printf("%.3f\n", lossOf(&losses.CategoricalCrossentropy{}, probabilities, []float32{0, 0, 1}))
	// Output:
	// 0.357
	// 0.357
}

// A logit of 0 is a probability of a half, so the loss is log 2.
func ExampleBinaryCrossentropy() {
	fmt.Printf("%.3f\n", lossOf(&losses.BinaryCrossentropy{FromLogits: true}, []float32{0}, []float32{1}))
	// Output: 0.693
}

// An outlier counts for much less than in the squared error.
func ExampleHuber() {
	predictions, targets := []float32{1, 2}, []float32{1, 12}
	fmt.Println(lossOf(&losses.Huber{}, predictions, targets), lossOf(&losses.MeanSquaredError{}, predictions, targets))
	// Output: 4.75 50
}

// A score on the right side costs nothing once it passes 1.
func ExampleHinge() {
	fmt.Println(lossOf(&losses.Hinge{}, []float32{3, -0.5}, []float32{1, -1}))
	// Output: 0.25
}

func ExampleDice() {
	fmt.Printf("%.2f\n", lossOf(&losses.Dice{}, []float32{1, 1, 0, 0}, []float32{0, 1, 1, 0}))
	// Output: 0.50
}

func ExampleNamed() {
	fmt.Println(lossOf(losses.Named("mae"), []float32{1, 2}, []float32{2, 5}))
	// Output: 2
}
