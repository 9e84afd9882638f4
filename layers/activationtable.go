package layers

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// The constants of SELU, under which activations keep a mean of 0 and a variance of 1.
const (
	seluAlpha = 1.6732632423543772
	seluScale = 1.0507009873554805
)

const shrinkThreshold = 0.5

// activationFunctions take float32. "softmax" and "sigmoid" end in the ops of those names, behind
// which the cross-entropies look for the logits.
var activationFunctions = map[ActivationName]func(x engine.Tensor) engine.Tensor{
	"linear":       func(x engine.Tensor) engine.Tensor { return x },
	"relu":         ops.Relu,
	"relu6":        relu6,
	"leaky_relu":   func(x engine.Tensor) engine.Tensor { return leakyRelu(x, 0.2) },
	"elu":          func(x engine.Tensor) engine.Tensor { return elu(x, 1) },
	"celu":         func(x engine.Tensor) engine.Tensor { return elu(x, 1) },
	"selu":         func(x engine.Tensor) engine.Tensor { return ops.Multiply(elu(x, seluAlpha), seluScale) },
	"gelu":         gelu,
	"silu":         silu,
	"swish":        silu,
	"hard_silu":    hardSilu,
	"hard_swish":   hardSilu,
	"mish":         func(x engine.Tensor) engine.Tensor { return ops.Multiply(x, ops.Tanh(ops.Softplus(x))) },
	"glu":          glu,
	"sigmoid":      ops.Sigmoid,
	"hard_sigmoid": hardSigmoid,
	"log_sigmoid":  func(x engine.Tensor) engine.Tensor { return ops.Negative(ops.Softplus(ops.Negative(x))) },
	"sparse_sigmoid": func(x engine.Tensor) engine.Tensor {
		return ops.Multiply(ops.Add(ops.Clip(x, -1, 1), 1), 0.5)
	},
	"tanh":        ops.Tanh,
	"hard_tanh":   func(x engine.Tensor) engine.Tensor { return ops.Clip(x, -1, 1) },
	"softsign":    func(x engine.Tensor) engine.Tensor { return ops.Divide(x, ops.Add(ops.Abs(x), 1)) },
	"softplus":    ops.Softplus,
	"squareplus":  squareplus,
	"sparse_plus": sparsePlus,
	"exponential": ops.Exp,
	"soft_shrink": func(x engine.Tensor) engine.Tensor {
		return ops.Subtract(x, ops.Clip(x, -shrinkThreshold, shrinkThreshold))
	},
	"hard_shrink": func(x engine.Tensor) engine.Tensor {
		return ops.Where(ops.LessEqual(ops.Abs(x), shrinkThreshold), 0.0, x)
	},
	"tanh_shrink": func(x engine.Tensor) engine.Tensor { return ops.Subtract(x, ops.Tanh(x)) },
	"softmax":     func(x engine.Tensor) engine.Tensor { return ops.Softmax(x, -1) },
	"log_softmax": func(x engine.Tensor) engine.Tensor { return ops.LogSoftmax(x, -1) },
	"sparsemax":   sparsemax,
}

func relu6(x engine.Tensor) engine.Tensor { return ops.Where(ops.GreaterEqual(x, 6), 6.0, ops.Relu(x)) }

func leakyRelu(x engine.Tensor, slope float64) engine.Tensor {
	return ops.Where(ops.GreaterEqual(x, 0), x, ops.Multiply(x, slope))
}

func elu(x engine.Tensor, alpha float64) engine.Tensor {
	// The branch that is not taken must stay finite, or the gradient is 0 times infinity.
	positive := ops.Greater(x, 0)
	return ops.Where(positive, x, ops.Multiply(ops.Expm1(ops.Where(positive, 0.0, x)), alpha))
}

func gelu(x engine.Tensor) engine.Tensor {
	plain := ops.Multiply(ops.Multiply(x, 0.5), ops.Add(ops.Erf(ops.Multiply(x, 1/math.Sqrt2)), 1))
	return fuse(prim.Gelu{}, engine.Tensors{x}, plain)[0]
}

func silu(x engine.Tensor) engine.Tensor { return ops.Multiply(x, ops.Sigmoid(x)) }

func hardSigmoid(x engine.Tensor) engine.Tensor { return ops.Divide(relu6(ops.Add(x, 3)), 6) }

func hardSilu(x engine.Tensor) engine.Tensor { return ops.Multiply(x, hardSigmoid(x)) }

func glu(x engine.Tensor) engine.Tensor {
	if n := x.Dim(-1); n < 0 || n%2 != 0 {
		return engine.Errorf("activation glu needs a last axis of known, even length, but got %v", x)
	}
	halves := ops.Split(x, 2, -1)
	return ops.Multiply(halves[0], ops.Sigmoid(halves[1]))
}

// squareplus is (x + sqrt(x² + 4)) / 2, in a form that neither cancels nor overflows.
func squareplus(x engine.Tensor) engine.Tensor {
	const squarable = 1e18
	positive := ops.Greater(x, 0)
	size := ops.Minimum(ops.Where(positive, x, ops.Negative(x)), squarable)
	return ops.Add(ops.Where(positive, x, 0.0), ops.Divide(2, ops.Add(size, ops.Sqrt(ops.Add(ops.Square(size), 4)))))
}

func sparsePlus(x engine.Tensor) engine.Tensor {
	return ops.Where(ops.GreaterEqual(x, 1), x, ops.Multiply(ops.Square(ops.Add(ops.Clip(x, -1, 1), 1)), 0.25))
}

// sparsemax projects the last axis onto the simplex: it lowers all scores until those above 0 add up
// to 1. Bisection finds which those are, and the result is computed from them exactly.
func sparsemax(x engine.Tensor) engine.Tensor {
	const mantissaBits = 24
	x = ops.Subtract(x, ops.StopGradient(ops.Max(x, -1, ops.KeepDims)))
	floor := ops.Scalar(-1.0)
	for bit := 1; bit <= mantissaBits; bit++ {
		higher := ops.Add(floor, math.Ldexp(1, -bit))
		floor = ops.Where(ops.GreaterEqual(ops.Sum(ops.Relu(ops.Subtract(x, higher)), -1, ops.KeepDims), 1), higher, floor)
	}
	kept := ops.Greater(x, floor)
	excess := ops.Subtract(ops.Sum(ops.Where(kept, x, 0.0), -1, ops.KeepDims), 1)
	return ops.Relu(ops.Subtract(x, ops.Divide(excess, ops.Sum(kept, -1, ops.KeepDims))))
}
