package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&SimpleRNN{}, &SimpleRNNCell{}) }

// SimpleRNN is an [RNN] whose output, which is also its state, is
// activation(x · kernel + bias + state · recurrent_kernel).
type SimpleRNN struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Units                int                `required:"true" min:"1"`
	Activation           ActivationName     `default:"tanh" null:"linear"`
	UseBias              *bool              `default:"true"`
	KernelInitializer    engine.Initializer `default:"glorot_uniform"`
	RecurrentInitializer engine.Initializer `default:"orthogonal"`
	BiasInitializer      engine.Initializer `default:"zeros"`

	KernelRegularizer, RecurrentRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint                         engine.Constraint

	Dropout, RecurrentDropout float64 `min:"0" below:"1"`
	Seed                      *int64

	ReturnSequences, ReturnState, GoBackwards, Stateful, Unroll, ZeroOutputForMask bool

	_ struct{} `fixed:"time_major=false"`

	recurrence
}

// Build implements [engine.Builder].
func (l *SimpleRNN) Build(b *engine.Build) error {
	return l.build(b, l, ownCell(&SimpleRNNCell{}, l, "simple_rnn_cell"))
}

// ResetState is as [RNN.ResetState].
func (l *SimpleRNN) ResetState() error { return resetState(l) }

// SimpleRNNCell is one step of a [SimpleRNN].
type SimpleRNNCell struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Units                int                `required:"true" min:"1"`
	Activation           ActivationName     `default:"tanh" null:"linear"`
	UseBias              *bool              `default:"true"`
	KernelInitializer    engine.Initializer `default:"glorot_uniform"`
	RecurrentInitializer engine.Initializer `default:"orthogonal"`
	BiasInitializer      engine.Initializer `default:"zeros"`

	KernelRegularizer, RecurrentRegularizer, BiasRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint    engine.Constraint

	Dropout, RecurrentDropout float64 `min:"0" below:"1"`
	Seed                      *int64

	gates cellGates
}

// Build implements [engine.Builder].
func (l *SimpleRNNCell) Build(b *engine.Build) error {
	l.gates = newCellGates(l, 1, l.Units)
	return l.gates.declare(b, nil, nil)
}

// InitialState implements [Cell].
func (l *SimpleRNNCell) InitialState(_ *engine.Call, batch int) engine.Tensors {
	return engine.Tensors{ops.Zeros(batch, l.Units)}
}

// Call implements [engine.Layer].
func (l *SimpleRNNCell) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return callCell(c, l, x, l.prepare)
}

func (l *SimpleRNNCell) prepare(c *engine.Call, x engine.Tensor) cellStep {
	input, recurrent := l.gates.projections(c, x, x.Dim(1), l.Units)
	return cellStep{inputs: input.all(x), advance: func(inputs, states engine.Tensors) engine.Tensor {
		h := l.gates.args.Activation.apply(ops.Add(inputs[0], recurrent.gate(0, states[0])))
		return engine.Tuple(h, h)
	}}
}
