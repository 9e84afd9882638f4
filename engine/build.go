package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/wiring"
)

// Build is what a layer declares its weights to. It shows the arguments of the layer's first Call.
type Build struct {
	arguments arguments
	owner     *Base
	variables []*Variable
	children  []wiring.Child[Layer]
	err       error
}

// Input returns the first input, for its shape and dtype.
func (b *Build) Input() Tensor {
	if len(b.arguments.inputs) == 0 {
		return Tensor{}
	}
	return b.arguments.inputs[0]
}

// Inputs returns all positional inputs.
func (b *Build) Inputs() Tensors { return slices.Clone(b.arguments.inputs) }

// Named returns the tensors that were passed under a name, if any.
func (b *Build) Named(name string) Tensors {
	if at := b.arguments.find(name); at >= 0 {
		return slices.Clone(b.arguments.named[at].Tensors)
	}
	return nil
}

// AddWeight declares a variable. A mistake in w fails the build.
func (b *Build) AddWeight(w Weight) *Variable {
	v, err := newVariable(w, b.owner)
	if b.err == nil {
		b.err = err
	}
	b.variables = append(b.variables, v)
	return v
}

// AddLayer declares a layer that Call applies with [Call.Apply], so that its weights are trained
// and saved with this one's. key names its group in the weights file, as the attribute does in Keras.
func (b *Build) AddLayer(key string, layer Layer) {
	taken := slices.ContainsFunc(b.children, func(c wiring.Child[Layer]) bool { return c.Key == key })
	switch {
	case b.err != nil:
	case isNil(layer):
		b.err = fmt.Errorf("%s needs a layer, not nil", key)
	case taken || key == "" || key == "vars":
		b.err = fmt.Errorf("the key %q of an inner layer is empty or taken", key)
	default:
		b.children = append(b.children, wiring.Child[Layer]{Key: key, Layer: layer})
	}
}

func (b *Build) run(build func(*Build) error) error {
	if err := guard.Run(func() error { return build(b) }); err != nil {
		return err
	}
	return b.err
}

// ensureBuilt builds a layer for the given arguments unless it has been built.
func ensureBuilt(layer Layer, args arguments) error {
	state := layer.base()
	if state.self != nil {
		return checkIntact(layer)
	}
	if err := codec.Validate(layer); err != nil {
		return err
	}
	state.unsavable = codec.CheckExported(layer) // before Build sets fields, as it will again after loading
	b := &Build{arguments: args, owner: state}
	if builder, ok := layer.(Builder); ok {
		if err := b.run(builder.Build); err != nil {
			return err
		}
	} else if _, ok := layer.(interface{ Build(*Build) }); ok {
		return errors.New("its Build method must return an error, or it would never be called")
	}
	state.frozen, state.frozenChosen = isFrozen(layer), true
	state.self, state.arguments = state, codec.Fingerprint(layer)
	state.variables, state.children = b.variables, b.children
	if state.frozen {
		setFrozen(layer, true)
	}
	return nil
}
