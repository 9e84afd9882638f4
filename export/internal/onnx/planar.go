package onnx

import (
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// planarAxis returns where an axis lies once the last has been moved to second place.
func planarAxis(axis, rank int) int {
	switch axis {
	case 0:
		return 0
	case rank - 1:
		return 1
	}
	return axis + 1
}

// planarOrder returns what belongs to each axis in the planar order.
func planarOrder[S ~[]E, E any](perAxis S) S {
	last := len(perAxis) - 1
	return slices.Concat(perAxis[:1], perAxis[last:], perAxis[1:last])
}

func axesOf(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// permuted transposes x, at once if it is a constant.
func (t *translator) permuted(x *value, axes []int) *value {
	op := prim.Transpose{Axes: axes}
	typ, _ := op.Infer([]prim.Type{x.typ})
	if x.constant != nil {
		if moved, err := graph.Evaluate(op, []*prim.Array{x.constant}, typ); err == nil {
			return t.initializer(x.name+"/transposed", moved)
		}
	}
	return &value{name: t.transpose(x.name, axes), typ: typ}
}

// toPlanar returns x, broadcast to the given rank, with its channels in second place.
func (t *translator) toPlanar(x *value, rank int) *value {
	missing := rank - len(x.typ.Shape)
	switch {
	case x.typ.Shape.Size() == 1:
		return x
	case missing == 0 && x.planar == nil:
		x.planar = t.permuted(x, planarOrder(axesOf(rank)))
		fallthrough
	case missing == 0:
		return x.planar
	}
	full := &value{name: x.name, typ: prim.Type{DType: x.typ.DType, Shape: slices.Concat(ones(missing), x.typ.Shape)}}
	if x.constant != nil {
		full = t.initializer(x.name+"/spread", x.constant.Reshaped(full.typ.Shape))
	} else {
		full.name = t.op("Unsqueeze", x.name, t.ints(axesOf(missing)...))
	}
	return t.toPlanar(full, rank)
}

// fromPlanar returns the value of the given type that was computed with its channels in second place.
func (t *translator) fromPlanar(name string, typ prim.Type) *value {
	rank := len(typ.Shape)
	back := make([]int, rank)
	for axis := range back {
		back[axis] = planarAxis(axis, rank)
	}
	planar := &value{name: name, typ: prim.Type{DType: typ.DType, Shape: planarOrder(typ.Shape)}}
	return &value{name: t.transpose(name, back), typ: typ, planar: planar, bornPlanar: true}
}

// inPlanes returns the same step for the planar layout, if an operand is in that and the op is indifferent.
func (t *translator) inPlanes(s step) (step, bool) {
	rank := len(s.typ.Shape)
	if !slices.ContainsFunc(s.in, func(v *value) bool { return v.bornPlanar && len(v.typ.Shape) == rank }) {
		return s, false
	}
	planar := step{node: s.node, op: s.op, typ: prim.Type{DType: s.typ.DType, Shape: planarOrder(s.typ.Shape)}}
	switch op := s.op.(type) {
	case prim.Func, prim.Cast, clip:
	case prim.Concat:
		planar.op = prim.Concat{Axis: planarAxis(op.Axis, rank)}
	case prim.Pad:
		planar.op = prim.Pad{Margins: planarOrder(op.Margins)}
	case prim.Slice:
		planar.op = prim.Slice{Ranges: planarOrder(op.Ranges)}
	case prim.Reduce:
		axes := make([]int, len(op.Axes))
		for i, axis := range op.Axes {
			axes[i] = planarAxis(axis, rank)
		}
		slices.Sort(axes)
		planar.op = prim.Reduce{Func: op.Func, Axes: axes}
	default:
		return s, false
	}
	for _, in := range s.in {
		planar.in = append(planar.in, t.toPlanar(in, rank))
	}
	return planar, true
}
