// Package schedules holds Keras's learning rate schedules, for the Schedule field of an optimizer.
// Their steps are batches, counted from 0 across epochs, also where gradients are accumulated. To
// write your own, see [engine.Schedule].
//
//	&optimizers.Adam{Schedule: &schedules.CosineDecay{InitialLearningRate: 1e-3, DecaySteps: 10_000}}
package schedules

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	for _, prototype := range []engine.Schedule{
		&CosineDecay{}, &CosineDecayRestarts{}, &ExponentialDecay{}, &InverseTimeDecay{}, &PiecewiseConstantDecay{}, &PolynomialDecay{},
	} {
		codec.MustRegister(prototype, codec.Class{Module: "keras.optimizers.schedules"})
	}
}
