package layers_test

import (
	"fmt"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

func ExampleConv2D() {
	images := keras.Input("image", 28, 28, 1)
	features := images.Apply(&layers.Conv2D{Filters: 32, KernelSize: []int{3}, Activation: "relu"})
	pooled := features.Apply(&layers.MaxPooling2D{})
	fmt.Println(features, pooled, pooled.Apply(&layers.Flatten{}))
	// Output: float32(None, 26, 26, 32) float32(None, 13, 13, 32) float32(None, 5408)
}

func ExampleMargins() {
	images := keras.Input("image", 10, 10, 3)
	fmt.Println(images.Apply(&layers.ZeroPadding2D{Padding: []int{1}}))
	fmt.Println(images.Apply(&layers.ZeroPadding2D{Padding: []int{1, 2}}))
	fmt.Println(images.Apply(&layers.Cropping2D{Cropping: []int{0, 1, 2, 3}}))
	// Output:
	// float32(None, 12, 12, 3)
	// float32(None, 12, 14, 3)
	// float32(None, 9, 5, 3)
}
