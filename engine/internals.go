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

func init() {
	wiring.Offer[wiring.Engine[Tensor, Layer, Argument, Call, Build, Variable, Weight]](internals{})
}

// internals is the [wiring.Engine], which describes each method.
type internals struct{}

func (internals) Apply(op prim.Op, operands ...Tensor) Tensor { return applyPrimitive(op, operands...) }

func (internals) Type(t Tensor) prim.Type { return t.typ() }

func (internals) Node(t Tensor) (*graph.Node, error) {
	if err := t.single(); err != nil {
		return nil, err
	}
	if t.wire != nil {
		return nil, fmt.Errorf("got a tensor of a model's wiring, %v, where one from inside a layer is needed", t)
	}
	return t.node, nil
}

func (internals) Tensor(n *graph.Node) Tensor { return Tensor{node: n} }

func (internals) Uniform(c *Call, seed *int64, shape []int) Tensor { return c.uniform(seed, shape) }

func (internals) NewCall(training bool) *Call { return newCall(training) }

func (internals) Trace(c *Call) *graph.Trace { return c.trace }

func (internals) Effects(c *Call) ([]*wiring.Access[*Variable], *graph.Node, error) {
	return c.accesses, c.key, c.err
}

func (internals) TakeLosses(c *Call) []Tensor {
	losses := c.losses
	c.losses = nil
	return losses
}

func (internals) Reads(c *Call, v *Variable) []Tensor {
	a := c.access(v)
	var values []Tensor
	for _, n := range append(slices.Clip(a.Earlier), a.Latest) {
		values = append(values, Tensor{node: n})
	}
	return values
}

func (internals) Connect(layer Layer, args ...Argument) Tensor { return connect(nil, layer, args) }

func (internals) ConnectWithin(budget *graph.Budget, layer Layer, args ...Argument) Tensor {
	return connect(budget, layer, args)
}

func (internals) Build(layer Layer, x Tensor) error {
	if err := ensureBuilt(layer, arguments{inputs: []Tensor{x}}); err != nil {
		return fmt.Errorf("%s: %w", describe(layer), err)
	}
	return nil
}

func (internals) Source(layer Layer, typ prim.Type) Tensor {
	n := &node{Layer: layer}
	addOutput(n, typ)
	return n.Outputs[0]
}

func (internals) Origin(t Tensor) (n *wiring.Node[Layer, Tensor], output int) {
	if t.wire == nil {
		return nil, 0
	}
	return t.wire.from, t.wire.index
}

func (internals) CarriesMask(t Tensor) bool { return t.wire != nil && t.wire.mask != nil }

func (internals) PassesMask(t Tensor) bool { return t.wire != nil && t.wire.passesMask }

func (internals) IsNil(layer Layer) bool { return isNil(layer) }

func (internals) Class(layer Layer) string { return className(layer) }

func (internals) Name(layer Layer) string { return nameOf(layer) }

func (internals) HasOwnName(layer Layer) bool {
	name, _ := codec.FieldOf[string](layer, "Name")
	return name != ""
}

func (internals) GiveName(layer Layer, name string) { layer.base().givenName = name }

func (internals) Frozen(layer Layer) bool { return isFrozen(layer) }

func (internals) SetFrozen(layer Layer, frozen bool) { setFrozen(layer, frozen) }

func (internals) SetOwnFrozen(layer Layer, frozen bool) {
	layer.base().frozen, layer.base().frozenChosen = frozen, true
}

func (internals) Adopt(layer Layer, children []wiring.Child[Layer]) {
	state := layer.base()
	state.self, state.children, state.frozenChosen = state, children, true
}

func (internals) Children(layer Layer) []wiring.Child[Layer] { return layer.base().children }

func (internals) Walk(layer Layer, visit func(Layer)) { walk(layer, visit) }

func (internals) CheckExported(layer Layer) error {
	if state := layer.base(); state.self != nil {
		return state.unsavable
	}
	return codec.CheckExported(layer)
}

func (internals) CheckIntact(layer Layer) (err error) {
	walk(layer, func(inner Layer) {
		if broken := checkIntact(inner); broken != nil && err == nil {
			err = fmt.Errorf("%s: %w", describe(inner), broken)
		}
	})
	return err
}

func (internals) OwnVariables(layer Layer) []*Variable { return ownVariables(layer) }

func (internals) Transients(layer Layer) []*Variable {
	return slices.DeleteFunc(slices.Clone(layer.base().variables), func(v *Variable) bool { return !v.weight.Transient })
}

func (internals) Echo(b *Build, v *Variable) { b.owner.echoed = []*Variable{v} }

func (internals) StoredVariables(layer Layer) []*Variable {
	return slices.Concat(layer.base().echoed, ownVariables(layer))
}

func (internals) Variables(layer Layer) []*Variable { return allVariables(layer) }

func (internals) Declare(inputs []Tensor, build func(*Build) error) ([]*Variable, error) {
	b := &Build{arguments: arguments{inputs: inputs}}
	err := b.run(build)
	return b.variables, err
}

func (internals) InLayer(v *Variable) bool { return v.owner != nil }

func (internals) Weight(v *Variable) Weight { return v.weight }

func (internals) Home(v *Variable) (*prim.Array, *residence.Ledger, error) {
	home, err := v.home()
	return home, &v.ledger, err
}

func (internals) Storage(v *Variable) (*prim.Array, error) { return v.storage() }

func (internals) Overwrite(v *Variable) *prim.Array { return v.overwrite() }

func (internals) Touch(v *Variable) { v.ledger.HostWrote() }

func (internals) Version(v *Variable) uint64 { return v.ledger.Version() }

func (internals) Address(v *Variable, path string, seed int64, chosen bool) {
	v.path = path
	if chosen || !v.seedChosen {
		v.seed, v.seedPath, v.seedChosen = seed, path, chosen
	}
}

func (internals) AlignAxes(x Tensor, shape []int) (Tensor, bool) { return alignAxes(x, shape) }
