package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() { codec.RegisterType(decodeCell, nil) }

// Cell is a layer that computes one step of an [RNN].
//
// Its Build sees the input of one step. Its Call gets that input, finds the states with
// c.Named("states"), and returns an [engine.Tuple] of the output and the next states. Call is traced
// once for all steps: random numbers that it draws are the same in each, as recurrent dropout needs,
// and it cannot assign what it computes to variables.
type Cell interface {
	engine.Layer
	// InitialState returns the states before the first step, each with batch as its first dimension.
	// batch need not be known yet: hand it to ops, as in ops.Zeros(batch, units). The cell has been built.
	InitialState(c *engine.Call, batch int) engine.Tensors
}

// decodeCell finds cells among the layers, so that one registration serves. A list is a stack.
func decodeCell(d *codec.Decoder, v codec.Value) (Cell, error) {
	if v.Kind == codec.List {
		cells, err := codec.DecodeAs[[]Cell](d, v)
		return &StackedRNNCells{Cells: cells}, err
	}
	layer, err := codec.DecodeAs[engine.Layer](d, v)
	if err != nil || layer == nil {
		return nil, err
	}
	cell, ok := layer.(Cell)
	if !ok {
		return nil, fmt.Errorf("%s is not a cell, such as LSTMCell: it has no InitialState", internals.Class(layer))
	}
	return cell, nil
}

// cellStep is a cell that is ready to walk over one sequence.
type cellStep struct {
	// inputs are computed for all steps at once. Each step gets an element of each.
	inputs engine.Tensors
	// advance returns the output, then the next states.
	advance func(inputs, states engine.Tensors) engine.Tensor
	// fused is not nil if one kernel can take all steps.
	fused *fusedCell
}

// prepareCell readies a built cell for x, whose first axis is time. It goes by the very type, since
// one that embeds a built-in cell has a Call of its own.
func prepareCell(c *engine.Call, cell Cell, x engine.Tensor) cellStep {
	switch cell := cell.(type) {
	case *SimpleRNNCell:
		return cell.prepare(c, x)
	case *LSTMCell:
		return cell.prepare(c, x)
	case *GRUCell:
		return cell.prepare(c, x)
	case *convLSTMCell:
		return cell.prepare(c, x)
	}
	return cellStep{inputs: engine.Tensors{x}, advance: func(inputs, states engine.Tensors) engine.Tensor {
		return c.Apply(cell, inputs[0], engine.Named("states", states...))
	}}
}

// cellStates returns the states that a built-in cell was called with: after its input, or by name.
func cellStates(c *engine.Call, cell Cell, x engine.Tensor) (engine.Tensors, error) {
	states := slices.Concat(c.Inputs()[1:], c.Named("states"))
	return states, checkStates("states", states, cell.InitialState(c, x.Dim(0)))
}

// callCell takes a single step of a built-in cell.
func callCell(c *engine.Call, cell Cell, x engine.Tensor, prepare func(*engine.Call, engine.Tensor) cellStep) engine.Tensor {
	states, err := cellStates(c, cell, x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	step := prepare(c, ops.ExpandDims(x, 0))
	inputs := mapTensors(step.inputs, func(t engine.Tensor) engine.Tensor { return ops.Squeeze(t, 0) })
	return engine.Tuple(mapTensors(step.advance(inputs, states).Unpack(), engine.Tensor.WithoutMask)...)
}

// checkStates refuses states that differ in number or shape from a cell's own.
func checkStates(what string, got, want engine.Tensors) error {
	if err := engine.Tuple(want...).Err(); err != nil {
		return err
	}
	fits := func(a, b engine.Tensor) bool { return !a.IsZero() && prim.Shape(a.Shape()).Fits(b.Shape()) }
	if !slices.EqualFunc(got, want, fits) {
		return fmt.Errorf("%s must be %v, but got %v", what, want, got)
	}
	return nil
}

// buildCell builds a cell for steps of the given shape. It returns a call that is never run, and
// an input and the initial states in that call.
func buildCell(cell Cell, shape []int) (trial *engine.Call, x engine.Tensor, states engine.Tensors, err error) {
	trial, x = trialCall(false, prim.Type{DType: engine.Float32, Shape: shape})
	if err := internals.Build(cell, x); err != nil {
		return nil, x, nil, err
	}
	states = cell.InitialState(trial, x.Dim(0))
	if len(states) == 0 || slices.ContainsFunc(states, func(s engine.Tensor) bool { return s.Err() == nil && s.Dim(0) != x.Dim(0) }) {
		return nil, x, nil, fmt.Errorf("InitialState of %s must return one or more states whose first dimension is batch, but returned %v",
			internals.Class(cell), states)
	}
	return trial, x, states, engine.Tuple(states...).Err()
}

// trialCall starts a trace that serves only to see what a layer does with an input of some type.
func trialCall(training bool, typ prim.Type) (*engine.Call, engine.Tensor) {
	c := internals.NewCall(training)
	return c, internals.Tensor(internals.Trace(c).Placeholder("input", typ))
}

func mapTensors(tensors engine.Tensors, f func(engine.Tensor) engine.Tensor) engine.Tensors {
	results := make(engine.Tensors, len(tensors))
	for i, t := range tensors {
		results[i] = f(t)
	}
	return results
}
