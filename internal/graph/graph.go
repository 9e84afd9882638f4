package graph

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph/simple"
	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/prim"
)

// Graph is a gorgonia ExprGraph in which every shape is known. Its nodes are in topological order,
// and a node's ID is its place in that order.
type Graph struct {
	Inputs, Outputs G.Nodes

	expr   *G.ExprGraph
	types  []prim.Type
	hashes map[uint32]bool
	linked int    // nodes whose edges gorgonia knows
	scope  string // given to new nodes
	shared bool   // as its trace is

	gradientOf prim.Op   // likewise
	sweeps     []G.Nodes // for each loss, the gradient of each node that has one, by ID
}

func newGraph() *Graph { return &Graph{expr: G.NewGraph(), hashes: map[uint32]bool{}} }

// Nodes returns all nodes, each after its operands.
func (g *Graph) Nodes() G.Nodes { return g.expr.AllNodes() }

// Type returns the type of a node that has one result.
func (g *Graph) Type(n *G.Node) prim.Type { return g.types[n.ID()] }

func (g *Graph) shape(n *G.Node) prim.Shape { return g.Type(n).Shape }

func (g *Graph) typesOf(nodes G.Nodes) []prim.Type {
	types := make([]prim.Type, len(nodes))
	for i, n := range nodes {
		types[i] = g.Type(n)
	}
	return types
}

// Expr returns the graph for gorgonia's own tools. Edges are added only now, because gorgonia takes
// time in proportion to the whole graph for each.
func (g *Graph) Expr() *G.ExprGraph {
	for _, n := range g.Nodes()[g.linked:] {
		if op := OpOf(n); op != nil {
			for _, operand := range op.Operands {
				g.expr.SetEdge(simple.Edge{F: n, T: operand})
			}
		}
	}
	g.linked = len(g.types)
	return g.expr
}

// failure carries an error out of graph building, which has many steps and one way to end.
type failure struct{ err error }

func (g *Graph) fail(err error) {
	if g.scope != "" && !strings.HasPrefix(err.Error(), g.scope+":") { // a session names nodes after their ops
		err = fmt.Errorf("%s: %w", g.scope, err)
	}
	panic(failure{err})
}

// catch turns a failure into the error that its caller returns.
func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

func (g *Graph) input(name string, typ prim.Type) *G.Node {
	n := g.insert(typ, func(salt int) []G.NodeConsOpt {
		unique := name
		if salt > 0 {
			unique = fmt.Sprintf("%s#%d.%d", name, len(g.types), salt)
		}
		return []G.NodeConsOpt{G.WithType(valueType(typ)), G.WithShape(typ.Shape...), G.WithName(unique)}
	})
	g.Inputs = append(g.Inputs, n)
	return n
}

func (g *Graph) apply(op prim.Op, operands ...*G.Node) *G.Node {
	typ, err := op.Infer(g.typesOf(operands))
	if err != nil {
		g.fail(fmt.Errorf("%s: %w", op.Name(), err))
	}
	return g.add(&Op{Prim: op, Operands: operands, result: typ})
}

func (g *Graph) add(op *Op) *G.Node {
	op.graph, op.Scope, op.serial = g, g.scope, uint32(len(g.types))
	op.Operands, op.GradientOf = slices.Clone(op.Operands), g.gradientOf
	return g.insert(op.result, func(salt int) []G.NodeConsOpt {
		op.salt = uint32(salt)
		return []G.NodeConsOpt{G.WithType(op.resultType()), G.WithOp(op), G.WithChildren(op.Operands), G.WithShape(op.result.Shape...)}
	})
}

// insert adds a node whose hash is new to the graph. gorgonia merges nodes whose 32-bit hashes
// agree, whatever their operands.
func (g *Graph) insert(typ prim.Type, options func(salt int) []G.NodeConsOpt) *G.Node {
	for salt := 0; ; salt++ {
		n := new(G.Node)
		for _, option := range options(salt) {
			option(n)
		}
		if hash := n.Hashcode(); !g.hashes[hash] {
			g.hashes[hash] = true
			g.types = append(g.types, typ)
			G.In(g.expr)(n)
			return g.expr.AddNode(n)
		}
	}
}

// loop adds a Loop and returns the node that holds all its results.
func (g *Graph) loop(l *Loop, operands G.Nodes) *G.Node {
	types, err := loopTypes(g.typesOf(operands[:l.Carries]), l.Body.typesOf(l.Body.Outputs), l.Length)
	if err != nil {
		g.fail(err)
	}
	return g.add(&Op{Prim: l, Operands: operands, Parts: types})
}

func (g *Graph) part(whole *G.Node, index int) *G.Node {
	return g.add(&Op{Prim: Part{Index: index}, Operands: G.Nodes{whole}, result: OpOf(whole).Parts[index]})
}

// inline copies the nodes of body into g, with the given nodes for its inputs, and returns its outputs.
func (g *Graph) inline(body *Graph, inputs G.Nodes) G.Nodes {
	copies := make(G.Nodes, len(body.types))
	lookUp := func(nodes G.Nodes) G.Nodes {
		found := make(G.Nodes, len(nodes))
		for i, n := range nodes {
			found[i] = copies[n.ID()]
		}
		return found
	}
	for i, in := range body.Inputs {
		copies[in.ID()] = inputs[i]
	}
	for _, n := range body.Nodes() {
		if op := OpOf(n); op != nil {
			g.scope = op.Scope
			copies[n.ID()] = g.add(&Op{Prim: op.Prim, Operands: lookUp(op.Operands), Parts: op.Parts, result: op.result})
		}
	}
	return lookUp(body.Outputs)
}
