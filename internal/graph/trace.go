// Package graph records a computation once, with symbols for the dimensions that are not known
// yet, and binds that trace into a gorgonia ExprGraph for each set of concrete shapes. Gradients
// are taken on the gorgonia graph.
package graph

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/prim"
)

// Trace is what the nodes of one computation share.
type Trace struct {
	// Scope names the layer being traced. Nodes keep it for messages and profiles.
	Scope string
	// FirstError is the first mistake that was made, and the likely cause of a later panic.
	FirstError error
	// Budget, if set, bounds the trace.
	Budget *Budget
	// Shared is set if its graphs are to be partitioned among replicas.
	Shared bool
	// origins holds the node in whose shape each symbol first stood.
	origins map[int]*Node
}

// OptimizerScope is the Scope of what an optimizer computes.
const OptimizerScope = "(optimizer)"

// NewTrace returns an empty trace.
func NewTrace() *Trace { return &Trace{origins: map[int]*Node{}} }

// Node is a value of a trace. It never changes.
type Node struct {
	Op     prim.Op // nil for a placeholder
	Inputs []*Node
	Type   prim.Type // holds symbols, but never prim.Unknown
	Scope  string    // for a placeholder, its name
	trace  *Trace    // nil while the node depends on no placeholder
	serial int64
}

// lastSymbol keeps symbols apart without a trace at hand, which constants lack.
var lastSymbol atomic.Int64

// NewSymbol returns a dimension that equals no other.
func NewSymbol() int { return prim.Symbol(int(lastSymbol.Add(1))) }

// Placeholder returns a value that is supplied when the graph runs.
func (t *Trace) Placeholder(name string, typ prim.Type) *Node {
	return (&Node{Scope: name, trace: t}).typed(typ)
}

// Admits reports whether n belongs to t or, depending on no placeholder, to any trace.
func (t *Trace) Admits(n *Node) bool { return n.trace == nil || n.trace == t }

// Apply records a primitive.
func Apply(op prim.Op, inputs ...*Node) (*Node, error) {
	types := make([]prim.Type, len(inputs))
	for i, in := range inputs {
		types[i] = in.Type
	}
	typ, err := op.Infer(types)
	if err != nil {
		err = fmt.Errorf("%s: %w", op.Name(), err)
		for _, in := range inputs {
			if in.trace != nil && in.trace.FirstError == nil {
				in.trace.FirstError = err
			}
		}
		return nil, err
	}
	return record(op, inputs, typ)
}

func record(op prim.Op, inputs []*Node, typ prim.Type) (*Node, error) {
	n := &Node{Op: op, Inputs: slices.Clone(inputs)}
	for _, in := range inputs {
		if in.trace == nil {
			continue
		}
		if n.trace != nil && n.trace != in.trace {
			return nil, errors.New("tensors of two graphs were combined, or one of an earlier call was used again; keep variables in a layer, not tensors")
		}
		n.trace, n.Scope = in.trace, in.trace.Scope
	}
	if n.trace != nil {
		if err := n.trace.Budget.spendOn(inputs, typ.Shape); err != nil {
			return nil, err
		}
	}
	return n.typed(typ), nil
}

// typed gives n its type, with a new symbol for each unknown dimension.
func (n *Node) typed(typ prim.Type) *Node {
	n.Type, n.serial = prim.Type{DType: typ.DType, Shape: slices.Clone(typ.Shape)}, lastSerial.Add(1)
	for axis, size := range typ.Shape {
		if size == prim.Unknown {
			size = NewSymbol()
			n.Type.Shape[axis] = size
		}
		if size < 0 && n.trace != nil && n.trace.origins[size] == nil {
			n.trace.origins[size] = n
		}
	}
	return n
}

// compound is embedded by the ops that have several results or take them apart. Their types are
// worked out where they are made.
type compound struct{}

func (compound) Infer([]prim.Type) (prim.Type, error) {
	return prim.Type{}, errors.New("not a primitive")
}

// Part is one result of an op that has several.
type Part struct {
	compound
	Index int
}

func (Part) Name() string { return "Part" }

// recordCompound records an op with several results and returns them.
func recordCompound(op prim.Op, inputs []*Node, types []prim.Type) ([]*Node, error) {
	whole, err := record(op, inputs, prim.Type{})
	if err != nil {
		return nil, err
	}
	parts := make([]*Node, len(types))
	for i, typ := range types {
		parts[i] = (&Node{Op: Part{Index: i}, Inputs: []*Node{whole}, Scope: whole.Scope, trace: whole.trace}).typed(typ)
	}
	return parts, nil
}

// derivative stands for a reverse sweep until the trace is bound. Its inputs are the loss and then
// the values to differentiate by.
type derivative struct{ compound }

func (derivative) Name() string { return "Gradients" }

// Gradients returns the gradient of the sum of y with respect to each of xs: zeros where y does not
// depend on it. The results can be differentiated again.
func Gradients(y *Node, xs []*Node) ([]*Node, error) {
	inputs := slices.Concat([]*Node{y}, xs)
	types := make([]prim.Type, len(inputs))
	for i, n := range inputs {
		if types[i] = n.Type; n.Type.DType != prim.Float32 {
			return nil, fmt.Errorf("gradients need float32, not %v", n.Type.DType)
		}
	}
	return recordCompound(derivative{}, inputs, types[1:])
}
