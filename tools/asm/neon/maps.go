package main

import (
	"math/bits"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

func maps() {
	single := func(name string, arity int, in a64.Instruction) {
		elementwise(name, arity, wide, func(x []value) value { return x[0].set(in, x...) })
	}
	single("neg", 1, a64.FNEG)
	single("abs", 1, a64.FABS)
	single("sqrt", 1, a64.FSQRT)
	single("floor", 1, a64.FRINTM)
	single("round", 1, a64.FRINTN)
	single("add", 2, a64.FADD)
	single("sub", 2, a64.FSUB)
	single("mul", 2, a64.FMUL)
	single("div", 2, a64.FDIV)
	single("max", 2, a64.FMAX)
	single("min", 2, a64.FMIN)

	unary("copy", func(a value) value { return a })
	unary("relu", func(a value) value { return a.update(a64.FMAX, number(0)) })
	unary("not", func(a value) value { return oneIf(isZero(a)) })
	unary("sign", func(a value) value {
		return a.replace(apply(a64.FACGT, a, number(0)).update(a64.BIC, signBit()), number(1))
	})

	binary("gate", func(y, g value) value { return g.update(a64.AND, y.update(a64.FCMGTZero)) })
	binary("equal", func(a, b value) value { return oneIf(apply(a64.FCMEQ, a, b)) })
	binary("less", func(a, b value) value { return oneIf(apply(a64.FCMGT, b, a)) })
	binary("lessEqual", func(a, b value) value { return oneIf(apply(a64.FCMGE, b, a)) })
	binary("and", func(a, b value) value { return oneUnless(isZero(a).update(a64.ORR, isZero(b))) })
	binary("or", func(a, b value) value { return oneUnless(isZero(a.update(a64.ORR, b))) })

	elementwise("select", 3, wide, func(x []value) value { return x[1].replace(isZero(x[0]), x[2]) })
	elementwise("mulAdd", 3, wide, func(x []value) value { return x[2].set(a64.FMLA, x[0], x[1]) })
}

func signBit() value { return word(1 << 31) }

func isZero(a value) value { return apply(a64.FCMEQZero, a) }

// isNumber is false for a NaN.
func isNumber(a value) value { return apply(a64.FCMEQ, a, a) }

func oneIf(mask value) value { return apply(a64.AND, number(1), mask) }

func oneUnless(mask value) value { return apply(a64.BIC, number(1), mask) }

func unary(name string, f func(a value) value) {
	elementwise(name, 1, wide, func(x []value) value { return f(x[0]) })
}

func binary(name string, f func(a, b value) value) {
	elementwise(name, 2, wide, func(x []value) value { return f(x[0], x[1]) })
}

// elementwise writes a vector.Map that takes so many vectors a turn. f may overwrite its operands.
func elementwise(name string, arity, size int, f func(operands []value) value) {
	function(name, "dst, a, b, c []float32", func() {
		dst, sources := base("dst"), make([]source, arity)
		for i := range sources {
			sources[i] = newSource(string(rune('a' + i)))
		}
		cover(length("dst"), []int{size, 1}, func(s strip) {
			operands := make([]value, arity)
			for i, from := range sources {
				operands[i] = from.next(s)
			}
			s.store(f(operands), dst)
			s.pass(dst)
		})
	})
}

// source reads an operand. One of a single number is spread over the stack and read there with a
// step of 0, so that one loop serves both kinds.
type source struct{ pointer, step a64.General }

func newSource(slice string) source {
	from := source{base(slice), a64.Get(a64.Imm(1))}
	a64.If(length(slice), "==", 1, func() {
		all, widest := broadcast(from.pointer), vectors(wide)
		a64.Op("MOVD", a64.Local(widest.bytes()), from.pointer)
		widest.store(all, from.pointer)
		a64.Op("MOVD", a64.Imm(0), from.step)
	})
	return from
}

func (from source) next(s strip) value {
	v := s.load(from.pointer)
	a64.Add(from.step.Shifted(bits.TrailingZeros(uint(s.bytes()))), from.pointer)
	return v
}

func broadcast(pointer a64.General) value {
	all := registers(1)
	a64.LD1R(all[0], pointer)
	return all
}
