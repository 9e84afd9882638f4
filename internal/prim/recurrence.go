package prim

import "slices"

// Cell is a kind of recurrent step, with sigmoid gates and tanh, and Keras's order of the gates.
type Cell uint8

// The cells. A GRU applies its reset gate after the recurrent kernel.
const (
	LSTM Cell = iota
	GRU
)

// KeptGates is the number of vectors that a step keeps for its gradient, beside its states.
const KeptGates = 4

// Gates returns the number of gates, which lie side by side in inputs, kernel and bias.
func (c Cell) Gates() int { return [...]int{LSTM: 4, GRU: 3}[c] }

// States returns the number of states, of which the first is the output.
func (c Cell) States() int { return [...]int{LSTM: 2, GRU: 1}[c] }

// The operands of a Recurrence.
const (
	RecurrenceInputs = iota // (time, batch, gates*units): what the input adds to the gates
	RecurrenceKernel        // (units, gates*units)
	RecurrenceMask          // optional bool (time, batch); a masked step keeps the states
	RecurrenceBias          // optional (gates*units), added to the product with the kernel
	RecurrenceStates        // (batch, units) each, from here on
)

// Recurrence walks a cell over a sequence. It gives the outputs and the last states, and keeps the
// gates and each state's history: its value before each step.
type Recurrence struct {
	several
	Cell    Cell
	Reverse bool
}

func (op Recurrence) Name() string { return [...]string{LSTM: "LSTM", GRU: "GRU"}[op.Cell] }

func (op Recurrence) Results(in []Type) []Type {
	steps, mask := in[RecurrenceInputs].Shape, in[RecurrenceMask].Shape
	units, states := in[RecurrenceKernel].Shape[0], in[RecurrenceStates:]
	if !Absent(mask) && !slices.Equal(mask, steps[:2]) ||
		slices.ContainsFunc(states, func(state Type) bool { return !state.Equal(floatsOf(steps[1], units)) }) {
		return nil
	}
	sequence := []Type{{Float32, steps.With(2, units)}}
	return slices.Concat(sequence, states, []Type{{Float32, steps.With(2, KeptGates*units)}}, slices.Repeat(sequence, len(states)))
}

// The operands of a RecurrenceGradient, whose kernel and mask are where a Recurrence has them.
const (
	RecurrenceGates      = RecurrenceInputs
	RecurrenceHistory    = iota + RecurrenceMask // of the last state
	RecurrenceOutputSeed                         // optional: the gradient of the outputs
	RecurrenceStateSeeds                         // those of the last states, from here on
)

// RecurrenceGradient gives the gradients of the inputs, of the product with the kernel, which an LSTM
// leaves unset since it is the same, and of the first states.
type RecurrenceGradient struct{ Recurrence }

func (op RecurrenceGradient) Name() string { return op.Recurrence.Name() + "Gradient" }

func (RecurrenceGradient) Results(in []Type) []Type {
	gates := Type{Float32, in[RecurrenceGates].Shape.With(2, in[RecurrenceKernel].Shape[1])}
	return slices.Concat([]Type{gates, gates}, in[RecurrenceStateSeeds:])
}
