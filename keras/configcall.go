package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/opnode"
)

const (
	maskArgument          = "mask"
	stateArgument         = "initial_state"
	cellStatesArgument    = "states"
	attentionMaskArgument = "attention_mask"
)

// signature is how Python calls a class of layer.
type signature struct {
	// parameters are in order. The first few, as many as inputs says, are what we pass by position.
	parameters []string
	inputs     int
	// list makes the inputs one list, even if there is only one.
	list bool
}

var signatures = func() map[string]signature {
	all := map[string]signature{}
	for classes, s := range map[string]signature{
		"Add Subtract Multiply Average Maximum Minimum Concatenate Dot": {parameters: []string{"inputs"}, inputs: 1, list: true},
		"Attention AdditiveAttention":                                   {parameters: []string{"inputs", "mask", "training"}, inputs: 1, list: true},
		"GlobalAveragePooling1D Softmax Lambda":                         {parameters: []string{"inputs", "mask"}, inputs: 1},
		"BatchNormalization TimeDistributed Sequential Functional":      {parameters: []string{"inputs", "training", "mask"}, inputs: 1},
		"RNN SimpleRNN LSTM GRU Bidirectional ConvLSTM1D ConvLSTM2D ConvLSTM3D": {
			parameters: []string{"sequences", stateArgument, "mask", "training"}, inputs: 1,
		},
		"SimpleRNNCell LSTMCell GRUCell StackedRNNCells": {parameters: []string{"inputs", cellStatesArgument, "training"}, inputs: 1},
		"MultiHeadAttention GroupQueryAttention": {
			parameters: []string{"query", "value", "key", "query_mask", "value_mask", "key_mask", attentionMaskArgument}, inputs: 3,
		},
	} {
		for class := range strings.FieldsSeq(classes) {
			all[class] = s
		}
	}
	return all
}()

func takesMask(layer Layer) bool {
	return slices.Contains(signatures[classOf(layer)].parameters, maskArgument)
}

// call returns the inbound node of a layer.
func (g *graphWriter) call(n *node) codec.Value {
	s, args := signatures[classOf(n.Layer)], g.references(n.Inputs)
	nested, isModel := n.Layer.(*Model)
	switch {
	case isModel:
		args = []codec.Value{arrangePorts(args, nested.inputs, nested.inputForm)}
	case len(args) > 1 && slices.Contains(s.parameters, cellStatesArgument):
		args = []codec.Value{args[0], codec.ListOf(args[1:]...)}
	case s.list || len(args) > 1 && s.inputs < 2:
		args = []codec.Value{codec.ListOf(args...)}
	}
	kwargs := codec.MapOf()
	if n.InputName != "" {
		kwargs.Set(n.InputName, args[0])
		args = nil
	}
	// With no keyword argument, or for a Functional with no list here, Keras would add nodes for the mask.
	if isModel && !nested.sequential && slices.ContainsFunc(n.Inputs, internals.CarriesMask) {
		kwargs.Set(maskArgument, codec.ListOf(make([]codec.Value, len(n.Inputs))...))
	} else if takesMask(n.Layer) {
		kwargs.Set(maskArgument, codec.Value{})
	}
	if masks := g.masks[n]; masks != nil && takesAttentionMask(n.Layer) {
		kwargs.Set(attentionMaskArgument, g.named(n, attentionMaskArgument, masks))
	} else if masks != nil {
		kwargs.Set(maskArgument, g.named(n, maskArgument, masks))
	}
	for _, named := range n.Named {
		if named.Tensors == nil {
			kwargs.Set(named.Name, codec.Boolean(named.Flag))
		} else {
			kwargs.Set(named.Name, g.named(n, named.Name, named.Tensors))
		}
	}
	return codec.MapOf(codec.F("args", codec.ListOf(args...)), codec.F("kwargs", kwargs))
}

func (g *graphWriter) named(n *node, name string, tensors Tensors) codec.Value {
	references := g.references(tensors)
	switch {
	case name == maskArgument && len(n.Inputs) > len(references):
		references = append(references, make([]codec.Value, len(n.Inputs)-len(references))...)
	case name == stateArgument:
		references = groupStates(n.Layer, references)
	}
	if len(references) == 1 && name != cellStatesArgument {
		return references[0]
	}
	return codec.ListOf(references...)
}

// groupStates gives each cell of an RNN over StackedRNNCells a list of its own states.
func groupStates(layer Layer, states []codec.Value) []codec.Value {
	var groups []codec.Value
	rest := states
	internals.Walk(layer, func(inner Layer) {
		if classOf(inner) != "StackedRNNCells" {
			return
		}
		for _, cell := range internals.Children(inner) {
			n := 1
			if classOf(cell.Layer) == "LSTMCell" {
				n = 2
			}
			n = min(n, len(rest))
			groups, rest = append(groups, codec.ListOf(rest[:n]...)), rest[n:]
		}
	})
	if len(rest) > 0 {
		return states
	}
	return groups
}

// reference is a tensor of a functional model's config. The zero value is none.
type reference struct {
	layer        string
	node, output int
}

func parseHistory(v codec.Value) (reference, error) {
	if items := opnode.Untuple(v).Items; len(items) == 3 && items[0].Kind == codec.String && items[0].Text != "" {
		n, isNode := items[1].Int()
		output, isOutput := items[2].Int()
		if isNode && isOutput && n >= 0 && output >= 0 {
			return reference{items[0].Text, n, output}, nil
		}
	}
	return reference{}, fmt.Errorf("a tensor must be given as [layer, node, output], not %.60s", v.JSON())
}

// parseReferences flattens a tensor, or lists and dicts of them, as Keras does. A null gives the zero reference.
func parseReferences(v codec.Value) ([]reference, error) {
	v = opnode.Untuple(v)
	parts := v.Items
	switch {
	case v.Kind == codec.Null:
		return []reference{{}}, nil
	case opnode.IsTensor(v):
		r, err := parseHistory(v.At("config", "keras_history"))
		return []reference{r}, err
	case v.Kind == codec.Map && v.At("class_name").Kind != codec.String:
		for _, field := range sortedFields(v) {
			parts = append(parts, field.Value)
		}
	case v.Kind != codec.List:
		return nil, fmt.Errorf("only tensors of the model are supported, not %.60s", v.JSON())
	}
	var all []reference
	for _, part := range parts {
		references, err := parseReferences(part)
		if err != nil {
			return nil, err
		}
		all = append(all, references...)
	}
	return all, nil
}

func sortedFields(v codec.Value) []codec.Field {
	return slices.SortedFunc(slices.Values(v.Fields), func(a, b codec.Field) int { return cmp.Compare(a.Key, b.Key) })
}

// storedCall is an inbound node of a file.
type storedCall struct {
	inputs []reference
	named  []storedArgument
	// inputName is the name that the input was passed under, if that can bear on the order of the layers.
	inputName string
}

// storedArgument is a flag that is on if it has no tensors.
type storedArgument struct {
	name    string
	tensors []reference
}

func isNoTensor(r reference) bool { return r == reference{} }

// parseCall reads an inbound node of a layer of the given class. The layer is nil if it did not decode.
func parseCall(call codec.Value, class string, layer Layer) (storedCall, error) {
	args, kwargs := opnode.Untuple(call.At("args")).Items, call.At("kwargs")
	s, known := signatures[class]
	if !known {
		s = signature{parameters: []string{"inputs"}, inputs: max(1, len(args))}
	}
	var inputs []codec.Value
	for i, arg := range args {
		switch {
		case i < s.inputs:
			inputs = append(inputs, orderForModel(arg, layer))
		case i < len(s.parameters):
			kwargs.Set(s.parameters[i], arg)
		default:
			return storedCall{}, fmt.Errorf("takes at most %d positional arguments, but got %d", len(s.parameters), len(args))
		}
	}
	var c storedCall
	// Further inputs that have names keep them, since the order of the layers depends on those.
	if len(inputs) == 0 {
		inputs = append(inputs, orderForModel(kwargs.At(s.parameters[0]), layer))
		kwargs.Delete(s.parameters[0])
		if s.parameters[0] != "inputs" {
			c.inputName = s.parameters[0]
		}
	}
	for len(inputs) > 0 && inputs[len(inputs)-1].Kind == codec.Null {
		inputs = inputs[:len(inputs)-1]
	}
	var err error
	if c.inputs, err = parseReferences(codec.ListOf(inputs...)); err == nil && (len(c.inputs) == 0 || slices.ContainsFunc(c.inputs, isNoTensor)) {
		err = errors.New("an input of its call is missing")
	}
	var problems codec.Problems
	problems.Add(err)
	for _, field := range codec.Until(&problems, sortedFields(kwargs)) {
		switch {
		case field.Key == "training": // Keras overrides it whenever the model runs.
		case field.Value.Kind == codec.Bool && field.Value.Bool:
			c.named = append(c.named, storedArgument{name: field.Key})
		case field.Value.Kind != codec.Bool:
			tensors, err := parseReferences(field.Value)
			if err != nil {
				problems.Add(fmt.Errorf("the argument %q of its call: %w", field.Key, err))
			} else if slices.ContainsFunc(tensors, func(r reference) bool { return !isNoTensor(r) }) {
				c.named = append(c.named, storedArgument{field.Key, tensors})
			}
		}
	}
	return c, problems.Err()
}

// orderForModel turns a dict that is passed to a nested model into a list, by the names of its inputs.
func orderForModel(arg codec.Value, layer Layer) codec.Value {
	m, ok := layer.(*Model)
	if !ok || m.net == nil || arg.Kind != codec.Map || opnode.IsTensor(arg) {
		return arg
	}
	ordered := make([]codec.Value, len(m.inputs))
	for i, in := range m.inputs {
		if ordered[i], ok = arg.Get(in.name); !ok {
			return arg
		}
	}
	return codec.ListOf(ordered...)
}
