package schedules

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

// CosineDecay falls along half a cosine wave, in DecaySteps, from InitialLearningRate to the share
// Alpha of it.
type CosineDecay struct {
	Name                string  `default:"CosineDecay" null:"CosineDecay"`
	InitialLearningRate float64 `required:"true" min:"0"`
	DecaySteps          float64 `required:"true" above:"0"`
	Alpha               float64 `min:"0"`
	// With a WarmupTarget the rate first rises to that, evenly over WarmupSteps, and falls from there.
	// Without one, as in Keras, there is no warm-up.
	WarmupTarget *float64 `min:"0"`
	WarmupSteps  float64  `min:"0"`

	_ [0]func()
}

// Rate implements [engine.Schedule].
func (s *CosineDecay) Rate(step engine.Tensor) engine.Tensor {
	fall := func(from float64, step engine.Tensor) engine.Tensor {
		height := wave(ops.Divide(ops.Minimum(step, s.DecaySteps), s.DecaySteps))
		return ops.Multiply(from, ops.Add(ops.Multiply(1-s.Alpha, height), s.Alpha))
	}
	if s.WarmupTarget == nil {
		return fall(s.InitialLearningRate, step)
	}
	rise := ops.Add(ops.Multiply(*s.WarmupTarget-s.InitialLearningRate, ops.Divide(step, s.WarmupSteps)), s.InitialLearningRate)
	return ops.Where(ops.Less(step, s.WarmupSteps), rise, fall(*s.WarmupTarget, ops.Subtract(step, s.WarmupSteps)))
}

// wave falls from 1 to 0 as done goes from 0 to 1.
func wave(done engine.Tensor) engine.Tensor {
	return ops.Multiply(0.5, ops.Add(1, ops.Cos(ops.Multiply(math.Pi, done))))
}

// CosineDecayRestarts repeats a [CosineDecay] (Loshchilov and Hutter, 2017). The first takes
// FirstDecaySteps. Each later one is TMul times as long as the one before, and MMul times as high.
type CosineDecayRestarts struct {
	Name                string   `default:"SGDRDecay" null:"SGDRDecay"`
	InitialLearningRate float64  `required:"true" above:"0"`
	FirstDecaySteps     float64  `required:"true" above:"0"`
	TMul                float64  `keras:"t_mul" default:"2.0" above:"0"`
	MMul                *float64 `keras:"m_mul" default:"1.0" min:"0"`
	Alpha               float64  `min:"0"`

	_ [0]func()
}

// Rate implements [engine.Schedule].
func (s *CosineDecayRestarts) Rate(step engine.Tensor) engine.Tensor {
	s = codec.Filled(s)
	restarts, done := s.place(ops.Divide(step, s.FirstDecaySteps))
	height := ops.Multiply(ops.Power(*s.MMul, restarts), wave(done))
	return ops.Multiply(s.InitialLearningRate, ops.Add(ops.Multiply(1-s.Alpha, height), s.Alpha))
}

// place returns how many periods are over, and how much of the next, at a time that is measured in
// lengths of the first.
func (s *CosineDecayRestarts) place(time engine.Tensor) (restarts, done engine.Tensor) {
	growth := float32(s.TMul)
	if growth == 1 {
		return ops.Floor(time), ops.Subtract(time, ops.Floor(time))
	}
	startOf := func(period engine.Tensor) engine.Tensor {
		return ops.Divide(ops.Subtract(1, ops.Power(growth, period)), 1-growth)
	}
	// Inverting startOf finds the nearest restart, but is too rough to tell on which side of it we are.
	length := ops.Subtract(1, ops.Multiply(time, 1-growth))
	nearest := ops.Round(ops.Divide(ops.Log(length), math.Log(float64(growth))))
	restarts = ops.Where(ops.Less(ops.Multiply(time, 1+3e-7), startOf(nearest)), ops.Subtract(nearest, 1), nearest)
	done = ops.Divide(ops.Subtract(time, startOf(restarts)), ops.Power(growth, restarts))
	// Periods that shrink come to an end, and the rate then stays at its lowest.
	running := ops.Greater(length, 0)
	return ops.Where(running, restarts, 0.0), ops.Where(running, done, 1.0)
}
