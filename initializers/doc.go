// Package initializers holds Keras's ways to draw the first value of a weight. Each is a struct
// whose fields are Keras's arguments and whose zero value is Keras's default; it is used by pointer.
//
//	&layers.Dense{Units: 64, KernelInitializer: &initializers.HeNormal{}}
//
// A random initializer without a Seed draws from the model's seed and the weight's place in the
// model, so no two weights are alike. With a Seed it gives the same values to every weight of one
// shape, as in Keras. The distributions are Keras's; the numbers themselves are not.
// To write your own, see [engine.Initializer].
package initializers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

const module = "keras.initializers"

func register(prototype engine.Initializer, aliases ...string) {
	codec.MustRegister(prototype, codec.Class{Module: module, Aliases: aliases})
}

func fill(d *engine.Draw, next func() float64) {
	for i := range d.Values {
		d.Values[i] = float32(next())
	}
}
