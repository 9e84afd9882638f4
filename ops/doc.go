// Package ops holds the differentiable functions that layers, losses, metrics and optimizers are
// written in. They have the names and the meaning of keras.ops, which are those of NumPy.
//
// Operands broadcast. Of two dtypes the result has the wider, in the order bool, uint8, int32, int64,
// float32. A Go number takes the dtype of the other operand where it can:
//
//	y := ops.Add(ops.Multiply(x, 2), 0.5)
//
// A negative axis counts from the end. A mistake sticks to the result; see [engine.Tensor].
//
// A dimension that is not known yet may be handed to an op, but Go cannot compute with it; see [engine.Tensor.Shape].
//
// Ops are meant for a layer's Call. Those that Keras can store as a node can also be applied while a
// model is wired. The result of an op has no mask. Package host has rarer ops, for the processor alone.
package ops

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
)

// Tensor is a symbolic value.
type Tensor = engine.Tensor

// Tensors is a list of tensors.
type Tensors = engine.Tensors

var internals = enginedoor.Open()
