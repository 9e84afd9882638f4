package pretrained_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/pretrained"
	"github.com/argali-ml/argali/layers"
)

// A saved classifier, cut off before its head and frozen, is the base of a new one.
func Example() {
	folder, err := os.MkdirTemp("", "models")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(folder, "base.keras")
	old, err := keras.NewSequential(keras.Input("x", 8), &layers.Dense{Name: "features", Units: 4}, &layers.Dense{Units: 10})
	if err == nil {
		err = old.Save(path)
	}
	if err != nil {
		log.Fatal(err)
	}

	base, err := pretrained.Layer(context.Background(), pretrained.Source{From: path},
		pretrained.LayerOptions{Outputs: []string{"features"}, Trainable: new(false)})
	if err != nil {
		log.Fatal(err)
	}
	model, err := keras.NewSequential(keras.Input("x", 8), base, &layers.Dense{Units: 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(base.Outputs()[0], len(keras.TrainableWeightsOf(model)), "of", len(keras.WeightsOf(model)), "weights learn")
	_ = os.RemoveAll(folder)
	// Output: float32(None, 4) 2 of 4 weights learn
}
