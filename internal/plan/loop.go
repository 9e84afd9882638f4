package plan

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// loop runs a body's program once a turn. The carries are that program's states.
type loop struct {
	*graph.Loop
	body    *Program
	carries []State
	in, out []*prim.Array
	stacks  []stack
	runs    uint64
}

// stack collects a value of every turn.
type stack struct {
	source, whole *prim.Array
	element       *prim.Array // a view of whole
	history       bool        // taken before the turn
}

func newLoop(w *parallel.Workspace, op *graph.Loop, in, out []*prim.Array) (_ cpu.Kernel, body *Program, err error) {
	needed := make([]bool, len(out))
	for i, result := range out {
		needed[i] = result != nil
	}
	_, wanted := loopNeeds(op, needed)
	l := &loop{Loop: op, in: in, out: out}
	for i, first := range in[:op.Carries] {
		if !wanted[i] {
			continue
		}
		w.Spend(first.Type().Footprint())
		carry := prim.NewArray(first.DType(), first.Shape())
		l.carries = append(l.carries, State{Input: i, Output: i, Array: carry})
		if history := out[op.Carries+i]; history != nil {
			l.stacks = append(l.stacks, stack{carry, history, prim.Header(carry.Type()), true})
		}
	}
	// What the body makes of captured values alone, such as a packed kernel, lasts for all turns.
	states := slices.Clone(l.carries)
	for i := op.Carries + op.Sequences; i < len(in); i++ {
		states = append(states, State{Input: i, Output: ReadOnly, Version: func() uint64 { return l.runs }})
	}
	if l.body, err = compile(op.Body, wanted, states, w); err != nil {
		return nil, nil, err
	}
	for i := op.Carries; i < len(wanted); i++ {
		if wanted[i] {
			emitted := l.body.Output(i)
			l.stacks = append(l.stacks, stack{emitted, out[op.Carries+i], prim.Header(emitted.Type()), false})
		}
	}
	return l.run, l.body, nil
}

func (l *loop) run() error {
	l.runs++
	for _, carry := range l.carries {
		carry.Array.CopyFrom(l.in[carry.Input])
	}
	firstCaptured := l.Carries + l.Sequences
	for i := firstCaptured; i < len(l.in); i++ {
		l.body.Feed(i, l.in[i])
	}
	for turn := range l.Length {
		at := l.Turn(turn)
		for i := l.Carries; i < firstCaptured; i++ {
			if sequence := l.in[i]; sequence != nil {
				l.body.feedFrom(i, sequence, at*(sequence.Size()/l.Length))
			}
		}
		l.collect(at, true)
		if err := l.body.RunAll(); err != nil {
			return err
		}
		l.collect(at, false)
	}
	for _, carry := range l.carries {
		if last := l.out[carry.Input]; last != nil {
			last.CopyFrom(carry.Array)
		}
	}
	return nil
}

func (l *loop) collect(at int, histories bool) {
	for _, s := range l.stacks {
		if s.history == histories {
			s.element.Point(s.whole, at*s.source.Size())
			s.element.CopyFrom(s.source)
		}
	}
}
