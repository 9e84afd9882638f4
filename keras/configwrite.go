package keras

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/opnode"
	"github.com/argali-ml/argali/internal/wiring"
)

// firstNodeKey holds the number of a layer's first node in a model, if that is not 0. Keras counts the
// nodes of a shared layer model by model when it saves, but over the whole file when it loads. So we
// write the numbers that it can load, and say where they start.
const firstNodeKey = "argali_first_node"

// configWriter encodes one document.
type configWriter struct {
	encoder *codec.Encoder
	ids     map[Layer]int
	// nodes counts how often Keras will have applied each layer once it has loaded what is written so far.
	nodes map[Layer]int
	// configs keeps that of each model, which Keras wires only where it first meets it.
	configs map[*Model]codec.Value
}

// encodeLayer returns Keras's envelope for a layer or a model.
func encodeLayer(layer Layer) (codec.Value, error) {
	if err := internals.CheckIntact(layer); err != nil {
		return codec.Value{}, err
	}
	w := &configWriter{ids: map[Layer]int{}, nodes: map[Layer]int{}, configs: map[*Model]codec.Value{}}
	w.encoder = &codec.Encoder{After: w.complete, Document: w}
	envelope, err := w.encoder.Object(layer)
	if err != nil {
		return codec.Value{}, err
	}
	mentions := countShared(envelope)
	return editMaps(envelope, func(m *codec.Value) {
		if mentions[m.At(sharedKey).Text] == 1 {
			m.Delete(sharedKey)
		}
	}), nil
}

// checkExported keeps an argument of a user's class from being lost because its field is not exported.
func checkExported(object any, _ *codec.Value) error {
	if class, _ := codec.ClassOf(object); class.Package == "" {
		return nil
	}
	if layer, ok := object.(Layer); ok {
		return internals.CheckExported(layer)
	}
	return codec.CheckExported(object)
}

// complete adds to the envelope of a layer what its struct does not show.
func (w *configWriter) complete(object any, envelope *codec.Value) error {
	layer, ok := object.(Layer)
	if err := checkExported(object, envelope); err != nil || !ok {
		return err
	}
	config := envelope.At("config")
	if name := nameInFile(layer); name != "" {
		config.Set("name", codec.Str(name))
	}
	config.Set("trainable", codec.Boolean(!internals.Frozen(layer)))
	if classOf(layer) == "Discretization" {
		config.Delete("trainable") // which Keras's constructor refuses
	}
	envelope.Set("config", config)
	if m, ok := layer.(*Model); ok && m.sequential {
		envelope.Set("module", codec.Str("keras"))
		envelope.Set("class_name", codec.Str(sequentialClass))
		envelope.Set("registered_name", codec.Value{})
		envelope.Set("build_config", codec.MapOf(codec.F("input_shape", shapeValue(m.inputs[0].tensor))))
	}
	w.ids[layer] = cmp.Or(w.ids[layer], len(w.ids)+1)
	envelope.Set(sharedKey, codec.Int(w.ids[layer]))
	return nil
}

func nameInFile(layer Layer) string {
	if _, isModel := layer.(*Model); isModel {
		return cmp.Or(internals.Name(layer), wiring.SnakeCase(classOf(layer)))
	}
	return internals.Name(layer)
}

func (w *configWriter) model(m *Model) (config codec.Value, err error) {
	if config, ok := w.configs[m]; ok {
		return config, nil
	}
	switch {
	case m.net == nil:
		return codec.Value{}, errNotMade
	case m.sequential:
		config, err = w.sequential(m)
	default:
		config, err = w.functional(m)
	}
	config.Fields = slices.Insert(config.Fields, 0, codec.F("name", codec.Str(nameInFile(m))), codec.F("trainable", codec.Value{}))
	w.configs[m] = config
	return config, err
}

// entry returns the envelope of one of a model's layers, under the name that it has there.
func (w *configWriter) entry(n *node, name string) (codec.Value, error) {
	switch layer := n.Layer.(type) {
	case *operation.Layer:
		return opnode.Envelope(layer, name)
	case *inputLayer:
		config := codec.MapOf(
			codec.F("batch_shape", shapeValue(n.Outputs[0])), codec.F("dtype", codec.Str(n.Outputs[0].DType().String())),
			codec.F("sparse", codec.Boolean(false)), codec.F("name", codec.Str(name)))
		return codec.MapOf(
			codec.F("module", codec.Str("keras.layers")), codec.F("class_name", codec.Str(inputClass)),
			codec.F("config", config), codec.F("registered_name", codec.Value{})), nil
	}
	envelope, err := w.encoder.Object(n.Layer)
	config := envelope.At("config")
	config.Set("name", codec.Str(name))
	envelope.Set("config", config)
	return envelope, err
}

func (w *configWriter) sequential(m *Model) (codec.Value, error) {
	var entries []codec.Value
	for i, n := range m.net.nodes {
		entry, err := w.entry(n, m.net.names[n.Layer])
		if err != nil {
			return codec.Value{}, err
		}
		entries = append(entries, entry)
		// Keras wires a Sequential anew for each layer that it adds.
		for _, added := range m.net.nodes[1 : i+1] {
			w.nodes[added.Layer]++
		}
	}
	return codec.MapOf(codec.F("layers", codec.ListOf(entries...)), codec.F("build_input_shape", shapeValue(m.inputs[0].tensor))), nil
}

func (w *configWriter) functional(m *Model) (codec.Value, error) {
	g := newGraphWriter(m.net)
	entries := make([]codec.Value, len(m.net.stored.layers))
	for i, layer := range m.net.stored.layers {
		var err error
		if entries[i], err = w.entry(g.nodes[layer][0], g.names[layer]); err != nil {
			return codec.Value{}, err
		}
		entries[i].Set("name", codec.Str(g.names[layer]))
	}
	for i, layer := range m.net.stored.layers {
		first := w.nodes[layer]
		if first > 0 {
			entries[i].Set(firstNodeKey, codec.Int(first))
		}
		for j, n := range g.nodes[layer] {
			g.numbers[n] = first + j
		}
		// Inputs and ops are never shared in a file.
		if _, shared := w.ids[layer]; shared {
			w.nodes[layer] += len(g.nodes[layer])
		}
	}
	for i, layer := range m.net.stored.layers {
		calls, err := g.calls(layer)
		if err != nil {
			return codec.Value{}, err
		}
		entries[i].Set("inbound_nodes", codec.ListOf(calls...))
	}
	return codec.MapOf(
		codec.F("layers", codec.ListOf(entries...)),
		codec.F("input_layers", g.ports(m.inputs, m.inputForm)),
		codec.F("output_layers", g.ports(m.outputs, m.outputForm)),
	), nil
}

// graphWriter encodes the wiring of one functional model.
type graphWriter struct {
	names   map[Layer]string
	nodes   map[Layer][]*node
	numbers map[*node]int
	masks   map[*node]Tensors
}

func newGraphWriter(net *network) *graphWriter {
	g := &graphWriter{names: map[Layer]string{}, nodes: map[Layer][]*node{}, numbers: map[*node]int{}, masks: net.stored.masks}
	taken := map[string]bool{}
	for layer, name := range net.names {
		g.names[layer], taken[name] = name, true
	}
	// Keras applies a layer's nodes in the order of the file, so that must be one in which they can be.
	for _, n := range slices.SortedFunc(slices.Values(net.stored.nodes), func(a, b *node) int { return cmp.Compare(a.Serial, b.Serial) }) {
		g.nodes[n.Layer] = append(g.nodes[n.Layer], n)
		stem := wiring.SnakeCase(classOf(n.Layer))
		for count, name := 1, stem; g.names[n.Layer] == ""; count, name = count+1, fmt.Sprintf("%s_%d", stem, count) {
			if !taken[name] {
				g.names[n.Layer], taken[name] = name, true
			}
		}
	}
	return g
}

func (g *graphWriter) calls(layer Layer) ([]codec.Value, error) {
	var calls []codec.Value
	for _, n := range g.nodes[layer] {
		switch layer := layer.(type) {
		case *inputLayer:
		case *operation.Layer:
			call, err := opnode.Call(layer, g.references(n.Inputs))
			if err != nil {
				return nil, err
			}
			calls = append(calls, call)
		default:
			calls = append(calls, g.call(n))
		}
	}
	return calls, nil
}

// history returns the layer, the node and the output that give t.
func (g *graphWriter) history(t Tensor, nodeOffset int) codec.Value {
	at := outletOf(t)
	return codec.ListOf(codec.Str(g.names[at.node.Layer]), codec.Int(g.numbers[at.node]+nodeOffset), codec.Int(at.index))
}

// references has null for a zero tensor.
func (g *graphWriter) references(tensors Tensors) []codec.Value {
	references := make([]codec.Value, len(tensors))
	for i, t := range tensors {
		if !t.IsZero() {
			config := codec.MapOf(
				codec.F("shape", shapeValue(t)), codec.F("dtype", codec.Str(t.DType().String())), codec.F("keras_history", g.history(t, 0)))
			references[i] = codec.MapOf(codec.F("class_name", codec.Str(opnode.TensorClass)), codec.F("config", config))
		}
	}
	return references
}

func (g *graphWriter) ports(ports []port, form portForm) codec.Value {
	histories := make([]codec.Value, len(ports))
	for i, p := range ports {
		histories[i] = g.history(p.tensor, portNodeOffset(outletOf(p.tensor).node.Layer))
	}
	return arrangePorts(histories, ports, form)
}

// portNodeOffset is what Keras adds to the number of a node among a model's outputs, and nowhere else.
func portNodeOffset(layer Layer) int {
	if m, ok := layer.(*Model); ok && !m.sequential {
		return 1
	}
	return 0
}

// arrangePorts returns one value for each port, arranged as Python has the ports.
func arrangePorts(values []codec.Value, ports []port, form portForm) codec.Value {
	switch {
	case form == keyedPorts:
		keyed := codec.MapOf()
		for i, p := range ports {
			keyed.Set(p.name, values[i])
		}
		return keyed
	case form == plainPorts && len(values) == 1:
		return values[0]
	}
	return codec.ListOf(values...)
}

func shapeValue(t Tensor) codec.Value {
	dimensions := make([]codec.Value, t.Rank())
	for axis, n := range t.Shape() {
		if n >= 0 {
			dimensions[axis] = codec.Int(n)
		}
	}
	return codec.ListOf(dimensions...)
}
