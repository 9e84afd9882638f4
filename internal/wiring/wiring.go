// Package wiring holds the records that package engine shares with Argali's other packages but
// not with users. They are generic only because engine, which defines layers and tensors, imports them.
package wiring

import (
	"cmp"
	"slices"

	"github.com/argali-ml/argali/internal/graph"
)

// Node is one application of a layer while a model is wired.
type Node[Layer, Tensor any] struct {
	Layer   Layer
	Inputs  []Tensor
	Named   []Named[Tensor]
	Outputs []Tensor
	// InputName is set if Python passed the only input by name, as in attention(query=x, value=y).
	InputName string
	// Serial orders the nodes by when they were made.
	Serial int64
}

// Operands returns every tensor that the node reads, in Keras's order: the positional ones, then
// the others by name.
func (n *Node[Layer, Tensor]) Operands() []Tensor {
	arguments := slices.Concat([]Named[Tensor]{{Name: n.InputName, Tensors: n.Inputs}}, n.Named)
	slices.SortStableFunc(arguments, func(a, b Named[Tensor]) int { return cmp.Compare(a.Name, b.Name) })
	var operands []Tensor
	for _, named := range arguments {
		operands = append(operands, named.Tensors...)
	}
	return operands
}

// Named is an argument that is passed by name: some tensors, or else a flag.
type Named[Tensor any] struct {
	Name    string
	Tensors []Tensor
	Flag    bool
}

// Child is a layer inside another.
type Child[Layer any] struct {
	// Key is the group, below its parent's, that holds the layer's weights in a file.
	Key   string
	Layer Layer
}

// Access is what one trace does with a variable.
type Access[Variable any] struct {
	Variable Variable
	// First is the placeholder for the value that the step starts with, and Latest its value now.
	First, Latest *graph.Node
	// Earlier holds the values that assignments have replaced.
	Earlier []*graph.Node
}

// Error is a wiring mistake, with the place in the user's program that made it.
type Error struct {
	Site string
	Err  error
}

func (e *Error) Error() string {
	if e.Site == "" {
		return e.Err.Error()
	}
	return e.Site + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }
