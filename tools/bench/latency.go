//go:build ignore

// Latency predicts the first row of a file again and again, and prints as JSON the median seconds and
// the answer. latency.py builds it from the root of the repository, against the code there.
//
//	latency MODEL.keras ROWS.npz THREADS SECONDS
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: latency MODEL.keras ROWS.npz THREADS SECONDS")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, modelPath, rowsPath, threadsText, secondsText string) error {
	threads, badThreads := strconv.Atoi(threadsText)
	duration, badDuration := time.ParseDuration(secondsText + "s")
	model, err := keras.Load(modelPath, keras.LoadOptions{})
	if err := errors.Join(badThreads, badDuration, err); err != nil {
		return err
	}
	predictor, err := keras.NewPredictor[*keras.Array, []float32](model, keras.PredictorOptions{Threads: threads})
	if err != nil {
		return err
	}
	var row *keras.Array
	for example, err := range data.NPZ(rowsPath, data.FileOptions{}).Take(1).All(ctx) {
		if err != nil {
			return err
		}
		row = example.Columns[0].Values
	}
	var (
		answer []float32
		times  []float64
	)
	for start := time.Now(); len(times) == 0 || time.Since(start) < duration; {
		asked := time.Now()
		if answer, err = predictor.Predict(ctx, row); err != nil {
			return err
		}
		times = append(times, time.Since(asked).Seconds())
	}
	slices.Sort(times)
	return json.NewEncoder(os.Stdout).Encode(struct {
		Seconds float64   `json:"seconds"`
		Answer  []float32 `json:"answer"`
	}{times[len(times)/2], answer})
}
