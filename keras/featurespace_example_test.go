package keras_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

func ExampleFeatureSpace() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	files := fstest.MapFS{"fruit.csv": {Data: []byte("grams,colour,fruit\n150,green,apple\nNA,red,apple\n8,red,cherry\n110,,lemon\n")}}
	ctx := context.Background()
	train := data.CSV[data.Example]("fruit.csv", data.CSVOptions{FS: files, Target: "fruit"}).Batch(32)

	space := &keras.FeatureSpace{}
	check(space.Adapt(ctx, train))
	target, err := keras.FindTarget(ctx, train, "")
	check(err)
	model, err := keras.NewSequential(space.Output(), &layers.Dense{Units: len(target.Classes), Activation: "softmax"})
	check(err)
	model.SetSeed(1)
	check(model.SetTarget(target))
	check(model.Compile(keras.CompileOptions{Loss: &losses.SparseCategoricalCrossentropy{}, Optimizer: &optimizers.Adam{LearningRate: 0.1}}))
	_, err = model.Fit(ctx, train, keras.FitOptions{Epochs: 50, Progress: io.Discard})
	check(err)

	predictions, err := model.Predict(ctx, train, keras.PredictOptions{})
	check(err)
	names, err := model.Targets()[0].Classify(predictions[0])
	check(err)
	fmt.Println(model.InputNames(), names)
	// Output: [grams colour] [apple apple cherry lemon]
}
