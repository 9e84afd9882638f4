// Package operation is how an op that is applied while a model is wired becomes a node of that
// model. Package opnode writes and reads such nodes.
package operation

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
)

var internals = enginedoor.Open()

// Form is what Keras calls an op and how it passes the op's arguments.
type Form struct {
	Class  string
	Config []codec.Field
	// List makes the operands one argument, a list.
	List bool
	// Extra holds the arguments that follow the operands.
	Extra []codec.Value

	// Module and Call are set for an op from a file, which is saved as it came. Call has its args and kwargs.
	Module string
	Call   codec.Value
}

// Layer is an op as a node of a model.
type Layer struct {
	engine.Base
	Name string

	form Form
	// operands holds the constants, and the zero Tensor in the place of each input.
	operands []engine.Tensor
	compute  func(operands []engine.Tensor) engine.Tensor
}

// New returns an op that takes a number of inputs and has no constant operands.
func New(form Form, inputs int, compute func(inputs []engine.Tensor) engine.Tensor) *Layer {
	return &Layer{form: form, operands: make([]engine.Tensor, inputs), compute: compute}
}

// Form returns how Keras saves the op.
func (l *Layer) Form() Form { return l.form }

// Operands returns the constants, and the zero Tensor in the place of each input.
func (l *Layer) Operands() []engine.Tensor { return slices.Clone(l.operands) }

// Class returns the name of the op in Keras.
func (l *Layer) Class() string { return l.form.Class }

// Call drops any mask, as Keras's op nodes do.
func (l *Layer) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	operands, inputs := slices.Clone(l.operands), c.Inputs()
	for i, operand := range operands {
		if operand.IsZero() {
			operands[i], inputs = inputs[0], inputs[1:]
		}
	}
	outputs := l.compute(operands).Unpack()
	for i, out := range outputs {
		outputs[i] = out.WithoutMask()
	}
	return engine.Tuple(outputs...)
}

// Apply computes an op, or records it as a node if any operand belongs to a model's wiring.
func Apply(form Form, operands []engine.Tensor, compute func(operands []engine.Tensor) engine.Tensor) engine.Tensor {
	var inputs engine.Tensors
	for _, operand := range operands {
		if isWired(operand) {
			inputs = append(inputs, operand)
		} else if _, err := internals.Node(operand); err != nil {
			return engine.Errorf("%w", err)
		}
	}
	if inputs == nil {
		return compute(operands)
	}
	layer := &Layer{form: form, operands: slices.Clone(operands), compute: compute}
	for i, operand := range operands {
		if isWired(operand) {
			layer.operands[i] = engine.Tensor{}
		}
	}
	return internals.Connect(layer, inputs)
}

func isWired(t engine.Tensor) bool {
	node, _ := internals.Origin(t)
	return node != nil
}
