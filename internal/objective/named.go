package objective

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// Named is a loss or a metric that is known by its name alone, as a string is in Keras.
type Named string

// The names whose meaning depends on the shapes.
var (
	AccuracyNames     = []string{"accuracy", "acc"}
	CrossentropyNames = []string{"crossentropy", "ce"}
)

// family returns "accuracy" or "crossentropy" for the names whose meaning depends on the shapes.
func (n Named) family() string {
	for _, names := range [][]string{AccuracyNames, CrossentropyNames} {
		if slices.Contains(names, strings.ToLower(string(n))) {
			return names[0]
		}
	}
	return ""
}

// specific returns the name that n stands for with these predictions and targets.
func (n Named) specific(predictions, targets prim.Shape) string {
	switch rank := len(predictions); {
	case n.family() == "":
		return string(n)
	case rank < 2 || predictions[rank-1] == 1:
		return "binary_" + n.family()
	case len(targets) < rank || targets[len(targets)-1] == 1:
		return "sparse_categorical_" + n.family()
	}
	return "categorical_" + n.family()
}

// Loss implements engine.Loss.
func (n Named) Loss(o *engine.Outcome) engine.Tensor { return dispatch(n, o, engine.Loss.Loss) }

// Measure implements engine.Metric.
func (n Named) Measure(o *engine.Outcome) engine.Tensor { return dispatch(n, o, engine.Metric.Measure) }

func dispatch[I any](n Named, o *engine.Outcome, method func(I, *engine.Outcome) engine.Tensor) engine.Tensor {
	object, err := codec.DecodeAs[I](nil, codec.Str(n.specific(o.Predictions.Shape(), o.Given.Shape())))
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return method(object, o)
}

// lookup returns the loss or the metric that a name stands for: the name itself if that depends on shapes.
func lookup[I any](d *codec.Decoder, name codec.Value) (I, error) {
	n := Named(name.Text)
	_, isLoss := any((*I)(nil)).(*engine.Loss)
	if object, ok := any(n).(I); ok && (n.family() == "crossentropy" || n.family() == "accuracy" && !isLoss) {
		return object, nil
	}
	return codec.DecodeAs[I](d, name)
}

// resolve vets a loss or a metric, and looks it up if it is a name.
func resolve[I any](given I, noun string) (I, error) {
	if name, ok := any(given).(Named); ok {
		return lookup[I](nil, codec.Str(string(name)))
	}
	v := reflect.ValueOf(given)
	switch {
	case wiring.IsNil(given):
		return given, fmt.Errorf("a %s is nil", noun)
	case v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct:
		return given, nil
	}
	if err := codec.Validate(given); err != nil {
		return given, fmt.Errorf("%s %s: %w", noun, nameOf(given), err)
	}
	return given, nil
}

// nameOf returns the name of a loss or a metric: its own, its class's default, or one made from its type.
func nameOf(object any) string {
	switch name := object.(type) {
	case Named:
		return string(name)
	case lossFunction:
		return string(name)
	}
	if name, _ := codec.FieldOf[string](object, "Name"); name != "" {
		return name
	}
	class, ok := codec.ClassOf(object)
	if !ok {
		return wiring.SnakeCase(reflect.Indirect(reflect.ValueOf(object)).Type().Name())
	}
	for _, argument := range class.Arguments() {
		if argument.Key == "name" && argument.Default.Text != "" {
			return argument.Default.Text
		}
	}
	return wiring.SnakeCase(class.Name)
}

// rehearse refuses a built-in loss or metric that no targets could make fit an output. It tries targets
// of the output's shape, and with one axis less or more. A user's own may take any others.
func rehearse(object any, output prim.Type, score func(*engine.Outcome) engine.Tensor) error {
	if output.DType == prim.String || len(output.Shape) == 0 {
		return fmt.Errorf("needs numbers with a batch axis, but the output is %v", output)
	}
	if !isBuiltIn(object) {
		return nil
	}
	try := func(targets prim.Shape) error {
		inputs := []function.Input{{Type: prim.Type{Shape: output.Shape}}, {Type: prim.Type{Shape: targets}}}
		_, err := function.Trace(inputs, false, func(_ *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
			return nil, score(&engine.Outcome{Predictions: in[0], Given: in[1]}).Err()
		})
		return err
	}
	err := try(output.Shape)
	for axis := 1; err != nil && axis < len(output.Shape); axis++ {
		if try(slices.Delete(slices.Clone(output.Shape), axis, axis+1)) == nil {
			return nil
		}
	}
	if err != nil && try(append(slices.Clone(output.Shape), prim.Unknown)) == nil {
		return nil
	}
	return err
}
