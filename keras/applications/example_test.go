package applications_test

import (
	"fmt"
	"log"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/applications"
	"github.com/argali-ml/argali/layers"
)

// A new classifier on frozen features. Set Weights to start from a file that Keras saved.
func ExampleMobileNetV2() {
	base, err := applications.MobileNetV2(applications.Options{IncludeTop: new(false), Pooling: "avg"})
	if err != nil {
		log.Fatal(err)
	}
	keras.SetTrainable(base, false)

	photo := keras.Input("photo", 160, 160, 3)
	features := applications.PreprocessMobileNetV2(photo).Apply(base)
	model, err := keras.NewModel(keras.Tensors{photo}, keras.Tensors{features.Apply(&layers.Dense{Units: 5, Activation: "softmax"})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(features, len(keras.TrainableWeightsOf(model)))
	// Output: float32(None, 1280) 2
}

func ExampleResNet50() {
	model, err := applications.ResNet50(applications.Options{InputShape: []int{96, 96, 3}, Classes: 10})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.OutputOf("conv5_block3_out"), model.Outputs()[0])
	// Output: float32(None, 3, 3, 2048) float32(None, 10)
}
