package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// recurrenceArguments are the arguments that all recurrent layers have; see [RNN].
type recurrenceArguments struct {
	ReturnSequences, ReturnState, GoBackwards, Stateful, Unroll, ZeroOutputForMask bool
	DataFormat                                                                     string
}

// recurrence is what the recurrent layers have in common: all but their cells.
type recurrence struct {
	args recurrenceArguments
	cell Cell
	// kept are the states of a stateful layer, which count once started is true.
	kept    []*engine.Variable
	started *engine.Variable
}

func (r *recurrence) core() *recurrence { return r }

// ownCell gives a new built-in cell the arguments that its layer has for it.
func ownCell(cell Cell, layer engine.Layer, name string) Cell {
	codec.CopyFields(cell, layer)
	codec.CopyFields(cell, struct {
		Name      string
		Trainable *bool
	}{Name: name})
	return cell
}

func (r *recurrence) build(b *engine.Build, layer engine.Layer, cell Cell) error {
	*r = recurrence{cell: cell}
	codec.CopyFields(&r.args, layer)
	x := b.Input()
	switch {
	case internals.IsNil(cell):
		return errors.New("cell is required")
	case x.Rank() < 3:
		return errNoSequence(x)
	case r.args.Unroll && x.Dim(1) < 0:
		return fmt.Errorf("unroll needs sequences of known length, but got %v", x)
	case r.args.Stateful && x.Dim(0) < 0:
		return fmt.Errorf("is stateful, so it needs a fixed batch size, but got %v; give the input a batch size", x)
	}
	b.AddLayer("cell", cell)
	_, _, states, err := buildCell(cell, slices.Delete(r.toCell(x, 2).Shape(), 1, 2))
	if err != nil || !r.args.Stateful {
		return err
	}
	for _, state := range states {
		r.kept = append(r.kept, b.AddWeight(engine.Weight{Name: "rnn_state", Shape: state.Shape(), DType: state.DType(), Transient: true}))
	}
	r.started = b.AddWeight(engine.Weight{Name: "rnn_started", DType: engine.Bool, Transient: true})
	return nil
}

func errNoSequence(x engine.Tensor) error {
	return fmt.Errorf("needs an input of shape (batch, time, features), but got %v", x)
}

// resetState takes the layer, since a method promoted from recurrence would panic on a nil one.
func resetState(layer recurrentLayer) error {
	if internals.IsNil(layer) {
		return fmt.Errorf("a nil %T has no state to reset", layer)
	}
	r := layer.core()
	if r.started == nil {
		return nil
	}
	return r.started.SetValue((*engine.Array)(prim.NewArray(engine.Bool, nil)))
}

// Call implements [engine.Layer].
func (r *recurrence) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	initial, mask := recurrentOperands(c, x)
	results := r.run(c, x, initial, mask, r.args.ZeroOutputForMask).Unpack()
	if r.args.ReturnSequences && r.args.GoBackwards {
		results[0] = ops.Flip(results[0], 1)
	}
	return r.withMasks(x, results[:1], results[1:])
}

// recurrentOperands returns the initial states that a layer was given, and the mask that it obeys.
func recurrentOperands(c *engine.Call, x engine.Tensor) (initial engine.Tensors, mask engine.Tensor) {
	initial = c.Named("initial_state")
	// Keras hands a layer its input's mask only if no other tensor comes with it, and weights that
	// were trained there depend on that.
	if len(initial) > 0 && len(c.Named("mask")) == 0 {
		return initial, engine.Tensor{}
	}
	return initial, stepMask(x.Mask())
}

// stepMask reduces a mask to (batch, time). A step counts if any part of it does.
func stepMask(mask engine.Tensor) engine.Tensor {
	for mask.Rank() > 2 {
		mask = ops.Any(mask, -1)
	}
	return mask
}

// withMasks joins a layer's results, of which only sequences keep the mask of its input x.
func (r *recurrence) withMasks(x engine.Tensor, outputs, states engine.Tensors) engine.Tensor {
	results := mapTensors(slices.Concat(outputs, states), engine.Tensor.WithoutMask)
	if r.args.ReturnSequences {
		for i := range outputs {
			results[i] = results[i].WithMask(stepMask(x.Mask()))
		}
	}
	return engine.Tuple(results...)
}

// run returns the output, and then the states if the layer returns them. A sequence of outputs is
// lined up with x, whichever way the layer goes.
func (r *recurrence) run(c *engine.Call, x engine.Tensor, initial engine.Tensors, mask engine.Tensor, zeroMasked bool) engine.Tensor {
	if x.Rank() < 3 {
		return engine.Errorf("%w", errNoSequence(x))
	}
	if r.args.Stateful {
		if x = internals.Apply(statefulRows{r.kept[0].Shape()[0], x.Shape()}, x); x.Err() != nil {
			return x
		}
	}
	loop := cellLoop{Call: c, reverse: r.args.GoBackwards}
	if !mask.IsZero() {
		if mask.Rank() != 2 {
			return engine.Errorf("needs a mask of shape (batch, time), but got %v", mask)
		}
		loop.mask = ops.Transpose(mask)
	}
	states, err := r.firstStates(c, x.Dim(0), initial)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	results, err := loop.run(r.cell, ops.MoveAxis(r.toCell(ops.Cast(x, engine.Float32), 2), 1, 0), states)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	for i, v := range r.kept {
		c.Assign(v, results.states[i])
		c.Assign(r.started, ops.Scalar(true))
	}
	if zeroMasked && !mask.IsZero() {
		results.outputs = whereStep(loop.mask, results.outputs, 0)
		results.last = whereStep(ops.Index(loop.mask, 0, loop.lastStep()), results.last, 0)
	}
	output := r.fromCell(results.last, 1)
	if r.args.ReturnSequences {
		output = r.fromCell(ops.MoveAxis(results.outputs, 0, 1), 2)
	}
	if !r.args.ReturnState {
		return output
	}
	return engine.Tuple(output, engine.Tuple(r.statesFromCell(results.states)...))
}

func (r *recurrence) firstStates(c *engine.Call, batch int, given engine.Tensors) (engine.Tensors, error) {
	states := slices.Clone(r.cell.InitialState(c, batch))
	if len(given) == 0 {
		for i, v := range r.kept {
			states[i] = ops.Where(c.Read(r.started), c.Read(v), states[i])
		}
		return states, nil
	}
	if err := checkStates("initial_state", given, r.statesFromCell(states)); err != nil {
		return nil, err
	}
	for i, state := range states {
		states[i] = ops.Reshape(ops.Cast(r.toCell(given[i], 1), state.DType()), state.Shape()...)
	}
	return states, nil
}

// statefulRows checks the size of a batch, of the given shape, as soon as that is known.
type statefulRows struct {
	rows  int
	shape prim.Shape
}

func (statefulRows) Name() string { return "stateful" }

func (op statefulRows) Infer(in []prim.Type) (prim.Type, error) {
	if rows := in[0].Shape[0]; rows >= 0 && rows != op.rows {
		return prim.Type{}, fmt.Errorf("the layer keeps states for batches of %d rows, the input's batch size, but got a batch of %d", op.rows, rows)
	}
	return prim.Type{DType: in[0].DType, Shape: in[0].Shape.With(0, op.rows)}, nil
}

// Resolve leaves nothing to compute, or else the op itself, whose Infer then fails.
func (op statefulRows) Resolve(value func(symbol int) int) prim.Op {
	if rows := op.shape[0]; rows < 0 && value(rows) != op.rows {
		return op
	}
	return prim.Reshape{Shape: op.shape}.Resolve(value)
}

// toCell moves channels that come first, on the given axis, to the end, where cells have them.
func (r *recurrence) toCell(x engine.Tensor, axis int) engine.Tensor {
	if r.args.DataFormat != "channels_first" {
		return x
	}
	return ops.MoveAxis(x, axis, -1)
}

func (r *recurrence) fromCell(x engine.Tensor, axis int) engine.Tensor {
	if r.args.DataFormat != "channels_first" {
		return x
	}
	return ops.MoveAxis(x, -1, axis)
}

func (r *recurrence) statesFromCell(states engine.Tensors) engine.Tensors {
	return mapTensors(states, func(state engine.Tensor) engine.Tensor { return r.fromCell(state, 1) })
}
