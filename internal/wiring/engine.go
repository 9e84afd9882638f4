package wiring

import (
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// Engine is the inside of package engine, whose types the parameters are. Package enginedoor opens it.
type Engine[Tensor, Layer, Argument, Call, Build, Variable, Weight any] interface {
	// Apply records a primitive.
	Apply(op prim.Op, operands ...Tensor) Tensor
	// Type returns the dtype and the shape of t.
	Type(t Tensor) prim.Type
	// Node returns t's value in the trace, or why it has none.
	Node(t Tensor) (*graph.Node, error)
	// Tensor returns the tensor for a value of a trace.
	Tensor(n *graph.Node) Tensor
	// Uniform draws values between 0 and 1.
	Uniform(c *Call, seed *int64, shape []int) Tensor
	// NewCall starts a trace.
	NewCall(training bool) *Call
	// Trace returns the trace that c is part of.
	Trace(c *Call) *graph.Trace
	// Effects returns the variables that a trace has used, its placeholder for the random key if it
	// has one, and any mistake that no tensor carries.
	Effects(c *Call) ([]*Access[*Variable], *graph.Node, error)
	// TakeLosses returns what layers have added to the loss since it was last called.
	TakeLosses(c *Call) []Tensor
	// Reads returns each value that a trace has read from v so far, or assigned to it.
	Reads(c *Call, v *Variable) []Tensor
	// Connect wires a layer to its arguments.
	Connect(layer Layer, args ...Argument) Tensor
	// ConnectWithin is Connect for a layer of a file.
	ConnectWithin(budget *graph.Budget, layer Layer, args ...Argument) Tensor
	// Build builds a layer for an input, unless it has been built, without calling it.
	Build(layer Layer, x Tensor) error
	// Source returns a wiring tensor that a layer gives from no input.
	Source(layer Layer, typ prim.Type) Tensor
	// Origin returns the node that gives a wiring tensor, and which of its outputs that is. The node is
	// nil for any other tensor.
	Origin(t Tensor) (n *Node[Layer, Tensor], output int)
	// CarriesMask reports whether a wiring tensor will have a mask when the model runs.
	CarriesMask(t Tensor) bool
	// PassesMask reports whether a wiring tensor will have the very mask of its layer's first input.
	PassesMask(t Tensor) bool
	// IsNil reports whether layer is nil, or a nil pointer.
	IsNil(layer Layer) bool
	// Class returns the name of a layer's class.
	Class(layer Layer) string
	// Name returns a layer's own name, or else the one that a model gave it, or else "".
	Name(layer Layer) string
	// HasOwnName reports whether the user named the layer.
	HasOwnName(layer Layer) bool
	// GiveName names a layer that has no name of its own.
	GiveName(layer Layer, name string)
	// Frozen reports whether a layer is not trainable.
	Frozen(layer Layer) bool
	// SetFrozen freezes or thaws a layer and all layers inside it.
	SetFrozen(layer Layer, frozen bool)
	// SetOwnFrozen freezes or thaws a layer, but none inside it.
	SetOwnFrozen(layer Layer, frozen bool)
	// Adopt marks a layer as built, around layers that already are.
	Adopt(layer Layer, children []Child[Layer])
	// Children returns the layers directly inside a layer.
	Children(layer Layer) []Child[Layer]
	// Walk visits a layer and all layers inside it, parents first, each once.
	Walk(layer Layer, visit func(Layer))
	// CheckExported refuses a layer that was given a value in an unexported field, other than by its Build or Call.
	CheckExported(layer Layer) error
	// CheckIntact refuses a layer if it, or one inside it, was copied or edited after it was built.
	CheckIntact(layer Layer) (err error)
	// OwnVariables returns a layer's variables without those of the layers inside it, in Keras's order.
	OwnVariables(layer Layer) []*Variable
	// Transients returns what a layer, without those inside it, remembers from batch to batch.
	Transients(layer Layer) []*Variable
	// Echo has files hold a weight of an inner layer under the layer that is being built too, as Keras
	// does with a variable that is an attribute of both.
	Echo(b *Build, v *Variable)
	// StoredVariables returns what a file holds directly under a layer.
	StoredVariables(layer Layer) []*Variable
	// Variables returns those of a layer and of all layers inside it, in Keras's order.
	Variables(layer Layer) []*Variable
	// Declare runs a build that belongs to no layer, and returns its variables in the order of declaration.
	Declare(inputs []Tensor, build func(*Build) error) ([]*Variable, error)
	// InLayer reports whether a layer has declared the variable.
	InLayer(v *Variable) bool
	// Weight returns what a variable was declared as.
	Weight(v *Variable) Weight
	// Home returns a variable's own memory, drawing its first value if need be, and the ledger that knows
	// whether it is up to date.
	Home(v *Variable) (*prim.Array, *residence.Ledger, error)
	// Storage returns a variable's own memory, brought up to date. Ask again after a step: a GPU does not write to it.
	Storage(v *Variable) (*prim.Array, error)
	// Overwrite returns a variable's own memory for the caller to fill. It draws no first value.
	Overwrite(v *Variable) *prim.Array
	// Touch notes that the memory which Storage gave was written.
	Touch(v *Variable)
	// Version returns a number that changes whenever a variable's value may have.
	Version(v *Variable) uint64
	// Address gives a variable its path, and the seed of its first value. A seed that the user chose
	// gives way only to another such.
	Address(v *Variable, path string, seed int64, chosen bool)
	// AlignAxes matches x to a shape by the rule of Outcome.Targets.
	AlignAxes(x Tensor, shape []int) (Tensor, bool)
	// Revise notes that a layer's Call would now trace something else.
	Revise(layer Layer)
	// Revision returns a number that grows whenever a layer, or one inside it, is revised.
	Revision(layer Layer) (sum uint64)
	// SetKeeper has a layer's vocabulary saved and loaded with its weights.
	SetKeeper(layer Layer, keeper Keeper)
	// Keeper returns what SetKeeper was given, or nil.
	Keeper(layer Layer) Keeper
	// Describe names a layer in a message.
	Describe(layer Layer) string
}
