package keras

import (
	"errors"
	"path"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/operation"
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
