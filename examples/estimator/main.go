// Estimator predicts from census records whether a person earns more than $50,000, with a wide-and-deep model that
// lives in the folder runs/estimator. Run it again, after Ctrl-C or with more -steps, and it carries on.
//
//	go run ./examples/estimator adult.data adult.test
//
// The files are at https://archive.ics.uci.edu/dataset/2/adult; Becker and Kohavi (1996), CC BY 4.0.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/keras"
)

var steps = flag.Int64("steps", 2500, "the step to end at, counting those of earlier runs")

func main() {
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: estimator [-steps N] adult.data adult.test")
	}
	if err := run(flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal(err)
	}
}

func run(trainPath, testPath string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	options := data.CSVOptions{
		Names: []string{
			"age", "workclass", "ftnlwg", "education", "education-num", "marital-status", "occupation", "relationship",
			"race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "earnings",
		},
		Target: "earnings",
		Drop:   []string{"ftnlwg"}, // the census's sampling weight says nothing about the person
	}
	train, validation := data.Split(data.CSV[data.Example](trainPath, options).Cache(), 0.1, data.SplitOptions[data.Example]{Seed: 7})
	// The first line of the test file is a remark, and its labels end in a full stop.
	options.SkipRows, options.Strip = 1, map[string]string{"earnings": "."}
	test := data.CSV[data.Example](testPath, options)

	e, err := estimator.New(&estimator.WideAndDeepClassifier{
		Wide:        keras.FeatureSpace{Crosses: []keras.Cross{{FeatureNames: []string{"education", "occupation"}, CrossingDim: 512}}},
		HiddenUnits: []int{100, 50},
	}, estimator.RunConfig{ModelDir: "runs/estimator", Seed: new(int64(7)), CheckpointSteps: 500})
	if err != nil {
		return err
	}
	result, err := e.TrainAndEvaluate(ctx,
		estimator.TrainSpec{Data: train.Shuffle(math.MaxInt).Batch(128), MaxSteps: *steps},
		estimator.EvalSpec{Data: validation.Batch(1024), Exporters: []estimator.Exporter{&estimator.BestExporter{}}})
	if err != nil {
		return err
	}
	fmt.Printf("evaluations so far: %d\nthe best SavedModel: %s\n", len(result.History), result.Exports["best"])

	// The validation rows chose that export, so other rows must judge it.
	best, err := estimator.New(estimator.FromSavedModel(result.Exports["best"]), estimator.RunConfig{})
	if err != nil {
		return err
	}
	evaluation, err := best.Evaluate(ctx, estimator.EvalSpec{Data: test.Batch(1024)})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\nheld-out AUC: %.3f (a constant gets 0.5)\n", evaluation.Logs["accuracy"], evaluation.Logs["auc"])
	return nil
}
