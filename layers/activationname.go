package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

// ActivationName is one of Keras's activation functions, such as "relu". Empty is the layer's default.
type ActivationName string

func (name ActivationName) apply(x engine.Tensor) engine.Tensor {
	switch name {
	case "", "linear":
		return x
	case "relu":
		return ops.Relu(x)
	case "tanh":
		return ops.Tanh(x)
	case "sigmoid":
		return ops.Sigmoid(x)
	case "softmax":
		return ops.Softmax(x, -1)
	}
	return engine.Errorf("unknown activation %q", name)
}
