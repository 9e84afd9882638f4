package keras

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/format/dot"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

var errNoDotWriter = errors.New("dot: the writer is nil")

// WriteDot draws the layers, with their output shapes and numbers of parameters, in Graphviz's
// language. A nested model is a frame around its own layers. `dot -Tsvg` makes a picture of the result.
func (m *Model) WriteDot(w io.Writer) error {
	if !m.made() {
		return errNotMade
	}
	if w == nil {
		return errNoDotWriter
	}
	var drawing dot.Graph
	inputs := make([]dot.Node, len(m.inputs))
	for i, in := range m.inputs {
		inputs[i] = drawing.Node(drawing.Top(), dot.Source, in.name, internals.Type(in.tensor).String())
	}
	m.draw(&drawing, drawing.Top(), inputs)
	return drawing.Write(w)
}

// draw adds a node for each application of a layer, and returns those that give the outputs.
func (m *Model) draw(drawing *dot.Graph, box *dot.Box, inputs []dot.Node) []dot.Node {
	drawn := map[outlet]dot.Node{}
	for i, in := range m.inputs {
		drawn[outletOf(in.tensor)] = inputs[i]
	}
	lookUp := func(tensors Tensors) (nodes []dot.Node) {
		for _, t := range tensors {
			if found, ok := drawn[outletOf(t)]; ok {
				nodes = append(nodes, found)
			}
		}
		return nodes
	}
	for _, n := range m.net.nodes {
		if len(n.Inputs) == 0 {
			continue
		}
		title := fmt.Sprintf("%s (%s)", m.net.names[n.Layer], classOf(n.Layer))
		var outputs []dot.Node
		if nested, ok := n.Layer.(*Model); ok {
			outputs = nested.draw(drawing, box.Add(title), lookUp(n.Inputs))
		} else {
			own := drawLayer(drawing, box, title, n)
			for _, from := range lookUp(n.Inputs) {
				drawing.Edge(from, own, "")
			}
			for _, named := range n.Named {
				for _, from := range lookUp(named.Tensors) {
					drawing.Edge(from, own, named.Name)
				}
			}
			outputs = slices.Repeat([]dot.Node{own}, len(n.Outputs))
		}
		for i, out := range outputs {
			if _, given := drawn[outlet{n, i}]; !given {
				drawn[outlet{n, i}] = out
			}
		}
	}
	return lookUp(m.Outputs())
}

func drawLayer(drawing *dot.Graph, box *dot.Box, title string, n *node) dot.Node {
	var shapes []string
	for _, out := range n.Outputs {
		shapes = append(shapes, internals.Type(out).Shape.String())
	}
	style, lines := dot.Plain, []string{title, strings.Join(shapes, ", ")}
	if count := countParameters(WeightsOf(n.Layer)); count > 0 {
		params := grouped(count) + " params"
		if !IsTrainable(n.Layer) {
			params += ", frozen"
		}
		style, lines = dot.Weighted, append(lines, params)
	}
	return drawing.Node(box, style, lines...)
}

// WriteDot draws the nodes that the outputs depend on, in Graphviz's language, with a frame around each
// layer's. Unlike gorgonia's own ToDot, it shows any name as text, and leaves out the values.
func (g *Graph) WriteDot(w io.Writer) error {
	if g == nil || g.Expr == nil {
		return errors.New("the graph was not made by Model.Graph")
	}
	if w == nil {
		return errNoDotWriter
	}
	d := opDrawing{drawn: map[*gorgonia.Node]dot.Node{}}
	for _, out := range g.Outputs {
		d.draw(out, d.Top())
	}
	return d.Write(w)
}

type opDrawing struct {
	dot.Graph
	drawn map[*gorgonia.Node]dot.Node
}

// draw adds n and all that it reads. A constant, which belongs to no layer, goes into its first reader's box.
func (d *opDrawing) draw(n *gorgonia.Node, reader *dot.Box) dot.Node {
	if found, ok := d.drawn[n]; ok {
		return found
	}
	op, shape := graph.OpOf(n), prim.Shape(n.Shape()).String()
	if op == nil {
		layer, name := path.Split(n.Name())
		if strings.HasSuffix(name, `"`) { // a column, whose name is no path
			layer, name = "", n.Name()
		}
		d.drawn[n] = d.Node(d.boxOf(layer), dot.Source, name, shape)
		return d.drawn[n]
	}
	box, style, lines := d.boxOf(op.Scope), dot.Plain, []string{op.Prim.Name(), shape}
	switch constant, isConstant := op.Prim.(prim.Constant); {
	case isConstant:
		box, style = reader, dot.Faint
		if v := constant.Value; v.Size() == 1 && v.DType() != prim.String {
			lines = []string{fmt.Sprintf("%.6g", v.Float64(0))}
		}
	case op.GradientOf != nil:
		style = dot.Backward
	}
	if op.Parts != nil {
		lines = lines[:1]
	}
	own := d.Node(box, style, lines...)
	d.drawn[n] = own
	for _, operand := range op.Operands {
		d.Edge(d.draw(operand, box), own, "")
	}
	return own
}

func (d *opDrawing) boxOf(scope string) *dot.Box {
	return d.Top().Within(strings.FieldsFunc(scope, func(r rune) bool { return r == '/' })...)
}
