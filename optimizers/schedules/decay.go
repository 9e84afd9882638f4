package schedules

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

// ExponentialDecay is InitialLearningRate · DecayRate^(step / DecaySteps).
type ExponentialDecay struct {
	Name                string  `default:"ExponentialDecay" null:"ExponentialDecay"`
	InitialLearningRate float64 `required:"true" above:"0"`
	DecaySteps          float64 `required:"true" above:"0"`
	DecayRate           float64 `required:"true" above:"0"`
	// Staircase rounds step / DecaySteps down.
	Staircase bool

	_ [0]func()
}

// Rate implements [engine.Schedule].
func (s *ExponentialDecay) Rate(step engine.Tensor) engine.Tensor {
	return ops.Multiply(s.InitialLearningRate, ops.Power(s.DecayRate, periods(step, s.DecaySteps, s.Staircase)))
}

// InverseTimeDecay is InitialLearningRate / (1 + DecayRate · step / DecaySteps).
type InverseTimeDecay struct {
	Name                string  `default:"InverseTimeDecay" null:"InverseTimeDecay"`
	InitialLearningRate float64 `required:"true" above:"0"`
	DecaySteps          float64 `required:"true" above:"0"`
	DecayRate           float64 `required:"true" min:"0"`
	// Staircase rounds step / DecaySteps down.
	Staircase bool

	_ [0]func()
}

// Rate implements [engine.Schedule].
func (s *InverseTimeDecay) Rate(step engine.Tensor) engine.Tensor {
	return ops.Divide(s.InitialLearningRate, ops.Add(1, ops.Multiply(s.DecayRate, periods(step, s.DecaySteps, s.Staircase))))
}

func periods(step engine.Tensor, length float64, whole bool) engine.Tensor {
	if whole {
		return ops.Floor(ops.Divide(step, length))
	}
	return ops.Divide(step, length)
}

// PolynomialDecay goes from InitialLearningRate to EndLearningRate in DecaySteps, and stays there.
// What is left of the way is (1 - step / DecaySteps)^Power.
type PolynomialDecay struct {
	Name                string   `default:"PolynomialDecay" null:"PolynomialDecay"`
	InitialLearningRate float64  `required:"true" min:"0"`
	DecaySteps          float64  `required:"true" above:"0"`
	EndLearningRate     *float64 `default:"0.0001" min:"0"`
	Power               *float64 `default:"1.0" min:"0"`
	// Cycle puts the end off by another DecaySteps each time that it is passed.
	Cycle bool

	_ [0]func()
}

// Rate implements [engine.Schedule].
func (s *PolynomialDecay) Rate(step engine.Tensor) engine.Tensor {
	s = codec.Filled(s)
	length := ops.Scalar(s.DecaySteps)
	if s.Cycle {
		begun := ops.Negative(ops.Floor(ops.Divide(step, -s.DecaySteps)))
		length = ops.Multiply(length, ops.Maximum(begun, 1))
	}
	left := ops.Subtract(1, ops.Divide(ops.Minimum(step, length), length))
	return ops.Add(ops.Multiply(s.InitialLearningRate-*s.EndLearningRate, ops.Power(left, *s.Power)), *s.EndLearningRate)
}
