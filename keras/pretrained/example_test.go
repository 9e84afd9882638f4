package pretrained_test

import (
	"context"
	"log"
	"os"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/applications"
	"github.com/argali-ml/argali/keras/pretrained"
	"github.com/argali-ml/argali/layers"
)

func ExampleLayer() {
	source := pretrained.Source{From: "https://example.com/base.keras", SHA256: os.Getenv("BASE_SHA256")}
	base, err := pretrained.Layer(context.Background(), source, pretrained.LayerOptions{Outputs: []string{"flatten"}, Trainable: new(false)})
	if err != nil {
		log.Fatal(err)
	}
	model, err := keras.NewSequential(keras.Input("image", 28, 28, 1), base, &layers.Dense{Units: 3, Activation: "softmax"})
	if err == nil {
		err = model.Save("whole.keras")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleFetch() {
	path, err := pretrained.Fetch(context.Background(), pretrained.Source{From: "https://example.com/mobilenet_v2.weights.h5", SHA256: os.Getenv("WEIGHTS_SHA256")})
	if err != nil {
		log.Fatal(err)
	}
	model, err := applications.MobileNetV2(applications.Options{})
	if err == nil {
		err = model.LoadWeights(path)
	}
	if err != nil {
		log.Fatal(err)
	}
}
