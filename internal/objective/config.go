package objective

import (
	"errors"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
)

// Decode reads a loss or a metric. A string, or one of Keras's functions, stays a name.
func Decode[I any](d *codec.Decoder, v codec.Value) (I, error) {
	v = unwrapped(v)
	name := functionName(v)
	if name.Kind != codec.String || d.Replacements[name.Text] != nil {
		return codec.DecodeAs[I](d, v)
	}
	if metric, ok := any(lossFunction(name.Text)).(I); ok && v.Kind == codec.Map && isRegistered[engine.Loss](name.Text) {
		return metric, nil
	}
	_, err := lookup[I](d, name)
	named, _ := any(Named(name.Text)).(I)
	return named, err
}

// lossFunction is one of Keras's loss functions, such as huber, that a file uses as a metric.
type lossFunction string

func (f lossFunction) Measure(o *engine.Outcome) engine.Tensor { return Named(f).Loss(o) }

// functionName returns the name in the envelope of a function that may be Keras's, and else v.
func functionName(v codec.Value) codec.Value {
	module := v.At("module").Text
	if v.At("class_name").Text == "function" && !strings.Contains(v.At("registered_name").Text, ">") &&
		(module == "builtins" || strings.HasPrefix(module, "keras.")) {
		return v.At("config")
	}
	return v
}

// unwrapped turns Keras's wrapper around one of its functions into the class of that function.
func unwrapped(v codec.Value) codec.Value {
	class, config := v.At("class_name").Text, v.At("config")
	name := functionName(config.At("fn"))
	if class != "MeanMetricWrapper" && class != "LossFunctionWrapper" || name.Kind != codec.String {
		return v
	}
	if class == "MeanMetricWrapper" && name.Text == "cosine_similarity" {
		return v // the function and the metric of this name differ in sign
	}
	config.Delete("fn")
	return codec.Value{Kind: codec.Map, Pos: v.Pos, Fields: []codec.Field{{Key: name.Text, Pos: v.Pos, Value: config}}}
}

// IsClass reports whether a loss or a metric is registered under a name.
func IsClass(name string) bool {
	return isRegistered[engine.Loss](name) || isRegistered[engine.Metric](name)
}

func isRegistered[I any](name string) bool {
	return slices.ContainsFunc(codec.Classes[I](), func(c codec.Class) bool { return c.Name == name || slices.Contains(c.Aliases, name) })
}

// Config is an output's part of Keras's compile_config. What the output lacks is null.
type Config struct{ Loss, Metrics, WeightedMetrics codec.Value }

// Config encodes the output's loss and metrics.
func (out Output) Config(e *codec.Encoder) (config Config, err error) {
	if out.Loss != nil {
		config.Loss, err = encode(e, out.Loss)
	}
	list := func(metrics []engine.Metric) (list codec.Value) {
		for _, metric := range metrics {
			item, problem := out.encodeMetric(e, metric)
			list, err = codec.ListOf(append(list.Items, item)...), errors.Join(err, problem)
		}
		return list
	}
	config.Metrics, config.WeightedMetrics = list(out.Metrics), list(out.WeightedMetrics)
	return config, err
}

// encode writes a name as itself, and anything else as an object.
func encode(e *codec.Encoder, given any) (codec.Value, error) {
	switch name := given.(type) {
	case Named:
		return codec.Str(string(name)), nil
	case lossFunction:
		return codec.MapOf(codec.F("module", codec.Str("builtins")), codec.F("class_name", codec.Str("function")),
			codec.F("config", codec.Str(string(name))), codec.F("registered_name", codec.Str("function"))), nil
	}
	return e.Object(given)
}

// encodeMetric is encode, but for "crossentropy", which Keras knows only as a loss. The class that it
// stands for is told from the output and its loss.
func (out Output) encodeMetric(e *codec.Encoder, metric engine.Metric) (codec.Value, error) {
	name, ok := metric.(Named)
	if !ok || name.family() != "crossentropy" {
		return encode(e, metric)
	}
	targets := out.Type.Shape
	if loss, err := resolve(out.Loss, "loss"); err == nil {
		if _, undecided := loss.(Named); undecided {
			return codec.Str(string(name)), nil
		}
		if class, _ := codec.ClassOf(loss); strings.HasPrefix(class.Name, "Sparse") {
			targets = prim.Shape{prim.Unknown}
		}
	}
	object, err := codec.DecodeAs[engine.Metric](nil, codec.Str(name.specific(out.Type.Shape, targets)))
	if err != nil {
		return codec.Value{}, err
	}
	codec.CopyFields(object, &struct{ Name string }{string(name)})
	return e.Object(object)
}

func isBuiltIn(object any) bool {
	if wrapped, _ := codec.FieldOf[engine.Loss](object, "Fn"); wrapped != nil {
		_, named := wrapped.(Named)
		return named || isBuiltIn(wrapped)
	}
	class, _ := codec.ClassOf(object)
	return strings.HasPrefix(class.Module, "keras.")
}
