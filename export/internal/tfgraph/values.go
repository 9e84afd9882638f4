package tfgraph

import (
	"slices"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

// Sizes and indices are int64, and axes int32.

func (l lowering) int(n int) value { return l.Const(prim.Scalar(int64(n))) }

func (l lowering) float(x float64) value { return l.Const(prim.Scalar(float32(x))) }

func (l lowering) text(s string) value { return l.Const(prim.Scalar(s)) }

func (l lowering) zero(dtype prim.DType) value { return l.Const(prim.NewArray(dtype, nil)) }

// like returns a scalar of the type of x.
func (l lowering) like(x value, n int) value {
	if x.Type == tfproto.Int32 {
		return l.axis(n)
	}
	return l.cast(l.int(n), x.Type)
}

func vectorOf[T int32 | int64](numbers []int) *prim.Array {
	values := make([]T, len(numbers))
	for i, n := range numbers {
		values[i] = T(n)
	}
	return prim.Wrap(values, prim.Shape{len(values)})
}

func (l lowering) ints(numbers ...int) value { return l.Const(vectorOf[int64](numbers)) }

func (l lowering) axes(axes ...int) value { return l.Const(vectorOf[int32](axes)) }

func (l lowering) axis(axis int) value { return l.Const(prim.Scalar(int32(axis))) }

func (l lowering) vector(scalars ...value) value {
	if len(scalars) == 0 {
		return l.ints()
	}
	return l.Op("Pack", scalars...)
}

// size returns a number in the settings of n's op, which may be a symbol.
func (l lowering) size(n *inference.Node, size int) value {
	if symbol := n.Symbols[size]; symbol != nil {
		return l.of(symbol)
	}
	return l.int(size)
}

func (l lowering) sizes(n *inference.Node, sizes []int) value {
	if len(n.Symbols) == 0 {
		return l.ints(sizes...)
	}
	scalars := make([]value, len(sizes))
	for i, size := range sizes {
		scalars[i] = l.size(n, size)
	}
	return l.vector(scalars...)
}

func (l lowering) shape(x value) value { return l.With("Shape", attrs{"out_type": tfproto.Int64}, x) }

// dim is written as TensorFlow's own shape inference best understands it. The axis is not negative.
func (l lowering) dim(x value, axis int) value {
	return l.With("StridedSlice", attrs{"shrink_axis_mask": 1}, l.shape(x), l.ints(axis), l.ints(axis+1), l.ints(1))
}

// upTo returns 0, 1 ... n-1.
func (l lowering) upTo(n value) value { return l.Op("Range", l.int(0), n, l.int(1)) }

func (l lowering) cast(x value, to tfproto.DataType) value {
	if x.Type == to {
		return x
	}
	return l.With("Cast", attrs{"DstT": to}, x)
}

// widened makes bytes, which many kernels lack, int32. Casting a result back wraps it round as it should.
func (l lowering) widened(x value) value {
	if x.Type == tfproto.Uint8 {
		return l.cast(x, tfproto.Int32)
	}
	return x
}

func (l lowering) choose(condition, a, b value) value { return l.Op("SelectV2", condition, a, b) }

func (l lowering) gather(x, indices value, axis int) value {
	return l.Op("GatherV2", x, indices, l.axis(axis))
}

func (l lowering) concat(axis int, parts ...value) value {
	if len(parts) == 1 {
		return parts[0]
	}
	return l.Op("ConcatV2", append(slices.Clip(parts), l.axis(axis))...)
}

func (l lowering) expand(x value, axis int) value { return l.Op("ExpandDims", x, l.axis(axis)) }

func (l lowering) flat(x value) value { return l.Op("Reshape", x, l.ints(-1)) }

// require returns x, but fails the request with the message unless all of ok is true.
func (l lowering) require(x, ok value, message ...value) value {
	return l.After(l.Op("Assert", append([]value{l.Op("All", l.flat(ok), l.axis(0))}, message...)...), x)
}

// within reports which elements lie from 0 up to limit, exclusive.
func (l lowering) within(ids, limit value) value {
	return l.Op("LogicalAnd", l.Op("LessEqual", l.int(0), ids), l.Op("Less", ids, limit))
}

func (l lowering) checkRange(x, limit value, what string) value {
	ok := l.within(l.convert(x, prim.Int64), limit)
	if x.Type == tfproto.Float32 {
		ok = l.Op("LogicalAnd", ok, l.Op("Equal", l.Op("Floor", x), x))
	}
	return l.require(x, ok, l.text(what+" must be a whole number from 0 to"), l.Op("Sub", limit, l.int(1)))
}
