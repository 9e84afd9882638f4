package prim

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Reshape gives the same elements another shape. One dimension may be Unknown: it takes the rest.
type Reshape struct{ Shape Shape }

func (Reshape) Name() string { return "Reshape" }

func (op Reshape) Infer(in []Type) (Type, error) {
	out := Type{in[0].DType, slices.Clone(op.Shape)}
	free := slices.Index(op.Shape, Unknown)
	if free >= 0 && slices.Contains(op.Shape[free+1:], Unknown) {
		return Type{}, fmt.Errorf("only one dimension of %v may be -1", []int(op.Shape))
	}
	// Symbols that stand on both sides cancel, which leaves known sizes to compare.
	have, haveSymbols := factor(in[0].Shape)
	want, wantSymbols := factor(op.Shape)
	for _, symbol := range wantSymbols {
		if symbol == Unknown {
			continue
		}
		at := slices.Index(haveSymbols, symbol)
		if at < 0 {
			return out, nil
		}
		haveSymbols = slices.Delete(haveSymbols, at, at+1)
	}
	switch {
	case len(haveSymbols) == 1 && free >= 0 && have == want:
		out.Shape[free] = haveSymbols[0]
	case len(haveSymbols) > 0:
	case free >= 0 && have == 0:
		out.Shape[free] = 0
	case free >= 0 && want > 0 && have%want == 0:
		out.Shape[free] = have / want
	case free >= 0 || have != want:
		return Type{}, fmt.Errorf("the elements of shape %v do not fill shape %v", in[0].Shape, op.Shape)
	}
	return out, nil
}

func (op Reshape) Resolve(value func(int) int) Op { return Reshape{op.Shape.substitute(value)} }

// factor splits a shape into the product of its known dimensions and the others.
func factor(s Shape) (known int, others []int) {
	known = 1
	for _, n := range s {
		if n >= 0 {
			known *= n
		} else {
			others = append(others, n)
		}
	}
	return known, others
}

// Broadcast repeats its operand to fill Shape.
type Broadcast struct{ Shape Shape }

func (Broadcast) Name() string { return "Broadcast" }

func (op Broadcast) Infer(in []Type) (Type, error) {
	if both, err := BroadcastShapes(in[0].Shape, op.Shape); err != nil || !both.Fits(op.Shape) {
		return Type{}, fmt.Errorf("shape %v does not broadcast to %v", in[0].Shape, op.Shape)
	}
	return Type{in[0].DType, op.Shape}, needResolvable(op.Shape)
}

func (op Broadcast) Resolve(value func(int) int) Op { return Broadcast{op.Shape.substitute(value)} }

// Transpose makes axis Axes[i] of its operand axis i of its result.
type Transpose struct{ Axes []int }

func (Transpose) Name() string { return "Transpose" }

func (op Transpose) Infer(in []Type) (Type, error) {
	shape := make(Shape, len(op.Axes))
	for i, axis := range op.Axes {
		if len(op.Axes) != len(in[0].Shape) || needAxis(shape, axis) != nil || slices.Index(op.Axes, axis) != i {
			return Type{}, fmt.Errorf("%v is not an order of the axes of shape %v", op.Axes, in[0].Shape)
		}
		shape[i] = in[0].Shape[axis]
	}
	return Type{in[0].DType, shape}, nil
}

// End is a bound beyond any axis; -End lies before any.
const End = math.MaxInt32

// Range picks elements along an axis as Python's start:stop:step does.
type Range struct{ Start, Stop, Step int }

// Whole is the range that keeps an axis as it is.
var Whole = Range{0, End, 1}

// Reversed is the range that turns an axis round.
var Reversed = Range{End, -End, -1}

// Clamp returns the first index and the number of elements that r picks from an axis of length n.
func (r Range) Clamp(n int) (first, count int) {
	low, high := 0, n
	if r.Step < 0 {
		low, high = -1, n-1
	}
	place := func(i int) int {
		if i < 0 {
			i += n
		}
		return min(max(i, low), high)
	}
	first = place(r.Start)
	span, step := place(r.Stop)-first, r.Step
	if step < 0 {
		span, step = -span, -step
	}
	return first, max(0, (span+step-1)/step)
}

// isSymbolic reports whether a bound is an unknown dimension, or was computed from one.
func isSymbolic(bound int) bool { return IsSymbol(bound) || bound < -End && bound != math.MinInt }

// Slice keeps a Range of each axis. A bound may be a symbol.
type Slice struct{ Ranges []Range }

func (Slice) Name() string { return "Slice" }

func (op Slice) Infer(in []Type) (Type, error) {
	shape := slices.Clone(in[0].Shape)
	if len(op.Ranges) != len(shape) {
		return Type{}, fmt.Errorf("%d ranges for shape %v", len(op.Ranges), shape)
	}
	for axis, r := range op.Ranges {
		switch {
		case r.Step == 0:
			return Type{}, errors.New("the step must not be 0")
		case shape[axis] >= 0 && !isSymbolic(r.Start) && !isSymbolic(r.Stop):
			_, shape[axis] = r.Clamp(shape[axis])
		case r != Whole && r != Reversed:
			shape[axis] = Unknown
		}
	}
	return Type{in[0].DType, shape}, nil
}

func (op Slice) Resolve(value func(int) int) Op {
	resolve := func(bound int) int {
		if isSymbolic(bound) {
			return value(bound)
		}
		return bound
	}
	ranges := make([]Range, len(op.Ranges))
	for axis, r := range op.Ranges {
		ranges[axis] = Range{resolve(r.Start), resolve(r.Stop), r.Step}
	}
	return Slice{ranges}
}

// Margin counts the zeros that Pad puts before, after and between the elements of an axis.
type Margin struct{ Before, After, Between int }

// Pad surrounds its operand with zeros.
type Pad struct{ Margins []Margin }

func (Pad) Name() string { return "Pad" }

func (op Pad) Infer(in []Type) (Type, error) {
	shape := slices.Clone(in[0].Shape)
	if len(op.Margins) != len(shape) {
		return Type{}, fmt.Errorf("%d margins for shape %v", len(op.Margins), shape)
	}
	for axis, m := range op.Margins {
		switch n := shape[axis]; {
		case min(m.Before, m.After, m.Between) < 0:
			return Type{}, fmt.Errorf("the padding of axis %d is negative", axis)
		case n >= 0:
			shape[axis] = m.Before + n + max(n-1, 0)*m.Between + m.After
		case m != Margin{}:
			shape[axis] = Unknown
		}
	}
	return Type{in[0].DType, shape}, nil
}

// Concat joins its operands along Axis.
type Concat struct{ Axis int }

func (Concat) Name() string { return "Concat" }

func (op Concat) Infer(in []Type) (Type, error) {
	shape := slices.Clone(in[0].Shape)
	if err := needAxis(shape, op.Axis); err != nil {
		return Type{}, err
	}
	for _, t := range in[1:] {
		if t.DType != in[0].DType || !t.Shape.Fits(shape.With(op.Axis, Unknown)) {
			return Type{}, fmt.Errorf("%v and %v must agree in all but axis %d", in[0], t, op.Axis)
		}
		for axis, n := range t.Shape {
			switch {
			case axis == op.Axis && n >= 0 && shape[axis] >= 0:
				shape[axis] += n
			case axis == op.Axis:
				shape[axis] = Unknown
			case n >= 0:
				shape[axis] = n
			}
		}
	}
	return Type{in[0].DType, shape}, nil
}

// Gather of x and indices puts the axes of the int32 or int64 indices in the place of x's Axis.
// An index out of range fails the step with a *RangeError that calls it "index".
type Gather struct {
	Axis int
	// OwnRows promises that Axis has an equal stretch for each row of the indices, which picks from no other.
	OwnRows bool
}

func (Gather) Name() string { return "Gather" }

func (op Gather) Infer(in []Type) (Type, error) {
	x, indices := in[0], in[1]
	if err := errors.Join(needAxis(x.Shape, op.Axis), needIndices(indices)); err != nil {
		return Type{}, err
	}
	return Type{x.DType, slices.Concat(x.Shape[:op.Axis], indices.Shape, x.Shape[op.Axis+1:])}, nil
}

// ScatterAdd of updates and indices is the transpose of Gather: it adds float32 updates, in order, into
// zeros whose Axis has the given Length. It checks indices as Gather does.
type ScatterAdd struct {
	Axis, Length int
	OwnRows      bool
}

func (ScatterAdd) Name() string { return "ScatterAdd" }

func (op ScatterAdd) Infer(in []Type) (Type, error) {
	updates, indices := in[0], in[1]
	if err := errors.Join(needFloats(updates), needIndices(indices), needResolvable(Shape{op.Length})); err != nil {
		return Type{}, err
	}
	end := op.Axis + len(indices.Shape)
	if op.Axis < 0 || end > len(updates.Shape) || !indices.Shape.Fits(updates.Shape[op.Axis:end]) {
		return Type{}, fmt.Errorf("indices of shape %v do not match updates of shape %v", indices.Shape, updates.Shape)
	}
	return Type{Float32, slices.Concat(updates.Shape[:op.Axis], Shape{op.Length}, updates.Shape[end:])}, nil
}

func (op ScatterAdd) Resolve(value func(int) int) Op {
	op.Length = Shape{op.Length}.substitute(value)[0]
	return op
}

func needIndices(t Type) error {
	if t.DType != Int32 && t.DType != Int64 {
		return fmt.Errorf("indices must be int32 or int64, not %v", t.DType)
	}
	return nil
}
