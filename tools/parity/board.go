//go:build ignore

// Board writes logs for TensorBoard: those of a run that crashes and is resumed, and some of its own.
// board.py builds it from the root of the repository.
//
//	board FOLDER
package main

import (
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/color"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/tensorboard"
	"github.com/argali-ml/argali/run"
)

const runFile = `model:
  inputs: {image: {shape: [8, 8, 1]}}
  layers:
    - Rescaling: {scale: 0.0625}
    - Conv2D: {name: conv, filters: 9, kernel_size: 3, activation: relu}
    - BatchNormalization
    - Flatten
    - Dropout: {rate: 0.2}
    - Dense: {name: digit, units: 10, activation: softmax}
compile: {optimizer: adam, loss: sparse_categorical_crossentropy, metrics: [accuracy]}
data: {train: {dataset: {name: digits, take: 1280}}, validation: {dataset: {name: digits, skip: 1280}}}
fit:
  epochs: 6
  callbacks:
    - TensorBoard: {histogram_freq: 1, write_images: true, update_freq: 5}
    - BackupAndRestore: {save_freq: 25}
`

var errCrash = errors.New("crash")

// crash ends a run after a step, as a kill would: with points in the logs that no checkpoint covers.
type crash int64

func (c crash) On(e *keras.Event) error {
	if e.Kind == keras.TrainBatchEnd && e.Step() == int64(c) {
		return errCrash
	}
	return nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: board FOLDER")
	}
	if err := errors.Join(train(os.Args[1]), writeOwn(filepath.Join(os.Args[1], "logs", "own"))); err != nil {
		log.Fatal(err)
	}
}

func train(folder string) error {
	path := filepath.Join(folder, "run.yaml")
	if err := os.WriteFile(path, []byte(runFile), 0o666); err != nil {
		return err
	}
	attempt := func(at crash) (*run.Result, error) {
		return run.File(context.Background(), path, run.Options{Set: []string{"output=" + folder}, Callbacks: []keras.Callback{at}, Progress: io.Discard})
	}
	for _, step := range []crash{17, 47, 124} {
		if _, err := attempt(step); !errors.Is(err, errCrash) {
			return errors.Join(errors.New("the run did not crash"), err)
		}
	}
	result, err := attempt(0)
	if err != nil {
		return err
	}
	weights := map[string][]float32{}
	for _, weight := range keras.WeightsOf(result.Model) {
		value, err := weight.Value()
		if err == nil {
			weights[weight.Path()], err = keras.Values[float32](value)
		}
		if err != nil {
			return err
		}
	}
	text, err := json.Marshal(weights)
	return errors.Join(err, os.WriteFile(filepath.Join(folder, "weights.json"), text, 0o666))
}

func writeOwn(folder string) error {
	w, err := tensorboard.NewWriter(folder)
	if err != nil {
		return err
	}
	ramp := image.NewRGBA(image.Rect(0, 0, 64, 32))
	for i := range 64 * 32 {
		ramp.Set(i%64, i/64, color.RGBA{R: uint8(4 * (i % 64)), G: uint8(8 * (i / 64)), B: 128, A: 255})
	}
	for step, value := range []float64{1.5, math.NaN(), math.Inf(1), -2} {
		err = errors.Join(err, w.Scalar("odd/naïve", int64(step), value))
	}
	return errors.Join(err, w.Images("ramp", 7, ramp, ramp), w.Text("notes", 1<<40, "**Grüße** <script>x</script>"), w.Close())
}
