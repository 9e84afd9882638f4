package replica

import (
	"errors"
	"slices"
	"sync"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// program runs those of the replicas side by side.
type program struct {
	replicas  []*replica
	exchange  *exchange
	variables []variable
	resident  bool
	// The replicas' rows of the rowed inputs follow the inputs of the whole graph.
	inputs int
	rowed  []int

	running sync.WaitGroup
}

var _ function.Bookkeeper = (*program)(nil)

type variable struct {
	*mirror
	written bool
}

// replica is one device's program.
type replica struct {
	function.Program
	link  link
	first int           // of its rows
	rows  []*prim.Array // views of the rowed inputs

	// run is do, kept so that starting a goroutine allocates nothing.
	run    func()
	action func(function.Program) error
	err    error
	ended  *sync.WaitGroup
}

func (r *replica) do() {
	defer r.ended.Done()
	r.link.sent = 0
	if r.err = r.attempt(); r.err != nil {
		r.link.fail()
	}
}

func (r *replica) attempt() (err error) {
	defer guard.Recover(&err)
	return r.action(r.Program)
}

// Feed takes a whole batch.
func (p *program) Feed(input int, a *prim.Array) {
	at := slices.Index(p.rowed, input)
	for _, r := range p.replicas {
		if r.Feed(input, a); at >= 0 {
			r.rows[at].Point(a, r.first*a.Shape()[1:].Size())
			r.Feed(p.inputs+at, r.rows[at])
		}
	}
}

// RunAll runs a step. If it fails on any replica of any worker, it does on all, and no state has changed.
func (p *program) RunAll() error { return p.step(function.Program.RunAll) }

func (p *program) step(action func(function.Program) error) error {
	for _, v := range p.variables {
		if err := v.refresh(p.resident); err != nil {
			if world := p.exchange.world; world != nil {
				// The others are in the step by now, and would take this worker's next exchange for a bucket.
				world.Abort(err)
			}
			return err
		}
	}
	p.exchange.begin()
	err := p.onAll(action)
	if broken := p.exchange.end(); broken != nil {
		err = broken
	}
	for _, v := range p.variables {
		if v.written && err == nil {
			v.wrote()
		} else if v.written {
			v.filled = false // a replica may have broken down while it stored
		}
	}
	return err
}

// onAll returns the first error that is not the echo of another.
func (p *program) onAll(action func(function.Program) error) (err error) {
	p.running.Add(len(p.replicas))
	for _, r := range p.replicas {
		r.action = action
	}
	for _, r := range p.replicas[1:] {
		go r.run()
	}
	p.replicas[0].run()
	p.running.Wait()
	for _, r := range p.replicas {
		if r.err != nil && (err == nil || errors.Is(err, collective.ErrElsewhere)) {
			err = r.err
		}
	}
	return err
}

// Output returns a result for the whole batch.
func (p *program) Output(i int) *prim.Array { return p.replicas[0].Output(i) }

func (p *program) ArenaBytes() int {
	bytes := p.exchange.bytes()
	for _, r := range p.replicas {
		bytes += r.ArenaBytes()
	}
	return bytes
}

func (p *program) Close() (err error) {
	for _, r := range p.replicas {
		err = errors.Join(err, r.Close())
	}
	return err
}

// NotesWrites makes the program a [function.Bookkeeper].
func (*program) NotesWrites() {}

// queue is the program of linked devices.
type queue struct{ *program }

func (q queue) Start() error {
	return q.step(func(p function.Program) error { return p.(function.Queue).Start() })
}

func (q queue) Wait() error {
	return q.onAll(func(p function.Program) error { return p.(function.Queue).Wait() })
}
