package layers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// through returns what a layer makes of one row.
func through(layer keras.Layer, row ...float32) []float32 {
	model, err := keras.NewSequential(keras.Input("x", len(row)), layer)
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray(row, 1, -1)
	outputs, err := model.Predict(context.Background(), data.FromArrays(x, nil).Batch(1), keras.PredictOptions{})
	if err != nil {
		log.Fatal(err)
	}
	values, _ := keras.Values[float32](outputs[0])
	return values
}

func ExampleDense() {
	dense := &layers.Dense{Units: 2, Activation: "relu", UseBias: new(false), KernelInitializer: &initializers.Ones{}}
	fmt.Println(through(dense, 1, 2, 3), keras.WeightsOf(dense)[0].Shape())
	// Output: [6 6] [3 2]
}

func ExampleReLU() {
	fmt.Println(through(&layers.ReLU{MaxValue: new(6.0), NegativeSlope: 0.5}, -2, 3, 9))
	// Output: [-1 3 6]
}

func ExampleLayerNormalization() {
	fmt.Printf("%.2f\n", through(&layers.LayerNormalization{}, 10, 30))
	// Output: [-1.00 1.00]
}

// Like the other random layers, it acts only in training.
func ExampleDropout() {
	fmt.Println(through(&layers.Dropout{Rate: 0.5}, 1, 2, 3))
	// Output: [1 2 3]
}

func ExampleLambda() {
	square := &layers.Lambda{Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Square(x) }}
	fmt.Println(through(square, 1, 2, 3))
	// Output: [1 4 9]
}

// Adapt learns a mean of 20 and a deviation of 10.
func ExampleNormalization() {
	ages, _ := keras.NewArray([]float32{10, 30}, 2, 1)
	normalization := &layers.Normalization{}
	if err := normalization.Adapt(context.Background(), data.FromArrays(ages, nil).Batch(2)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", through(normalization, 45))
	// Output: [2.5]
}

// With MaskZero, the pooling leaves out the steps whose id is 0.
func ExampleEmbedding() {
	ids := keras.InputWith(keras.InputOptions{Name: "ids", Shape: []int{keras.None}, DType: keras.Int32})
	vectors := ids.Apply(&layers.Embedding{InputDim: 1000, OutputDim: 16, MaskZero: true})
	fmt.Println(vectors, vectors.Apply(&layers.GlobalAveragePooling1D{}))
	// Output: float32(None, None, 16) float32(None, 16)
}

// Layers that merge take several inputs.
func ExampleConcatenate() {
	a, b := keras.Input("a", 3), keras.Input("b", 3)
	fmt.Println(keras.Apply(&layers.Concatenate{}, a, b), keras.Apply(&layers.Add{}, a, b))
	// Output: float32(None, 6) float32(None, 3)
}

func ExampleReshape() {
	fmt.Println(keras.Input("x", 12).Apply(&layers.Reshape{TargetShape: []int{-1, 4}}))
	// Output: float32(None, 3, 4)
}

// Images of any size are brought to one, scaled, and varied in training.
func ExampleResizing() {
	images := keras.Input("image", keras.None, keras.None, 3).
		Apply(&layers.Resizing{Height: 64, Width: 64, CropToAspectRatio: true}).
		Apply(&layers.Rescaling{Scale: 1.0 / 255}).
		Apply(&layers.RandomFlip{Mode: "horizontal"}).
		Apply(&layers.RandomRotation{Factor: layers.Factor{0.05}})
	fmt.Println(images)
	// Output: float32(None, 64, 64, 3)
}
