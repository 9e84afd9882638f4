package cpu

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

func newCopy(w *parallel.Workspace, x, out *prim.Array) Kernel {
	if taskCount(w, out.Size()) == 1 {
		return func() error {
			out.CopyFrom(x)
			return nil
		}
	}
	return newMove(w, move{out.Shape(), whole(out), whole(out)}, x, out)
}

func newBroadcast(w *parallel.Workspace, x, out *prim.Array) Kernel {
	from := region{strides: broadcastStrides(x.Shape(), out.Shape())}
	return newMove(w, move{out.Shape(), from, whole(out)}, x, out)
}

func newTranspose(w *parallel.Workspace, op prim.Transpose, x, out *prim.Array) Kernel {
	from, strides := whole(x), x.Shape().Strides()
	for i, axis := range op.Axes {
		from.strides[i] = strides[axis]
	}
	return newMove(w, move{out.Shape(), from, whole(out)}, x, out)
}

func newSlice(w *parallel.Workspace, op prim.Slice, x, out *prim.Array) Kernel {
	from := whole(x)
	for axis, r := range op.Ranges {
		first, _ := r.Clamp(x.Shape()[axis])
		from.first += first * from.strides[axis]
		from.strides[axis] *= r.Step
	}
	return newMove(w, move{out.Shape(), from, whole(out)}, x, out)
}

func newConcat(w *parallel.Workspace, op prim.Concat, in []*prim.Array, out *prim.Array) Kernel {
	to := whole(out)
	kernels := make([]Kernel, len(in))
	for i, x := range in {
		kernels[i] = newMove(w, move{x.Shape(), whole(x), to}, x, out)
		to.first += x.Shape()[op.Axis] * to.strides[op.Axis]
	}
	return sequence(kernels...)
}

func newPad(w *parallel.Workspace, op prim.Pad, x, out *prim.Array) Kernel {
	to := whole(out)
	for axis, m := range op.Margins {
		to.first += m.Before * to.strides[axis]
		to.strides[axis] *= m.Between + 1
	}
	return sequence(append(zeroMargins(w, op, out), newMove(w, move{x.Shape(), whole(x), to}, x, out))...)
}

// zeroMargins returns kernels that write the zeros of a Pad, and, unless those lie between the
// elements, nothing else.
func zeroMargins(w *parallel.Workspace, op prim.Pad, out *prim.Array) []Kernel {
	shape, inside := out.Shape(), whole(out)
	if slices.ContainsFunc(op.Margins, func(m prim.Margin) bool { return m.Between > 0 }) {
		return []Kernel{newMove(w, move{shape: shape, to: inside}, nil, out)}
	}
	var kernels []Kernel
	for axis, m := range op.Margins {
		zero := func(start, count int) {
			if count > 0 {
				to := region{inside.first + start*inside.strides[axis], inside.strides}
				kernels = append(kernels, newMove(w, move{shape: shape.With(axis, count), to: to}, nil, out))
			}
		}
		zero(0, m.Before)
		zero(shape[axis]-m.After, m.After)
		shape = shape.With(axis, shape[axis]-m.Before-m.After)
		inside.first += m.Before * inside.strides[axis]
	}
	return kernels
}
