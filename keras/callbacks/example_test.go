package callbacks_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
)

func ExampleBackupAndRestore() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()

	// A program would take its context from signal.NotifyContext.
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	options := keras.FitOptions{Epochs: 4, Output: folder, Progress: io.Discard, Callbacks: []keras.Callback{
		&callbacks.BackupAndRestore{SaveFreq: 100},
		&callbacks.EarlyStopping{Monitor: "loss", Patience: 3},
		callbacks.Func(func(e *keras.Event) error {
			if e.Kind == keras.TrainBegin {
				fmt.Println("beginning after step", e.Step())
			} else if e.Step() == 7 && !e.Resumed {
				interrupt()
			}
			return nil
		}),
	}}
	for _, ctx := range []context.Context{ctx, context.Background()} {
		history, err := plainModel().Fit(ctx, noise(20).Shuffle(20).Batch(4), options)
		fmt.Println("epochs:", history.Epochs, "interrupted:", err != nil)
	}
	// Output:
	// beginning after step 0
	// epochs: [0] interrupted: true
	// beginning after step 7
	// epochs: [0 1 2 3] interrupted: false
}
