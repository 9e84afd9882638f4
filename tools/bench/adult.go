//go:build ignore

// Adult trains boosted trees on the census records, and prints as JSON their accuracy and the median seconds of
// training and of predicting, from rows in memory. adult.py builds it from the root of the repository.
//
//	adult FOLDER THREADS REPEATS
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/estimator"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: adult FOLDER THREADS REPEATS")
	}
	threads, threadsErr := strconv.Atoi(os.Args[2])
	repeats, repeatsErr := strconv.Atoi(os.Args[3])
	if err := errors.Join(threadsErr, repeatsErr); err != nil {
		log.Fatal(err)
	}
	if err := run(context.Background(), os.Args[1], threads, max(repeats, 1)); err != nil {
		log.Fatal(err)
	}
}

func load(ctx context.Context, path string, skip int) (data.Dataset[data.Batch], error) {
	options := data.CSVOptions{
		Names: []string{
			"age", "workclass", "ftnlwg", "education", "education-num", "marital-status", "occupation", "relationship",
			"race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "earnings",
		},
		Target: "earnings", Drop: []string{"ftnlwg"}, SkipRows: skip, Strip: map[string]string{"earnings": "."},
	}
	table, err := data.Collect(ctx, data.CSV[data.Example](path, options).Batch(4096))
	return data.FromSlice([]data.Batch{table}), err
}

func run(ctx context.Context, folder string, threads, repeats int) error {
	train, trainErr := load(ctx, filepath.Join(folder, "adult.data"), 0)
	test, testErr := load(ctx, filepath.Join(folder, "adult.test"), 1)
	scratch, scratchErr := os.MkdirTemp("", "adult")
	if err := errors.Join(trainErr, testErr, scratchErr); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	var training, predicting []float64
	var evaluation estimator.Evaluation
	for i := range repeats {
		config := estimator.RunConfig{ModelDir: filepath.Join(scratch, strconv.Itoa(i)), Strategy: distribute.Strategy{}.WithThreads(threads), Progress: io.Discard}
		trees, err := estimator.New(&estimator.BoostedTreesClassifier{}, config)
		if err != nil {
			return err
		}
		start := time.Now()
		_, trainErr := trees.Train(ctx, estimator.TrainSpec{Data: train, MaxSteps: 100})
		training, start = append(training, time.Since(start).Seconds()), time.Now()
		_, predictErr := trees.Predict(ctx, test, estimator.PredictOptions{})
		predicting = append(predicting, time.Since(start).Seconds())
		evaluation, err = trees.Evaluate(ctx, estimator.EvalSpec{Data: test})
		if err := errors.Join(trainErr, predictErr, err); err != nil {
			return err
		}
	}
	slices.Sort(training)
	slices.Sort(predicting)
	return json.NewEncoder(os.Stdout).Encode(map[string]float64{"accuracy": evaluation.Logs["accuracy"], "train": training[repeats/2], "predict": predicting[repeats/2]})
}
