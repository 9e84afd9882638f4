package inference

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// Source is the trace that a Graph is made from.
type Source struct {
	Trace                   *graph.Trace
	Inputs, Outputs         []*graph.Node
	InputNames, OutputNames []string
	Variables               map[*graph.Node]Variable
	// Assigned holds the new values of the variables that the pass changes.
	Assigned []*graph.Node
}

// Measure is an op of whose result only the length is used, as a dimension.
type Measure interface {
	// Length computes that from the operand with plain primitives, as an int64 scalar.
	Length(operand *graph.Node) (*graph.Node, error)
}

// New returns what the outputs of a trace need of it.
func New(name string, source Source) *Graph {
	b := &builder{Source: source, graph: &Graph{Name: name}, paths: map[string]bool{}}
	top := b.newBlock(nil, source.Trace.Origins())
	for i, in := range source.Inputs {
		top.made[in] = top.add(&Node{Op: Input{}, Type: in.Type})
		b.graph.Inputs = append(b.graph.Inputs, Port{source.InputNames[i], top.made[in]})
	}
	for _, n := range source.Assigned {
		if n.Scope != "" && n.Op != nil {
			b.graph.Refuse(graph.Plain(n).Scope, keepsState)
		}
	}
	if len(source.Assigned) > 0 && len(b.graph.Problems) == 0 {
		b.graph.Refuse(name, keepsState)
	}
	for i, out := range source.Outputs {
		b.graph.Outputs = append(b.graph.Outputs, Port{source.OutputNames[i], top.node(out)})
	}
	b.graph.Nodes = top.nodes
	return b.graph
}

const keepsState = "keeps a state from one batch to the next, which an exported model cannot; pass the state in and out as tensors"

type builder struct {
	Source
	graph *Graph
	paths map[string]bool
	count int
}

// block is the graph's top level, or the body of a loop.
type block struct {
	*builder
	outer   *block
	origins map[int]*graph.Node
	nodes   []*Node
	made    map[*graph.Node]*Node
	symbols map[int]*Node
	// loop is the node in outer whose body this is.
	loop *Node
}

func (b *builder) newBlock(outer *block, origins map[int]*graph.Node) *block {
	return &block{builder: b, outer: outer, origins: origins, made: map[*graph.Node]*Node{}, symbols: map[int]*Node{}}
}

func (b *builder) numbered(n *Node) *Node {
	n.ID = b.count
	b.count++
	return n
}

func (b *block) add(n *Node) *Node {
	b.nodes = append(b.nodes, b.numbered(n))
	return n
}

func (b *block) all(traced []*graph.Node) []*Node {
	nodes := make([]*Node, len(traced))
	for i, n := range traced {
		nodes[i] = b.node(n)
	}
	return nodes
}

func (b *block) node(n *graph.Node) *Node {
	if b.made[n] == nil {
		b.made[n] = b.convert(n)
	}
	return b.made[n]
}

func (b *block) convert(n *graph.Node) *Node {
	if plain := graph.Plain(n); plain != n {
		return b.node(plain)
	}
	if scan, ok := graph.ScanOf(n); ok {
		return b.scan(n, scan)
	}
	if prim.IsBitPattern(n.Type.DType) {
		refused := b.refuse(n, fmt.Sprintf("computes with %v, which cannot be exported", n.Type.DType))
		refused.Type.DType = prim.Int64 // exporters go on, to find further problems
		return refused
	}
	made := &Node{Op: n.Op, Type: n.Type, Layer: n.Scope}
	switch op := n.Op.(type) {
	case nil:
		return b.variable(n)
	case prim.StopGradient:
		return b.node(n.Inputs[0])
	case prim.Size:
		return b.product(op.Dims, n.Scope)
	case graph.Part:
		scan, ok := graph.ScanOf(n.Inputs[0])
		if !ok {
			b.all(n.Inputs[0].Inputs)
			return b.refuse(n, "takes gradients in its forward pass")
		}
		if op.Index >= scan.Carries {
			op.Index -= scan.Carries // the carries' histories serve only gradients
		}
		made.Op = Part{Index: op.Index}
	case prim.Func:
		if op == prim.Copy {
			return b.node(n.Inputs[0])
		}
	}
	if _, random := n.Op.(prim.Random); !random {
		made.Inputs = b.all(n.Inputs)
	}
	if slices.Contains(b.graph.Problems, Problem{n.Scope, keepsState}) {
		made.Op = Refused{}
	}
	if op, ok := made.Op.(prim.Symbolic); ok {
		made.Symbols = map[int]*Node{}
		op.Resolve(func(symbol int) int {
			made.Symbols[symbol] = b.symbol(symbol, n.Scope)
			return symbol
		})
	}
	return b.add(made)
}

func (b *block) refuse(n *graph.Node, reason string) *Node {
	b.graph.Refuse(n.Scope, reason)
	return b.add(&Node{Op: Refused{}, Type: n.Type, Layer: n.Scope})
}

func (b *block) variable(n *graph.Node) *Node {
	v, ok := b.Variables[n]
	if !ok {
		return b.refuse(n, "is used, but is not an input of the model")
	}
	// A layer that is in no model has not had its variables' paths told apart.
	for stem, i := v.Path, 1; b.paths[v.Path]; i++ {
		v.Path = fmt.Sprintf("%s_%d", stem, i)
	}
	b.paths[v.Path] = true
	return b.add(&Node{Op: v, Type: n.Type})
}

var sizeType = prim.Type{DType: prim.Int64}

func (b *block) product(dims prim.Shape, layer string) *Node {
	known, factors := int64(1), []*Node(nil)
	for _, n := range dims {
		if n >= 0 {
			known *= int64(n)
		} else {
			factors = append(factors, b.symbol(n, layer))
		}
	}
	if known != 1 || len(factors) == 0 {
		factors = append(factors, b.add(&Node{Op: prim.Constant{Value: prim.Scalar(known)}, Type: sizeType, Layer: layer}))
	}
	product := factors[0]
	for _, factor := range factors[1:] {
		product = b.add(&Node{Op: prim.Mul, Inputs: []*Node{product, factor}, Type: sizeType, Layer: layer})
	}
	return product
}

// symbol returns the value of a symbol that a layer uses.
func (b *block) symbol(symbol int, layer string) *Node {
	if b.symbols[symbol] == nil {
		b.symbols[symbol] = b.measure(symbol, layer)
	}
	return b.symbols[symbol]
}

func (b *block) measure(symbol int, layer string) *Node {
	origin := b.origins[symbol]
	switch {
	case origin == nil && b.outer != nil:
		return b.parameter(b.outer.symbol(symbol, layer), sizeType)
	case origin == nil:
		return b.refuse(&graph.Node{Scope: layer, Type: sizeType}, "uses a negative dimension that was not taken from a tensor of this call")
	}
	if op, ok := origin.Op.(Measure); ok {
		length, err := op.Length(origin.Inputs[0])
		if err != nil {
			return b.refuse(&graph.Node{Scope: origin.Scope, Type: sizeType}, err.Error())
		}
		return b.node(length)
	}
	axis := slices.Index(origin.Type.Shape, symbol)
	return b.add(&Node{Op: Dim{Axis: axis}, Inputs: []*Node{b.node(origin)}, Type: sizeType, Layer: layer})
}

// parameter makes a value of the outer block an operand of the loop, and returns what stands for it in the body.
func (b *block) parameter(operand *Node, typ prim.Type) *Node {
	scan, p := b.loop.Op.(*Scan), b.numbered(&Node{Op: Parameter{}, Type: typ, Layer: b.loop.Layer})
	b.loop.Inputs, scan.Parameters = append(b.loop.Inputs, operand), append(scan.Parameters, p)
	return p
}

func (b *block) scan(n *graph.Node, traced graph.TracedScan) *Node {
	scan := &Scan{Carries: traced.Carries, Sequences: len(traced.Parameters) - traced.Carries, Reverse: traced.Reverse}
	body := b.newBlock(b, traced.Origins)
	body.loop = &Node{Op: scan, Layer: n.Scope}
	for i, inner := range slices.Concat(traced.Parameters, n.Inputs[len(traced.Parameters):]) {
		body.made[inner] = body.parameter(b.node(n.Inputs[i]), inner.Type)
	}
	scan.Results = body.all(traced.Results)
	scan.Nodes = body.nodes
	return b.add(body.loop)
}
