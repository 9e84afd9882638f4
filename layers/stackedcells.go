package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/wiring"
)

func init() { register(&StackedRNNCells{}) }

// StackedRNNCells is a [Cell] that passes each step through several cells in turn. Its states are
// theirs in one list, starting with those of the first cell.
type StackedRNNCells struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Cells []Cell `required:"true"`
	// ReverseStateOrder starts with the states of the last cell instead. Keras cannot open a file that sets it.
	ReverseStateOrder bool `omit:"zero"`

	stateCounts []int
}

// Build implements [engine.Builder].
func (l *StackedRNNCells) Build(b *engine.Build) error {
	shape, seen := b.Input().Shape(), map[string]int{}
	l.stateCounts = nil
	for i, cell := range l.Cells {
		if internals.IsNil(cell) {
			return fmt.Errorf("cell %d is nil", i)
		}
		class := wiring.SnakeCase(internals.Class(cell))
		key := "cells/" + class
		if seen[class]++; seen[class] > 1 {
			key = fmt.Sprintf("%s_%d", key, seen[class]-1)
		}
		b.AddLayer(key, cell)
		trial, x, states, err := buildCell(cell, shape)
		if err != nil {
			return err
		}
		output := trial.Apply(cell, x, engine.Named("states", states...)).Output(0)
		if output.Err() != nil {
			return output.Err()
		}
		shape, l.stateCounts = output.Shape(), append(l.stateCounts, len(states))
	}
	return nil
}

// InitialState implements [Cell].
func (l *StackedRNNCells) InitialState(c *engine.Call, batch int) engine.Tensors {
	groups := make([]engine.Tensors, len(l.Cells))
	for i, cell := range l.Cells {
		groups[i] = cell.InitialState(c, batch)
	}
	return l.join(groups)
}

// Call implements [engine.Layer].
func (l *StackedRNNCells) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	states, err := cellStates(c, l, x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	groups := l.split(states)
	for i, cell := range l.Cells {
		results := c.Apply(cell, x, engine.Named("states", groups[i]...)).Unpack()
		x, groups[i] = results[0], results[1:]
	}
	return engine.Tuple(x.WithoutMask(), engine.Tuple(l.join(groups)...))
}

// split returns the states of each cell.
func (l *StackedRNNCells) split(states engine.Tensors) []engine.Tensors {
	groups := make([]engine.Tensors, len(l.Cells))
	for i, n := range l.stateCounts {
		if l.ReverseStateOrder {
			states, groups[i] = states[:len(states)-n], states[len(states)-n:]
		} else {
			groups[i], states = states[:n], states[n:]
		}
	}
	return groups
}

// join undoes split, and may reorder groups.
func (l *StackedRNNCells) join(groups []engine.Tensors) engine.Tensors {
	if l.ReverseStateOrder {
		slices.Reverse(groups)
	}
	return slices.Concat(groups...)
}
