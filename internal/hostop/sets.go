package hostop

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// SetOp combines the sets along the last axes of two operands. Each row of its result ascends, and is
// padded with zeros or empty strings to the longest.
type SetOp uint8

// The ops on sets.
const (
	Difference SetOp = iota
	Intersection
	Union
)

func (op SetOp) Name() string {
	return [...]string{Difference: "SetDifference", Intersection: "SetIntersection", Union: "SetUnion"}[op]
}

func (SetOp) Infer(in []prim.Type) (prim.Type, error) {
	a, b := in[0], in[1]
	if a.DType != b.DType || !prim.IsInteger(a.DType) && a.DType != prim.String {
		return prim.Type{}, fmt.Errorf("needs int32, int64, uint8 or strings, the same on both sides, not %v and %v", a.DType, b.DType)
	}
	last := len(a.Shape) - 1
	if last < 0 || !b.Shape.Fits(a.Shape.With(last, prim.Unknown)) {
		return prim.Type{}, fmt.Errorf("shapes %v and %v must agree in all but their last axes, which hold the sets", a.Shape, b.Shape)
	}
	return prim.Type{DType: a.DType, Shape: a.Shape.With(last, prim.Unknown)}, nil
}

func (op SetOp) Compute(in []*prim.Array) (*prim.Array, error) {
	// Binding does not check the shapes of a dynamic op.
	if _, err := op.Infer([]prim.Type{in[0].Type(), in[1].Type()}); err != nil {
		return nil, err
	}
	members, _ := op.combine(in[0], in[1])
	return members, nil
}

func (op SetOp) combine(a, b *prim.Array) (members *prim.Array, sizes []int32) {
	switch a.DType() {
	case prim.Int32:
		return combine[int32](op, a, b)
	case prim.Int64:
		return combine[int64](op, a, b)
	case prim.Uint8:
		return combine[uint8](op, a, b)
	default:
		return combine[string](op, a, b)
	}
}

func combine[T int32 | int64 | uint8 | string](op SetOp, a, b *prim.Array) (members *prim.Array, sizes []int32) {
	last := len(a.Shape()) - 1
	setOf := func(x *prim.Array, row int) []T {
		n := x.Shape()[last]
		return asSet(slices.Clone(prim.Values[T](x)[row*n:][:n]))
	}
	sets, longest := make([][]T, a.Shape()[:last].Size()), 0
	for row := range sets {
		left, right := setOf(a, row), setOf(b, row)
		if op == Union {
			sets[row] = asSet(append(left, right...))
		} else {
			sets[row] = slices.DeleteFunc(left, func(member T) bool {
				_, shared := slices.BinarySearch(right, member)
				return shared == (op == Difference)
			})
		}
		sizes, longest = append(sizes, int32(len(sets[row]))), max(longest, len(sets[row]))
	}
	members = prim.NewArray(a.DType(), a.Shape().With(last, longest))
	for row, set := range sets {
		copy(prim.Values[T](members)[row*longest:], set)
	}
	return members, sizes
}

func asSet[T cmp.Ordered](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}

// SetSize counts the members of each set that a SetOp gives, as int32.
type SetSize struct{ Of SetOp }

func (SetSize) Name() string { return "SetSize" }

func (op SetSize) Infer(in []prim.Type) (prim.Type, error) {
	sets, err := op.Of.Infer(in)
	if err != nil {
		return prim.Type{}, err
	}
	return prim.Type{DType: prim.Int32, Shape: sets.Shape[:len(sets.Shape)-1]}, nil
}

func (op SetSize) Run(in []*prim.Array, out *prim.Array) error {
	_, sizes := op.Of.combine(in[0], in[1])
	copy(prim.Values[int32](out), sizes)
	return nil
}
