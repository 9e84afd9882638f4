package opnode

import (
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func withAxis(f func(x tensor, axis int) tensor) entry {
	return configured(func(s *settings) mapping {
		axis := s.integer("axis")
		return func(x tensor) tensor { return f(x, axis) }
	})
}

var neural = map[string]entry{
	"Relu": unary(ops.Relu), "Sigmoid": unary(ops.Sigmoid), "Softplus": unary(ops.Softplus),
	"Softmax": withAxis(ops.Softmax), "LogSoftmax": withAxis(ops.LogSoftmax),

	"OneHot": configured(func(s *settings) mapping {
		s.fixed("sparse", codec.Boolean(false))
		classes, axis, cast := s.integer("num_classes"), s.integerOr("axis", -1), s.cast(ops.Cast)
		if classes < 1 {
			s.refuse("num_classes", "positive")
		}
		return func(x tensor) tensor { return cast(ops.MoveAxis(ops.OneHot(x, classes), -1, axis)) }
	}),
}

var activations = map[string]entry{}
