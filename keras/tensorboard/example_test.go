package tensorboard_test

import (
	"errors"
	"log"

	"github.com/argali-ml/argali/keras/tensorboard"
)

func ExampleWriter() {
	w, err := tensorboard.NewWriter("logs/search")
	if err != nil {
		log.Fatal(err)
	}
	for trial, accuracy := range []float64{0.91, 0.94, 0.93} {
		err = errors.Join(err, w.Scalar("accuracy", int64(trial), accuracy))
	}
	if err = errors.Join(err, w.Text("notes", 0, "The **second** trial is the best."), w.Close()); err != nil {
		log.Fatal(err)
	}
}
