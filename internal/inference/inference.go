// Package inference is a model's forward pass in the form that exporters read: plain primitives in
// order, with unknown dimensions still unknown. It belongs to no file format.
package inference

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// Graph is a whole forward pass.
type Graph struct {
	Name string
	// Inputs are in the model's order, and include those that nothing reads.
	Inputs, Outputs []Port
	// Nodes has each node after all that it needs. Those of a loop's body are in its [Scan].
	Nodes []*Node
	// Problems are what no format can express. An exporter adds its own with [Graph.Refuse].
	Problems []Problem
}

// Port is an input or an output. Several outputs may be one node, which may be an input or a constant.
type Port struct {
	Name string
	Node *Node
}

// Node is one value. Its Op is a plain primitive of package prim, an op of package token, one of
// this package, or something that only Go can compute. It is never a prim.Size, Copy or
// StopGradient, and a prim.Random has no operand.
type Node struct {
	// ID is unique in the graph and in all bodies.
	ID     int
	Op     prim.Op
	Inputs []*Node
	// Type may hold symbols. Equal symbols are equal dimensions.
	Type prim.Type
	// Layer is the path of the layer that computes the value, such as "encoder/dense".
	Layer string
	// Symbols has an int64 scalar of the same body or graph for each symbol in the settings of Op.
	Symbols map[int]*Node
}

// Problem is a reason why a layer cannot be exported.
type Problem struct{ Layer, Reason string }

// Refuse notes, once, why a layer cannot be exported.
func (g *Graph) Refuse(layer, reason string) {
	if p := (Problem{layer, reason}); !slices.Contains(g.Problems, p) {
		g.Problems = append(g.Problems, p)
	}
}

// typed is embedded by the ops whose types are given where they are made.
type typed struct{}

func (typed) Infer([]prim.Type) (prim.Type, error) { return prim.Type{}, nil }

// Input is an input of the model.
type Input struct{ typed }

func (Input) Name() string { return "Input" }

// Variable is a weight. Value is a copy, and no two variables of a graph have the same Path.
type Variable struct {
	typed
	Path      string
	Value     *prim.Array
	Trainable bool
}

func (Variable) Name() string { return "Variable" }

// Dim is the length of one axis of its operand, as an int64 scalar.
type Dim struct {
	typed
	Axis int
}

func (Dim) Name() string { return "Dim" }

// Scan runs a body along the first axis of some sequences. Its operands are the first carries, the
// sequences, and the captured values, which are the same in every turn. It has no Type: each [Part]
// has one. Its parts are the last carries, then the emitted values, stacked in the order of the
// sequences' elements even if the loop runs in Reverse.
type Scan struct {
	typed
	Carries, Sequences int
	Reverse            bool
	// Parameters stand in the body for the operands, one for one; that of a sequence is one element.
	Parameters []*Node
	// Nodes is the body without the Parameters. It refers to no node outside.
	Nodes []*Node
	// Results are the next carries, then the emitted values.
	Results []*Node
}

func (*Scan) Name() string { return "Scan" }

// Parameter is one of a [Scan]'s Parameters.
type Parameter struct{ typed }

func (Parameter) Name() string { return "Parameter" }

// Part is one result of its operand, a [Scan].
type Part struct {
	typed
	Index int
}

func (Part) Name() string { return "Part" }

// Refused stands for a value that is among the graph's Problems already.
type Refused struct{ typed }

func (Refused) Name() string { return "Refused" }
