package session

import (
	"errors"
	"slices"
	"sync"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// program runs stage after stage. The pieces of one stage are on different devices, and run at the same time.
type program struct {
	task    *task
	stages  [][]*piece
	fed     []*prim.Array
	outputs []source
	// copied holds the states whose new values no piece stores, with Output counting the program's own.
	copied []plan.State
}

// piece is what one device computes in one stage. Values pass between pieces through the host's memory.
type piece struct {
	function.Program
	device *device
	stage  int

	inputs, outputs   G.Nodes
	inputOf, outputOf map[*G.Node]int
	links             []link
	states            []plan.State
	charged           int // against its GPU's limit
}

// source is an output of a piece or, if that is nil, an input of the program.
type source struct {
	piece  *piece
	output int
}

type link struct {
	input int
	from  source
}

func (p *program) value(s source) *prim.Array {
	if s.piece == nil {
		return p.fed[s.output]
	}
	return s.piece.Output(s.output)
}

func (p *program) Feed(input int, a *prim.Array) { p.fed[input] = a }

func (p *program) Output(i int) *prim.Array { return p.value(p.outputs[i]) }

func (p *program) RunAll() error {
	for _, stage := range p.stages {
		errs := make([]error, len(stage))
		var others sync.WaitGroup
		for i := 1; i < len(stage); i++ {
			others.Go(func() { errs[i] = p.run(stage[i]) })
		}
		errs[0] = p.run(stage[0])
		others.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	for _, state := range p.copied {
		state.Array.CopyFrom(p.Output(state.Output))
		state.Ledger.HostWrote()
	}
	return nil
}

func (p *program) run(piece *piece) (err error) {
	defer guard.Recover(&err)
	for _, l := range piece.links {
		piece.Feed(l.input, p.value(l.from))
	}
	if _, keepsLedgers := piece.device.backEnd.(function.Resident); keepsLedgers {
		return piece.RunAll()
	}
	for _, state := range piece.states {
		if state.Ledger != nil {
			if err := state.Ledger.Fetch(state.Array); err != nil {
				return err
			}
		}
	}
	// The function notes the writes, since no device is ahead of the host after the fetch.
	return piece.RunAll()
}

func (p *program) ArenaBytes() (bytes int) {
	for _, piece := range slices.Concat(p.stages...) {
		bytes += piece.ArenaBytes()
	}
	return bytes
}

func (p *program) Close() (err error) {
	for _, piece := range slices.Concat(p.stages...) {
		if piece.Program != nil {
			err = errors.Join(err, piece.Close())
			piece.device.used -= piece.charged
		}
	}
	p.stages = nil
	delete(p.task.programs, p)
	return err
}
