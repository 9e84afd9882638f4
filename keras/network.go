package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/wiring"
)

type node = wiring.Node[Layer, Tensor]

// outlet identifies a wiring tensor.
type outlet struct {
	node  *node
	index int
}

func outletOf(t Tensor) outlet {
	n, index := internals.Origin(t)
	return outlet{n, index}
}

// network is the graph of layers between a model's inputs and outputs.
type network struct {
	// nodes has each node after those that it reads, and starts with the inputs.
	nodes []*node
	// layers has the inputs and the op nodes too, in Keras's order, which files depend on.
	layers []Layer
	names  map[Layer]string
	stored storedGraph
}

func newNetwork(inputs, outputs Tensors, implyMasks bool) (*network, error) {
	nodes, _, err := reach(inputs, outputs, nil)
	if err != nil {
		return nil, err
	}
	net := &network{nodes: nodes}
	if err := net.name(); err != nil {
		return nil, err
	}
	var masks map[*node]Tensors
	if implyMasks {
		masks = impliedMasks(nodes)
	}
	stored, met, err := reach(inputs, outputs, masks)
	net.stored = storedGraph{stored, byDepth(stored, met, masks), masks}
	net.layers = slices.DeleteFunc(slices.Clone(net.stored.layers), func(layer Layer) bool { return net.names[layer] == "" })
	return net, err
}

// reach returns the nodes that lead from inputs to outputs, each after those that it reads, and
// their layers in the order in which a walk back from the outputs meets them. masks are further operands.
func reach(inputs, outputs Tensors, masks map[*node]Tensors) (nodes []*node, met []Layer, err error) {
	given, done, seen := map[outlet]bool{}, map[*node]bool{}, map[Layer]bool{}
	for _, in := range inputs {
		at := outletOf(in)
		if given[at] {
			return nil, nil, errors.New("an input is listed twice")
		}
		given[at] = true
		if len(at.node.Inputs) == 0 {
			nodes = append(nodes, at.node)
		}
	}
	var visit func(t Tensor)
	visit = func(t Tensor) {
		at := outletOf(t)
		n := at.node
		if n == nil || done[n] || given[at] && len(n.Inputs) > 0 {
			return
		}
		done[n] = true
		if !seen[n.Layer] {
			seen[n.Layer], met = true, append(met, n.Layer)
		}
		if len(n.Inputs) == 0 {
			if !given[at] {
				err = fmt.Errorf("the outputs depend on the input %q, %v, which is not among the model's inputs", internals.Name(n.Layer), t)
			}
			return
		}
		for _, operand := range slices.Concat(n.Operands(), masks[n]) {
			visit(operand)
		}
		nodes = append(nodes, n)
	}
	for _, out := range outputs {
		visit(out)
	}
	for _, n := range nodes {
		if !seen[n.Layer] {
			seen[n.Layer], met = true, slices.Insert(met, 0, n.Layer) // an input that nothing reads
		}
	}
	return nodes, met, err
}

// byDepth orders layers as Keras does: the farthest from the outputs first, and equals as they were met.
func byDepth(nodes []*node, met []Layer, masks map[*node]Tensors) []Layer {
	nodeDepth, layerDepth := map[*node]int{}, map[Layer]int{}
	for _, n := range slices.Backward(nodes) {
		depth := max(nodeDepth[n], layerDepth[n.Layer])
		layerDepth[n.Layer] = depth
		for _, operand := range slices.Concat(n.Operands(), masks[n]) {
			parent := outletOf(operand).node
			nodeDepth[parent] = max(nodeDepth[parent], depth+1)
		}
	}
	layers := slices.Clone(met)
	slices.SortStableFunc(layers, func(a, b Layer) int { return layerDepth[b] - layerDepth[a] })
	return layers
}

// name gives each layer a name of its own. Users' names come first, then those from an earlier
// model, and the rest are numbered by class in the order of wiring, as in dense, dense_1.
func (net *network) name() error {
	net.names = map[Layer]string{}
	taken := map[string]bool{}
	wired := slices.SortedFunc(slices.Values(net.nodes), func(a, b *node) int { return cmp.Compare(a.Serial, b.Serial) })
	for _, own := range []bool{true, false} {
		for _, n := range wired {
			name := internals.Name(n.Layer)
			switch {
			case name == "" || net.names[n.Layer] != "" || internals.HasOwnName(n.Layer) != own:
			case !taken[name]:
				net.names[n.Layer], taken[name] = name, true
			case own:
				return fmt.Errorf("two layers are named %q; names must be unique in a model", name)
			}
		}
	}
	counts := map[string]int{}
	for _, n := range wired {
		if net.names[n.Layer] != "" {
			continue
		}
		stem := wiring.SnakeCase(classOf(n.Layer))
		name := stem
		for taken[name] {
			counts[stem]++
			name = fmt.Sprintf("%s_%d", stem, counts[stem])
		}
		net.names[n.Layer], taken[name] = name, true
		if internals.Name(n.Layer) == "" {
			internals.GiveName(n.Layer, name)
		}
	}
	return nil
}

// classOf returns the name of a layer's class in Keras.
func classOf(layer Layer) string {
	switch layer := layer.(type) {
	case *inputLayer:
		return "InputLayer"
	case *operation.Layer:
		return layer.Class()
	case *Model:
		if layer.sequential {
			return "Sequential"
		}
		return "Functional"
	}
	return internals.Class(layer)
}

// run passes values along the nodes, with apply doing the work of each, and returns the outputs.
func run(nodes []*node, inputs, values, outputs Tensors, apply func(Layer, ...Argument) Tensor) Tensors {
	known := map[outlet]Tensor{}
	for i, in := range inputs {
		known[outletOf(in)] = values[i]
	}
	lookUp := func(wires Tensors) Tensors {
		found := make(Tensors, len(wires))
		for i, t := range wires {
			found[i] = known[outletOf(t)]
		}
		return found
	}
	for _, n := range nodes {
		if len(n.Inputs) == 0 {
			continue
		}
		args := []Argument{lookUp(n.Inputs)}
		for _, named := range n.Named {
			if named.Tensors == nil {
				args = append(args, Flag(named.Name, named.Flag))
			} else {
				args = append(args, Named(named.Name, lookUp(named.Tensors)...))
			}
		}
		result := apply(n.Layer, args...)
		for i := range n.Outputs {
			if _, given := known[outlet{n, i}]; !given {
				known[outlet{n, i}] = result.Output(i)
			}
		}
	}
	return lookUp(outputs)
}

func (net *network) layer(name string) (Layer, error) {
	var names []string
	for _, layer := range net.layers {
		if net.names[layer] == name {
			return layer, nil
		}
		names = append(names, net.names[layer])
	}
	return nil, fmt.Errorf("the model has no layer %q%s", name, codec.Suggest(name, names))
}
