// Package stock runs and differentiates functions that are written in gorgonia's own ops.
//
// It uses none of gorgonia's machines, whose reuse of memory corrupts some gradients, and gives each
// op copies of its inputs, which some transpose or reshape in place. Each call builds a new graph,
// since gorgonia's gradients are wrong for a second loss on one, and some ops keep state.
package stock

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// Function builds a result from float32 operands.
type Function func(operands ...*G.Node) (*G.Node, error)

// turn is held while gorgonia is used: its type inference races, even between graphs.
var turn sync.Mutex

// expression is a function on a graph of its own.
type expression struct {
	graph    *G.ExprGraph
	operands G.Nodes
	result   *G.Node
	vetted   map[*G.Node]bool
	values   map[*G.Node]G.Value
}

// with builds the function for operands of the given shapes, and hands it to use.
func (f Function) with(shapes []prim.Shape, use func(*expression) error) (err error) {
	turn.Lock()
	defer turn.Unlock()
	defer guard.Recover(&err)
	e := &expression{graph: G.NewGraph(), vetted: map[*G.Node]bool{}, values: map[*G.Node]G.Value{}}
	for i, shape := range shapes {
		e.operands = append(e.operands, e.input(fmt.Sprint("operand ", i), shape))
	}
	if e.result, err = f.call(slices.Clone(e.operands)); err != nil {
		return err
	}
	if e.result == nil || e.result.Graph() != e.graph || e.result.Dtype() != tensor.Float32 {
		return errors.New("the function must return a float32 node that is made from its operands")
	}
	if err := e.vet(e.result); err != nil {
		return err
	}
	return use(e)
}

// call turns the panic of gorgonia.Must, the usual way to chain its ops, back into the error.
func (f Function) call(operands G.Nodes) (result *G.Node, err error) {
	defer func() {
		cause := recover()
		_, crashed := cause.(runtime.Error)
		if refusal, ok := cause.(error); ok && !crashed {
			err = refusal
		} else if cause != nil {
			panic(cause)
		}
	}()
	return f(operands...)
}

// input needs a name, or gorgonia takes two of one shape for the same.
func (e *expression) input(name string, shape []int) *G.Node {
	if len(shape) == 0 {
		return G.NewScalar(e.graph, tensor.Float32, G.WithName(name))
	}
	return G.NewTensor(e.graph, tensor.Float32, len(shape), G.WithShape(slices.Clone(shape)...), G.WithName(name))
}

func (e *expression) children(n *G.Node) (children G.Nodes) {
	for from := e.graph.From(n.ID()); from.Next(); {
		children = append(children, from.Node().(*G.Node))
	}
	return children
}

// Shape returns that of the result.
func (f Function) Shape(operands []prim.Shape) (shape prim.Shape, err error) {
	err = f.with(operands, func(e *expression) error {
		shape = prim.Shape(e.result.Shape().Clone())
		return nil
	})
	return shape, err
}

// Value computes the result into out.
func (f Function) Value(operands []*prim.Array, out *prim.Array) error {
	return f.compute(operands, out, func(e *expression) (*G.Node, error) { return e.result, nil })
}

// Gradient computes that of one operand into out, given that of the result.
func (f Function) Gradient(operands []*prim.Array, ofResult *prim.Array, operand int, out *prim.Array) error {
	return f.compute(operands, out, func(e *expression) (*G.Node, error) {
		if !e.flows(e.result, e.operands[operand], map[*G.Node]bool{}) {
			return nil, nil
		}
		seed := e.input("gradient", e.result.Shape())
		e.values[seed] = graph.ToValue(ofResult.Reshaped(prim.Shape(e.result.Shape())))
		if e.result == e.operands[operand] {
			return seed, nil
		}
		gradients, err := G.Backpropagate(G.Nodes{e.result}, G.Nodes{seed}, G.Nodes{e.operands[operand]})
		if err != nil {
			return nil, err
		}
		// Some gradients read what their op noted on the way forward.
		_, err = e.evaluate(e.result)
		return gradients[0], err
	})
}

// flows reports whether a gradient gets from n to the operand. Where none does, gorgonia fails rather than give zeros.
func (e *expression) flows(n, operand *G.Node, seen map[*G.Node]bool) bool {
	op, differentiable := n.Op().(G.SDOp)
	if n == operand || !differentiable || seen[n] {
		return n == operand
	}
	seen[n] = true
	children := e.children(n)
	for i, passes := range op.DiffWRT(len(children)) {
		if passes && e.flows(children[i], operand, seen) {
			return true
		}
	}
	return false
}

// compute fills out with the value of the node that pick returns, or with zeros for nil.
func (f Function) compute(operands []*prim.Array, out *prim.Array, pick func(*expression) (*G.Node, error)) error {
	clear(out.Floats())
	shapes := make([]prim.Shape, len(operands))
	for i, a := range operands {
		if shapes[i] = a.Shape(); a.Size() == 0 {
			return nil // gorgonia cannot hold it; a device with no rows adds nothing
		}
	}
	return f.with(shapes, func(e *expression) error {
		for i, a := range operands {
			e.values[e.operands[i]] = graph.ToValue(a)
		}
		n, err := pick(e)
		if n == nil || err != nil {
			return err
		}
		value, err := e.evaluate(n)
		if err != nil {
			return err
		}
		a, err := graph.FromValue(value, out.Type())
		if err == nil {
			out.CopyFrom(a)
		}
		return err
	})
}

func (e *expression) evaluate(n *G.Node) (G.Value, error) {
	if value, done := e.values[n]; done {
		return value, nil
	}
	var inputs []G.Value
	for _, child := range e.children(n) {
		value, err := e.evaluate(child)
		if err == nil {
			value, err = G.CloneValue(value)
		}
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, value)
	}
	value, err := do(n, inputs)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", n.Op(), err)
	}
	if dense, ok := value.(*tensor.Dense); ok && dense.IsMaterializable() {
		value = dense.Materialize()
	}
	e.values[n] = value
	return value, nil
}
