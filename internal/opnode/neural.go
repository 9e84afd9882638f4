package opnode

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// computedBy returns what a layer computes that needs neither weights nor its Call.
func computedBy(layer engine.Layer) mapping {
	return func(x tensor) tensor { return layer.Call(nil, x) }
}

func activation(name layers.ActivationName) mapping {
	return computedBy(&layers.Activation{Activation: name})
}

// onAxis is an activation that works along one axis, which is the last for a layer.
func onAxis(f mapping) entry {
	return configured(func(s *settings) mapping {
		axis := s.integer("axis")
		return func(x tensor) tensor { return ops.MoveAxis(f(ops.MoveAxis(x, axis, -1)), -1, axis) }
	})
}

// withNumber is an activation that has one setting.
func withNumber(key string, fallback float64, f func(x tensor, value float64) tensor) entry {
	return configured(func(s *settings) mapping {
		value := s.number(key, fallback)
		return func(x tensor) tensor { return f(x, value) }
	})
}

func elu(x tensor, alpha float64) tensor { return computedBy(&layers.ELU{Alpha: &alpha})(x) }

var neural = map[string]entry{
	"Relu": unary(ops.Relu), "Sigmoid": unary(ops.Sigmoid), "Softplus": unary(ops.Softplus),
	"Relu6": unary(activation("relu6")), "Selu": unary(activation("selu")), "Silu": unary(activation("silu")),
	"Softsign": unary(activation("softsign")), "LogSigmoid": unary(activation("log_sigmoid")),
	"HardSigmoid": unary(activation("hard_sigmoid")), "HardSilu": unary(activation("hard_silu")), "HardTanh": unary(activation("hard_tanh")),
	"SparseSigmoid": unary(activation("sparse_sigmoid")), "SparsePlus": unary(activation("sparse_plus")),
	"TanhShrink": unary(activation("tanh_shrink")),
	"Softmax":    onAxis(activation("softmax")), "LogSoftmax": onAxis(activation("log_softmax")),
	"Glu": onAxis(activation("glu")), "Sparsemax": onAxis(activation("sparsemax")),

	"Elu": withNumber("alpha", 1, elu),
	"Celu": withNumber("alpha", 1, func(x tensor, alpha float64) tensor {
		return ops.Multiply(elu(ops.Divide(x, alpha), 1), alpha)
	}),
	"LeakyRelu": withNumber("negative_slope", 0.2, func(x tensor, slope float64) tensor {
		return computedBy(&layers.LeakyReLU{NegativeSlope: &slope})(x)
	}),
	"SoftShrink": withNumber("threshold", 0.5, func(x tensor, limit float64) tensor { return ops.Subtract(x, ops.Clip(x, -limit, limit)) }),
	"HardShrink": withNumber("threshold", 0.5, func(x tensor, limit float64) tensor {
		return ops.Where(ops.LessEqual(ops.Abs(x), limit), 0.0, x)
	}),
	"Squareplus": withNumber("b", 4, func(x tensor, b float64) tensor {
		return ops.Divide(ops.Add(x, ops.Sqrt(ops.Add(ops.Square(x), b))), 2)
	}),
	"Threshold": configured(func(s *settings) mapping {
		limit, otherwise := s.number("threshold", 0), s.number("default_value", 0)
		return func(x tensor) tensor { return ops.Where(ops.Greater(x, limit), x, otherwise) }
	}),
	"Gelu": configured(func(s *settings) mapping {
		if !s.flag("approximate", true) {
			return activation("gelu")
		}
		return func(x tensor) tensor {
			inner := ops.Multiply(ops.Add(x, ops.Multiply(ops.Multiply(ops.Square(x), x), 0.044715)), math.Sqrt(2/math.Pi))
			return ops.Multiply(ops.Multiply(x, 0.5), ops.Add(ops.Tanh(inner), 1))
		}
	}),
	"Normalize": configured(func(s *settings) mapping {
		s.fixed("order", codec.Int(2))
		axes, epsilon := append(s.integers("axis"), ops.KeepDims), s.number("epsilon", 1e-7)
		return func(x tensor) tensor {
			return ops.Multiply(x, ops.Rsqrt(ops.Maximum(ops.Sum(ops.Square(x), axes...), epsilon*epsilon)))
		}
	}),
	"OneHot": configured(func(s *settings) mapping {
		s.fixed("sparse", codec.Boolean(false))
		classes, axis, cast := s.integer("num_classes"), s.integerOr("axis", -1), s.cast()
		if classes < 1 {
			s.refuse("num_classes", "positive")
		}
		return func(x tensor) tensor { return cast(ops.MoveAxis(ops.OneHot(x, classes), -1, axis)) }
	}),
}

var activations = map[string]entry{
	"ReLU": configured(func(s *settings) mapping {
		layer := &layers.ReLU{NegativeSlope: s.number("negative_slope", 0), Threshold: s.number("threshold", 0)}
		if s.get("max_value").Kind != codec.Null {
			layer.MaxValue = new(s.number("max_value", 0))
		}
		return computedBy(layer)
	}),
}
