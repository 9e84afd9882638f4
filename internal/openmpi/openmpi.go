// Package openmpi is a [collective.World] of the processes that mpirun has started, with a watchdog that ends
// the job when one of them stalls. It calls Open MPI through purego.
package openmpi

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/argali-ml/argali/internal/collective"
)

// The defaults of [collective.Settings].
const (
	defaultTimeout  = time.Minute
	defaultPatience = 30 * time.Minute
)

// process is this process's part in the job. MPI can be started only once.
var process struct {
	sync.Mutex
	world *world
	err   error
}

// Join starts MPI, if this is the first call, and waits for the other workers. The latest settings hold.
func Join(settings collective.Settings) (collective.World, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	settings = collective.Settings{Timeout: cmp.Or(settings.Timeout, defaultTimeout), Patience: cmp.Or(settings.Patience, defaultPatience)}
	process.Lock()
	defer process.Unlock()
	if process.world == nil && process.err == nil {
		// Open MPI itself would make a job of this process alone.
		if collective.Processes() == 0 && os.Getenv("PMIX_RANK") == "" {
			return nil, errors.New(`this process is no worker: start it with Open MPI's mpirun, as in "mpirun -np 2 argali train run.yaml", or with a scheduler that speaks PMIx`)
		}
		process.world, process.err = start(settings)
	}
	if process.err != nil {
		return nil, process.err
	}
	process.world.watch.limit(settings)
	return process.world, nil
}

// Leave is [collective.Leave].
func Leave(cause error) error {
	process.Lock()
	w := process.world
	process.world = nil
	if w != nil {
		process.err = errLeft
	}
	process.Unlock()
	if w == nil {
		return cause
	}
	return w.leave(cause)
}

var errLeft = errors.New("this process has left its job, and MPI cannot be started again")
