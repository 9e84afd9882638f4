// Package layers holds Keras's layers. Each is a struct whose fields are Keras's arguments and
// whose zero value is Keras's default; it is used by pointer, and the same pointer is the same layer.
//
// A size is a []int in which one element stands for all axes. Every layer has a Name, which is made
// from its type if it is empty, and Trainable, which freezes it if false.
package layers

import (
	"github.com/argali-ml/argali/engine"
	_ "github.com/argali-ml/argali/initializers" // defaults and files name them
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	_ "github.com/argali-ml/argali/layers/constraints"  // likewise
	_ "github.com/argali-ml/argali/layers/regularizers" // likewise
)

var internals = enginedoor.Open()

// register makes layers that Keras has too known to run files and model files.
func register(prototypes ...engine.Layer) {
	for _, prototype := range prototypes {
		codec.MustRegister(prototype, codec.Class{Module: "keras.layers"})
	}
}
