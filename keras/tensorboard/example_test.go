package tensorboard_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/keras/tensorboard"
)

// `tensorboard --logdir FOLDER` shows the result.
func ExampleWriter() {
	folder, err := os.MkdirTemp("", "logs")
	if err != nil {
		log.Fatal(err)
	}
	w, err := tensorboard.NewWriter(folder)
	if err != nil {
		log.Fatal(err)
	}
	for trial, accuracy := range []float64{0.91, 0.94, 0.93} {
		err = errors.Join(err, w.Scalar("accuracy", int64(trial), accuracy))
	}
	if err = errors.Join(err, w.Text("notes", 0, "The **second** trial is the best."), w.Close()); err != nil {
		log.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(folder, "events.out.tfevents.*"))
	fmt.Println(len(files), "event file")
	_ = os.RemoveAll(folder)
	// Output: 1 event file
}
