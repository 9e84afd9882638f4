package distribute

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/replica"
)

// team is a distributedoor.Team.
type team struct {
	strategy Strategy
	world    collective.World // nil unless there are other workers
	gpus     []function.Device
	cpus     int
	threads  int
}

func (s Strategy) team() (t team, err error) {
	t = team{strategy: s, threads: s.threads}
	if err := s.checkSettings(); err != nil {
		return t, err
	}
	world, err := s.join()
	if err != nil {
		return t, err
	}
	if world != nil && world.Size() > 1 {
		t.world, t.threads = world, cmp.Or(s.threads, world.Cores())
	}
	names := s.names()
	if len(names) == 0 {
		if names, err = s.defaultNames(); err != nil {
			return t, err
		}
		if t.world != nil {
			if names, err = ownShare(names, world); err != nil {
				return t, err
			}
		}
	}
	if t.gpus, err = s.open(names); len(t.gpus) == 0 {
		t.cpus = len(names)
	}
	return t, err
}

// ownShare deals a machine's GPUs out to its workers.
func ownShare(names []string, world collective.World) ([]string, error) {
	index, count := world.Neighbours()
	switch kind, _, _ := parseDevice(names[0]); {
	case kind == "cpu":
		return names, nil
	case len(names)%count != 0:
		return nil, fmt.Errorf("%d GPUs cannot be dealt evenly to the %d workers on this machine; name each worker's devices", len(names), count)
	}
	each := len(names) / count
	return names[index*each:][:each], nil
}

func (t team) String() string {
	if t.cpus > 0 {
		return fmt.Sprintf("%d on the processor", t.cpus)
	}
	return fmt.Sprintf("%d on GPUs, in %s, over %s", len(t.gpus), cmp.Or(t.strategy.precision, Float32), cmp.Or(t.strategy.protocol, NCCL))
}

func (t team) Device(alone bool) (function.Device, error) {
	devices, world := t.gpus, t.world
	if alone {
		world = nil
	}
	threads := t.threads
	if t.cpus > 1 {
		// All get as many, so that they round alike.
		threads = max(1, cmp.Or(threads, runtime.GOMAXPROCS(0))/t.cpus)
	}
	for range t.cpus {
		devices = append(devices, function.NewCPU(threads))
	}
	switch {
	case len(devices) == 1 && world == nil:
		return devices[0], nil
	case t.cpus > 0 || t.strategy.protocol == MPI:
		return replica.New(devices, world), nil
	}
	linked, err := cuda.Link(devices, world)
	if err != nil {
		return nil, err
	}
	return replica.NewLinked(linked, world), nil
}
