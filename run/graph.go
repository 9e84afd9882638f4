package run

import (
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// nodeSection is an entry of a graph.
type nodeSection struct {
	Input, Layer, Layers, With codec.Value
}

// node is an input of a graph, or what some layers make of other nodes.
type node struct {
	codec.Field
	value        keras.Tensor // zero until it is wired
	layer        keras.Layer  // the last one; nil for an input
	wiring, used bool
	// vector is the output of the FeatureSpace that the node begins with, if it does.
	vector keras.Tensor
}

// graph wires nodes as they are asked for, so that their order in the file does not matter.
type graph struct {
	*scope
	nodes map[string]*node
	names []string
	// columns are the names that would be inputs if a node used them.
	columns []string
}

// graphModel builds a functional model. Unless the section is understood, a key may only seem to be missing.
func (d *document) graphModel(s modelSection, pos codec.Pos, operands keras.Tensors, understood bool) *keras.Model {
	earlier := len(d.problems)
	inputs, fromData := d.inputs(s.Inputs, operands), s.Inputs.Kind == codec.Null && operands == nil
	if len(s.Inputs.Fields) == 0 && !fromData {
		if understood && len(inputs) == 0 {
			d.problemf(pos, "a graph needs its inputs, as in inputs: {image: {shape: [28, 28, 1]}}")
		}
		return nil
	}
	if !d.isMap("graph", s.Graph, "{hidden: {input: image, layer: Flatten}}") {
		return nil
	}
	g := &graph{scope: d.newScope(s.Shared), nodes: map[string]*node{}}
	for i, f := range s.Inputs.Fields {
		g.declare(f).value = inputs[i]
	}
	for _, f := range s.Graph.Fields {
		g.declare(f)
	}
	if fromData {
		var ok bool
		if inputs, ok = g.declareColumns(s.Graph.Fields); !ok {
			return nil
		}
	}
	for _, name := range g.names {
		g.wire(g.nodes[name])
	}
	outputs := g.outputs(s.Outputs)
	if len(outputs) == 0 && understood {
		d.problemf(pos, "a graph needs outputs: a list of the nodes that the model returns")
	}
	whole := understood && len(d.problems) == earlier
	g.refuseUnused(whole)
	if !whole {
		return nil
	}
	for _, name := range g.names {
		if n := g.nodes[name]; !n.used {
			d.problemf(n.Pos, "nothing uses %q; make it an input of a node, list it in outputs, or remove it", name)
		}
	}
	model, err := keras.NewModel(inputs, outputs)
	return d.wired(model, pos, err)
}

func (g *graph) declare(f codec.Field) *node {
	n := &node{Field: f}
	if g.nodes[f.Key] != nil || g.isShared(codec.Str(f.Key)) {
		g.problemf(f.Pos, "the name %q is taken; inputs, shared layers and nodes each need their own", f.Key)
	}
	if g.nodes[f.Key] == nil {
		g.nodes[f.Key], g.names = n, append(g.names, f.Key)
	}
	return n
}

func (g *graph) wire(n *node) {
	if !n.value.IsZero() {
		return
	}
	n.wiring = true
	defer func() { n.wiring = false }()

	path := "graph." + n.Key
	s, understood := decode[nodeSection](g.document, path, n.Value)
	operands := keras.Tensors{n.vector}
	if n.vector.IsZero() {
		operands = g.tensors(path+".input", s.Input)
	}
	if len(operands) == 0 {
		if operands = (keras.Tensors{broken}); understood {
			g.problemf(n.Pos, "%s needs an input: the name of an input or of another node, or a list of them", path)
		}
	}
	named, ok := g.arguments(path+".with", s.With)
	if !ok || !understood {
		operands = keras.Tensors{broken}
	}
	var entries []codec.Value
	switch one, several := s.Layer.Kind != codec.Null, s.Layers.Kind != codec.Null; {
	case one && !several:
		entries = []codec.Value{s.Layer}
	case several && !one:
		entries = g.list(path+".layers", s.Layers)
	case understood:
		g.problemf(n.Pos, "%s needs either a layer or a list of layers", path)
	}
	if !n.vector.IsZero() && len(entries) > 0 {
		if entries = entries[1:]; len(entries) == 0 {
			n.value = n.vector
			return
		}
	}
	y, layers := g.chain(entries, n.Key, operands, named)
	if n.value = y; !isBroken(y) {
		n.layer = layers[len(layers)-1]
	}
}

// arguments returns the tensors and the flags that a layer is given by name.
func (g *graph) arguments(path string, v codec.Value) (named []keras.Argument, ok bool) {
	ok = g.isMap(path, v, "{initial_state: [encoder.1, encoder.2]}")
	for _, f := range v.Fields {
		if f.Value.Kind == codec.Bool {
			named = append(named, keras.Flag(f.Key, f.Value.Bool))
			continue
		}
		tensors := g.tensors(path+"."+f.Key, f.Value)
		named, ok = append(named, keras.Named(f.Key, tensors...)), ok && !slices.ContainsFunc(tensors, isBroken)
	}
	return named, ok
}

// references returns the items of a list, or else v alone.
func references(v codec.Value) []codec.Value {
	if v.Kind == codec.List || v.Kind == codec.Null {
		return v.Items
	}
	return []codec.Value{v}
}

// tensors resolves one reference, or a list. A node with several outputs stands for them all.
func (g *graph) tensors(path string, v codec.Value) (tensors keras.Tensors) {
	for _, reference := range references(v) {
		tensors = append(tensors, g.resolve(path, reference).Unpack()...)
	}
	return tensors
}

// resolve returns what "node" or "node.1" stands for.
func (g *graph) resolve(path string, reference codec.Value) keras.Tensor {
	name, ok := decode[string](g.document, path, reference)
	if !ok {
		return broken
	}
	index := -1
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 && g.nodes[name] == nil {
		if i, err := strconv.Atoi(name[dot+1:]); err == nil && i >= 0 {
			name, index = name[:dot], i
		}
	}
	n := g.nodes[name]
	switch {
	case n == nil:
		g.problemf(reference.Pos, "%s: there is no input or node %q%s", path, name, codec.Suggest(name, slices.Concat(g.names, g.columns)))
		return broken
	case n.wiring:
		g.problemf(reference.Pos, "%s: %q would be computed from itself", path, name)
		return broken
	}
	n.used = true
	if g.wire(n); index < 0 || isBroken(n.value) {
		return n.value
	}
	parts := n.value.Unpack()
	if index >= len(parts) {
		g.problemf(reference.Pos, "%s: the outputs of %q count from 0 to %d, so it has none numbered %d", path, name, len(parts)-1, index)
		return broken
	}
	return parts[index]
}

// outputs resolves the model's outputs. An output has its layer's name, and data is bound by that. So
// a node whose layer has another name, as a shared one does, ends in an Identity with the node's.
func (g *graph) outputs(v codec.Value) (outputs keras.Tensors) {
	for _, reference := range references(v) {
		y := g.resolve("outputs", reference)
		if n := g.nodes[reference.Text]; n != nil && n.layer != nil && keras.NameOf(n.layer) != n.Key && len(y.Unpack()) == 1 {
			y, _ = g.chain([]codec.Value{{Kind: codec.String, Text: "Identity", Pos: n.Pos}}, n.Key, keras.Tensors{y}, nil)
		}
		outputs = append(outputs, y)
	}
	return outputs
}
