// Constrained trains one network on the Adult census twice: freely, and so that it finds at least 90% of
// those who earn more than $50,000.
//
//	go run ./examples/constrained adult.data adult.test
//
// The files are at https://archive.ics.uci.edu/dataset/2/adult; Becker and Kohavi (1996), CC BY 4.0.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/lagrange"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

type rows = data.Dataset[data.Example]

var (
	epochs = flag.Int("epochs", 10, "passes over the training rows")
	seed   = flag.Int64("seed", 1, "the seed of the weights and of the order of the rows")
)

func main() {
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: constrained [-epochs N] [-seed N] adult.data adult.test")
	}
	options := data.CSVOptions{
		Names: []string{
			"age", "workclass", "ftnlwg", "education", "education-num", "marital-status", "occupation", "relationship",
			"race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "earnings",
		},
		Target: "earnings", Drop: []string{"ftnlwg"},
	}
	train := data.CSV[data.Example](flag.Arg(0), options).Cache()
	// The first line of the test file is a remark, and its labels end in a full stop.
	options.SkipRows, options.Strip = 1, map[string]string{"earnings": "."}
	test := data.CSV[data.Example](flag.Arg(1), options)

	for _, constraint := range []lagrange.Constraint{nil, &lagrange.Recall{AtLeast: 0.9, Margin: 0.02}} {
		if err := run(context.Background(), train, test, constraint); err != nil {
			log.Fatal(err)
		}
	}
}

func run(ctx context.Context, train, test rows, constraint lagrange.Constraint) error {
	model, err := newModel(ctx, train.Batch(1024))
	if err != nil {
		return err
	}
	model.SetSeed(*seed)
	options := keras.CompileOptions{
		Optimizer: &optimizers.Adam{},
		Loss:      &losses.BinaryCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy"), &metrics.Recall{}, &metrics.Precision{}},
	}
	if constraint != nil {
		problem, err := lagrange.New(lagrange.Options{}, constraint)
		if err != nil {
			return err
		}
		options.TrainStep = problem.TrainStep
	}
	if err := model.Compile(options); err != nil {
		return err
	}
	if _, err := model.Fit(ctx, train.Shuffle(40_000).Batch(256), keras.FitOptions{Epochs: *epochs, Progress: io.Discard}); err != nil {
		return err
	}
	for i, part := range []rows{train, test} {
		logs, err := model.Evaluate(ctx, part.Batch(1024), keras.EvaluateOptions{Progress: io.Discard})
		if err != nil {
			return err
		}
		fmt.Printf("constrained: %-5v  %-5s  recall %.3f  precision %.3f  accuracy %.3f\n",
			constraint != nil, []string{"train", "test"}[i], logs["recall"], logs["precision"], logs["accuracy"])
	}
	return nil
}

func newModel(ctx context.Context, train data.Dataset[data.Batch]) (*keras.Model, error) {
	space := &keras.FeatureSpace{}
	if err := space.Adapt(ctx, train); err != nil {
		return nil, err
	}
	target, err := keras.FindTarget(ctx, train, "")
	if err != nil {
		return nil, err
	}
	model, err := keras.NewSequential(space.Output(), &layers.Dense{Units: 64, Activation: "relu"}, &layers.Dense{Units: 1, Activation: "sigmoid"})
	if err != nil {
		return nil, err
	}
	return model, model.SetTarget(target)
}
