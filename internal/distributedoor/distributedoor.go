// Package distributedoor lets the packages above distribute open what a strategy names. It is generic only because
// distribute, which defines strategies, imports it.
package distributedoor

import (
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/wiring"
)

// Open returns the inside of package distribute, given distribute.Strategy.
func Open[Strategy any]() Inside[Strategy] { return wiring.Open[Inside[Strategy]]() }

// Inside is what lies behind the door.
type Inside[Strategy any] interface {
	// Threads returns the cap on threads, or 0 if there is none.
	Threads(s Strategy) int
	// Sharding returns the name of the distribute.Sharding that holds.
	Sharding(s Strategy) string
	// IsMultiWorker tells a MultiWorker without joining its job.
	IsMultiWorker(s Strategy) bool
	// Alone returns a strategy that asks no other worker: for a MultiWorker this processor, and otherwise s.
	Alone(s Strategy) Strategy
	// World waits for the other workers to start. It is nil unless the strategy is MultiWorker.
	World(s Strategy) (collective.World, error)
	// In gives a MultiWorker a world in place of the process's own, for tests.
	In(s Strategy, world collective.World) Strategy
	// GPU returns the GPU of a strategy with one device, or nil for the processor.
	GPU(s Strategy) (function.Device, error)
	// Team returns a strategy's devices. It waits for any other workers to start.
	Team(s Strategy) (Team, error)
}

// Team is what a strategy comes to in this process.
type Team interface {
	// String describes what all workers must have in common.
	String() string
	// Device returns a new device that stands for all of the team's. All workers must call it alike, unless
	// alone is set, which leaves the other workers out.
	Device(alone bool) (function.Device, error)
}
