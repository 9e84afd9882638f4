// Package opnode translates between the op nodes in Keras's files and package ops. An op of a file
// stays one node, since the places of weights depend on the depth of each layer.
package opnode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
)

// TensorClass is the class_name of a reference to a tensor of the model.
const TensorClass = "__keras_tensor__"

// IsTensor reports whether v refers to a tensor of the model.
func IsTensor(v codec.Value) bool { return v.At("class_name").Text == TensorClass }

// Is reports whether an entry of a model's layers is an op.
func Is(envelope codec.Value) bool {
	module := envelope.At("module").Text
	return module == "keras.ops" || strings.HasPrefix(module, "keras.src.ops.") || module == activationsModule
}

// Supported reports whether an op of that class can be loaded.
func Supported(class string) bool {
	_, ok := table[class]
	return ok
}

// Decode returns the op that an entry of a model's layers describes, and the references to its inputs.
// call is the entry's inbound node.
func Decode(envelope, call codec.Value) (*operation.Layer, []codec.Value, error) {
	class, config := envelope.At("class_name").Text, envelope.At("config")
	entry, ok := table[class]
	if !ok {
		return nil, nil, errors.New("this op is not supported")
	}
	var inputs []codec.Value
	numbered := replaceTensors(call, func(reference codec.Value) codec.Value {
		inputs = append(inputs, reference)
		return codec.MapOf(codec.F("class_name", codec.Str(TensorClass)), codec.F("config", codec.Int(len(inputs)-1)))
	})
	name := config.At("name").Text
	config.Delete("name")
	s := &settings{values: config}
	operands, err := entry.operands(numbered, s)
	if err != nil {
		return nil, nil, err
	}
	compute := entry.bind(s)
	if err := s.finish(); err != nil {
		return nil, nil, err
	}
	form := operation.Form{Class: class, Module: envelope.At("module").Text, Config: config.Fields, Call: numbered}
	layer := operation.New(form, len(inputs), func(in []engine.Tensor) engine.Tensor { return compute(resolve(operands, in)) })
	layer.Name = name
	return layer, inputs, nil
}

// operands matches a call's arguments to the op's parameters. Those that are no tensors go to s.
func (e entry) operands(call codec.Value, s *settings) ([]operand, error) {
	given, args := call.At("kwargs"), call.At("args").Items
	parameters := strings.Fields(e.parameters)
	if len(args) > len(parameters) {
		return nil, fmt.Errorf("takes %d arguments, but got %d", len(parameters), len(args))
	}
	var operands []operand
	for i, parameter := range parameters {
		key := strings.TrimLeft(parameter, "*=")
		value, _ := given.Get(key)
		if i < len(args) {
			value = args[i]
		}
		given.Delete(key)
		values := []codec.Value{value}
		switch parameter[0] {
		case '=':
			s.values.Set(key, value)
			continue
		case '*':
			if values = items(value); len(values) == 0 {
				return nil, fmt.Errorf("%s must be a list of tensors", key)
			}
		}
		for _, v := range values {
			parsed, err := parseOperand(v)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			operands = append(operands, parsed)
		}
	}
	if len(given.Fields) > 0 {
		return nil, fmt.Errorf("the argument %q is not supported", given.Fields[0].Key)
	}
	return operands, nil
}

// Envelope returns the entry for an op among a model's layers, without its name and inbound nodes.
func Envelope(layer *operation.Layer, name string) (codec.Value, error) {
	form := layer.Form()
	entry, ok := table[form.Class]
	if !ok {
		return codec.Value{}, fmt.Errorf("the op %s cannot be saved; use it inside a layer", form.Class)
	}
	return codec.MapOf(
		codec.F("module", codec.Str(cmp.Or(form.Module, entry.module))),
		codec.F("class_name", codec.Str(form.Class)),
		codec.F("config", codec.MapOf(slices.Concat([]codec.Field{codec.F("name", codec.Str(name))}, form.Config)...)),
		codec.F("registered_name", codec.Str(form.Class)),
	), nil
}

// Call returns the inbound node of an op, given the references to its inputs.
func Call(layer *operation.Layer, inputs []codec.Value) (codec.Value, error) {
	form := layer.Form()
	next := func(codec.Value) codec.Value {
		reference := inputs[0]
		inputs = inputs[1:]
		return reference
	}
	if form.Call.Kind != codec.Null {
		return replaceTensors(form.Call, next), nil
	}
	var args []codec.Value
	for _, constant := range layer.Operands() {
		if constant.IsZero() {
			args = append(args, next(codec.Value{}))
			continue
		}
		literal, err := encodeConstant(constant)
		if err != nil {
			return codec.Value{}, fmt.Errorf("a constant of the op %s: %w", form.Class, err)
		}
		args = append(args, literal)
	}
	if form.List {
		args = []codec.Value{codec.ListOf(args...)}
	}
	return codec.MapOf(codec.F("args", codec.ListOf(append(args, form.Extra...)...)), codec.F("kwargs", codec.MapOf())), nil
}

// replaceTensors returns v with each reference to a tensor replaced, in the order in which Keras
// flattens arguments: lists as they are, and maps by key.
func replaceTensors(v codec.Value, replace func(codec.Value) codec.Value) codec.Value {
	if IsTensor(v) {
		return replace(v)
	}
	v.Items = slices.Clone(v.Items)
	for i, item := range v.Items {
		v.Items[i] = replaceTensors(item, replace)
	}
	v.Fields = slices.SortedFunc(slices.Values(v.Fields), func(a, b codec.Field) int { return cmp.Compare(a.Key, b.Key) })
	for i, field := range v.Fields {
		v.Fields[i].Value = replaceTensors(field.Value, replace)
	}
	return v
}

// items returns the elements of a Python list or tuple.
func items(v codec.Value) []codec.Value { return Untuple(v).Items }

// Untuple turns the form in which some releases of Keras save a tuple into a list.
func Untuple(v codec.Value) codec.Value {
	if v.At("class_name").Text == "__tuple__" {
		return v.At("config", "value")
	}
	return v
}
