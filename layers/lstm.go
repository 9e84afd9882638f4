package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&LSTM{}, &LSTMCell{}) }

// LSTM is an [RNN] with long short-term memory. Its states are the output and the memory.
//
// Dropout applies to the input and RecurrentDropout to the output that is fed back. Their masks are
// drawn once for each sequence.
type LSTM struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Units                int                `required:"true" min:"1"`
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

	_ struct{} `fixed:"time_major=false" ignored:"implementation use_cudnn"`

	recurrence
}

// Build implements [engine.Builder].
func (l *LSTM) Build(b *engine.Build) error {
	return l.build(b, l, ownCell(&LSTMCell{}, l, "lstm_cell"))
}

// ResetState is as [RNN.ResetState].
func (l *LSTM) ResetState() error { return resetState(l) }

// LSTMCell is one step of an [LSTM].
type LSTMCell struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Units                int                `required:"true" min:"1"`
	Activation           ActivationName     `default:"tanh" null:"linear"`
	RecurrentActivation  ActivationName     `default:"sigmoid" null:"linear"`
	UseBias              *bool              `default:"true"`
	KernelInitializer    engine.Initializer `default:"glorot_uniform"`
	RecurrentInitializer engine.Initializer `default:"orthogonal"`
	BiasInitializer      engine.Initializer `default:"zeros"`
	// UnitForgetBias starts the bias of the forget gate at 1.
	UnitForgetBias *bool `default:"true"`

	KernelRegularizer, RecurrentRegularizer, BiasRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint    engine.Constraint

	Dropout, RecurrentDropout float64 `min:"0" below:"1"`
	Seed                      *int64

	_ struct{} `ignored:"implementation"`

	gates cellGates
}

// Build implements [engine.Builder].
func (l *LSTMCell) Build(b *engine.Build) error {
	l.gates = newCellGates(l, lstmGates, l.Units)
	return l.gates.declare(b, nil, nil)
}

// InitialState implements [Cell].
func (l *LSTMCell) InitialState(_ *engine.Call, batch int) engine.Tensors {
	return engine.Tensors{ops.Zeros(batch, l.Units), ops.Zeros(batch, l.Units)}
}

// Call implements [engine.Layer].
func (l *LSTMCell) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return callCell(c, l, x, l.prepare)
}

func (l *LSTMCell) prepare(c *engine.Call, x engine.Tensor) cellStep {
	input, recurrent := l.gates.projections(c, x, x.Dim(1), l.Units)
	step := lstmStep(l.gates.args, input.all(x), recurrent)
	step.fused = l.gates.fused(c, prim.LSTM, x, input, recurrent)
	return step
}

// lstmGates counts, in the order of the weights: input, forget, candidate and output.
const lstmGates = 4

func lstmStep(args gateArguments, inputs engine.Tensors, recurrent gateProjection) cellStep {
	gate, squash := args.RecurrentActivation.apply, args.Activation.apply
	return cellStep{inputs: inputs, advance: func(inputs, states engine.Tensors) engine.Tensor {
		z := recurrent.all(states[0])
		for i := range z {
			z[i] = ops.Add(inputs[i], z[i])
		}
		memory := ops.Add(ops.Multiply(gate(z[1]), states[1]), ops.Multiply(gate(z[0]), squash(z[2])))
		h := ops.Multiply(gate(z[3]), squash(memory))
		return engine.Tuple(h, h, memory)
	}}
}
