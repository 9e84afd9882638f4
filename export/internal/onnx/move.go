package onnx

import (
	"math"
	"slices"

	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/prim"
)

// move translates the ops that make or rearrange elements without computing on them.
func (t *translator) move(s step) string {
	switch op := s.op.(type) {
	case prim.Iota:
		return t.op("Range", t.number(0, prim.Int32), t.cast(t.dim(s, op.Length), prim.Int32), t.number(1, prim.Int32))
	case prim.Reshape:
		return t.reshape(op, s)
	case prim.Broadcast:
		return t.op("Expand", s.in[0].name, t.dims(s, op.Shape...))
	case prim.Transpose:
		if slices.IsSorted(op.Axes) {
			return s.in[0].name
		}
		return t.transpose(s.in[0].name, op.Axes)
	case prim.Slice:
		return t.slice(op, s)
	case prim.Pad:
		return t.pad(op, s.in[0])
	case prim.Concat:
		names := make([]string, len(s.in))
		for i, in := range s.in {
			names[i] = in.name
		}
		return t.concat(op.Axis, names...)
	case prim.Gather:
		return t.with("Gather", list(s.in[0].name, t.indices(s)), pb.Int("axis", op.Axis))
	case prim.ScatterAdd:
		if op.Axis == 0 {
			return t.scatterAdd(op, s)
		}
	}
	return t.token(s)
}

// reshape keeps the shape a constant where it can, with ONNX's 0 for a dimension that stays in its
// place and -1 for the one that takes the rest.
func (t *translator) reshape(op prim.Reshape, s step) string {
	x, shape := s.in[0], slices.Clone(op.Shape)
	if free := slices.Index(shape, prim.Unknown); free >= 0 && s.typ.Shape[free] >= 0 {
		shape[free] = s.typ.Shape[free]
	}
	fixed, copied, open := slices.Clone(shape), 0, 0
	for axis, n := range shape {
		switch {
		case n >= 0:
		case axis < len(x.typ.Shape) && x.typ.Shape[axis] == n:
			fixed[axis] = 0
			copied++
		default:
			fixed[axis] = -1
			open++
		}
	}
	free := slices.Contains(shape, prim.Unknown)
	switch {
	// Beside a copied dimension, which may turn out 0, a -1 is ambiguous.
	case !slices.Contains(shape, 0) && (open == 0 || open == 1 && (copied == 0 || free)):
		return t.op("Reshape", x.name, t.ints(fixed...))
	case free:
		return t.op("Reshape", x.name, t.dims(s, shape...))
	}
	return t.reshapeTo(x.name, t.dims(s, shape...))
}

func (t *translator) slice(op prim.Slice, s step) string {
	x := s.in[0]
	var starts, stops []string
	var axes, steps []int
	for axis, r := range op.Ranges {
		if r == prim.Whole {
			continue
		}
		symbolic := s.node.Symbols[r.Start] != nil
		if r.Step < 0 && r.Stop >= prim.End {
			r.Stop = prim.End - 1 // ONNX Runtime takes the greatest number for the start of the axis
		}
		start, stop := t.dims(s, r.Start), t.dims(s, r.Stop)
		if n := x.typ.Shape[axis]; r.Step < 0 && r.Start < 0 && !symbolic && (n < 0 || r.Start < -n) {
			// Going backwards from before the first element, Python picks nothing and ONNX that element.
			stop = t.op("Where", t.op("Less", t.length(x, axis), t.op("Neg", start)), t.ints(0), stop)
		}
		starts, stops, axes, steps = append(starts, start), append(stops, stop), append(axes, axis), append(steps, r.Step)
	}
	if len(axes) == 0 {
		return x.name
	}
	return t.op("Slice", x.name, t.concat(0, starts...), t.concat(0, stops...), t.ints(axes...), t.ints(steps...))
}

func interleaves(op prim.Pad) bool {
	return slices.ContainsFunc(op.Margins, func(m prim.Margin) bool { return m.Between > 0 })
}

func (t *translator) pad(op prim.Pad, x *value) string {
	if interleaves(op) {
		return t.refuse("puts zeros between elements, which ONNX's Pad does not")
	}
	var pads [][2]int
	var axes []int
	for axis, m := range op.Margins {
		if m != (prim.Margin{}) {
			pads, axes = append(pads, [2]int{m.Before, m.After}), append(axes, axis)
		}
	}
	switch {
	case len(axes) == 0:
		return x.name
	case x.typ.DType != prim.String:
		// Naming the axes keeps ONNX Runtime from merging the zeros into a MaxPool, whose own padding never wins.
		return t.op("Pad", x.name, t.ints(sides(pads)...), "", t.ints(axes...))
	}
	padded, rank := x.name, len(op.Margins)
	for i, axis := range axes {
		padded = t.concat(axis, t.blanks(padded, rank, axis, t.ints(pads[i][0])), padded, t.blanks(padded, rank, axis, t.ints(pads[i][1])))
	}
	return padded
}

// blanks returns empty strings in the shape of x, but with the given length along one axis.
func (t *translator) blanks(x string, rank, axis int, length string) string {
	return t.op("Expand", t.text(""), t.concat(0, t.shape(x, 0, axis), length, t.shape(x, axis+1, rank)))
}

// indices returns a step's second operand, with any negative index out of range; ONNX would count it from the end.
func (t *translator) indices(s step) string {
	indices := s.in[1]
	if _, checked := s.node.Inputs[1].Op.(prim.CheckRange); checked {
		return indices.name
	}
	dtype := indices.typ.DType
	return t.op("Where", t.op("Less", indices.name, t.number(0, dtype)), t.number(math.MaxInt32, dtype), indices.name)
}

// scatterAdd uses ScatterElements on matrices: ONNX Runtime's ScatterND adds from several threads at once.
func (t *translator) scatterAdd(op prim.ScatterAdd, s step) string {
	updates, leading, length := s.in[0], len(s.in[1].typ.Shape), t.dims(s, op.Length)
	rows := t.with("Flatten", list(updates.name), pb.Int("axis", leading))
	places := t.op("Expand", t.op("Reshape", t.indices(s), t.ints(-1, 1)), t.op("Shape", rows))
	sums := t.addAt(0, t.concat(0, length, t.shape(rows, 1, 2)), places, rows)
	return t.reshapeTo(sums, t.concat(0, length, t.shape(updates.name, leading, len(updates.typ.Shape))))
}

// addAt adds updates into float32 zeros of the given shape.
func (t *translator) addAt(axis int, shape, places, updates string) string {
	return t.with("ScatterElements", list(t.op("ConstantOfShape", shape), places, updates), pb.Int("axis", axis), pb.String("reduction", "add"))
}
