package ops

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/hostop"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/prim"
)

// arithmetic applies f to operands that are promoted to one dtype that f takes.
func arithmetic(f prim.Func, operands ...Tensor) Tensor {
	least := engine.Bool
	switch {
	case f.NeedsFloats():
		least = engine.Float32
	case f != prim.Equal && promote(least, operands...)[0].DType() == engine.Bool:
		least = engine.Int32
	}
	return apply(f, promote(least, operands...)...)
}

func unary(class string, f prim.Func, x Tensor) Tensor {
	return lift(class, x, func(x Tensor) Tensor { return arithmetic(f, x) })
}

func binary[A, B Operand](class string, f prim.Func, a A, b B) Tensor {
	return liftPair(class, a, b, func(a, b Tensor) Tensor { return arithmetic(f, a, b) })
}

// Cast converts x. A float becomes an integer by dropping its fraction, and all but 0 become true.
func Cast(x Tensor, dtype engine.DType) Tensor {
	return lift("Cast", x, func(x Tensor) Tensor {
		if x.DType() == dtype {
			return x
		}
		if prim.IsBitPattern(x.DType()) || prim.IsBitPattern(dtype) {
			return apply(hostop.CastUnsigned{To: dtype}, x)
		}
		return apply(prim.Cast{To: dtype}, x)
	}, codec.F("dtype", codec.Str(dtype.String())))
}

// Negative returns -x.
func Negative(x Tensor) Tensor { return unary("Negative", prim.Neg, x) }

// Abs returns the magnitude of x.
func Abs(x Tensor) Tensor { return unary("Absolute", prim.Abs, x) }

// Sign returns -1, 0 or 1.
func Sign(x Tensor) Tensor { return unary("Sign", prim.Sign, x) }

// Sqrt returns the square root.
func Sqrt(x Tensor) Tensor { return unary("Sqrt", prim.Sqrt, x) }

// Exp returns e to the power of x.
func Exp(x Tensor) Tensor { return unary("Exp", prim.Exp, x) }

// Expm1 returns Exp(x) - 1, accurately near 0.
func Expm1(x Tensor) Tensor { return unary("Expm1", prim.Expm1, x) }

// Log returns the natural logarithm.
func Log(x Tensor) Tensor { return unary("Log", prim.Log, x) }

// Log1p returns Log(1 + x), accurately near 0.
func Log1p(x Tensor) Tensor { return unary("Log1p", prim.Log1p, x) }

// Tanh returns the hyperbolic tangent.
func Tanh(x Tensor) Tensor { return unary("Tanh", prim.Tanh, x) }

// Sigmoid returns 1 / (1 + Exp(-x)).
func Sigmoid(x Tensor) Tensor { return unary("Sigmoid", prim.Sigmoid, x) }

// Erf returns the error function.
func Erf(x Tensor) Tensor { return unary("Erf", prim.Erf, x) }

// Sin returns the sine.
func Sin(x Tensor) Tensor { return unary("Sin", prim.Sin, x) }

// Cos returns the cosine.
func Cos(x Tensor) Tensor { return unary("Cos", prim.Cos, x) }

// Floor rounds down.
func Floor(x Tensor) Tensor { return unary("Floor", prim.Floor, x) }

// Round rounds to the nearest whole number, and halves to the even one.
func Round(x Tensor) Tensor { return unary("Round", prim.Round, x) }

// Relu returns x where it is positive, and 0 elsewhere.
func Relu(x Tensor) Tensor { return unary("Relu", prim.Relu, x) }

// Square returns x * x.
func Square(x Tensor) Tensor {
	return lift("Square", x, func(x Tensor) Tensor { return Multiply(x, x) })
}

// Rsqrt returns 1 / Sqrt(x).
func Rsqrt(x Tensor) Tensor {
	return lift("Rsqrt", x, func(x Tensor) Tensor { return Divide(1, Sqrt(x)) })
}

// Softplus returns Log(1 + Exp(x)), without overflow.
func Softplus(x Tensor) Tensor {
	return lift("Softplus", x, func(x Tensor) Tensor {
		x = promote(engine.Float32, x)[0]
		// One condition picks both terms, so that all derivatives are right at 0 too.
		above := Greater(x, 0.0)
		return Add(Where(above, x, 0.0), Log1p(Exp(Where(above, Negative(x), x))))
	})
}

// Add returns a + b.
func Add[A, B Operand](a A, b B) Tensor { return binary("Add", prim.Add, a, b) }

// Subtract returns a - b.
func Subtract[A, B Operand](a A, b B) Tensor { return binary("Subtract", prim.Sub, a, b) }

// Multiply returns a * b.
func Multiply[A, B Operand](a A, b B) Tensor {
	if refused := checkFactors(a, b); !refused.IsZero() {
		return refused
	}
	return binary("Multiply", prim.Mul, a, b)
}

// Mod returns the remainder of a / b, with the sign of b.
func Mod[A, B Operand](a A, b B) Tensor { return binary("Mod", prim.Mod, a, b) }

// Power returns a to the power of b, as float32.
func Power[A, B Operand](a A, b B) Tensor { return binary("Power", prim.Pow, a, b) }

// Maximum returns the greater of a and b. Equal ones share the gradient.
func Maximum[A, B Operand](a A, b B) Tensor { return binary("Maximum", prim.Max, a, b) }

// Minimum returns the lesser of a and b. Equal ones share the gradient.
func Minimum[A, B Operand](a A, b B) Tensor { return binary("Minimum", prim.Min, a, b) }

// Equal returns a == b. It also takes strings.
func Equal[A, B Operand](a A, b B) Tensor { return binary("Equal", prim.Equal, a, b) }

// Less returns a < b.
func Less[A, B Operand](a A, b B) Tensor { return binary("Less", prim.Less, a, b) }

// LessEqual returns a <= b.
func LessEqual[A, B Operand](a A, b B) Tensor { return binary("LessEqual", prim.LessEqual, a, b) }

// NotEqual returns a != b. It also takes strings.
func NotEqual[A, B Operand](a A, b B) Tensor {
	return liftPair("NotEqual", a, b, func(a, b Tensor) Tensor { return LogicalNot(Equal(a, b)) })
}

// Greater returns a > b.
func Greater[A, B Operand](a A, b B) Tensor {
	return liftPair("Greater", a, b, func(a, b Tensor) Tensor { return Less(b, a) })
}

// GreaterEqual returns a >= b.
func GreaterEqual[A, B Operand](a A, b B) Tensor {
	return liftPair("GreaterEqual", a, b, func(a, b Tensor) Tensor { return LessEqual(b, a) })
}

// Divide returns a / b, as float32.
func Divide[A, B Operand](a A, b B) Tensor {
	if refused := checkFactors(a, b); !refused.IsZero() {
		return refused
	}
	return liftPair("Divide", a, b, func(a, b Tensor) Tensor { return apply(prim.Div, promote(engine.Float32, a, b)...) })
}

// DivideNoNaN returns a / b, and 0 where b is 0.
func DivideNoNaN[A, B Operand](a A, b B) Tensor {
	return liftPair("DivideNoNan", a, b, func(a, b Tensor) Tensor {
		zero := Equal(b, 0)
		return Where(zero, 0.0, Divide(a, Where(zero, 1, b)))
	})
}

// FloorDivide returns a / b rounded down. Integers stay integers.
func FloorDivide[A, B Operand](a A, b B) Tensor {
	return liftPair("FloorDivide", a, b, func(a, b Tensor) Tensor {
		quotient := arithmetic(prim.Div, a, b)
		if quotient.DType() == engine.Float32 {
			return Floor(quotient)
		}
		return quotient
	})
}

// LogicalNot returns where x is false, or 0.
func LogicalNot(x Tensor) Tensor {
	return lift("LogicalNot", x, func(x Tensor) Tensor { return apply(prim.Not, Cast(x, engine.Bool)) })
}

// LogicalAnd returns where a and b are both true, or not 0.
func LogicalAnd(a, b Tensor) Tensor { return logical("LogicalAnd", prim.And, a, b) }

// LogicalOr returns where a or b is true, or not 0.
func LogicalOr(a, b Tensor) Tensor { return logical("LogicalOr", prim.Or, a, b) }

func logical(class string, f prim.Func, a, b Tensor) Tensor {
	return liftPair(class, a, b, func(a, b Tensor) Tensor { return apply(f, Cast(a, engine.Bool), Cast(b, engine.Bool)) })
}

// Where returns a where the condition holds, and b elsewhere.
func Where[A, B Operand](condition Tensor, a A, b B) Tensor {
	return operation.Apply(operation.Form{Class: "Where"}, append([]Tensor{condition}, pair(a, b)...), func(in []Tensor) Tensor {
		choices := promote(engine.Bool, in[1:]...)
		return apply(prim.Select, Cast(in[0], engine.Bool), choices[0], choices[1])
	})
}

// Clip limits x to the range from low to high, as float32. The gradient passes on the bounds too.
func Clip(x Tensor, low, high float64) Tensor {
	return lift("Clip", x, func(x Tensor) Tensor {
		return Where(Less(x, low), min(low, high), Where(Greater(x, high), high, x))
	}, codec.F("x_min", codec.Float(low)), codec.F("x_max", codec.Float(high)))
}

// CheckRange returns x, and fails the step unless all its elements are whole numbers from 0 to
// limit-1. The error calls the element what, such as "label". A step that fails changes no variable.
// The check is made only if its result is used.
func CheckRange(x Tensor, limit int, what string) Tensor {
	if x.DType() == engine.Bool {
		x = Cast(x, engine.Int32)
	}
	return apply(prim.CheckRange{Limit: limit, What: what}, x)
}
