package distribute

import (
	"cmp"
	"errors"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/distributedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/wiring"
)

func init() { wiring.Offer[distributedoor.Inside[Strategy]](internals{}) }

// internals is the [distributedoor.Inside], which describes each method.
type internals struct{}

func (internals) Threads(s Strategy) int { return s.threads }

func (internals) Sharding(s Strategy) string { return string(cmp.Or(s.sharding, ShardRows)) }

func (internals) Team(s Strategy) (distributedoor.Team, error) { return s.team() }

func (internals) IsMultiWorker(s Strategy) bool { return s.kind == multiWorker }

func (internals) Alone(s Strategy) Strategy {
	if s.kind == multiWorker {
		return Strategy{threads: s.threads}
	}
	return s
}

func (internals) World(s Strategy) (collective.World, error) { return s.join() }

func (internals) In(s Strategy, world collective.World) Strategy {
	s.world = world
	return s
}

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
