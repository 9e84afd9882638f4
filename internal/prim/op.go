package prim

import (
	"fmt"
	"math"
	"slices"
)

// Op is a primitive: a pure function from arrays to one array. Its fields are its settings.
type Op interface {
	Name() string
	// Infer checks the operands and returns the result's type. Dimensions may be unknown.
	Infer(in []Type) (Type, error)
}

// Symbolic is an Op whose settings may hold symbols.
type Symbolic interface {
	Op
	// Resolve returns the op with each symbol replaced by its value.
	Resolve(value func(symbol int) int) Op
}

// Constant is a fixed array.
type Constant struct{ Value *Array }

func (Constant) Name() string { return "Constant" }

func (op Constant) Infer([]Type) (Type, error) { return op.Value.Type(), nil }

// Size is the product of some dimensions, as an int64 scalar. It resolves to a Constant.
type Size struct{ Dims Shape }

func (Size) Name() string { return "Size" }

func (Size) Infer([]Type) (Type, error) { return Type{DType: Int64}, nil }

func (op Size) Resolve(value func(int) int) Op {
	return Constant{Scalar(int64(op.Dims.substitute(value).Size()))}
}

// Iota is the int32 vector 0, 1, ... Length-1.
type Iota struct{ Length int }

func (Iota) Name() string { return "Iota" }

func (op Iota) Infer([]Type) (Type, error) {
	return Type{Int32, Shape{op.Length}}, needResolvable(Shape{op.Length})
}

func (op Iota) Resolve(value func(int) int) Op { return Iota{Shape{op.Length}.substitute(value)[0]} }

// The elements of the int64 vector that Random reads.
const (
	RandomSeed     = iota
	RandomStep     // steps taken so far
	RandomFirstRow // where this replica's rows start in the global batch
	RandomRows     // rows on this replica
	RandomKeyLength
)

// Random draws float32 values uniformly from the open interval (0, 1). An element is a hash of
// the seed, the step, Stream and its index, so there is no generator state. With PerRow the index
// starts at firstRow * size / rows, which gives a row the same values on any replica.
type Random struct {
	Shape  Shape
	Stream uint64
	PerRow bool
}

func (Random) Name() string { return "Random" }

func (op Random) Infer(in []Type) (Type, error) {
	if key := (Type{Int64, Shape{RandomKeyLength}}); !in[0].Equal(key) {
		return Type{}, fmt.Errorf("the key must be %v, not %v", key, in[0])
	}
	return Type{Float32, op.Shape}, needResolvable(op.Shape)
}

func (op Random) Resolve(value func(int) int) Op {
	op.Shape = op.Shape.substitute(value)
	return op
}

// StopGradient is its operand, through which no gradient flows.
type StopGradient struct{}

func (StopGradient) Name() string { return "StopGradient" }

func (StopGradient) Infer(in []Type) (Type, error) { return in[0], nil }

// CheckRange is its operand, whose elements must be whole numbers from 0 up to Limit, exclusive.
// Otherwise the step fails with a *RangeError that calls the element What.
type CheckRange struct {
	Limit int
	What  string
}

func (CheckRange) Name() string { return "CheckRange" }

func (op CheckRange) Infer(in []Type) (Type, error) {
	if err := needResolvable(Shape{op.Limit}); err != nil {
		return Type{}, err
	}
	return in[0], needNumber(in[0])
}

func (op CheckRange) Resolve(value func(int) int) Op {
	op.Limit = Shape{op.Limit}.substitute(value)[0]
	return op
}

// RangeError reports a label or an index that is not a whole number from 0 up to Limit.
type RangeError struct {
	What  string
	Value float64
	Limit int
}

func (e *RangeError) Error() string {
	value := fmt.Sprintf("%.15g", e.Value)
	if e.Value != math.Trunc(e.Value) {
		value = fmt.Sprint(float32(e.Value)) // which it came from
	}
	return fmt.Sprintf("%s is %s, but must be %s", e.What, value, e.Allowed())
}

// Allowed says what the value must be.
func (e *RangeError) Allowed() string {
	if e.Limit == 1 {
		return "0"
	}
	return fmt.Sprint("a whole number from 0 to ", e.Limit-1)
}

// CanFail reports whether op's kernel may return an error because of the values that it is given.
func CanFail(op Op) bool {
	switch op.(type) {
	case CheckRange, Gather, ScatterAdd, Host:
		return true
	}
	return false
}

func needResolvable(s Shape) error {
	if slices.Contains(s, Unknown) {
		return fmt.Errorf("shape %v has a dimension of -1; take unknown dimensions from a tensor", s)
	}
	return nil
}

func needNumber(t Type) error {
	if !IsNumber(t.DType) {
		return fmt.Errorf("needs numbers, not %v", t.DType)
	}
	return nil
}

func needFloats(in ...Type) error {
	for _, t := range in {
		if t.DType != Float32 {
			return fmt.Errorf("needs float32, not %v", t.DType)
		}
	}
	return nil
}

func needAxis(s Shape, axis int) error {
	if axis < 0 || axis >= len(s) {
		return fmt.Errorf("shape %v has no axis %d", s, axis)
	}
	return nil
}
