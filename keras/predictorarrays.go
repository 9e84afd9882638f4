package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	defaultChunk  = 64
	defaultMemory = 1 << 30
)

// PredictorOptions are the options of [NewPredictor] and [NewArrayPredictor].
type PredictorOptions struct {
	// Threads is the most threads that work on one call, the caller's among them. Calls is the most calls
	// that compute at a time; further ones wait. All calls share the helping threads, so at most
	// Calls + Threads - 1 are busy. Both are GOMAXPROCS by default.
	Threads, Calls int
	// Chunk is the most rows that are computed at once: a power of two, by default 64.
	Chunk int
	// MemoryBytes is the most memory for the intermediate values of a call, and again for its answers: by
	// default 1 GiB. Chunks shrink to fit. What still does not is an error, before the memory is taken.
	MemoryBytes int64

	_ [0]func()
}

// Port describes an input or an output of an [ArrayPredictor].
type Port struct {
	Name  string
	DType DType
	// Shape starts with the batch axis, and has [None] for a dimension that may vary.
	Shape []int

	_ struct{}
}

// ArrayPredictor is a [Predictor] for batches of arrays, for a program that learns only when it runs
// what the model takes.
type ArrayPredictor struct {
	frozen          *function.Frozen
	inputs, outputs []Port
	targets         []Target
	independent     bool
	chunk           int
	memory          int64
	turns           chan struct{} // holds a token for each call that computes
	stages          sync.Pool     // of *stage
}

// NewArrayPredictor returns a predictor with a copy of the model's weights and vocabularies as they are now.
// It refuses a stateful model, whose answers depend on earlier calls.
func NewArrayPredictor(m *Model, o PredictorOptions) (*ArrayPredictor, error) {
	switch {
	case !m.made():
		return nil, errNotMade
	case o.Threads < 0 || o.Calls < 0:
		return nil, fmt.Errorf("a predictor's Threads and Calls must be 0 or more, not %d and %d", o.Threads, o.Calls)
	case o.MemoryBytes < 0:
		return nil, fmt.Errorf("a predictor's MemoryBytes must be 0 or more, not %d", o.MemoryBytes)
	case o.Chunk < 0 || o.Chunk&(o.Chunk-1) != 0:
		return nil, fmt.Errorf("a predictor's Chunk must be a power of two, not %d", o.Chunk)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.mutex.expectUserCode()
	if err := cmp.Or(internals.CheckIntact(m), m.checkAdapted()); err != nil {
		return nil, err
	}
	p := &ArrayPredictor{chunk: cmp.Or(o.Chunk, defaultChunk), turns: make(chan struct{}, cmp.Or(o.Calls, runtime.GOMAXPROCS(0)))}
	p.memory = min(cmp.Or(o.MemoryBytes, defaultMemory), prim.MostMemory())
	var parameters []function.Input
	for i, in := range m.inputs {
		p.inputs = append(p.inputs, newPort(in.name, in.tensor))
		p.inputs[i].Shape[0] = None
		parameters = append(parameters, function.Input{Name: fmt.Sprintf("input %q", in.name), Type: prim.Type{DType: p.inputs[i].DType, Shape: p.inputs[i].Shape}})
	}
	f, err := function.Trace(parameters, false, func(c *Call, inputs []Tensor) ([]Tensor, error) {
		outputs := m.forward(c, inputs)
		for i, out := range outputs {
			p.outputs, p.targets = append(p.outputs, newPort(m.outputs[i].name, out)), append(p.targets, m.target(i))
		}
		return outputs, nil
	})
	if err != nil {
		return nil, err
	}
	if p.frozen, err = f.Freeze(function.NewCPU(o.Threads), m.seed, cap(p.turns), p.memory); err != nil {
		return nil, fmt.Errorf("a predictor never changes, but %w; use Model.Predict for a stateful model, or make the state an input and an output", err)
	}
	p.independent = p.frozen.RowsIndependent()
	p.stages.New = func() any { return newStage(len(parameters)) }
	return p, nil
}

func newPort(name string, t Tensor) Port {
	shape := t.Shape()
	for axis, n := range shape {
		shape[axis] = max(n, None)
	}
	return Port{Name: name, DType: t.DType(), Shape: shape}
}

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].Shape = slices.Clone(ports[i].Shape)
	}
	return ports
}

// Inputs describes the model's inputs, in the order in which Predict takes them.
func (p *ArrayPredictor) Inputs() []Port {
	if p == nil {
		return nil
	}
	return clonePorts(p.inputs)
}

// Outputs describes the model's outputs, in the order in which Predict returns them.
func (p *ArrayPredictor) Outputs() []Port {
	if p == nil {
		return nil
	}
	return clonePorts(p.outputs)
}

// RowsIndependent reports whether the answer for a row is sure not to depend on the other rows of its batch.
// If not, as when a layer averages over the batch or pads text to the longest row, each batch is computed whole.
func (p *ArrayPredictor) RowsIndependent() bool { return p != nil && p.independent }

// Predict returns an array for each output, given one for each input. The first axis counts the rows. Numbers
// are converted to the input's type, and a last axis of length 1 may be missing or extra. What does not
// suit the model is an [*InputError].
func (p *ArrayPredictor) Predict(ctx context.Context, inputs ...*Array) (_ []*Array, err error) {
	defer guard.Recover(&err)
	if p == nil || p.frozen == nil {
		return nil, errNoPredictor
	}
	rows, err := p.countRows(inputs)
	if err != nil {
		return nil, err
	}
	s := p.stages.Get().(*stage)
	defer p.stages.Put(s)
	results := make([]*Array, len(p.outputs))
	fill := func(start, count int) error {
		for i, in := range inputs {
			if err := s.takeRows(i, &p.inputs[i], (*prim.Array)(in), start, count); err != nil {
				return err
			}
		}
		return nil
	}
	err = p.run(ctx, s, rows, fill, func(start, count int, outputs []*prim.Array) error {
		for i, out := range outputs {
			if count == rows {
				results[i] = (*Array)(out.Clone())
				continue
			}
			if err := p.checkRows(i, out, count); err != nil {
				return err
			}
			if start == 0 {
				results[i] = (*Array)(prim.NewArray(out.DType(), out.Shape().With(0, rows)))
			}
			copyElements((*prim.Array)(results[i]), start*(out.Size()/count), out, 0, out.Size())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (p *ArrayPredictor) countRows(inputs []*Array) (rows int, err error) {
	if len(inputs) > len(p.inputs) {
		return 0, &InputError{Row: AnyRow, Reason: fmt.Sprintf("the model takes %d arrays, but got %d", len(p.inputs), len(inputs))}
	}
	for i, port := range p.inputs {
		if i >= len(inputs) || inputs[i] == nil {
			return 0, port.refuse(AnyRow, "is missing")
		}
		switch shape := (*prim.Array)(inputs[i]).Shape(); {
		case len(shape) == 0 || shape[0] == 0:
			return 0, port.refuse(AnyRow, "has no rows")
		case i > 0 && shape[0] != rows:
			return 0, port.refuse(AnyRow, "has %d rows, but %q has %d", shape[0], p.inputs[0].Name, rows)
		default:
			rows = shape[0]
		}
	}
	return rows, nil
}

func (p *ArrayPredictor) checkRows(i int, out *prim.Array, rows int) error {
	if shape := out.Shape(); len(shape) == 0 || shape[0] != rows {
		return fmt.Errorf("output %q has shape %v for %d rows, so it has no answer for each", p.outputs[i].Name, shape, rows)
	}
	return nil
}

// checkAnswers refuses a call whose answers, so many times those of its first chunk, would be too large.
func (p *ArrayPredictor) checkAnswers(first []*prim.Array, chunks float64) error {
	var bytes float64
	for _, out := range first {
		bytes += chunks * out.Type().Footprint()
	}
	if bytes <= float64(p.memory) {
		return nil
	}
	return &InputError{Row: AnyRow, Reason: fmt.Sprintf("the answer is too large: %v; predict fewer rows at a time", &prim.MemoryError{Needed: bytes, Allowed: float64(p.memory)})}
}

// run computes rows chunk by chunk. fill puts a chunk's inputs on the stage, and keep gets its outputs.
func (p *ArrayPredictor) run(ctx context.Context, s *stage, rows int, fill func(start, count int) error, keep func(start, count int, outputs []*prim.Array) error) error {
	if ctx == nil {
		return errors.New("a predictor was called with a nil context")
	}
	select {
	case p.turns <- struct{}{}:
	default:
		select {
		case p.turns <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-p.turns }()
	for start, count, chunk := 0, rows, p.chunk; start < rows; start += count {
		if p.independent {
			count = min(chunk, 1<<(bits.Len(uint(rows-start))-1))
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := fill(start, count); err != nil {
			return err
		}
		ran := false
		err := p.frozen.Run(s.feeds, func(outputs []*prim.Array) error {
			if ran = true; start == 0 {
				if err := p.checkAnswers(outputs, float64(rows)/float64(count)); err != nil {
					return err
				}
			}
			return keep(start, count, outputs)
		})
		switch _, tooLarge := errors.AsType[*prim.MemoryError](err); {
		case err != nil && ran:
			return err
		case tooLarge && p.independent && count > 1:
			chunk, count = count/2, 0
		case err != nil:
			return p.explain(err, s.feeds, start)
		}
	}
	return nil
}
