package opnode

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

type (
	tensor = engine.Tensor
	// compute gets an op's operands, constants included.
	compute = func(in []tensor) tensor
	mapping = func(x tensor) tensor
)

// entry describes one class of op.
type entry struct {
	module string
	// parameters names those of Keras's call. *xs is a list of tensors, and =key is a setting.
	parameters string
	bind       func(s *settings) compute
}

const activationsModule = "keras.src.activations.activations"

var table = func() map[string]entry {
	all := map[string]entry{}
	for module, groups := range map[string][]map[string]entry{
		"keras.src.ops.numpy": {elementwise, pairwise, reductions, layouts},
		"keras.src.ops.nn":    {neural},
		"keras.src.ops.core":  {core},
		"keras.src.ops.math":  {special},
		activationsModule:     {activations},
	} {
		for _, group := range groups {
			for class, e := range group {
				e.module = module
				all[class] = e
			}
		}
	}
	return all
}()

// configured is an op of one tensor that has settings.
func configured(bind func(s *settings) mapping) entry {
	return entry{parameters: "x", bind: func(s *settings) compute {
		f := bind(s)
		return func(in []tensor) tensor { return f(in[0]) }
	}}
}

func unary(f mapping) entry { return configured(func(*settings) mapping { return f }) }

func plain(parameters string, f compute) entry {
	return entry{parameters: parameters, bind: func(*settings) compute { return f }}
}

func binary(f func(a, b tensor) tensor) entry {
	return plain("x1 x2", func(in []tensor) tensor { return f(in[0], in[1]) })
}

func identity(x tensor) tensor { return x }

// keepingIntegers applies a function that gives floats, and converts back if the operands are integers.
func keepingIntegers(y tensor, operands ...tensor) tensor {
	widest := operands[0]
	for _, x := range operands[1:] {
		widest = ops.Add(widest, x)
	}
	if widest.DType() == engine.Float32 {
		return y
	}
	return ops.Cast(ops.Round(y), widest.DType())
}

func isNaN(x tensor) tensor { return ops.NotEqual(x, x) }

func like(fill mapping) entry {
	return configured(func(s *settings) mapping {
		cast := s.cast()
		return func(x tensor) tensor { return cast(fill(x)) }
	})
}

var elementwise = map[string]entry{
	"Absolute": unary(ops.Abs), "Abs": unary(ops.Abs), "Negative": unary(ops.Negative), "Sign": unary(ops.Sign),
	"Sqrt": unary(ops.Sqrt), "Square": unary(ops.Square), "Exp": unary(ops.Exp), "Expm1": unary(ops.Expm1),
	"Log": unary(ops.Log), "Log1p": unary(ops.Log1p), "Tanh": unary(ops.Tanh), "Sin": unary(ops.Sin), "Cos": unary(ops.Cos),
	"Floor": unary(ops.Floor), "LogicalNot": unary(ops.LogicalNot), "Copy": unary(identity), "Isnan": unary(isNaN),
	"OnesLike": like(ops.OnesLike), "ZerosLike": like(ops.ZerosLike),

	"Ceil":       unary(func(x tensor) tensor { return ops.Negative(ops.Floor(ops.Negative(x))) }),
	"Trunc":      unary(func(x tensor) tensor { return ops.Multiply(ops.Sign(x), ops.Floor(ops.Abs(x))) }),
	"Reciprocal": unary(func(x tensor) tensor { return ops.Divide(1, x) }),
	"Exp2":       unary(func(x tensor) tensor { return ops.Power(2, x) }),
	"Log2":       unary(func(x tensor) tensor { return ops.Divide(ops.Log(x), math.Ln2) }),
	"Log10":      unary(func(x tensor) tensor { return ops.Divide(ops.Log(x), math.Ln10) }),
	"Tan":        unary(func(x tensor) tensor { return ops.Divide(ops.Sin(x), ops.Cos(x)) }),
	"Sinh":       unary(func(x tensor) tensor { return ops.Divide(ops.Subtract(ops.Expm1(x), ops.Expm1(ops.Negative(x))), 2) }),
	"Cosh":       unary(func(x tensor) tensor { return ops.Divide(ops.Add(ops.Exp(x), ops.Exp(ops.Negative(x))), 2) }),
	"Isinf":      unary(func(x tensor) tensor { return ops.Equal(ops.Abs(x), math.Inf(1)) }),
	"Isfinite":   unary(func(x tensor) tensor { return ops.Less(ops.Abs(x), math.Inf(1)) }),

	"Round": configured(func(s *settings) mapping {
		scale := math.Pow10(s.integerOr("decimals", 0))
		return func(x tensor) tensor { return keepingIntegers(ops.Divide(ops.Round(ops.Multiply(x, scale)), scale), x) }
	}),
	"Clip": configured(func(s *settings) mapping {
		low, high := s.number("x_min", math.Inf(-1)), s.number("x_max", math.Inf(1))
		whole := inferDType([]codec.Value{s.get("x_min"), s.get("x_max")}) == engine.Int32
		return func(x tensor) tensor {
			if whole && x.DType() != engine.Float32 {
				return ops.Minimum(ops.Maximum(x, int(low)), int(high))
			}
			return ops.Clip(x, low, high)
		}
	}),
	"NanToNum": configured(func(s *settings) mapping {
		nan, high, low := s.number("nan", 0), s.number("posinf", math.MaxFloat32), s.number("neginf", -math.MaxFloat32)
		return func(x tensor) tensor {
			return ops.Where(isNaN(x), nan, ops.Where(ops.Equal(x, math.Inf(1)), high, ops.Where(ops.Equal(x, math.Inf(-1)), low, x)))
		}
	}),
}

var pairwise = map[string]entry{
	"Add": binary(ops.Add), "Subtract": binary(ops.Subtract), "Multiply": binary(ops.Multiply), "Mod": binary(ops.Mod),
	"Divide": binary(ops.Divide), "TrueDivide": binary(ops.Divide), "DivideNoNan": binary(ops.DivideNoNaN),
	"FloorDivide": binary(ops.FloorDivide), "Maximum": binary(ops.Maximum), "Minimum": binary(ops.Minimum),
	"Equal": binary(ops.Equal), "NotEqual": binary(ops.NotEqual), "Less": binary(ops.Less), "LessEqual": binary(ops.LessEqual),
	"Greater": binary(ops.Greater), "GreaterEqual": binary(ops.GreaterEqual),
	"LogicalAnd": binary(ops.LogicalAnd), "LogicalOr": binary(ops.LogicalOr), "Matmul": binary(ops.Matmul),

	"Power":      binary(func(a, b tensor) tensor { return keepingIntegers(ops.Power(a, b), a, b) }),
	"LogicalXor": binary(func(a, b tensor) tensor { return ops.NotEqual(ops.LogicalNot(a), ops.LogicalNot(b)) }),
	"Logaddexp":  binary(func(a, b tensor) tensor { return ops.Add(a, ops.Softplus(ops.Subtract(b, a))) }),
	"Dot": binary(func(a, b tensor) tensor {
		switch {
		case a.Rank() == 0 || b.Rank() == 0:
			return ops.Multiply(a, b)
		case b.Rank() > 2:
			return engine.Errorf("Dot is supported for a second operand of at most 2 axes, not %v", b)
		}
		return ops.Matmul(a, b)
	}),
	"Where": plain("condition x1 x2", func(in []tensor) tensor { return ops.Where(in[0], in[1], in[2]) }),
}

// reduction is an op with an axis, which may be several or all, and keepdims.
func reduction(fold func(x tensor, axes ...int) tensor) entry {
	return configured(func(s *settings) mapping {
		axes := s.integers("axis")
		if axes != nil && len(axes) == 0 {
			s.refuse("axis", "at least one axis")
		}
		if s.flag("keepdims", false) {
			axes = append(axes, ops.KeepDims)
		}
		return func(x tensor) tensor { return fold(x, axes...) }
	})
}

func argReduction(prepare mapping) entry {
	return configured(func(s *settings) mapping {
		axis, keep := s.integer("axis"), s.flag("keepdims", false)
		return func(x tensor) tensor {
			if keep {
				return ops.ExpandDims(ops.Argmax(prepare(x), axis), axis)
			}
			return ops.Argmax(prepare(x), axis)
		}
	})
}

var reductions = map[string]entry{
	"Sum": reduction(ops.Sum), "Mean": reduction(ops.Mean), "Var": reduction(ops.Var), "Any": reduction(ops.Any), "All": reduction(ops.All),
	"Max": reduction(ops.Max), "Amax": reduction(ops.Max), "Min": reduction(ops.Min), "Amin": reduction(ops.Min),

	"Std":          reduction(func(x tensor, axes ...int) tensor { return ops.Sqrt(ops.Var(x, axes...)) }),
	"CountNonzero": reduction(func(x tensor, axes ...int) tensor { return ops.Sum(ops.Cast(x, engine.Bool), axes...) }),
	"Argmax":       argReduction(identity),
	"Argmin":       argReduction(func(x tensor) tensor { return ops.Subtract(ops.Scalar[int32](0), x) }),
}

var core = map[string]entry{
	"StopGradient": plain("variable", func(in []tensor) tensor { return ops.StopGradient(in[0]) }),
	"Cast":         configured(func(s *settings) mapping { return s.cast() }),
	"ConvertToTensor": configured(func(s *settings) mapping {
		s.fixed("sparse", codec.Boolean(false))
		s.fixed("ragged", codec.Boolean(false))
		return s.cast()
	}),
	"Unstack": configured(unstack),
}

var special = map[string]entry{
	"Rsqrt": unary(ops.Rsqrt), "Erf": unary(ops.Erf),
	"Logsumexp": reduction(func(x tensor, axes ...int) tensor {
		peak := ops.StopGradient(ops.Max(x, append([]int{ops.KeepDims}, axes...)...))
		return ops.Add(ops.Log(ops.Sum(ops.Exp(ops.Subtract(x, peak)), axes...)), ops.Max(peak, axes...))
	}),
}
