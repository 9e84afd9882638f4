//go:build gpu

package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda/nccl"
	"github.com/argali-ml/argali/internal/function"
)

// clique is this process's share of the ranks of a communicator.
type clique struct {
	id      nccl.ID
	world   collective.World // nil if there are no other workers
	members []*member
	turns   *turns
	// failure is why no more can be summed.
	failure atomic.Pointer[error]
}

// member is a GPU in a clique. Its communicator is for the GPU's thread, and nil once aborted.
type member struct {
	*clique
	gpu          *gpu
	communicator *nccl.Communicator
}

// cliques are kept for good, since making one takes seconds and memory on each GPU.
var cliques struct {
	sync.Mutex
	all   []*clique
	turns map[collective.World]*turns
}

// Link returns the GPUs as devices whose programs sum their buckets through NCCL, with each other and with
// those of the other workers. world is nil where there are none.
func Link(devices []function.Device, world collective.World) ([]function.Device, error) {
	gpus := make([]*gpu, len(devices))
	for i, d := range devices {
		gpus[i] = d.(device).gpu
	}
	c, err := cliqueOf(gpus, world)
	if err != nil {
		return nil, err
	}
	crew, linked := &crew{turns: c.turns, size: len(gpus)}, make([]function.Device, len(gpus))
	for i, d := range devices {
		own := d.(device)
		own.member, own.crew = c.members[i], crew
		linked[i] = own
	}
	return linked, nil
}

func cliqueOf(gpus []*gpu, world collective.World) (*clique, error) {
	cliques.Lock()
	var known *clique
	for _, c := range cliques.all {
		if c.world == world && c.failure.Load() == nil && slices.EqualFunc(c.members, gpus, func(m *member, g *gpu) bool { return m.gpu == g }) {
			known = c
		}
	}
	if cliques.turns == nil {
		cliques.turns = map[collective.World]*turns{}
	}
	if cliques.turns[world] == nil {
		cliques.turns[world] = newTurns()
	}
	c := &clique{world: world, turns: cliques.turns[world]}
	cliques.Unlock()

	if shared, err := c.allKnow(known); shared || err != nil {
		return known, err
	}
	// Making a communicator is a collective too.
	maker := &crew{turns: c.turns, size: 1}
	maker.enter()
	defer maker.leave()
	if err := c.connect(gpus); err != nil {
		return nil, err
	}
	cliques.Lock()
	defer cliques.Unlock()
	cliques.all = append(cliques.all, c)
	return c, nil
}

// gather returns what each worker has brought, or the first one's error.
func (c *clique) gather(own []byte, failure error) ([][]byte, error) {
	if c.world == nil {
		return [][]byte{own}, failure
	}
	const well, failed = "+", "-"
	message := append([]byte(well), own...)
	if failure != nil {
		message = []byte(failed + failure.Error())
	}
	all, err := c.world.AllGather(message)
	for rank, message := range all {
		if all[rank] = message[1:]; bytes.HasPrefix(message, []byte(failed)) {
			return nil, fmt.Errorf("worker %d: %s", rank, all[rank])
		}
	}
	return all, err
}

// allKnow reports whether every worker has NCCL, and the same clique from an earlier call.
func (c *clique) allKnow(known *clique) (bool, error) {
	var id []byte
	if known != nil {
		id = known.id[:]
	}
	ids, err := c.gather(id, nccl.Load())
	return err == nil && known != nil && !slices.ContainsFunc(ids, func(other []byte) bool { return !bytes.Equal(other, id) }), err
}

func (c *clique) connect(gpus []*gpu) (err error) {
	worker, workers := 0, 1
	if c.world != nil {
		worker, workers = c.world.Rank(), c.world.Size()
	}
	if worker == 0 {
		err = gpus[0].Do(func() (err error) {
			c.id, err = nccl.NewID()
			return err
		})
	}
	ids, err := c.gather(c.id[:], err)
	if err != nil {
		return err
	}
	c.id = nccl.ID(ids[0])
	var joining sync.WaitGroup
	for i, g := range gpus {
		m := &member{clique: c, gpu: g}
		c.members = append(c.members, m)
		joining.Go(func() {
			_ = g.Do(func() (err error) { // the clique keeps the error
				if m.communicator, err = nccl.Join(c.id, worker*len(gpus)+i, workers*len(gpus)); err != nil {
					return m.fail(err)
				}
				g.members = append(g.members, m)
				return nil
			})
		})
	}
	joining.Wait()
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// fail breaks up the clique, whose other members would wait for this one for ever, and returns the first cause.
// They abort their communicators when they next wait.
func (m *member) fail(cause error) error {
	cause = fmt.Errorf("gpu:%d: %w", m.gpu.index, cause)
	if m.failure.CompareAndSwap(nil, &cause) && m.world != nil {
		m.world.Abort(cause)
	}
	err := *m.failure.Load()
	if m.communicator != nil {
		err, m.communicator = errors.Join(err, m.communicator.Abort()), nil
		m.gpu.members = slices.DeleteFunc(m.gpu.members, func(other *member) bool { return other == m })
	}
	return err
}

// check returns why the member's sums will not end.
func (m *member) check() error {
	if failure := m.failure.Load(); failure != nil {
		return m.fail(*failure)
	}
	if err := m.communicator.Err(); err != nil {
		return m.fail(fmt.Errorf("%w; the weights may be damaged, so go on from a checkpoint", err))
	}
	return nil
}

// turns lets one crew at a time queue a step. NCCL hangs unless all GPUs get the same collectives in the same order.
type turns struct {
	mutex   sync.Mutex
	changed sync.Cond
	holder  *crew
	left    int // of its devices
}

func newTurns() *turns {
	t := &turns{}
	t.changed.L = &t.mutex
	return t
}

// crew is the devices of one call of Link. Each of them enters and leaves once a step.
type crew struct {
	*turns
	size int
}

func (c *crew) enter() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.holder != nil && c.holder != c {
		c.changed.Wait()
	}
	c.holder = c
}

func (c *crew) leave() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.left++; c.left == c.size {
		c.holder, c.left = nil, 0
		c.changed.Broadcast()
	}
}
