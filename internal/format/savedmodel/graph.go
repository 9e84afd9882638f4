package savedmodel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/prim"
)

// Graph collects the nodes of a model, or of a loop's function. The first mistake sticks to the model.
type Graph struct {
	// Scope is put before the names of new nodes.
	Scope string

	model *Model
	nodes []tfproto.Node
	names map[string]int // how often each was asked for

	// Only a function has the rest. It takes what it uses of the graph around it as further inputs.
	outer    *Graph
	inputs   []Value
	captured []Value
}

// Value is a result of a node, or an input of a function.
type Value struct {
	Type tfproto.DataType

	graph        *Graph
	node, tensor string
}

// Attrs are a node's attributes: int, []int, bool, string, tfproto.DataType, a slice of those, or
// tfproto.Attr. Those that follow from the types of the inputs are left out.
type Attrs map[string]any

// Op adds a node that has no attributes to give, and returns its first result.
func (g *Graph) Op(op string, inputs ...Value) Value { return g.With(op, nil, inputs...) }

// With adds a node and returns its first result.
func (g *Graph) With(op string, attrs Attrs, inputs ...Value) Value {
	return g.Results(op, attrs, inputs...)[0]
}

// Results adds a node and returns all its results. One without any gets a value that only [Graph.After] takes.
func (g *Graph) Results(op string, attrs Attrs, inputs ...Value) []Value {
	return g.add(g.scoped(op), op, attrs, inputs, nil)
}

// Const adds a constant.
func (g *Graph) Const(a *prim.Array) Value {
	return g.With("Const", Attrs{"dtype": tfproto.DataTypeOf(a.DType()), "value": tfproto.TensorAttr(a)})
}

// After returns x, which is not at hand before the node of first has run.
func (g *Graph) After(first, x Value) Value {
	return g.add(g.scoped("Identity"), "Identity", nil, []Value{x}, []Value{first})[0]
}

func (g *Graph) scoped(op string) string { return strings.TrimPrefix(g.Scope+"/"+op, "/") }

var (
	unfitForName = regexp.MustCompile(`[^A-Za-z0-9_./-]`)
	unfitAtStart = regexp.MustCompile(`^[^A-Za-z0-9]+`)
)

// unique returns a name like the wanted one that TensorFlow accepts, and that differs from all others in
// more than case, as TensorFlow's importer would have it.
func (g *Graph) unique(wanted string) string {
	wanted = cmp.Or(unfitAtStart.ReplaceAllString(unfitForName.ReplaceAllString(wanted, "_"), ""), "node")
	key, name := strings.ToLower(wanted), wanted
	for g.names[strings.ToLower(name)] > 0 {
		name = fmt.Sprintf("%s_%d", wanted, g.names[key])
		g.names[key]++
	}
	g.names[strings.ToLower(name)] = 1
	return name
}

func (g *Graph) add(name, op string, attrs Attrs, inputs, after []Value) []Value {
	t := typing{map[string][]tfproto.DataType{}, map[string]int{}, map[string]tfproto.Attr{}}
	node := tfproto.Node{Name: g.unique(name), Op: op, Attrs: t.attrs}
	for key, value := range attrs {
		t.set(key, value)
	}
	s, known := signatures()[op]
	if !known {
		g.model.fail("%s: the op is unknown", node.Name)
	} else if err := t.bind(s.inputs, inputs); err != nil {
		g.model.fail("%s: %w", node.Name, err)
	}
	for _, key := range s.required {
		if t.attrs[key] == nil {
			g.model.fail("%s: the attribute %s is missing", node.Name, key)
		}
	}
	for _, in := range inputs {
		node.Inputs = append(node.Inputs, g.local(in).tensor)
	}
	for _, first := range after {
		node.Inputs = append(node.Inputs, "^"+first.node)
	}
	g.nodes = append(g.nodes, node)
	return g.results(node.Name, s, t)
}

func (g *Graph) results(node string, s signature, t typing) (results []Value) {
	for _, output := range s.outputs {
		name, spec, _ := strings.Cut(output, ":")
		count, element, isRun := strings.Cut(spec, "*")
		if !isRun {
			count, element = "", spec
		}
		types := t.typesOf(element)
		if count != "" {
			types = slices.Repeat(types, t.counts[count])
		}
		if len(types) == 0 {
			g.model.fail("%s: the type of %s is missing", node, name)
		}
		for i, typ := range types {
			tensor := fmt.Sprintf("%s:%d", node, len(results))
			if g.outer != nil {
				tensor = fmt.Sprintf("%s:%s:%d", node, name, i)
			}
			results = append(results, Value{typ, g, node, tensor})
		}
	}
	if results == nil {
		return []Value{{graph: g, node: node}}
	}
	return results
}

// local returns what stands for v in g.
func (g *Graph) local(v Value) Value {
	if v.graph == g {
		return v
	}
	if g.outer == nil {
		g.model.fail("%q is not a value of this graph", v.tensor)
		return v
	}
	v = g.outer.local(v)
	at := slices.Index(g.captured, v)
	if at < 0 {
		g.captured = append(g.captured, v)
		return g.input(v.Type)
	}
	return g.inputs[len(g.inputs)-len(g.captured)+at]
}

func (g *Graph) input(typ tfproto.DataType) Value {
	name := g.unique(fmt.Sprintf("in%d", len(g.inputs)))
	g.inputs = append(g.inputs, Value{typ, g, name, name})
	return g.inputs[len(g.inputs)-1]
}

func (g *Graph) function(inputs []Value) *Graph {
	f := &Graph{Scope: g.Scope, model: g.model, names: map[string]int{}, outer: g}
	for _, in := range inputs {
		f.input(in.Type)
	}
	return f
}

// define adds the function to the model.
func (g *Graph) define(kind string, results []Value) tfproto.Attr {
	f := tfproto.Function{Name: fmt.Sprintf("scan_%s_%d", kind, len(g.model.functions))}
	for i, result := range results {
		source := g.Op("Identity", result).tensor
		f.Outputs = append(f.Outputs, tfproto.Argument{Name: g.unique(fmt.Sprintf("out%d", i)), Type: result.Type, Source: source})
	}
	for _, in := range g.inputs {
		f.Inputs = append(f.Inputs, tfproto.Argument{Name: in.tensor, Type: in.Type})
	}
	f.Nodes = g.nodes
	g.model.functions = append(g.model.functions, f)
	return tfproto.FunctionAttr(f.Name)
}

// Repeat adds a While that runs body as often as the int32 scalar turns says, and returns the last of the
// carried values. The body may use any value of the graphs around it.
func (g *Graph) Repeat(turns Value, carried []Value, body func(g *Graph, turn Value, carried []Value) []Value) []Value {
	const own = 2 // the turn and the number of turns
	first := slices.Concat([]Value{g.Const(prim.Scalar[int32](0)), turns}, carried)
	f := g.function(first)
	turn := f.inputs[0]
	next := body(f, turn, slices.Clone(f.inputs[own:]))
	if !slices.Equal(typesOf(next), typesOf(carried)) {
		g.model.fail("%s: a loop takes types %v and returns %v", g.Scope, typesOf(carried), typesOf(next))
	}
	results := []Value{f.Op("AddV2", turn, f.Const(prim.Scalar[int32](1))), f.inputs[1]}
	for _, v := range next {
		results = append(results, f.local(v))
	}
	results = append(results, f.inputs[len(first):]...)
	first = append(first, f.captured...)
	test := g.function(first)
	goesOn := test.Op("Less", test.inputs[0], test.inputs[1])
	attrs := Attrs{"body": f.define("body", results), "cond": test.define("cond", []Value{goesOn})}
	return g.Results("While", attrs, first...)[own:][:len(carried)]
}
