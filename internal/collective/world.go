// Package collective is how the workers of a job talk to each other.
package collective

import (
	"errors"
	"fmt"
	"time"
)

// World is the workers of a job, as one of them sees it. All make the same calls in the same order,
// each from one goroutine at a time, though not always the same one. After a call has failed, all do.
type World interface {
	// Rank counts from 0, which is the chief.
	Rank() int
	Size() int
	// Neighbours returns the number of workers on this machine, and this one's place among them.
	Neighbours() (index, count int)
	// Cores is this worker's share of the machine's cores.
	Cores() int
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

// Settings say when a job is given up. Zero stands for the default.
type Settings struct {
	// Timeout is how long a worker may show no sign of life, and Patience how long a live one may keep the others waiting.
	Timeout, Patience time.Duration
}

// Check refuses a limit below the least that a watchdog can tell from a busy machine.
func (s Settings) Check() error {
	for _, limit := range []time.Duration{s.Timeout, s.Patience} {
		if limit != 0 && limit < time.Second {
			return fmt.Errorf("the timeout and the patience must be at least 1s, but one is %v", limit)
		}
	}
	return nil
}

// Join returns this process's World, the same each time. It is nil until package distribute/mpi is imported.
var Join func(Settings) (World, error)

// ErrElsewhere ends a step on the replicas that are well, when it has failed on another.
var ErrElsewhere = errors.New("the step has failed on another replica")
