package graph

import (
	"fmt"

	"github.com/argali-ml/argali/internal/prim"
)

const (
	maxRank     = 32
	maxElements = 1 << 32
	// elementsPerOperation is the size of constant that costs as much to make as a node.
	elementsPerOperation = 1024
)

// Budget bounds what the traces of a model from a file may ask for. A nil Budget allows anything.
type Budget struct {
	// Operations is the most work, of which a node is one unit. Weights is the most elements of all
	// weights, and States of all transient variables.
	Operations, Weights, States int64
	// Err is the first excess. It fails all that follows.
	Err error

	operations, weights, states int64
}

func (b *Budget) check(within bool, format string, args ...any) error {
	if !within && b.Err == nil {
		b.Err = fmt.Errorf(format, args...)
	}
	return b.Err
}

// Work spends some operations.
func (b *Budget) Work(operations int) error {
	if b == nil {
		return nil
	}
	if b.operations += int64(operations); b.operations <= b.Operations {
		return b.Err
	}
	return b.check(false, "tracing the model takes more than the %d operations that a config of its size is allowed", b.Operations)
}

// Declare spends the elements of a variable.
func (b *Budget) Declare(name string, shape prim.Shape, transient bool) error {
	if b == nil {
		return nil
	}
	if transient {
		b.states += int64(shape.Size())
		return b.check(b.states <= b.States, "with %q of shape %v, the layers' states have more than %d elements", name, shape, b.States)
	}
	b.weights += int64(shape.Size())
	return b.check(b.weights <= b.Weights, "with %q of shape %v, the weights are larger than the file that should hold them", name, shape)
}

// Admit refuses a shape that no real model has.
func (b *Budget) Admit(shape prim.Shape) error {
	if b == nil {
		return nil
	}
	size := 1.0
	for _, n := range shape {
		size *= float64(max(n, 1))
	}
	switch {
	case len(shape) > maxRank:
		return b.check(false, "a tensor has %d axes, but at most %d are allowed", len(shape), maxRank)
	case size > maxElements:
		return b.check(false, "a tensor of shape %v has more than %d elements", shape, int64(maxElements))
	}
	return b.Err
}

// spendOn pays for a node, and for the constants that enter the trace through it.
func (b *Budget) spendOn(inputs []*Node, shape prim.Shape) error {
	if b == nil {
		return nil
	}
	operations := 1 + len(inputs)/4
	for _, in := range inputs {
		for in.trace == nil && len(in.Inputs) == 1 {
			in, operations = in.Inputs[0], operations+1
		}
		if _, isConstant := in.Op.(prim.Constant); isConstant {
			operations += 1 + in.Type.Shape.Size()/elementsPerOperation
		}
	}
	if err := b.Admit(shape); err != nil {
		return err
	}
	return b.Work(operations)
}
