package engine

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
	"github.com/argali-ml/argali/internal/wiring"
)

// Internals is how Argali's other packages reach what users have no need of. Other modules cannot
// call it, and it is no part of the API.
func Internals(wiring.Key) internals { return internals{} }

type internals struct{}

// Apply records a primitive.
func (internals) Apply(op prim.Op, operands ...Tensor) Tensor { return applyPrimitive(op, operands...) }

// Type returns the dtype and the shape of t.
func (internals) Type(t Tensor) prim.Type { return t.typ() }

// Node returns t's value in the trace, or why it has none.
func (internals) Node(t Tensor) (*graph.Node, error) {
	if err := t.single(); err != nil {
		return nil, err
	}
	if t.wire != nil {
		return nil, fmt.Errorf("got a tensor of a model's wiring, %v, where one from inside a layer is needed", t)
	}
	return t.node, nil
}

// Tensor returns the tensor for a value of a trace.
func (internals) Tensor(n *graph.Node) Tensor { return Tensor{node: n} }

// Uniform draws values between 0 and 1.
func (internals) Uniform(c *Call, seed *int64, shape []int) Tensor { return c.uniform(seed, shape) }

// NewCall starts a trace.
func (internals) NewCall(training bool) *Call { return newCall(training) }

// Trace returns the trace that c is part of.
func (internals) Trace(c *Call) *graph.Trace { return c.trace }

// Effects returns the variables that a trace has used, its placeholder for the random key if it
// has one, and any mistake that no tensor carries.
func (internals) Effects(c *Call) ([]*wiring.Access[*Variable], *graph.Node, error) {
	return c.accesses, c.key, c.err
}

// TakeLosses returns what layers have added to the loss since it was last called.
func (internals) TakeLosses(c *Call) []Tensor {
	losses := c.losses
	c.losses = nil
	return losses
}

// Reads returns each value that a trace has read from v so far, or assigned to it.
func (internals) Reads(c *Call, v *Variable) []Tensor {
	a := c.access(v)
	var values []Tensor
	for _, n := range append(slices.Clip(a.Earlier), a.Latest) {
		values = append(values, Tensor{node: n})
	}
	return values
}

// Connect wires a layer to its arguments.
func (internals) Connect(layer Layer, args ...Argument) Tensor { return connect(nil, layer, args) }

// ConnectWithin is Connect for a layer of a file.
func (internals) ConnectWithin(budget *graph.Budget, layer Layer, args ...Argument) Tensor {
	return connect(budget, layer, args)
}

// Build builds a layer for an input, unless it has been built, without calling it.
func (internals) Build(layer Layer, x Tensor) error {
	if err := ensureBuilt(layer, arguments{inputs: []Tensor{x}}); err != nil {
		return fmt.Errorf("%s: %w", describe(layer), err)
	}
	return nil
}

// Source returns a wiring tensor that a layer gives from no input.
func (internals) Source(layer Layer, typ prim.Type) Tensor {
	n := &node{Layer: layer}
	addOutput(n, typ)
	return n.Outputs[0]
}

// Origin returns the node that gives a wiring tensor, and which of its outputs that is. The node is
// nil for any other tensor.
func (internals) Origin(t Tensor) (n *wiring.Node[Layer, Tensor], output int) {
	if t.wire == nil {
		return nil, 0
	}
	return t.wire.from, t.wire.index
}

// CarriesMask reports whether a wiring tensor will have a mask when the model runs.
func (internals) CarriesMask(t Tensor) bool { return t.wire != nil && t.wire.mask != nil }

// PassesMask reports whether a wiring tensor will have the very mask of its layer's first input.
func (internals) PassesMask(t Tensor) bool { return t.wire != nil && t.wire.passesMask }

// IsNil reports whether layer is nil, or a nil pointer.
func (internals) IsNil(layer Layer) bool { return isNil(layer) }

// Class returns the name of a layer's class.
func (internals) Class(layer Layer) string { return className(layer) }

// Name returns a layer's own name, or else the one that a model gave it, or else "".
func (internals) Name(layer Layer) string { return nameOf(layer) }

// HasOwnName reports whether the user named the layer.
func (internals) HasOwnName(layer Layer) bool {
	name, _ := codec.FieldOf[string](layer, "Name")
	return name != ""
}

// GiveName names a layer that has no name of its own.
func (internals) GiveName(layer Layer, name string) { layer.base().givenName = name }

// Frozen reports whether a layer is not trainable.
func (internals) Frozen(layer Layer) bool { return isFrozen(layer) }

// SetFrozen freezes or thaws a layer and all layers inside it.
func (internals) SetFrozen(layer Layer, frozen bool) { setFrozen(layer, frozen) }

// SetOwnFrozen freezes or thaws a layer, but none inside it.
func (internals) SetOwnFrozen(layer Layer, frozen bool) {
	layer.base().frozen, layer.base().frozenChosen = frozen, true
}

// Adopt marks a layer as built, around layers that already are.
func (internals) Adopt(layer Layer, children []wiring.Child[Layer]) {
	state := layer.base()
	state.self, state.children, state.frozenChosen = state, children, true
}

// Children returns the layers directly inside a layer.
func (internals) Children(layer Layer) []wiring.Child[Layer] { return layer.base().children }

// Walk visits a layer and all layers inside it, parents first, each once.
func (internals) Walk(layer Layer, visit func(Layer)) { walk(layer, visit) }

// CheckIntact refuses a layer if it, or one inside it, was copied or edited after it was built.
func (internals) CheckIntact(layer Layer) (err error) {
	walk(layer, func(inner Layer) {
		if broken := checkIntact(inner); broken != nil && err == nil {
			err = fmt.Errorf("%s: %w", describe(inner), broken)
		}
	})
	return err
}

// OwnVariables returns a layer's variables without those of the layers inside it, in Keras's order.
func (internals) OwnVariables(layer Layer) []*Variable { return ownVariables(layer) }

// Transients returns what a layer, without those inside it, remembers from batch to batch.
func (internals) Transients(layer Layer) []*Variable {
	return slices.DeleteFunc(slices.Clone(layer.base().variables), func(v *Variable) bool { return !v.weight.Transient })
}

// Echo has files hold a weight of an inner layer under the layer that is being built too, as Keras
// does with a variable that is an attribute of both.
func (internals) Echo(b *Build, v *Variable) { b.owner.echoed = []*Variable{v} }

// StoredVariables returns what a file holds directly under a layer.
func (internals) StoredVariables(layer Layer) []*Variable {
	return slices.Concat(layer.base().echoed, ownVariables(layer))
}

// Variables returns those of a layer and of all layers inside it, in Keras's order.
func (internals) Variables(layer Layer) []*Variable { return allVariables(layer) }

// Declare runs a build that belongs to no layer, and returns its variables in the order of declaration.
func (internals) Declare(inputs []Tensor, build func(*Build) error) ([]*Variable, error) {
	b := &Build{arguments: arguments{inputs: inputs}}
	err := b.run(build)
	return b.variables, err
}

// InLayer reports whether a layer has declared the variable.
func (internals) InLayer(v *Variable) bool { return v.owner != nil }

// Weight returns what a variable was declared as.
func (internals) Weight(v *Variable) Weight { return v.weight }

// Home returns a variable's own memory, drawing its first value if need be, and the ledger that knows
// whether it is up to date.
func (internals) Home(v *Variable) (*prim.Array, *residence.Ledger, error) {
	home, err := v.home()
	return home, &v.ledger, err
}

// Storage returns a variable's own memory, brought up to date. Ask again after a step: a GPU does not write to it.
func (internals) Storage(v *Variable) (*prim.Array, error) { return v.storage() }

// Overwrite returns a variable's own memory for the caller to fill. It draws no first value.
func (internals) Overwrite(v *Variable) *prim.Array { return v.overwrite() }

// Touch notes that the memory which Storage gave was written.
func (internals) Touch(v *Variable) { v.ledger.HostWrote() }

// Version returns a number that changes whenever a variable's value may have.
func (internals) Version(v *Variable) uint64 { return v.ledger.Version() }

// Address gives a variable its path, and the seed of its first value. A seed that the user chose
// gives way only to another such.
func (internals) Address(v *Variable, path string, seed int64, chosen bool) {
	v.path = path
	if chosen || !v.seedChosen {
		v.seed, v.seedPath, v.seedChosen = seed, path, chosen
	}
}
