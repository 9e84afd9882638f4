package keras

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/opnode"
)

// storedLayer is an entry of a functional model's layers.
type storedLayer struct {
	name  string
	layer Layer
	calls []storedCall
	// firstNode is the number that references give the first call.
	firstNode int
	// results has those of the calls that have been wired.
	results []Tensor
	wiring  bool
}

// graphReader wires one functional model.
type graphReader struct {
	*configReader
	layers map[string]*storedLayer
}

func (r *configReader) functional(m *Model, config codec.Value) error {
	g := &graphReader{configReader: r, layers: map[string]*storedLayer{}}
	var order []*storedLayer
	var problems codec.Problems
	for _, entry := range r.entries(config, &problems) {
		stored, err := r.storedLayer(entry)
		if g.layers[stored.name] != nil {
			problems.Add(fmt.Errorf("two layers are named %q", stored.name))
		}
		g.layers[stored.name], order = stored, append(order, stored)
		problems.Add(err)
	}
	if err := cmp.Or(problems.Err(), r.budget.Err); err != nil {
		return err
	}
	for _, stored := range order {
		if err := g.wireUpTo(stored, len(stored.calls)); err != nil {
			return err
		}
	}
	inputs, inputForm, inputErr := g.ports(config.At("input_layers"))
	outputs, outputForm, outputErr := g.ports(config.At("output_layers"))
	if err := errors.Join(eachProblem(inputErr, "input_layers"), eachProblem(outputErr, "output_layers")); err != nil {
		return err
	}
	if err := m.wire(tensorsOf(inputs), tensorsOf(outputs), false); err != nil {
		return withoutSite(err)
	}
	if m.inputForm = inputForm; inputForm == keyedPorts {
		m.inputs = inputs
	}
	if m.outputForm = outputForm; outputForm == keyedPorts {
		m.outputs = outputs
	}
	return nil
}

func (r *configReader) storedLayer(entry codec.Value) (*storedLayer, error) {
	class, calls := entry.At("class_name").Text, entry.At("inbound_nodes").Items
	stored := &storedLayer{name: cmp.Or(entry.At("name").Text, entry.At("config", "name").Text)}
	stored.firstNode, _ = entry.At(firstNodeKey).Int()
	switch {
	case class == inputClass:
		input, err := r.input(entry.At("config"))
		stored.results = []Tensor{input}
		return stored, err
	case opnode.Is(entry) && (opnode.Supported(class) || r.decoder.Replacements[class] == nil):
		// Each call reads the op's settings anew.
		if err := r.budget.Work(len(calls) * (1 + len(entry.At("config").JSON())/64)); err != nil {
			return stored, err
		}
		return stored, eachProblem(stored.decodeOp(entry, calls), "op %q (%s)", stored.name, class)
	}
	layer, err := r.layer(entry)
	var problems codec.Problems
	problems.Add(err)
	for _, call := range codec.Until(&problems, calls) {
		parsed, err := parseCall(call, class, layer)
		stored.calls = append(stored.calls, parsed)
		problems.Add(eachProblem(err, "layer %q (%s)", stored.name, class))
	}
	stored.layer = layer
	return stored, problems.Err()
}

func (s *storedLayer) decodeOp(entry codec.Value, calls []codec.Value) error {
	var first *operation.Layer
	for _, call := range calls {
		op, inputs, err := opnode.Decode(entry, call)
		if err != nil {
			return err
		}
		if first = cmp.Or(first, op); !op.Form().Call.Equal(first.Form().Call) {
			return errors.New("applying one op to different constants is not supported")
		}
		references, err := parseReferences(codec.ListOf(inputs...))
		if err != nil {
			return err
		}
		s.layer, s.calls = first, append(s.calls, storedCall{inputs: references})
	}
	return nil
}

// wireUpTo wires the first calls of a layer, and before each whatever it reads.
func (g *graphReader) wireUpTo(s *storedLayer, count int) error {
	for len(s.results) < count {
		if s.wiring {
			return fmt.Errorf("the layer %q depends on its own output", s.name)
		}
		s.wiring = true
		call := s.calls[len(s.results)]
		inputs, err := g.tensors(call.inputs)
		if err != nil {
			return err
		}
		if len(inputs) == 0 {
			return fmt.Errorf("the layer %q has no input", s.name)
		}
		var named []Argument
		for _, argument := range call.named {
			tensors, err := g.tensors(argument.tensors)
			switch {
			case err != nil:
				return err
			case argument.tensors == nil:
				named = append(named, Flag(argument.name, true))
			default:
				named = append(named, Named(argument.name, tensors...))
			}
		}
		result, err := g.apply(s.layer, inputs, named...)
		if err != nil {
			return err
		}
		outletOf(result.Output(0)).node.InputName = call.inputName
		s.results, s.wiring = append(s.results, result), false
	}
	return nil
}

func (g *graphReader) tensors(references []reference) (Tensors, error) {
	tensors := make(Tensors, len(references))
	for i, r := range references {
		if isNoTensor(r) {
			continue
		}
		s := g.layers[r.layer]
		if s == nil {
			return nil, fmt.Errorf("the wiring names the layer %q, which the model does not have", r.layer)
		}
		n := r.node - s.firstNode
		if n < 0 || n >= max(len(s.calls), len(s.results)) {
			return nil, fmt.Errorf("the wiring names node %d of the layer %q, which has no such node", r.node, r.layer)
		}
		if err := g.wireUpTo(s, n+1); err != nil {
			return nil, err
		}
		if tensors[i] = s.results[n].Output(r.output); tensors[i].Err() != nil {
			return nil, fmt.Errorf("layer %q: %w", r.layer, tensors[i].Err())
		}
	}
	return tensors, nil
}

// ports reads a model's inputs or outputs. Only those of a dict get names here.
func (g *graphReader) ports(v codec.Value) ([]port, portForm, error) {
	v = opnode.Untuple(v)
	switch {
	case v.Kind == codec.Map:
		var ports []port
		for _, field := range sortedFields(v) {
			inner, form, err := g.ports(field.Value)
			if err != nil || form != plainPorts {
				return nil, keyedPorts, cmp.Or(err, fmt.Errorf("%q holds a list or a dict, where only one tensor is supported", field.Key))
			}
			ports = append(ports, port{field.Key, inner[0].tensor})
		}
		return ports, keyedPorts, nil
	case len(v.Items) > 0 && v.Items[0].Kind != codec.String:
		var ports []port
		for _, item := range v.Items {
			inner, form, err := g.ports(item)
			if err != nil || form == keyedPorts {
				return nil, listedPorts, cmp.Or(err, errors.New("a dict inside a list is not supported"))
			}
			if ports = append(ports, inner...); len(ports) > maxKeys {
				return nil, listedPorts, fmt.Errorf("there are more than %d", maxKeys)
			}
		}
		return ports, listedPorts, nil
	}
	r, err := parseHistory(v)
	if err != nil {
		return nil, plainPorts, err
	}
	if s := g.layers[r.layer]; s != nil {
		r.node = max(r.node-portNodeOffset(s.layer), 0)
	}
	tensors, err := g.tensors([]reference{r})
	if err != nil {
		return nil, plainPorts, err
	}
	return []port{{tensor: tensors[0]}}, plainPorts, nil
}
