// Multi_worker trains on Fashion-MNIST in several processes, on one machine or many. It needs Linux and Open MPI.
//
//	go build ./examples/multi_worker
//	mpirun -np 2 --bind-to none ./multi_worker
//
// A job that is killed carries on from its last epoch when it is started again. docs/distributed.md is the manual.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/distribute/mpi"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var (
	epochs = flag.Int("epochs", 3, "passes over the training images")
	rows   = flag.Int("rows", 60_000, "the most images to train on")
	dir    = flag.String("dir", "", "a `folder` with the dataset, in place of a download")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err) // mpirun then ends the other workers
	}
	if err := mpi.Finalize(); err != nil {
		log.Fatal(err)
	}
}

// Every worker makes the same calls.
func run(ctx context.Context) error {
	strategy := distribute.MultiWorker()
	worker, err := strategy.Worker()
	if err != nil {
		return err
	}
	train, test, err := datasets.FashionMNIST(ctx, datasets.Options{Dir: *dir})
	if err != nil {
		return err
	}
	model, err := newModel()
	if err != nil {
		return err
	}

	// The batch size is that of all workers together.
	if _, err := model.Fit(ctx, train.Take(*rows).Shuffle(*rows).Batch(128), keras.FitOptions{
		Epochs:    *epochs,
		Strategy:  strategy,
		Callbacks: []keras.Callback{&callbacks.BackupAndRestore{BackupDir: "runs/multi_worker"}},
	}); err != nil {
		return err
	}
	logs, err := model.Evaluate(ctx, test.Batch(512), keras.EvaluateOptions{Strategy: strategy})
	if err != nil || !worker.IsChief() {
		return err
	}
	fmt.Printf("held-out accuracy on %d workers: %.3f\n", worker.Count, logs["accuracy"])
	return model.Save("multi_worker.keras")
}

func newModel() (*keras.Model, error) {
	model, err := keras.NewSequential(keras.Input("image", 28, 28, 1),
		&layers.Rescaling{Scale: 1.0 / 255},
		&layers.Conv2D{Filters: 32, KernelSize: []int{3}, Activation: "relu"},
		&layers.MaxPooling2D{},
		&layers.Flatten{},
		&layers.Dense{Units: 10, Activation: "softmax"})
	if err != nil {
		return nil, err
	}
	model.SetSeed(7)
	return model, model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 3e-3},
		Loss:      &losses.SparseCategoricalCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	})
}
