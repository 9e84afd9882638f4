package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// Tensor is a symbolic value. The zero Tensor is no value, as for an argument that was not given.
//
// A mistake does not panic. It sticks to the tensor that would have been the result and to all that
// is made from that, and comes out as the error of whatever builds or runs the model.
type Tensor struct {
	node  *graph.Node // inside a Call, or for a constant
	wire  *wire       // while a model is wired
	parts []Tensor    // for a tuple
	err   error

	mask *Tensor
	// maskChosen tells "has no mask" from "came out of an op, which knows nothing of masks".
	maskChosen bool
}

// Tensors is a list of tensors. As an [Argument] it stands for all of them.
type Tensors []Tensor

// Errorf returns a tensor that carries an error. A layer returns one to refuse its input.
func Errorf(format string, args ...any) Tensor { return Tensor{err: fmt.Errorf(format, args...)} }

// Tuple joins the results of a layer that has several. [Tensor.Unpack] takes them apart.
func Tuple(parts ...Tensor) Tensor {
	var flat []Tensor
	for _, part := range parts {
		if part.err != nil {
			return part
		}
		flat = append(flat, part.Unpack()...)
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return Tensor{parts: flat}
}

// Unpack returns the parts of a [Tuple], or else t alone.
func (t Tensor) Unpack() Tensors {
	if t.parts == nil {
		return Tensors{t}
	}
	return slices.Clone(t.parts)
}

// Output returns one result of a layer that has several.
func (t Tensor) Output(index int) Tensor {
	parts := t.parts
	if parts == nil {
		parts = Tensors{t}
	}
	switch {
	case t.err != nil:
		return t
	case index < 0 || index >= len(parts):
		return Errorf("output %d was asked of a layer that has %d", index, len(parts))
	}
	return parts[index]
}

// Err returns the mistake that sticks to t, if any.
func (t Tensor) Err() error { return t.err }

// IsZero reports whether t is the zero Tensor.
func (t Tensor) IsZero() bool {
	return t.node == nil && t.wire == nil && t.parts == nil && t.err == nil
}

// single returns why t cannot be used as one value, or nil.
func (t Tensor) single() error {
	switch {
	case t.err != nil:
		return t.err
	case t.parts != nil:
		return fmt.Errorf("got all %d outputs of a layer where one tensor is needed; pick one with Output", len(t.parts))
	case t.IsZero():
		return errors.New("got the zero Tensor where a value is needed")
	}
	return nil
}

func (t Tensor) typ() prim.Type {
	switch {
	case t.node != nil:
		return t.node.Type
	case t.wire != nil:
		return t.wire.typ
	}
	return prim.Type{}
}

// DType returns the type of the elements.
func (t Tensor) DType() DType { return t.typ().DType }

// Rank returns the number of axes, the batch axis included.
func (t Tensor) Rank() int { return len(t.typ().Shape) }

// Shape returns the dimensions, the batch axis first. One that is not known until the model runs is
// negative. Inside a Call such a number stands for that very dimension, and can be handed on to ops, unchanged,
// as part of a shape, as a bound or as an operand. Go must not compute with it, nor loop up to it:
//
//	n := x.Dim(1)
//	ops.Divide(x, n)                        // right
//	ops.Divide(x, ops.Sqrt(ops.Size(x, 1))) // right
//	ops.Divide(x, math.Sqrt(float64(n)))    // wrong if n is unknown
//
// Ops refuse most results of such arithmetic, but cannot see a comparison, a remainder or the difference of two
// dimensions. A layer that needs the number itself returns [Errorf] if it is negative; kerastest.Layer finds one that
// forgets to. While a model is wired, outside any Call, an unknown dimension is -1 and stands for nothing.
func (t Tensor) Shape() []int { return slices.Clone(t.typ().Shape) }

// Dim returns one dimension of the Shape. A negative axis counts from the end. It returns -1 for an
// axis that t lacks. Go must not compute with a negative result; see [Tensor.Shape].
func (t Tensor) Dim(axis int) int {
	shape := t.typ().Shape
	if axis < 0 {
		axis += len(shape)
	}
	if axis < 0 || axis >= len(shape) {
		return prim.Unknown
	}
	return shape[axis]
}

// Mask returns the bool tensor that says which steps of t hold data, or the zero Tensor. Its shape is
// that of t's leading axes.
func (t Tensor) Mask() Tensor {
	if t.mask == nil {
		return Tensor{}
	}
	return *t.mask
}

// WithMask returns t with the given mask, or with none if that is the zero Tensor. It is for the
// result of a layer's Call. A result for which the layer makes no choice keeps the mask of the first
// input, and is an error if that mask does not fit it.
func (t Tensor) WithMask(mask Tensor) Tensor {
	if err := t.single(); err != nil {
		return Tensor{err: err}
	}
	if t.wire != nil {
		return Errorf(`WithMask works inside a layer's Call; while wiring, pass Named("mask", mask) to the next layer`)
	}
	t.mask, t.maskChosen = nil, true
	switch {
	case mask.IsZero():
	case mask.single() != nil:
		return Tensor{err: mask.single()}
	case mask.DType() != Bool:
		return Errorf("a mask must be bool, not %v", mask.DType())
	default:
		t.mask = &Tensor{node: mask.node}
	}
	return t
}

// WithoutMask returns t with no mask, for a layer that uses up or drops the mask of its input.
func (t Tensor) WithoutMask() Tensor { return t.WithMask(Tensor{}) }

// String describes the tensor, such as float32(None, 28, 28).
func (t Tensor) String() string {
	switch {
	case t.err != nil:
		return "error: " + t.err.Error()
	case t.parts != nil:
		return fmt.Sprint(t.parts)
	case t.IsZero():
		return "no tensor"
	}
	return t.typ().String()
}
