package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&GRU{}, &GRUCell{}) }

// GRU is an [RNN] of gated recurrent units. Its one state is its output. Dropout is as in [LSTM].
type GRU struct {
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
	// ResetAfter applies the reset gate after the recurrent kernel, which then has a bias of its own.
	ResetAfter *bool `default:"true"`

	KernelRegularizer, RecurrentRegularizer, BiasRegularizer, ActivityRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint                         engine.Constraint

	Dropout, RecurrentDropout float64 `min:"0" below:"1"`
	Seed                      *int64

	ReturnSequences, ReturnState, GoBackwards, Stateful, Unroll, ZeroOutputForMask bool

	_ struct{} `fixed:"time_major=false" ignored:"implementation use_cudnn"`

	recurrence
}

// Build implements [engine.Builder].
func (l *GRU) Build(b *engine.Build) error {
	return l.build(b, l, ownCell(&GRUCell{}, l, "gru_cell"))
}

// ResetState is as [RNN.ResetState].
func (l *GRU) ResetState() error { return resetState(l) }

// GRUCell is one step of a [GRU].
type GRUCell struct {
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
	// ResetAfter applies the reset gate after the recurrent kernel, which then has a bias of its own.
	ResetAfter *bool `default:"true"`

	KernelRegularizer, RecurrentRegularizer, BiasRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint    engine.Constraint

	Dropout, RecurrentDropout float64 `min:"0" below:"1"`
	Seed                      *int64

	_ struct{} `ignored:"implementation"`

	gates cellGates
}

// Build implements [engine.Builder].
func (l *GRUCell) Build(b *engine.Build) error {
	l.gates = newCellGates(l, 3, l.Units)
	if l.resetsAfter() {
		return l.gates.declare(b, nil, []int{2})
	}
	return l.gates.declare(b, nil, nil)
}

func (l *GRUCell) resetsAfter() bool { return l.ResetAfter == nil || *l.ResetAfter }

// InitialState implements [Cell].
func (l *GRUCell) InitialState(_ *engine.Call, batch int) engine.Tensors {
	return engine.Tensors{ops.Zeros(batch, l.Units)}
}

// Call implements [engine.Layer].
func (l *GRUCell) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return callCell(c, l, x, l.prepare)
}

func (l *GRUCell) prepare(c *engine.Call, x engine.Tensor) cellStep {
	input, recurrent := l.gates.projections(c, x, x.Dim(1), l.Units)
	gate, squash := l.gates.args.RecurrentActivation.apply, l.gates.args.Activation.apply
	var fused *fusedCell
	if l.resetsAfter() {
		fused = l.gates.fused(c, prim.GRU, x, input, recurrent)
	}
	return cellStep{inputs: input.all(x), fused: fused, advance: func(inputs, states engine.Tensors) engine.Tensor {
		h := states[0]
		update := gate(ops.Add(inputs[0], recurrent.gate(0, h)))
		reset := gate(ops.Add(inputs[1], recurrent.gate(1, h)))
		var recalled engine.Tensor
		if l.resetsAfter() {
			recalled = ops.Multiply(reset, recurrent.gate(2, h))
		} else {
			recalled = recurrent.gate(2, ops.Multiply(reset, h))
		}
		candidate := squash(ops.Add(inputs[2], recalled))
		h = ops.Add(ops.Multiply(update, h), ops.Multiply(ops.Subtract(1, update), candidate))
		return engine.Tuple(h, h)
	}}
}
