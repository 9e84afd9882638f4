package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/stock"
)

// Gorgonia computes a tensor with gorgonia's own ops, inside a layer's Call:
//
//	y := ops.Gorgonia(func(in ...*gorgonia.Node) (*gorgonia.Node, error) {
//		return gorgonia.Mul(in[0], in[1])
//	}, x, c.Read(l.kernel))
//
// build gets a float32 node of known shape for each operand, on a new graph. It is called again and
// again, with other shapes too, and must do nothing but build. Pass weights and constant arrays as
// operands. The result has first derivatives, but no second.
//
// These ops run on the processor, one at a time, and allocate; they are not fused and cannot be
// exported. Those that draw random numbers, keep state, or are known to give wrong results (SoftMax,
// Dropout, the average poolings, Log2 and InverseSqrt) are refused, with what to use in their place.
func Gorgonia(build func(operands ...*gorgonia.Node) (*gorgonia.Node, error), operands ...Tensor) Tensor {
	if build == nil || len(operands) == 0 {
		return engine.Errorf("Gorgonia: needs a function and at least one operand")
	}
	if _, err := nodesOf(operands); err != nil {
		return engine.Errorf("Gorgonia: %w", err)
	}
	operands = promote(engine.Float32, operands...)
	shapes := make([]prim.Shape, len(operands))
	for i, x := range operands {
		if shapes[i] = x.Shape(); x.DType() != engine.Float32 {
			return engine.Errorf("Gorgonia: needs numbers, but got %v", x)
		}
	}
	op := &stockOp{function: build}
	// Unknown lengths are told apart if the function allows it; it may need those of its operands to be equal.
	err := op.probe(shapes, true)
	if err != nil {
		err = op.probe(shapes, false)
	}
	if err != nil {
		return engine.Errorf("Gorgonia: %w", err)
	}
	return apply(op, operands...)
}

// stockOp is a function in gorgonia's ops as one primitive.
type stockOp struct {
	function stock.Function
	// shape is that of the result. Where it is unknown, sources may name an axis of an operand that has the same length.
	shape   prim.Shape
	sources map[int]operandAxis
}

type operandAxis struct{ operand, axis int }

// probe finds the result's shape by building twice, with other lengths in place of the unknown ones.
func (op *stockOp) probe(shapes []prim.Shape, distinct bool) error {
	first, a, errA := op.trial(shapes, distinct, 12)
	second, b, errB := op.trial(shapes, distinct, 24)
	if errA != nil || errB != nil {
		return cmp.Or(errA, errB)
	}
	if len(a) != len(b) {
		return errors.New("the number of axes of the result must not depend on lengths that are unknown")
	}
	op.shape, op.sources = slices.Clone(a), map[int]operandAxis{}
	for at := range a {
		if a[at] == b[at] {
			continue
		}
		op.shape[at] = prim.Unknown
		for operand := range slices.Backward(shapes) {
			for axis := range shapes[operand] {
				if first[operand][axis] == a[at] && second[operand][axis] == b[at] {
					op.sources[at] = operandAxis{operand, axis}
				}
			}
		}
	}
	return nil
}

// trial builds with lengths from least upwards in place of the unknown ones.
func (op *stockOp) trial(shapes []prim.Shape, distinct bool, least int) (tried []prim.Shape, result prim.Shape, err error) {
	lengths := map[int]int{}
	for _, shape := range shapes {
		shape = slices.Clone(shape)
		for axis, n := range shape {
			if n >= 0 {
				continue
			}
			if !distinct && axis > 0 {
				n = prim.Unknown
			}
			lengths[n] = cmp.Or(lengths[n], least+2*len(lengths))
			shape[axis] = lengths[n]
		}
		tried = append(tried, shape)
	}
	result, err = op.function.Shape(tried)
	return tried, result, err
}

func (*stockOp) Name() string { return "Gorgonia" }

// Infer goes by the probe where it can, since gorgonia drops some axes of length 1, such as a batch of one row.
func (op *stockOp) Infer(in []prim.Type) (prim.Type, error) {
	result := prim.Type{Shape: slices.Clone(op.shape)}
	for at, source := range op.sources {
		result.Shape[at] = in[source.operand].Shape[source.axis]
	}
	open := slices.Index(result.Shape, prim.Unknown)
	if open < 0 || slices.ContainsFunc(in, func(t prim.Type) bool { return t.Shape.Size() < 0 }) {
		return result, nil
	}
	shapes := make([]prim.Shape, len(in))
	for i, t := range in {
		if shapes[i] = t.Shape; t.Shape.Size() == 0 {
			return result, fmt.Errorf("the shape of the result cannot be found for an empty operand, %v", t)
		}
	}
	built, err := op.function.Shape(shapes)
	if err != nil || len(built) == len(result.Shape) {
		return prim.Type{Shape: built}, err
	}
	return prim.Reshape{Shape: result.Shape}.Infer([]prim.Type{{Shape: built}})
}

func (op *stockOp) Run(in []*prim.Array, out *prim.Array) error { return op.function.Value(in, out) }

func (op *stockOp) Gradient(operand int) prim.Op { return &stockGradient{op.function, operand} }

// stockGradient takes the operands of a stockOp and the gradient of its result.
type stockGradient struct {
	function stock.Function
	operand  int
}

func (*stockGradient) Name() string { return "GorgoniaGradient" }

func (op *stockGradient) Infer(in []prim.Type) (prim.Type, error) { return in[op.operand], nil }

func (op *stockGradient) Run(in []*prim.Array, out *prim.Array) error {
	last := len(in) - 1
	return op.function.Gradient(in[:last], in[last], op.operand, out)
}
