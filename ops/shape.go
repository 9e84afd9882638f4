package ops

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/prim"
)

// Reshape gives x's elements another shape. One dimension may be -1, and takes the rest. Others may
// come from the Shape of a tensor, known or not.
func Reshape(x Tensor, shape ...int) Tensor {
	shape = slices.Clone(shape)
	return lift("Reshape", x, func(x Tensor) Tensor {
		if slices.Equal(x.Shape(), shape) {
			return x
		}
		return apply(prim.Reshape{Shape: shape}, x)
	}, intsField("newshape", shape))
}

// BroadcastTo repeats x to fill a shape.
func BroadcastTo(x Tensor, shape ...int) Tensor {
	shape = slices.Clone(shape)
	return lift("BroadcastTo", x, func(x Tensor) Tensor { return apply(prim.Broadcast{Shape: shape}, x) }, intsField("shape", shape))
}

// ExpandDims inserts an axis of length 1, which has the given place in the result.
func ExpandDims(x Tensor, axis int) Tensor {
	return lift("ExpandDims", x, func(x Tensor) Tensor {
		at, err := positive(x.Rank()+1, axis)
		if err != nil {
			return engine.Errorf("ExpandDims: %w", err)
		}
		return Reshape(x, slices.Insert(x.Shape(), at[0], 1)...)
	}, codec.F("axis", codec.Int(axis)))
}

// Squeeze removes the given axes, which must have a length of 1, or else all that are known to.
func Squeeze(x Tensor, axes ...int) Tensor {
	axes = slices.Clone(axes)
	axisField := codec.F("axis", codec.Value{})
	if len(axes) > 0 {
		axisField = intsField("axis", axes)
	}
	return lift("Squeeze", x, func(x Tensor) Tensor {
		removed, err := positive(x.Rank(), axes...)
		if err != nil {
			return engine.Errorf("Squeeze: %w", err)
		}
		var kept []int
		for axis, n := range x.Shape() {
			switch named := slices.Contains(removed, axis); {
			case named && n >= 0 && n != 1:
				return engine.Errorf("Squeeze: axis %d of %v is not of length 1", axis, x)
			case !named && (len(axes) > 0 || n != 1):
				kept = append(kept, n)
			}
		}
		return Reshape(x, kept...)
	}, axisField)
}

// Transpose makes axis axes[i] of x axis i of the result. With no axes it reverses their order.
func Transpose(x Tensor, axes ...int) Tensor {
	if axes = slices.Clone(axes); len(axes) == 0 {
		axes = allAxes(x.Rank())
		slices.Reverse(axes)
	}
	return lift("Transpose", x, func(x Tensor) Tensor {
		order, err := positive(x.Rank(), axes...)
		switch {
		case err != nil:
			return engine.Errorf("Transpose: %w", err)
		case len(order) == x.Rank() && slices.IsSorted(order):
			return x
		}
		return apply(prim.Transpose{Axes: order}, x)
	}, intsField("axes", axes))
}

// MoveAxis moves one axis to another place, and keeps the order of the rest.
func MoveAxis(x Tensor, from, to int) Tensor {
	if x.Err() != nil {
		return x
	}
	if rank := x.Rank(); min(from, to) < -rank || max(from, to) >= rank {
		return engine.Errorf("MoveAxis: %v has no axis %d or %d", x, from, to)
	}
	return moveAxis(x, (from+x.Rank())%x.Rank(), (to+x.Rank())%x.Rank())
}

func moveAxis(x Tensor, from, to int) Tensor {
	if from == to || x.Err() != nil {
		return x
	}
	return Transpose(x, slices.Insert(slices.Delete(allAxes(x.Rank()), from, from+1), to, from)...)
}

// Concatenate joins tensors along an axis that they have.
func Concatenate(axis int, tensors ...Tensor) Tensor {
	return join("Concatenate", axis, tensors, func(t Tensor) Tensor { return t })
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, tensors ...Tensor) Tensor {
	return join("Stack", axis, tensors, func(t Tensor) Tensor { return ExpandDims(t, axis) })
}

func join(class string, axis int, tensors []Tensor, prepare func(Tensor) Tensor) Tensor {
	if len(tensors) == 0 {
		return engine.Errorf("%s: needs at least one tensor", class)
	}
	form := operation.Form{Class: class, List: true, Config: []codec.Field{codec.F("axis", codec.Int(axis))}}
	return operation.Apply(form, tensors, func(in []Tensor) Tensor {
		parts := promote(engine.Bool, in...)
		for i, part := range parts {
			if parts[i] = prepare(part); parts[i].Err() != nil {
				return parts[i]
			}
		}
		at, err := positive(parts[0].Rank(), axis)
		if err != nil {
			return engine.Errorf("%s: %w", class, err)
		}
		return apply(prim.Concat{Axis: at[0]}, parts...)
	})
}

// Repeat repeats each element along an axis n times in a row.
func Repeat(x Tensor, n, axis int) Tensor {
	return alongAxis("Repeat", x, axis, func(x Tensor, axis int) Tensor {
		if n < 0 {
			return engine.Errorf("Repeat: the count must not be negative, but is %d", n)
		}
		repeated := BroadcastTo(ExpandDims(x, axis+1), slices.Insert(x.Shape(), axis+1, n)...)
		return Reshape(repeated, prim.Shape(x.Shape()).With(axis, prim.Shape{x.Dim(axis), n}.Size())...)
	}, codec.F("repeats", codec.Int(n)))
}

// Pad adds zeros to x: margins holds, for each axis, how many go before and after.
func Pad(x Tensor, margins ...[2]int) Tensor {
	op := prim.Pad{Margins: make([]prim.Margin, len(margins))}
	widths := make([]codec.Value, len(margins))
	for axis, m := range margins {
		op.Margins[axis] = prim.Margin{Before: m[0], After: m[1]}
		widths[axis] = codec.ListOf(codec.Int(m[0]), codec.Int(m[1]))
	}
	return lift("Pad", x, func(x Tensor) Tensor { return apply(op, x) }, codec.F("pad_width", codec.ListOf(widths...)))
}
