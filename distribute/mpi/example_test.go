package mpi_test

import (
	"context"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/distribute/mpi"
	"github.com/argali-ml/argali/keras"
)

// A program for "mpirun -np 4 ./program".
func ExampleFinalize() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	defer func() { check(mpi.Finalize()) }()

	model, err := keras.Load("start.keras", keras.LoadOptions{})
	check(err)
	strategy := distribute.MultiWorker()
	_, err = model.Fit(context.Background(), data.NPZ("train.npz", data.FileOptions{}).Batch(256), keras.FitOptions{Epochs: 10, Strategy: strategy})
	check(err)

	worker, err := strategy.Worker()
	check(err)
	if worker.IsChief() {
		check(model.Save("trained.keras"))
	}
}
