package callbacks_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

// fitWith trains a weight from 0 towards 1 for up to 10 epochs, with a validation loss that is least at 0.75.
// So that loss is best after the second epoch.
func fitWith(output string, all ...keras.Callback) (*keras.Model, *keras.History) {
	model, err := keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 1, UseBias: new(false), KernelInitializer: &initializers.Zeros{}})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.25}, Loss: &losses.MeanSquaredError{}})
	if err != nil {
		log.Fatal(err)
	}
	one, _ := keras.NewArray([]float32{1}, 1, 1)
	less, _ := keras.NewArray([]float32{0.75}, 1, 1)
	history, err := model.Fit(context.Background(), data.FromArrays(one, one).Batch(1), keras.FitOptions{
		Epochs: 10, Validation: data.FromArrays(one, less).Batch(1), Callbacks: all, Output: output, Progress: io.Discard,
	})
	if err != nil {
		log.Fatal(err)
	}
	return model, history
}

func ExampleEarlyStopping() {
	model, history := fitWith("", &callbacks.EarlyStopping{Patience: 2, RestoreBestWeights: true})
	weights, _ := model.Weights()
	best, _ := keras.Values[float32](weights[0])
	fmt.Println(len(history.Epochs), "epochs, and the weight", best)
	// Output: 4 epochs, and the weight [0.75]
}

func ExampleReduceLROnPlateau() {
	_, history := fitWith("", &callbacks.ReduceLROnPlateau{Factor: 0.5, Patience: new(2)})
	fmt.Println(history.Metrics["learning_rate"][:7])
	// Output: [0.25 0.25 0.25 0.25 0.125 0.125 0.0625]
}

func ExampleLearningRateScheduler() {
	_, history := fitWith("", &callbacks.LearningRateScheduler{Schedule: func(_ int, rate float64) float64 { return rate / 2 }})
	fmt.Println(history.Metrics["learning_rate"][:3])
	// Output: [0.125 0.0625 0.03125]
}

// Callbacks that write files put them into Fit's output folder.
func ExampleModelCheckpoint() {
	folder, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()

	fitWith(folder, &callbacks.ModelCheckpoint{Filepath: "{output}/epoch{epoch:02d}.keras", SaveBestOnly: true},
		&callbacks.CSVLogger{}, &callbacks.TensorBoard{})
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	// Output:
	// epoch01.keras
	// epoch02.keras
	// logs
	// training.csv
}

func ExampleFunc() {
	fitWith("", callbacks.Func(func(e *keras.Event) error {
		if e.Kind != keras.EpochEnd {
			return nil
		}
		logs, err := e.Logs()
		fmt.Println(e.Kind, e.Epoch, logs["loss"])
		if logs["loss"] < 0.1 {
			e.StopTraining()
		}
		return err
	}))
	// Output:
	// EpochEnd 0 1
	// EpochEnd 1 0.25
	// EpochEnd 2 0.0625
}
