package keras

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/wiring"
)

// Model is a graph of layers with inputs and outputs. It is itself a [Layer], so models nest.
//
// Its methods may be called from several goroutines, which take turns at each batch, and from a
// [Callback]. Code that the model runs while it has the turn, such as its TrainStep or a layer's Call, must not wait for
// one: calling a method that does ends the run with an error. Models that share layers must not run at the same time if one of them trains.
type Model struct {
	Base
	// Name is "sequential" or "functional" by default.
	Name string
	// Metadata is text that is saved and loaded with the model, and that Keras passes over. Keys that
	// start with "argali." are the command's.
	Metadata map[string]string

	net             *network
	inputs, outputs []port
	sequential      bool
	// inputForm and outputForm keep how a loaded model's inputs and outputs were arranged.
	inputForm, outputForm portForm
	// encodesTable marks the model that a FeatureSpace has made.
	encodesTable bool

	// mutex guards what follows, and the values of the variables.
	mutex      modelLock
	seed       int64
	seedChosen bool
	// steps counts the training steps taken, and epochs the epochs; random numbers depend on them.
	steps, epochs int64
	compiled      *compiled
	targets       map[int]Target // by output
	runner        runner
	fitting       bool
}

// port is an input or an output, under the name that data is bound by.
type port struct {
	name   string
	tensor Tensor
}

// portForm is how Python passes a model's inputs or gets its outputs.
type portForm uint8

const (
	plainPorts  portForm = iota // one tensor alone, or a list of several
	listedPorts                 // a list, even of one
	keyedPorts                  // a dict, whose keys are the ports' names
)

func tensorsOf(ports []port) Tensors {
	tensors := make(Tensors, len(ports))
	for i, p := range ports {
		tensors[i] = p.tensor
	}
	return tensors
}

func namesOf(ports []port) []string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.name
	}
	return names
}

// NewSequential returns a model that applies layers one after another to an [Input], or to a
// [FeatureSpace.Output].
func NewSequential(input Tensor, layers ...Layer) (*Model, error) {
	if len(layers) == 0 {
		return nil, errors.New("a sequential model needs at least one layer")
	}
	x := input
	for i, layer := range layers {
		if x = x.Apply(layer); len(x.Unpack()) > 1 {
			return nil, fmt.Errorf("layer %d of a sequential model, %s, has several outputs; use NewModel", i+1, classOf(layer))
		}
	}
	m, err := NewModel(startOf(input), Tensors{x})
	if err != nil {
		return nil, err
	}
	// Keras's Sequential cannot hold a layer twice, nor have several inputs or named ones.
	m.sequential = len(m.net.layers) == len(m.net.nodes) && len(m.inputs) == 1 && m.inputForm == plainPorts
	return m, nil
}

// NewModel returns the model that computes outputs from inputs. Any mistake that was made in wiring
// them comes out here. Inputs are usually made by [Input], but may be tensors from the middle of
// another model, whose layers the two then share.
//
// An input has the name that it was given, and an output that of its layer.
func NewModel(inputs, outputs Tensors) (*Model, error) {
	m := &Model{}
	if err := m.wire(inputs, outputs, true); err != nil {
		return nil, err
	}
	return m, nil
}

// wire makes an empty model the one that computes outputs from inputs. A file has the nodes that
// Keras adds for masks already, and a Go program implies them.
func (m *Model) wire(inputs, outputs Tensors, implyMasks bool) error {
	outputs = engine.Tuple(outputs...).Unpack()
	if len(inputs) == 0 || outputs[0].IsZero() {
		return errors.New("a model needs at least one input and one output")
	}
	for _, t := range slices.Concat(inputs, outputs) {
		if t.Err() != nil {
			return t.Err()
		}
		if outletOf(t).node == nil {
			return fmt.Errorf("a model's inputs and outputs must come from Input or from applying layers to one, but got %v", t)
		}
	}
	inputs, outputs, err := startAtInputs(inputs, outputs)
	if err != nil {
		return err
	}
	net, err := newNetwork(inputs, outputs, implyMasks)
	if err != nil {
		return err
	}
	m.net, m.inputs, m.outputs, m.seed = net, net.ports(inputs), net.ports(outputs), rand.Int64N(1<<53)
	m.nameByColumns()
	var children []wiring.Child[Layer]
	for _, layer := range m.Layers() {
		children = append(children, wiring.Child[Layer]{Key: net.names[layer], Layer: layer})
	}
	internals.Adopt(m, children)
	m.addressWeights()
	return internals.CheckIntact(m)
}

// startAtInputs wires the layers anew if an input is a tensor from the middle of a model.
func startAtInputs(inputs, outputs Tensors) (Tensors, Tensors, error) {
	fresh := slices.Clone(inputs)
	rewire := false
	for i, in := range inputs {
		if len(outletOf(in).node.Inputs) == 0 {
			continue
		}
		if in.Rank() == 0 {
			return nil, nil, fmt.Errorf("an input needs a batch axis, which %v lacks", in)
		}
		fresh[i], rewire = InputWith(InputOptions{Shape: in.Shape()[1:], BatchSize: max(in.Dim(0), 0), DType: in.DType()}), true
	}
	if !rewire {
		return inputs, outputs, nil
	}
	nodes, _, err := reach(inputs, outputs, nil)
	if err != nil {
		return nil, nil, err
	}
	outputs = run(nodes, inputs, fresh, outputs, Apply)
	return fresh, outputs, engine.Tuple(outputs...).Err()
}

// ports names tensors after their layers, numbering those that one layer gives.
func (net *network) ports(tensors Tensors) []port {
	var ports []port
	taken, numbers := map[string]bool{}, map[string]int{}
	for _, t := range tensors {
		stem := net.names[outletOf(t).node.Layer]
		name := stem
		for taken[name] {
			numbers[stem]++
			name = fmt.Sprintf("%s_%d", stem, numbers[stem])
		}
		taken[name] = true
		ports = append(ports, port{name, t})
	}
	return ports
}

// addressWeights gives each variable its path in the model, and the model's seed.
func (m *Model) addressWeights() {
	m.eachLayer(func(layer Layer, prefix string) {
		variables := internals.OwnVariables(layer)
		for i, name := range numbered(variables) {
			internals.Address(variables[i], path.Join(prefix, name), m.seed, m.seedChosen)
		}
	})
}

// SetSeed fixes all that is random in the model: the weights that have not been drawn yet, dropout,
// and the shuffling of the data that it is trained on. Weights are drawn when they are first used.
// Without a seed a model picks one at random.
func (m *Model) SetSeed(seed int64) {
	if !m.made() {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.seed, m.seedChosen = seed, true
	m.addressWeights()
}

// Call applies the model as a layer of another.
func (m *Model) Call(c *Call, _ Tensor) Tensor {
	if m.net == nil {
		return engine.Errorf("%w", errNotMade)
	}
	values := c.Inputs()
	if len(values) != len(m.inputs) {
		return engine.Errorf("takes %d inputs, but got %d", len(m.inputs), len(values))
	}
	return engine.Tuple(m.forward(c, values)...)
}

var errNotMade = errors.New("the model was not made by NewSequential, NewModel or Load")

// made is false for the zero Model, and for the nil that comes with an error.
func (m *Model) made() bool { return m != nil && m.net != nil }

// ports returns the inputs and the outputs, of which a model that was not made has none.
func (m *Model) ports() (inputs, outputs []port) {
	if !m.made() {
		return nil, nil
	}
	return m.inputs, m.outputs
}

// forward traces the layers. Each output has the mask that they left it.
func (m *Model) forward(c *Call, values Tensors) Tensors {
	values = slices.Clone(values)
	for i, in := range m.inputs {
		values[i] = conform(values[i], in)
	}
	outputs := run(m.net.nodes, m.Inputs(), values, m.Outputs(), c.Apply)
	for i, out := range outputs {
		outputs[i] = out.WithMask(out.Mask())
	}
	return outputs
}

// Inputs returns the model's inputs, for their shapes or to wire another model from.
func (m *Model) Inputs() Tensors {
	inputs, _ := m.ports()
	return tensorsOf(inputs)
}

// Outputs returns the model's outputs, for their shapes or to wire further layers to.
func (m *Model) Outputs() Tensors {
	_, outputs := m.ports()
	return tensorsOf(outputs)
}

// InputNames returns the names that columns of data are bound to the inputs by.
func (m *Model) InputNames() []string {
	inputs, _ := m.ports()
	return namesOf(inputs)
}

// OutputNames returns the names that targets are bound to the outputs by.
func (m *Model) OutputNames() []string {
	_, outputs := m.ports()
	return namesOf(outputs)
}

// Layers returns the layers in Keras's order, without the inputs.
func (m *Model) Layers() []Layer {
	if !m.made() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.net.layers), func(layer Layer) bool {
		switch layer.(type) {
		case *inputLayer, *operation.Layer:
			return true
		}
		return false
	})
}

// Layer returns the layer of that name.
func (m *Model) Layer(name string) (Layer, error) {
	if !m.made() {
		return nil, errNotMade
	}
	return m.net.layer(name)
}

// OutputOf returns the output of the named layer, from which a model for features can be made:
//
//	features, err := keras.NewModel(model.Inputs(), keras.Tensors{model.OutputOf("flatten")})
//
// If the layer is applied several times, the result is a tuple of all its outputs.
func (m *Model) OutputOf(name string) Tensor {
	layer, err := m.Layer(name)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	var outputs Tensors
	for _, n := range m.net.nodes {
		if n.Layer == layer {
			outputs = append(outputs, n.Outputs...)
		}
	}
	return engine.Tuple(outputs...)
}
