package layers

import "github.com/argali-ml/argali/engine"

func init() { register(&RNN{}) }

// RNN walks a [Cell] over axis 1 of a (batch, time, features...) input, as one loop of any length.
// What is said here holds for [SimpleRNN], [LSTM], [GRU] and the ConvLSTM layers too.
//
// A masked step leaves the states as they are and repeats the output before it.
//
// The named argument "initial_state" replaces the cell's own initial states. As in Keras, the mask
// that the input carries is then passed on but not used; to skip steps, name a "mask" as well.
type RNN struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Cell Cell `required:"true"`
	// ReturnSequences returns the output of every step, not only that of the last.
	ReturnSequences bool
	// ReturnState returns the last states as further outputs.
	ReturnState bool
	// GoBackwards starts at the end of the sequence, and returns the outputs in that order.
	GoBackwards bool
	// Stateful starts each row where the same row of the batch before ended, until ResetState is
	// called. The input needs a BatchSize. The states are not saved with the model.
	Stateful bool
	// Unroll is kept for Keras, where it trades memory for speed. Results do not depend on it.
	Unroll bool
	// ZeroOutputForMask makes the output of a masked step zero.
	ZeroOutputForMask   bool
	ActivityRegularizer engine.Regularizer `omit:"zero"`

	_ struct{} `fixed:"time_major=false"`

	recurrence
}

// Build implements [engine.Builder].
func (l *RNN) Build(b *engine.Build) error { return l.build(b, l, l.Cell) }

// ResetState makes a stateful layer start its next batch from the initial states. It does nothing
// to any other. No model that holds the layer may be running a batch.
func (l *RNN) ResetState() error { return resetState(l) }
