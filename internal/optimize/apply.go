package optimize

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/ops"
)

// step holds the scalars of one step, which all weights share.
type step struct {
	*State
	c       *engine.Call
	rate    engine.Tensor
	updates engine.Tensor // int32: how many came before
	due     engine.Tensor // whether this step updates the weights; zero without accumulation
}

// move is a weight with its gradient.
type move struct {
	*kept
	weight   *engine.Variable
	gradient engine.Tensor
}

// Apply traces one step. A weight whose gradient is the zero Tensor is left alone.
func (s *State) Apply(c *engine.Call, vars []*engine.Variable, gradients []engine.Tensor) (err error) {
	defer func() { err = s.describe(err) }()
	defer guard.Recover(&err)
	moves, err := s.pair(vars, gradients)
	if err != nil {
		return err
	}
	trace := internals.Trace(c)
	defer func(outer string) { trace.Scope = outer }(trace.Scope)
	trace.Scope = graph.OptimizerScope
	batches := c.Read(s.batches)
	t := &step{State: s, c: c, rate: s.readRate(c), updates: batches}
	if err := t.rate.Err(); err != nil {
		return err
	}
	if n := s.options.GradientAccumulationSteps; n > 0 {
		t.updates, t.due = ops.FloorDivide(batches, n), endsPeriod(batches, n)
		t.accumulate(moves)
	}
	s.options.clip(moves)

	shared := map[string]engine.Tensor{}
	for name, v := range s.shared {
		shared[name] = c.Read(v)
	}
	for _, m := range moves {
		if err := t.update(m, shared); err != nil {
			return fmt.Errorf("updating %s: %w", m.weight.Path(), err)
		}
	}
	c.Assign(s.batches, ops.Add(batches, 1))
	return nil
}

func (s *State) pair(vars []*engine.Variable, gradients []engine.Tensor) ([]move, error) {
	if len(vars) != len(gradients) {
		return nil, fmt.Errorf("got %d gradients for %d weights", len(gradients), len(vars))
	}
	var moves []move
	seen := map[*engine.Variable]bool{}
	for i, v := range vars {
		k, err := s.keptFor(v)
		if err != nil {
			return nil, err
		}
		if seen[v] {
			return nil, fmt.Errorf("%s is listed twice", v.Path())
		}
		if seen[v] = true; gradients[i].IsZero() {
			continue
		}
		if err := fits(gradients[i], v); err != nil {
			return nil, fmt.Errorf("the gradient of %s: %w", v.Path(), err)
		}
		moves = append(moves, move{k, v, gradients[i]})
	}
	if len(moves) == 0 && len(vars) > 0 {
		return nil, errors.New("none of the weights has a gradient")
	}
	return moves, nil
}

// fits refuses a tensor that lacks the type of v, before broadcasting can hide that.
func fits(t engine.Tensor, v *engine.Variable) error {
	if _, err := internals.Node(t); err != nil {
		return err
	}
	if typ := internals.Type(t); typ.DType != v.DType() || !typ.Shape.Fits(v.Shape()) {
		return fmt.Errorf("got %v where %v of shape %v is needed", t, v.DType(), v.Shape())
	}
	return nil
}

// endsPeriod returns whether the one that follows count others is the last of every n.
func endsPeriod(count engine.Tensor, n int) engine.Tensor { return ops.Equal(ops.Mod(count, n), n-1) }

// accumulate adds up the gradients, and replaces each by the mean that is applied when one is due.
func (t *step) accumulate(moves []move) {
	for i, m := range moves {
		sum := ops.Add(m.gradient, t.c.Read(m.accumulator))
		t.c.Assign(m.accumulator, ops.Where(t.due, 0.0, sum))
		moves[i].gradient = ops.Divide(sum, t.options.GradientAccumulationSteps)
	}
}

func (p *options) clip(moves []move) {
	squares := func(m move) engine.Tensor { return ops.Sum(ops.Square(m.gradient)) }
	switch {
	case len(moves) == 0:
	case p.ClipValue > 0:
		for i, m := range moves {
			moves[i].gradient = ops.Clip(m.gradient, -p.ClipValue, p.ClipValue)
		}
	case p.ClipNorm > 0:
		for i, m := range moves {
			moves[i].gradient = ops.Divide(ops.Multiply(m.gradient, p.ClipNorm), ops.Maximum(ops.Sqrt(squares(m)), p.ClipNorm))
		}
	case p.GlobalClipNorm > 0:
		total := squares(moves[0])
		for _, m := range moves[1:] {
			total = ops.Add(total, squares(m))
		}
		norm := ops.Sqrt(total)
		// The difference makes an infinite norm show as NaN, instead of scaling everything to zero.
		scale := ops.Add(ops.Multiply(p.GlobalClipNorm, ops.Minimum(ops.Divide(1, norm), 1/p.GlobalClipNorm)), ops.Subtract(norm, norm))
		for i, m := range moves {
			moves[i].gradient = ops.Multiply(m.gradient, scale)
		}
	}
}

// update moves one weight. shared holds the shared slots as the step found them.
func (t *step) update(m move, shared map[string]engine.Tensor) error {
	old := t.c.Read(m.weight)
	before := map[string]engine.Tensor{}
	for _, slot := range m.slots {
		if before[slot.Name] = shared[slot.Name]; !slot.Shared {
			before[slot.Name] = t.c.Read(slot.variable)
		}
	}
	u := &engine.Update{
		Weight: m.weight, Value: old, Gradient: m.gradient, Slots: maps.Clone(before),
		LearningRate: t.rate, Step: ops.Cast(ops.Add(t.updates, 1), engine.Float32),
	}
	if decay := t.decayOf(m.weight); decay != 0 {
		u.Value = ops.Subtract(old, ops.Multiply(ops.Multiply(old, decay), t.rate))
	}
	value := t.rule.Update(u)
	if err := fits(value, m.weight); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(u.Slots)) {
		if !m.hasSlot(name) {
			return fmt.Errorf("the slot %q was set, but Slots does not describe it", name)
		}
	}
	for _, slot := range m.slots {
		if err := fits(u.Slots[slot.Name], slot.variable); err != nil {
			return fmt.Errorf("the slot %q: %w", slot.Name, err)
		}
		if !same(u.Slots[slot.Name], before[slot.Name]) {
			t.c.Assign(slot.variable, t.ifDue(u.Slots[slot.Name], before[slot.Name]))
		}
	}
	value = t.average(m, t.ifDue(value, old))
	if constraint := internals.Weight(m.weight).Constraint; constraint != nil {
		value = constraint.Constrain(value)
		if err := fits(value, m.weight); err != nil {
			return fmt.Errorf("its constraint: %w", err)
		}
	}
	t.c.Assign(m.weight, value)
	return nil
}

func same(a, b engine.Tensor) bool {
	x, _ := internals.Node(a)
	y, _ := internals.Node(b)
	return x == y
}

func (t *step) ifDue(updated, old engine.Tensor) engine.Tensor {
	if t.due.IsZero() {
		return updated
	}
	return ops.Where(t.due, updated, old)
}

// average folds a weight's new value into its moving average, and returns which of the two it becomes.
func (t *step) average(m move, value engine.Tensor) engine.Tensor {
	if m.average == nil {
		return value
	}
	momentum := ops.Where(ops.Equal(t.updates, 0), 0.0, *t.options.EMAMomentum)
	average := ops.Add(ops.Multiply(momentum, t.c.Read(m.average)), ops.Multiply(ops.Subtract(1, momentum), value))
	t.c.Assign(m.average, average)
	if n := t.options.EMAOverwriteFrequency; n > 0 {
		return ops.Where(endsPeriod(t.updates, n), average, value)
	}
	return value
}
