// Package collective is how the workers of a job talk to each other.
package collective

import (
	"errors"
	"time"
)

// World is the workers of a job, as one of them sees it. All make the same calls in the same order,
// each from one goroutine at a time, though not always the same one. After a call has failed, all do.
type World interface {
	// Rank counts from 0, which is the chief.
	Rank() int
	Size() int
	// SumFloats replaces each element by its sum over the workers. All get the same bits.
	SumFloats(values []float32) error
	SumInts(values []int64) error
	// Broadcast overwrites data with the chief's, which has the same length.
	Broadcast(data []byte) error
	// AllGather returns each worker's data, by rank. The lengths may differ, and the caller owns the result.
	AllGather(data []byte) ([][]byte, error)
	// Abort ends the job because this worker cannot go on. It may be called at any time, and need not return.
	Abort(cause error)
}

// ErrNotBuilt says how to get a build that can have several workers.
var ErrNotBuilt = errors.New(`this build has no MPI; make the command with "go build -tags mpi ./cmd/argali", ` +
	`or import _ "github.com/argali-ml/argali/distribute/mpi" in your program`)

// Join returns this process's World. Package distribute/mpi sets it when it is imported, and it is nil
// otherwise. Every call gives the same World, whose calls from then on fail once they have waited for
// another worker for stallTimeout.
var Join func(stallTimeout time.Duration) (World, error)

// ErrElsewhere ends a step on the replicas that are well, when it has failed on another.
var ErrElsewhere = errors.New("the step has failed on another replica")
