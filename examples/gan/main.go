// Gan trains a generator to draw any digit that it is asked for, against a discriminator that tells drawings from
// handwriting. It shows a layer of your own, in modulate.go, and a training step of your own.
//
//	go run ./examples/gan
package main

import (
	"context"
	"flag"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

const noiseSize = 16

var epochs = flag.Int("epochs", 200, "passes over the training rows")

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// Only saving and loading need this.
	if err := keras.Register(&Modulate{}); err != nil {
		return err
	}
	generator, err := conditional(keras.Input("noise", noiseSize),
		&layers.Dense{Units: 64, Activation: "sigmoid"},
		&layers.Rescaling{Scale: 16}, // a digit's pixels go from 0 to 16
		&layers.Reshape{TargetShape: []int{8, 8, 1}})
	if err != nil {
		return err
	}
	discriminator, err := conditional(keras.Input("image", 8, 8, 1), &layers.Dense{Units: 1})
	if err != nil {
		return err
	}
	generator.SetSeed(7)
	discriminator.SetSeed(8)
	if err := generator.Compile(keras.CompileOptions{Optimizer: newOptimizer(), TrainStep: step(generator, discriminator)}); err != nil {
		return err
	}

	train, test := data.Split(datasets.Digits(), 0.2, data.SplitOptions[data.Example]{Seed: 7})
	if _, err := generator.Fit(ctx, train.Shuffle(2000).Batch(32), keras.FitOptions{Epochs: *epochs}); err != nil {
		return err
	}
	if err := generator.Save("generator.keras"); err != nil {
		return err
	}
	return judge(ctx, "generator.keras", test)
}

// conditional returns a network from x and a label, with two hidden layers and then the given ones.
func conditional(x keras.Tensor, last ...keras.Layer) (*keras.Model, error) {
	label := keras.InputWith(keras.InputOptions{Name: "label", DType: keras.Int32})
	y := x.Apply(&layers.Flatten{})
	for range 2 {
		y = y.Apply(&layers.Dense{Units: 128}).Apply(&Modulate{Classes: 10}, label).Apply(&layers.LeakyReLU{})
	}
	for _, layer := range last {
		y = y.Apply(layer)
	}
	return keras.NewModel(keras.Tensors{x, label}, keras.Tensors{y})
}

func newOptimizer() keras.Optimizer { return &optimizers.Adam{Beta1: new(0.5)} }

// step updates first the discriminator and then the generator. It is traced once, and does not run for each batch.
func step(generator, discriminator *keras.Model) func(*keras.Step) error {
	discriminatorOptimizer := newOptimizer()
	return func(s *keras.Step) error {
		written, labels := ops.Cast(s.Column("x"), keras.Float32), s.Column("y")
		drawn := s.Call.Apply(generator, ops.RandomNormal(s.Call, nil, labels.Dim(0), noiseSize), labels)
		loss := func(images keras.Tensor, answer float64) keras.Tensor {
			logits := s.Call.Apply(discriminator, ops.Divide(images, 16), labels)
			return ops.Mean(ops.SigmoidCrossentropyWithLogits(ops.Multiply(ops.OnesLike(logits), answer), logits))
		}

		discriminatorLoss := ops.Add(loss(written, 1), loss(drawn, 0))
		s.Log("discriminator_loss", discriminatorLoss)
		if err := s.Minimize(discriminatorOptimizer, discriminatorLoss, keras.TrainableWeightsOf(discriminator)); err != nil {
			return err
		}
		generatorLoss := loss(drawn, 1)
		s.Log("generator_loss", generatorLoss)
		return s.Minimize(nil, generatorLoss, keras.TrainableWeightsOf(generator)) // nil is the compiled optimizer
	}
}
