package losses

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
)

// Named returns the loss that Keras knows by a name, such as "mse" or "sparse_categorical_crossentropy".
// "crossentropy" is the binary, the categorical or the sparse one, whichever fits the shapes of the output
// and its targets. An unknown name is an error from Compile.
func Named(name string) engine.Loss { return objective.Named(name) }

const epsilon = objective.Epsilon

// register makes a loss known to run files and model files, also by the names of Keras's function for it.
func register(prototype engine.Loss, functions ...string) {
	codec.MustRegister(prototype, codec.Class{Module: "keras.losses", Aliases: functions})
}
