package ops

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/prim"
)

// End is a bound for [Slice] that lies beyond the end of any axis. -End lies before its start.
const End = math.MaxInt32

// Slice keeps the elements of an axis from start up to stop. A negative bound counts from the end.
// Inside a Call, a bound may be a dimension of a tensor, known or not.
func Slice(x Tensor, axis, start, stop int) Tensor { return StridedSlice(x, axis, start, stop, 1) }

// StridedSlice is Python's start:stop:step along one axis.
func StridedSlice(x Tensor, axis, start, stop, step int) Tensor {
	if x.Err() != nil {
		return x
	}
	for _, n := range []int{start, stop, step} {
		if miscomputed(n) {
			return engine.Errorf("Slice: %d looks like Go arithmetic on an unknown dimension; count from the end, or use ops.End", n)
		}
	}
	at, err := positive(x.Rank(), axis)
	if err != nil {
		return engine.Errorf("Slice: %w", err)
	}
	op := prim.Slice{Ranges: slices.Repeat([]prim.Range{prim.Whole}, x.Rank())}
	op.Ranges[at[0]] = prim.Range{Start: start, Stop: stop, Step: step}
	key := make([]codec.Value, len(op.Ranges))
	for i, r := range op.Ranges {
		bounds := codec.MapOf(codec.F("start", codec.Int(r.Start)), codec.F("stop", codec.Int(r.Stop)), codec.F("step", codec.Int(r.Step)))
		if r.Step > 0 && r.Stop >= End || r.Step < 0 && r.Stop <= -End {
			bounds.Set("stop", codec.Value{})
		}
		if r.Step > 0 && r.Start == 0 || r.Step < 0 && r.Start >= End {
			bounds.Set("start", codec.Value{})
		}
		key[i] = codec.MapOf(codec.F("class_name", codec.Str("__slice__")), codec.F("config", bounds))
	}
	form := operation.Form{Class: "GetItem", Extra: []codec.Value{codec.ListOf(key...)}}
	return operation.Apply(form, []Tensor{x}, func(in []Tensor) Tensor { return apply(op, in[0]) })
}

// Index picks one element of an axis, which it removes. A negative index counts from the end.
func Index(x Tensor, axis, index int) Tensor {
	if n := x.Dim(axis); n >= 0 && (index < -n || index >= n) {
		return engine.Errorf("Index: axis %d of %v has no element %d", axis, x, index)
	}
	stop := index + 1
	if stop == 0 {
		stop = End
	}
	return Squeeze(Slice(x, axis, index, stop), axis)
}

// Flip reverses an axis.
func Flip(x Tensor, axis int) Tensor { return StridedSlice(x, axis, End, -End, -1) }

// Split cuts an axis, whose length must be known, into n equal parts.
func Split(x Tensor, n, axis int) Tensors {
	parts := make(Tensors, max(n, 1))
	length := x.Dim(axis)
	for i := range parts {
		if x.Err() == nil && (n < 1 || length < 0 || length%n != 0) {
			parts[i] = engine.Errorf("Split: axis %d of %v cannot be cut into %d equal parts", axis, x, n)
		} else {
			parts[i] = Slice(x, axis, i*length/len(parts), (i+1)*length/len(parts))
		}
	}
	return parts
}

// Take looks up elements along an axis of x, in whose place the result has the axes of indices.
// An index that is out of range, or negative, fails the step.
func Take(x, indices Tensor, axis int) Tensor {
	return liftPair("Take", x, indices, func(x, indices Tensor) Tensor {
		at, err := positive(x.Rank(), axis)
		if err != nil {
			return engine.Errorf("Take: %w", err)
		}
		if indices.DType() == engine.Float32 {
			indices = Cast(CheckRange(indices, x.Dim(axis), "index"), engine.Int32)
		}
		return apply(prim.Gather{Axis: at[0]}, x, promote(engine.Int32, indices)[0])
	}, codec.F("axis", codec.Int(axis)))
}

// SegmentSum adds the rows of x into n rows: x's leading axes are those of ids, which say where each
// goes. An id that is out of range fails the step.
func SegmentSum(x, ids Tensor, n int) Tensor {
	return apply(prim.ScatterAdd{Length: n}, Cast(x, engine.Float32), promote(engine.Int32, ids)[0])
}
