package graph

import (
	"encoding/binary"
	"fmt"
	"hash"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/internal/prim"
)

// Op is a primitive at one place in a gorgonia graph.
type Op struct {
	Prim     prim.Op
	Operands G.Nodes
	Parts    []prim.Type // the results of an op that has several
	Scope    string
	// GradientOf is the op whose gradient this one helps to compute, or nil in a forward pass.
	GradientOf prim.Op

	graph        *Graph
	result       prim.Type
	serial, salt uint32
}

var _ G.SDOp = (*Op)(nil)

// OpOf returns the op of a node, or nil for an input.
func OpOf(n *G.Node) *Op {
	op, _ := n.Op().(*Op)
	return op
}

func (op *Op) Arity() int { return len(op.Operands) }

// Type builds a new function type on every call, since gorgonia recycles the one that it gets.
func (op *Op) Type() hm.Type {
	if len(op.Operands) == 0 {
		return op.resultType()
	}
	var types []hm.Type
	for _, operand := range op.Operands {
		types = append(types, operand.Type())
	}
	return hm.NewFnType(append(types, op.resultType())...)
}

func (op *Op) resultType() hm.Type {
	if op.Parts != nil {
		return boxType
	}
	return valueType(op.result)
}

func (op *Op) InferShape(...G.DimSizer) (tensor.Shape, error) {
	return tensor.Shape(op.result.Shape).Clone(), nil
}

func (op *Op) ReturnsPtr() bool { return false }

func (op *Op) CallsExtern() bool { return false }

func (op *Op) OverwritesInput() int { return -1 }

func (op *Op) Hashcode() uint32 { return op.serial }

func (op *Op) WriteHash(h hash.Hash) {
	_, _ = h.Write(binary.LittleEndian.AppendUint64([]byte(op.Prim.Name()), uint64(op.serial)<<32|uint64(op.salt)))
}

func (op *Op) String() string { return op.Prim.Name() }

// Do computes the op alone, for gorgonia's own machines. They call it on a goroutine of theirs,
// where a panic could not be recovered.
func (op *Op) Do(values ...G.Value) (result G.Value, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s: %v", op, r)
		}
	}()
	var operands []*prim.Array
	for i, value := range values {
		if whole, ok := value.(box); ok {
			operands = append(operands, whole...)
			continue
		}
		operand, err := FromValue(value, op.graph.Type(op.Operands[i]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", op, err)
		}
		operands = append(operands, operand)
	}
	results, err := op.evaluate(operands)
	if err != nil {
		return nil, err
	}
	if op.Parts != nil {
		return box(results), nil
	}
	return ToValue(results[0]), nil
}

// DiffWRT reports the operands that a gradient flows into.
func (op *Op) DiffWRT(int) []bool {
	flows := make([]bool, len(op.Operands))
	for i, operand := range op.Operands {
		flows[i] = op.result.DType == prim.Float32 && op.graph.Type(operand).DType == prim.Float32 && hasGradient(op.Prim, i)
	}
	return flows
}

// SymDiff adds the gradients of the operands to the graph. Those that DiffWRT rules out are nil.
func (op *Op) SymDiff(operands G.Nodes, output, gradient *G.Node) (gradients G.Nodes, err error) {
	defer catch(&err)
	g := op.graph
	g.scope = op.Scope
	if loop, ok := op.Prim.(*Loop); ok {
		return g.loopGradients(loop, operands, output, unpack(gradient)), nil
	}
	gradients = make(G.Nodes, len(operands))
	if fused, ok := op.Prim.(prim.Fused); ok {
		copy(gradients, g.fusedGradients(fused, operands, output, unpack(gradient)))
		return gradients, nil
	}
	for i, flows := range op.DiffWRT(len(operands)) {
		if flows {
			gradients[i] = g.gradient(op.Prim, operands, output, gradient, i)
		}
	}
	return gradients, nil
}
