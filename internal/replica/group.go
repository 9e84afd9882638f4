// Package replica makes several devices, in one process or in many, look like one. Each computes its rows
// of a batch on its own copies of the variables, and all end a step with the same values.
package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// Group is the devices of this process, which are of one kind. It serves one goroutine at a time.
type Group struct {
	devices []function.Device
	world   collective.World // nil if there are no other workers
	// linked is set if the devices sum their buckets themselves.
	linked  bool
	mirrors map[*residence.Ledger]*mirror
}

var _ function.Resident = (*Group)(nil)

// New returns a group that sums in the host's memory. Each worker of the world, which may be nil, has as many devices.
func New(devices []function.Device, world collective.World) *Group {
	return &Group{devices: devices, world: world, mirrors: map[*residence.Ledger]*mirror{}}
}

// NewLinked is New for devices whose programs are each a [function.Queue] that sums its buckets itself.
func NewLinked(devices []function.Device, world collective.World) *Group {
	g := New(devices, world)
	g.linked = true
	return g
}

// First returns the device that holds the variables themselves.
func (g *Group) First() function.Device { return g.devices[0] }

// WithFirst returns the group with a stand-in for its first device.
func (g *Group) WithFirst(device function.Device) *Group {
	other := *g
	other.devices = slices.Concat([]function.Device{device}, g.devices[1:])
	return &other
}

// Fuses holds where it does for the devices.
func (g *Group) Fuses(op prim.Fused) bool { return g.First().Fuses(op) }

// KeepsVariables makes the group a [function.Resident].
func (*Group) KeepsVariables() {}

// Compile plans a program for each device. The first input of the graph that is no state gives the rows.
func (g *Group) Compile(whole *graph.Graph, states []plan.State) (function.Program, error) {
	p, err := g.compile(whole, states)
	if err != nil {
		if g.world != nil {
			// This worker alone may be short of memory, and the others are in the step by now.
			g.world.Abort(err)
		}
		return nil, errors.Join(err, p.Close())
	}
	if g.linked {
		return queue{p}, nil
	}
	return p, nil
}

func (g *Group) compile(whole *graph.Graph, states []plan.State) (*program, error) {
	p := &program{inputs: len(whole.Inputs), exchange: newExchange(len(g.devices), g.world)}
	_, p.resident = g.First().(function.Resident)
	var fed []int
	rows := 0
	for i, in := range whole.Inputs {
		if !slices.ContainsFunc(states, func(s plan.State) bool { return s.Input == i }) {
			if shape := whole.Type(in).Shape; fed == nil && len(shape) > 0 {
				rows = shape[0]
			}
			fed = append(fed, i)
		}
	}
	partition, err := whole.Partition(rows, fed)
	if err != nil {
		return p, err
	}
	p.rowed = partition.Rowed
	for _, state := range states {
		if state.Ledger != nil {
			p.variables = append(p.variables, variable{g.mirrorOf(state, p.resident), state.Output != plan.ReadOnly})
		}
	}
	for i, device := range g.devices {
		r := &replica{link: link{exchange: p.exchange, place: i}, ended: &p.running}
		share := g.shareOf(i, rows, &r.link)
		own, err := partition.For(share)
		if err != nil {
			return p, err
		}
		if r.Program, err = device.Compile(own, g.statesOf(i, states)); err != nil {
			return p, err
		}
		for _, in := range own.Inputs[p.inputs:] {
			r.rows = append(r.rows, prim.Header(own.Type(in)))
		}
		r.first, r.run = share.First, r.do
		p.replicas = append(p.replicas, r)
		if _, queues := r.Program.(function.Queue); g.linked && !queues {
			return p, fmt.Errorf("the programs of %T cannot sum their buckets", device)
		}
	}
	return p, nil
}

// shareOf gives the first replicas a row more where the rows do not divide evenly. One that gets none is
// planned for the first row, and adds nothing.
func (g *Group) shareOf(device, rows int, l plan.Link) graph.Share {
	index, count := device, len(g.devices)
	if g.world != nil {
		index, count = g.world.Rank()*count+device, g.world.Size()*count
	}
	if g.linked {
		l = noLink{}
	}
	if index >= rows {
		return graph.Share{Count: 1, Sum: plan.Sum{Link: l, Idle: true}}
	}
	start := func(index int) int { return index*(rows/count) + min(index, rows%count) }
	return graph.Share{First: start(index), Count: start(index+1) - start(index), Sum: plan.Sum{Link: l}}
}
