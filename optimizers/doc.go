// Package optimizers holds Keras's optimizers. Each is a struct whose fields are Keras's arguments
// and whose zero value is Keras's default. It holds no state: that belongs to the compiled model.
// To write your own, see [engine.Optimizer].
//
//	err := model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{LearningRate: 3e-4}, Loss: loss})
//
// # Options of every optimizer
//
// LearningRate is the size of the steps, and the model's SetLearningRate changes it. Schedule, from
// package schedules, takes its place with a rate that depends on the step. In run files and model
// files both are written as learning_rate.
//
// WeightDecay shrinks each weight, before its update, by that share of the learning rate.
// ExcludeFromWeightDecay holds regular expressions, and spares the weights whose name ("bias") or
// path ("dense/bias") has a match. The list is saved with the model, but Keras, which does not save
// its own, does not read it.
//
// One of three fields may limit the gradients: ClipValue each element, ClipNorm the norm of each
// weight's gradient, and GlobalClipNorm the norm of all together.
//
// UseEMA keeps a moving average of each weight, which forgets by EMAMomentum in each step. The
// averages replace the weights when Fit ends, and every EMAOverwriteFrequency updates if that is set.
//
// GradientAccumulationSteps makes one update from the mean gradient of that many batches.
package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/optimize"
)

func register(prototype engine.Optimizer, alias string) {
	codec.MustRegister(prototype, classOf(prototype, alias))
}

func classOf(prototype engine.Optimizer, alias string) codec.Class {
	return optimize.Class(prototype, codec.Class{Module: "keras.optimizers", Aliases: []string{alias}})
}
