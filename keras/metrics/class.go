package metrics

import (
	"reflect"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/wiring"
)

// Named returns the metric that Keras knows by a name, such as "mae" or "auc", and logs it under that name.
// "accuracy" and "crossentropy" are the binary, the categorical or the sparse one, whichever fits the
// shapes of the output and its targets. An unknown name is an error from Compile.
func Named(name string) engine.Metric { return objective.Named(name) }

// register makes metrics known to run files and model files.
func register(prototypes ...engine.Metric) {
	for _, prototype := range prototypes {
		registerAs(prototype)
	}
}

// registerAs is register for a metric that has short names.
func registerAs(prototype engine.Metric, aliases ...string) {
	codec.MustRegister(prototype, classOf(prototype, aliases...))
}

// classOf describes a metric that Keras also knows by the name of its class in snake case.
func classOf(prototype engine.Metric, aliases ...string) codec.Class {
	name := wiring.SnakeCase(reflect.TypeOf(prototype).Elem().Name())
	return codec.Class{Module: "keras.metrics", Aliases: append([]string{name}, aliases...)}
}
