// Package mpi lets a program be a worker of distribute.MultiWorker. Import it, defer [Finalize] in main,
// and start the program with mpirun:
//
//	defer mpi.Finalize()
//	history, err := model.Fit(ctx, train.Batch(512), keras.FitOptions{Strategy: distribute.MultiWorker()})
//
// It opens Open MPI when the first worker strategy is used, so building needs neither cgo nor MPI. A program
// that imports it is linked dynamically, which is why it is a package apart. It works on Linux, on amd64 and arm64.
package mpi

import (
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/openmpi"
)

func init() { collective.Join, collective.Leave = openmpi.Join, openmpi.Leave }

// Finalize waits for the other workers to call it too, and ends this one's part in the job. mpirun takes
// a worker that exits without it for a failure. In a process that has not been a worker it does nothing.
func Finalize() error { return openmpi.Leave(nil) }
