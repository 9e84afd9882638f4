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

	_ struct{}
}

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

	_ struct{}
}

func (s *CosineDecayRestarts) Rate(step engine.Tensor) engine.Tensor {
	s = codec.Filled(s)
	done := ops.Divide(step, s.FirstDecaySteps)
	restarts := ops.Floor(done)
	if growth := float32(s.TMul); growth == 1 {
		done = ops.Subtract(done, restarts)
	} else {
		// The lengths are a geometric series, whose sum is solved for the number of terms.
		restarts = ops.Floor(ops.Divide(ops.Log(ops.Subtract(1, ops.Multiply(done, 1-growth))), ops.Log(ops.Scalar(growth))))
		length := ops.Power(growth, restarts)
		done = ops.Divide(ops.Subtract(done, ops.Divide(ops.Subtract(1, length), 1-growth)), length)
	}
	height := ops.Multiply(ops.Power(*s.MMul, restarts), wave(done))
	return ops.Multiply(s.InitialLearningRate, ops.Add(ops.Multiply(1-s.Alpha, height), s.Alpha))
}
