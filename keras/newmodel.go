package keras

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/wiring"
)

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
