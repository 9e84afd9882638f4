package keras_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// newLine returns a compiled model of y = w * x that starts at w = 0, and two rows of y = 2x.
func newLine() (*keras.Model, data.Dataset[data.Batch]) {
	model, err := keras.NewSequential(keras.Input("x", 1),
		&layers.Dense{Name: "y", Units: 1, UseBias: new(false), KernelInitializer: &initializers.Zeros{}})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.SGD{LearningRate: 0.25},
		Loss:      &losses.MeanSquaredError{},
		Metrics:   []keras.Metric{metrics.Named("mae")},
	})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{-1, 1}, 2, 1)
	y, _ := keras.NewArray([]float32{-2, 2})
	return model, data.FromArrays(x, y).Batch(2)
}

func ExampleModel_Fit() {
	model, batches := newLine()
	history, err := model.Fit(context.Background(), batches, keras.FitOptions{Epochs: 3, Validation: batches, Progress: io.Discard})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(history.Metrics["loss"], history.Metrics["val_mae"])
	// Output: [4 1 0.25] [1 0.5 0.25]
}

func ExampleModel_Evaluate() {
	model, batches := newLine()
	logs, err := model.Evaluate(context.Background(), batches, keras.EvaluateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(logs)
	// Output: map[loss:4 mae:2]
}

func ExampleModel_Predict() {
	ctx := context.Background()
	model, batches := newLine()
	if _, err := model.Fit(ctx, batches, keras.FitOptions{Epochs: 20, Progress: io.Discard}); err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{3, 4, 5}, 3, 1)
	outputs, err := model.Predict(ctx, data.FromArrays(x, nil).Batch(2), keras.PredictOptions{})
	if err != nil {
		log.Fatal(err)
	}
	y, _ := keras.Values[float32](outputs[0])
	fmt.Printf("%v %.1f\n", outputs[0], y)
	// Output: float32(3, 1) [6.0 8.0 10.0]
}

// A file holds the loss and the optimizer too, so training goes on where it stopped.
func ExampleModel_Save() {
	ctx, oneEpoch := context.Background(), keras.FitOptions{Progress: io.Discard}
	model, batches := newLine()
	if _, err := model.Fit(ctx, batches, oneEpoch); err != nil {
		log.Fatal(err)
	}
	folder, err := os.MkdirTemp("", "models")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(folder, "line.keras")
	if err := model.Save(path); err != nil {
		log.Fatal(err)
	}

	loaded, err := keras.Load(path, keras.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	history, err := loaded.Fit(ctx, batches, oneEpoch)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(history.Metrics["loss"])
	_ = os.RemoveAll(folder)
	// Output: [1]
}

func ExampleModel_Summary() {
	model, err := keras.NewSequential(keras.Input("x", 4), &layers.Dense{Units: 8}, &layers.Dense{Name: "score", Units: 1})
	if err == nil {
		err = model.Summary(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// Model: "sequential"
	//
	// Layer (type)     Output shape   Params
	// x (InputLayer)   (None, 4)      0
	// dense (Dense)    (None, 8)      40
	// score (Dense)    (None, 1)      9
	//
	// Total params: 49
	// Trainable params: 49
	// Non-trainable params: 0
}

// Clamp is a program's own layer.
type Clamp struct {
	keras.Base
	MaxValue float64
}

func (l *Clamp) Call(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Minimum(x, l.MaxValue) }

// A registered type comes back from a file, with its exported fields.
func ExampleRegister() {
	if err := keras.Register(&Clamp{}); err != nil {
		log.Fatal(err)
	}
	model, err := keras.NewSequential(keras.Input("x", 4), &Clamp{MaxValue: 6})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if _, err := model.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	loaded, err := keras.LoadFrom(&file, keras.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded.Layers()[0].(*Clamp).MaxValue)
	// Output: 6
}

func ExampleAdapt() {
	texts, _ := keras.NewArray([]string{"the cat sat", "the cat", "the"})
	review := keras.InputWith(keras.InputOptions{Name: "review", DType: keras.String})
	words := &layers.TextVectorization{OutputSequenceLength: 4}
	if err := keras.Adapt(context.Background(), words, review, data.FromArrays(texts, nil).Batch(2)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q %v\n", words.Tokens(), review.Apply(words))
	// Output: ["" "[UNK]" "the" "cat" "sat"] int64(None, 4)
}

func ExampleArrayPredictor() {
	model, _ := newLine()
	predictor, err := keras.NewArrayPredictor(model, keras.PredictorOptions{})
	if err != nil {
		log.Fatal(err)
	}
	input := predictor.Inputs()[0]
	fmt.Println(input.Name, input.DType, input.Shape)

	x, _ := keras.NewArray([]float32{3, 4, 5}, 3, 1)
	fmt.Println(predictor.Predict(context.Background(), x))
	// Output:
	// x float32 [-1 1]
	// [float32(3, 1)] <nil>
}
