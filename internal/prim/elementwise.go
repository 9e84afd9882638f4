package prim

import "fmt"

// Func is an elementwise primitive. Its operands broadcast as in NumPy and have one dtype, apart
// from the condition of Select.
type Func uint8

// The elementwise functions. Max, Min and Relu pass a NaN on.
const (
	Copy Func = iota
	Neg
	Abs
	Sign
	Sqrt
	Exp
	Expm1
	Log
	Log1p
	Tanh
	Sigmoid
	Erf
	Sin
	Cos
	Floor
	Round // halves go to the even neighbour
	Relu
	Not

	Add
	Sub
	Mul
	Div // integers round down, as in Python, and give 0 for a divisor of 0
	Mod // has the sign of the divisor, as in Python
	Pow
	Max
	Min
	Gate // Gate(y, g) is g where y > 0, and 0 elsewhere: the gradient of Relu
	Equal
	Less
	LessEqual
	And
	Or

	Select // Select(condition, a, b)
)

// domain is the set of dtypes that a Func takes.
type domain uint8

const (
	anything domain = iota
	numbers
	floats
	booleans
)

var funcs = [...]struct {
	name   string
	domain domain
}{
	Copy: {"Copy", anything}, Neg: {"Neg", numbers}, Abs: {"Abs", numbers}, Sign: {"Sign", numbers},
	Sqrt: {"Sqrt", floats}, Exp: {"Exp", floats}, Expm1: {"Expm1", floats}, Log: {"Log", floats},
	Log1p: {"Log1p", floats}, Tanh: {"Tanh", floats}, Sigmoid: {"Sigmoid", floats}, Erf: {"Erf", floats},
	Sin: {"Sin", floats}, Cos: {"Cos", floats}, Floor: {"Floor", floats}, Round: {"Round", floats},
	Relu: {"Relu", floats}, Not: {"Not", booleans},
	Add: {"Add", numbers}, Sub: {"Sub", numbers}, Mul: {"Mul", numbers}, Div: {"Div", numbers},
	Mod: {"Mod", numbers}, Pow: {"Pow", floats}, Max: {"Max", numbers}, Min: {"Min", numbers},
	Gate: {"Gate", floats}, Equal: {"Equal", anything}, Less: {"Less", numbers}, LessEqual: {"LessEqual", numbers},
	And: {"And", booleans}, Or: {"Or", booleans}, Select: {"Select", anything},
}

func (f Func) Name() string { return funcs[f].name }

func (f Func) String() string { return f.Name() }

// Arity returns the number of operands.
func (f Func) Arity() int {
	switch {
	case f < Add:
		return 1
	case f < Select:
		return 2
	}
	return 3
}

// NeedsFloats reports whether f is defined for float32 alone.
func (f Func) NeedsFloats() bool { return funcs[f].domain == floats }

func (f Func) Infer(in []Type) (Type, error) {
	values := in
	if f == Select {
		if in[0].DType != Bool {
			return Type{}, fmt.Errorf("the condition must be bool, not %v", in[0].DType)
		}
		values = in[1:]
	}
	out := Type{DType: values[0].DType}
	for _, t := range values {
		if t.DType != out.DType {
			return Type{}, fmt.Errorf("operands are %v and %v; cast one of them", out.DType, t.DType)
		}
	}
	if err := funcs[f].domain.check(out); err != nil {
		return Type{}, err
	}
	for _, t := range in {
		var err error
		if out.Shape, err = BroadcastShapes(out.Shape, t.Shape); err != nil {
			return Type{}, err
		}
	}
	if f == Equal || f == Less || f == LessEqual {
		out.DType = Bool
	}
	return out, nil
}

func (d domain) check(t Type) error {
	switch {
	case d == numbers:
		return needNumber(t)
	case d == floats:
		return needFloats(t)
	case d == booleans && t.DType != Bool:
		return fmt.Errorf("needs bool, not %v", t.DType)
	}
	return nil
}

// Cast converts between flat dtypes. A float becomes an integer by dropping its fraction,
// saturating, with 0 for NaN. Anything but 0 becomes true.
type Cast struct{ To DType }

func (Cast) Name() string { return "Cast" }

func (op Cast) Infer(in []Type) (Type, error) {
	if in[0].DType >= String || op.To >= String {
		return Type{}, fmt.Errorf("cannot convert %v to %v", in[0].DType, op.To)
	}
	return Type{op.To, in[0].Shape}, nil
}
