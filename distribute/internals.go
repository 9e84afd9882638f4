package distribute

import (
	"errors"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/wiring"
)

// Internals is how Argali's other packages open what a strategy names. Other modules cannot call it, and it is no
// part of the API.
func Internals(wiring.Key) internals { return internals{} }

type internals struct{}

// Threads returns the cap on threads, or 0 if there is none.
func (internals) Threads(s Strategy) int { return s.threads }

// IsMultiWorker tells a MultiWorker without joining its job.
func (internals) IsMultiWorker(s Strategy) bool { return s.kind == multiWorker }

// Alone returns a strategy that asks no other worker: for a MultiWorker this processor, and otherwise s.
func (internals) Alone(s Strategy) Strategy {
	if s.kind == multiWorker {
		return Strategy{threads: s.threads}
	}
	return s
}

// World waits for the other workers to start. It is nil unless the strategy is MultiWorker.
func (internals) World(s Strategy) (collective.World, error) { return s.join() }

// In gives a MultiWorker a world in place of the process's own, for tests.
func (internals) In(s Strategy, world collective.World) Strategy {
	s.world = world
	return s
}

// GPU returns the GPU of a strategy with one device, or nil for the processor.
func (internals) GPU(s Strategy) (function.Device, error) {
	if err := s.checkSettings(); err != nil {
		return nil, err
	}
	if s.kind != oneDevice {
		return nil, errors.New("this runs on one device; only Fit, Evaluate and Predict take several")
	}
	gpus, err := s.open(s.names())
	if len(gpus) == 0 {
		return nil, err
	}
	return gpus[0], err
}
