// Predictonly loads a model and predicts, and does no more. It stands for a user's program in the checks of other platforms,
// of importing Argali from outside and of what such a program links, so it uses only public packages.
//
//	predictonly MODEL.keras RECORDED.npz
//
// The second file holds the input, as x, and each output as Keras computed it. An output that differs is an error.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
)

const tolerance = 1e-5

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: predictonly MODEL.keras RECORDED.npz")
	}
	if err := check(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func check(ctx context.Context, modelPath, recordedPath string) error {
	model, err := keras.Load(modelPath, keras.LoadOptions{})
	if err != nil {
		return err
	}
	recorded, err := data.Collect(ctx, data.NPZ(recordedPath, data.FileOptions{}).Batch(32))
	if err != nil {
		return err
	}
	inputs := data.FromColumns(data.Column{Name: "x", Values: recorded.Get("x")}).Batch(32)
	outputs, err := model.Predict(ctx, inputs, keras.PredictOptions{})
	if err != nil {
		return err
	}
	for i, name := range model.OutputNames() {
		if err := compare(outputs[i], recorded.Get(name)); err != nil {
			return fmt.Errorf("output %s: %w", name, err)
		}
	}
	fmt.Printf("%s on %s/%s: %d of %[4]d outputs agree with Keras\n", modelPath, runtime.GOOS, runtime.GOARCH, len(outputs))
	return nil
}

func compare(computed, recorded *keras.Array) error {
	if recorded == nil || !slices.Equal(computed.Shape(), recorded.Shape()) {
		return fmt.Errorf("it is %v, but %v was recorded", computed, recorded)
	}
	got, err := keras.Values[float32](computed)
	if err != nil {
		return err
	}
	want, err := keras.Values[float32](recorded)
	if err != nil {
		return err
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*max(1, math.Abs(float64(want[i])))) {
			return fmt.Errorf("value %d is %v, but %v was recorded", i, got[i], want[i])
		}
	}
	return nil
}
