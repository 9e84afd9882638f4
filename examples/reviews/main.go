// Reviews tells favourable movie reviews from unfavourable ones. It takes a file of each kind, with a text on each line.
//
//	go run ./examples/reviews rt-polarity.pos rt-polarity.neg
//
// Those two are "sentence polarity dataset v1.0" at https://www.cs.cornell.edu/people/pabo/movie-review-data/;
// Pang and Lee (2005).
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var epochs = flag.Int("epochs", 4, "passes over the training rows")

func main() {
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: reviews [-epochs N] POSITIVE NEGATIVE")
	}
	if err := run(context.Background(), flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, positive, negative string) error {
	reviews := data.TextClasses(map[string]string{"positive": positive, "negative": negative}, data.TextOptions{})
	train, test := data.Split(reviews, 0.1, data.SplitOptions[data.Example]{Seed: 7, Stratify: data.ByColumn("y")})
	batches := train.Shuffle(math.MaxInt).Batch(32)

	// The vocabulary is part of the model, which therefore takes plain text.
	words := &layers.TextVectorization{MaxTokens: 20_000, OutputSequenceLength: 256}
	if err := words.Adapt(ctx, batches); err != nil {
		return err
	}
	model, err := keras.NewSequential(keras.InputWith(keras.InputOptions{Name: "review", DType: keras.String}),
		words,
		&layers.Embedding{InputDim: len(words.Tokens()), OutputDim: 16, MaskZero: true},
		&layers.Dropout{Rate: 0.5},
		&layers.GlobalAveragePooling1D{},
		&layers.Dense{Units: 1, Activation: "sigmoid"})
	if err != nil {
		return err
	}
	if err := model.SetTarget(keras.Target{Column: "y", Classes: []string{"negative", "positive"}}); err != nil {
		return err
	}
	model.SetSeed(7)
	if err := model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 3e-3},
		Loss:      &losses.BinaryCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	}); err != nil {
		return err
	}
	if _, err := model.Fit(ctx, batches, keras.FitOptions{Epochs: *epochs}); err != nil {
		return err
	}

	logs, err := model.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", logs["accuracy"])

	predictor, err := keras.NewPredictor[string, string](model, keras.PredictorOptions{})
	if err != nil {
		return err
	}
	// The model averages its words, and so cannot see what "not" does to the last of these.
	for _, review := range []string{"A wonderful, moving film.", "Dull, and far too long.", "Not bad at all."} {
		verdict, err := predictor.Predict(ctx, review)
		if err != nil {
			return err
		}
		fmt.Printf("%q is %s\n", review, verdict)
	}
	return nil
}
