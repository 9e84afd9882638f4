package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&ConvLSTM1D{}, &ConvLSTM2D{}, &ConvLSTM3D{}) }

// ConvLSTM2D is an [LSTM] over (batch, time, rows, columns, channels) whose products are
// convolutions. Strides, Padding and DilationRate apply to that of the input; the state keeps its size.
type ConvLSTM2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Filters      int    `required:"true" min:"1"`
	KernelSize   []int  `required:"true" min:"1"`
	Strides      []int  `default:"1" min:"1"`
	Padding      string `default:"valid" oneof:"valid same"`
	DataFormat   string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	DilationRate []int  `default:"1" min:"1"`

	Activation           ActivationName     `default:"tanh" null:"linear"`
	RecurrentActivation  ActivationName     `default:"sigmoid" null:"linear"`
	UseBias              *bool              `default:"true"`
	KernelInitializer    engine.Initializer `default:"glorot_uniform"`
	RecurrentInitializer engine.Initializer `default:"orthogonal"`
	BiasInitializer      engine.Initializer `default:"zeros"`
	// UnitForgetBias starts the bias of the forget gate at 1.
	UnitForgetBias *bool `default:"true"`

	KernelRegularizer, RecurrentRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint                         engine.Constraint

	Dropout, RecurrentDropout float64 `min:"0" below:"1"`
	Seed                      *int64

	ReturnSequences, ReturnState, GoBackwards, Stateful, Unroll, ZeroOutputForMask bool

	_ struct{} `fixed:"time_major=false"`

	recurrence
}

// ConvLSTM1D is [ConvLSTM2D] over (batch, time, rows, channels).
type ConvLSTM1D ConvLSTM2D

// ConvLSTM3D is [ConvLSTM2D] over (batch, time, depth, rows, columns, channels).
type ConvLSTM3D ConvLSTM2D

// Build implements [engine.Builder].
func (l *ConvLSTM1D) Build(b *engine.Build) error { return (*ConvLSTM2D)(l).buildForRank(b, 1) }

// ResetState is as [RNN.ResetState].
func (l *ConvLSTM1D) ResetState() error { return resetState(l) }

// Build implements [engine.Builder].
func (l *ConvLSTM2D) Build(b *engine.Build) error { return l.buildForRank(b, 2) }

// ResetState is as [RNN.ResetState].
func (l *ConvLSTM2D) ResetState() error { return resetState(l) }

// Build implements [engine.Builder].
func (l *ConvLSTM3D) Build(b *engine.Build) error { return (*ConvLSTM2D)(l).buildForRank(b, 3) }

// ResetState is as [RNN.ResetState].
func (l *ConvLSTM3D) ResetState() error { return resetState(l) }

func (l *ConvLSTM2D) buildForRank(b *engine.Build, rank int) error {
	if x := b.Input(); x.Rank() != rank+3 || slices.Min(x.Shape()[2:]) < 0 {
		return fmt.Errorf("needs axes for the batch and time, and %d more of known length, but got %v", rank+1, x)
	}
	args, sizes := convArgumentsOf(l), spatialSizes{rank: rank}
	cell := &convLSTMCell{
		Name: "conv_lstm_cell", gates: newCellGates(l, lstmGates, l.Filters), size: sizes.of("kernel_size", args.KernelSize),
		window: ops.Window{Strides: sizes.of("strides", args.Strides), Dilations: sizes.of("dilation_rate", args.DilationRate), Padding: args.Padding},
	}
	if err := errors.Join(sizes.err, args.refuseDilatedStrides()); err != nil {
		return err
	}
	return l.build(b, l, cell)
}

type convLSTMCell struct {
	engine.Base
	Name string

	gates  cellGates
	size   []int
	window ops.Window
	state  []int // the shape of one row
}

func (l *convLSTMCell) Build(b *engine.Build) error {
	x := b.Input()
	output := l.convolve(x, ops.Zeros(slices.Concat(l.size, []int{x.Dim(-1), l.gates.units})...))
	if output.Err() != nil {
		return output.Err()
	}
	l.state = output.Shape()[1:]
	return l.gates.declare(b, l.size, nil)
}

func (l *convLSTMCell) InitialState(_ *engine.Call, batch int) engine.Tensors {
	zeros := ops.Zeros(slices.Concat([]int{batch}, l.state)...)
	return engine.Tensors{zeros, zeros}
}

func (l *convLSTMCell) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return callCell(c, l, x, l.prepare)
}

func (l *convLSTMCell) convolve(x, kernel engine.Tensor) engine.Tensor {
	return ops.Conv(x, kernel, l.window)
}

func (l *convLSTMCell) prepare(c *engine.Call, x engine.Tensor) cellStep {
	input, recurrent := l.gates.projections(c, x, slices.Concat([]int{x.Dim(1)}, l.state)...)
	input.product = func(x, kernel engine.Tensor) engine.Tensor { return unfoldTime(l.convolve(foldTime(x), kernel), x) }
	recurrent.product = func(h, kernel engine.Tensor) engine.Tensor {
		return ops.Conv(h, kernel, ops.Window{Padding: "same"})
	}
	return lstmStep(l.gates.args, input.all(x), recurrent)
}
