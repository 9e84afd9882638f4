package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
)

// Layer is a step of a model: a pointer to a struct that embeds [Base]. Its exported fields are its
// arguments. Three of them have a meaning for every layer that declares them:
//
//	Name                string      // unique in its model; by default made from the type's name
//	Trainable           *bool       // false freezes the weights
//	ActivityRegularizer Regularizer // a penalty on the output
//
// A layer that has weights or other layers inside also implements [Builder].
type Layer interface {
	// Call computes the output from the first input, x, with package ops. It runs when a model is
	// wired or traced, not on every step, and must not keep tensors for a later call.
	Call(c *Call, x Tensor) Tensor
	base() *Base
}

// Builder is a [Layer] that has weights, or layers inside.
type Builder interface {
	Layer
	// Build declares them. It runs once, before the first Call.
	Build(b *Build) error
}

// Base is embedded in every layer, and holds what a layer gains by being built. After that the
// layer must not be copied, nor its arguments edited.
type Base struct {
	self      *Base  // set when built; differs in a copy
	arguments string // their fingerprint when built; empty for a model
	givenName string // by the first model that it was part of
	unsavable error  // what a file would lose of the layer as it was before Build

	frozen, frozenChosen bool
	// paidFor says that the variables have been counted in a budget.
	paidFor bool

	variables []*Variable
	children  []wiring.Child[Layer]
	// echoed are weights of inner layers that a file holds a second time, before this layer's own.
	echoed []*Variable

	adapted adapted
}

func (b *Base) base() *Base { return b } //nolint:unused // it makes the types of other packages layers

// isNil reports whether a layer is nil or lacks its Base.
func isNil(layer Layer) bool { return checkPresent(layer) != nil }

func checkPresent(layer Layer) error {
	switch v := reflect.ValueOf(layer); {
	case wiring.IsNil(layer):
		return errors.New("a nil layer was applied")
	case v.Kind() != reflect.Pointer || layer.base() == nil:
		return fmt.Errorf("%T is no layer: embed keras.Base itself in the struct, not a pointer to it, and apply a pointer to the struct", layer)
	}
	return nil
}

// className returns the name that a layer is registered under, or else that of its type.
func className(layer Layer) string {
	if class, ok := codec.ClassOf(layer); ok {
		return class.Name
	}
	return reflect.Indirect(reflect.ValueOf(layer)).Type().Name()
}

func nameOf(layer Layer) string {
	if name, _ := codec.FieldOf[string](layer, "Name"); name != "" {
		return name
	}
	return layer.base().givenName
}

// describe names a layer in a message.
func describe(layer Layer) string {
	if name := nameOf(layer); name != "" {
		return fmt.Sprintf("%s %q", className(layer), name)
	}
	return className(layer)
}

func isFrozen(layer Layer) bool {
	if state := layer.base(); state.frozenChosen {
		return state.frozen
	}
	trainable, _ := codec.FieldOf[*bool](layer, "Trainable")
	return trainable != nil && !*trainable
}

func setFrozen(layer Layer, frozen bool) {
	walk(layer, func(inner Layer) { inner.base().frozen, inner.base().frozenChosen = frozen, true })
}

// walk visits a layer and all layers inside it, parents first, each once.
func walk(layer Layer, visit func(Layer)) {
	seen := map[*Base]bool{}
	var descend func(Layer)
	descend = func(layer Layer) {
		if seen[layer.base()] {
			return
		}
		seen[layer.base()] = true
		visit(layer)
		for _, child := range layer.base().children {
			descend(child.Layer)
		}
	}
	descend(layer)
}

// ownVariables returns a layer's weights in Keras's order: those declared trainable first.
func ownVariables(layer Layer) []*Variable {
	variables := slices.DeleteFunc(slices.Clone(layer.base().variables), func(v *Variable) bool { return v.weight.Transient })
	slices.SortStableFunc(variables, func(a, b *Variable) int {
		switch {
		case a.learns() == b.learns():
			return 0
		case a.learns():
			return -1
		}
		return 1
	})
	return variables
}

func allVariables(layer Layer) (variables []*Variable) {
	walk(layer, func(inner Layer) { variables = append(variables, ownVariables(inner)...) })
	return variables
}

// checkIntact refuses a built layer that was copied or edited, whose weights would not match it.
func checkIntact(layer Layer) error {
	state := layer.base()
	switch {
	case state.self == nil:
		return nil
	case state.self != state:
		return errors.New("is a copy of a built layer; share the pointer, or make a new layer")
	case state.arguments == "":
		return nil
	}
	if field := codec.Changed(state.arguments, codec.Fingerprint(layer)); field != "" {
		return fmt.Errorf("%s was edited after the layer was built; make a new layer, or use SetTrainable to freeze it", field)
	}
	return nil
}
