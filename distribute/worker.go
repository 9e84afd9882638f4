package distribute

import (
	"errors"
	"fmt"
	"time"

	"github.com/argali-ml/argali/internal/collective"
)

// Protocol is what carries the sums between replicas.
type Protocol string

// The protocols. The default is NCCL for GPUs, and MPI for the processor.
const (
	// MPI sums in the host's memory, and through Open MPI between workers.
	MPI Protocol = "mpi"
	// NCCL sums from GPU to GPU.
	NCCL Protocol = "nccl"
)

// Sharding says how the workers divide the reading of the data. The batch size is global under each.
type Sharding string

// The kinds of sharding.
const (
	// ShardRows, the default, has every worker read the same batches and compute its rows of each.
	ShardRows Sharding = "rows"
	// ShardFiles deals the dataset's files out to the workers, who pass their batches round in turn. It is
	// for data too large for all to read. Predict still reads all files, to keep their order.
	ShardFiles Sharding = "files"
	// ShardNone is ShardFiles for workers that were each given a part of the data. Predict answers for the
	// worker's own part.
	ShardNone Sharding = "none"
)

// WithProtocol chooses the protocol of [Mirrored] or [MultiWorker].
func (s Strategy) WithProtocol(p Protocol) Strategy {
	s.protocol = p
	return s
}

// WithSharding chooses the sharding of [MultiWorker].
func (s Strategy) WithSharding(sharding Sharding) Strategy {
	s.sharding = sharding
	return s
}

// WithTimeout says how long a worker of [MultiWorker] may show no sign of life before the job ends.
// 0 is the default, one minute. The least is a second.
func (s Strategy) WithTimeout(d time.Duration) Strategy {
	s.limits.Timeout = d
	return s
}

// WithPatience says how long a live worker of [MultiWorker] may keep the others waiting before the job ends.
// 0 is the default, 30 minutes. The least is a second.
func (s Strategy) WithPatience(d time.Duration) Strategy {
	s.limits.Patience = d
	return s
}

func (s Strategy) checkWorkerSettings() error {
	if err := s.limits.Check(); err != nil {
		return err
	}
	switch {
	case s.protocol != "" && s.protocol != MPI && s.protocol != NCCL:
		return fmt.Errorf("the protocol must be %s or %s, not %q", MPI, NCCL, s.protocol)
	case s.sharding != "" && s.sharding != ShardRows && s.sharding != ShardFiles && s.sharding != ShardNone:
		return fmt.Errorf("the sharding must be %s, %s or %s, not %q", ShardRows, ShardFiles, ShardNone, s.sharding)
	case s.kind == oneDevice && s.protocol != "":
		return errors.New("one device needs no protocol; that is for the mirrored and multi-worker strategies")
	case s.kind != multiWorker && (s.sharding != "" || s.limits != collective.Settings{}):
		return errors.New("sharding, the timeout and the patience are for the multi-worker strategy")
	case s.kind == multiWorker && s.world == nil && collective.Join == nil:
		return collective.ErrNotBuilt
	}
	return nil
}

// Worker is a process's place in a job.
type Worker struct {
	// Index counts from 0 up to Count.
	Index, Count int

	_ struct{}
}

// IsChief reports whether this is the first worker, which alone should write files.
func (w Worker) IsChief() bool { return w.Index == 0 }

// Worker returns the place of this process. Under any strategy but [MultiWorker] it is the only worker.
// Under that one, the first call waits for the others to start.
func (s Strategy) Worker() (Worker, error) {
	world, err := s.join()
	if world == nil || err != nil {
		return Worker{Count: 1}, err
	}
	return Worker{Index: world.Rank(), Count: world.Size()}, nil
}

// join returns the other workers, or nil unless the strategy is MultiWorker.
func (s Strategy) join() (collective.World, error) {
	if err := s.checkWorkerSettings(); err != nil || s.kind != multiWorker {
		return nil, err
	}
	if s.world != nil {
		return s.world, nil
	}
	return collective.Join(s.limits)
}
