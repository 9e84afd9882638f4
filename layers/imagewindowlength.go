package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

var _ inference.Measure = fitLength{}

// Length is imageFit.measure in primitives, for an exported model that takes images of any size.
func (op fitLength) Length(images *graph.Node) (*graph.Node, error) {
	x, f, axis := internals.Tensor(images), op.fit, op.axis
	number := func(n int) engine.Tensor { return internals.Apply(prim.Constant{Value: prim.Scalar(int64(n))}) }
	size := func(axis int) engine.Tensor { return ops.Cast(ops.Size(x, 1+axis), engine.Int64) }
	half := func(n engine.Tensor) engine.Tensor { return internals.Apply(prim.Div, n, number(2)) }

	length, resized := size(axis), number(f.target[axis])
	matching := internals.Apply(prim.Div, ops.Multiply(size(1-axis), resized), number(f.target[1-axis]))
	kept := ops.Maximum(ops.Minimum(length, matching), number(1))
	if f.rule != aspectWindow {
		large := ops.LogicalAnd(ops.LessEqual(number(f.target[0]), size(0)), ops.LessEqual(number(f.target[1]), size(1)))
		if f.rule == wholeWindow {
			resized = ops.Where(large, length, resized)
		}
		kept = ops.Where(large, resized, kept)
	}
	start := half(ops.Subtract(length, kept))
	return internals.Node([...]engine.Tensor{
		windowStart: start, windowStop: ops.Add(start, kept), resizedLength: resized,
		aspectMargin: half(ops.Maximum(ops.Subtract(matching, length), number(0))),
	}[op.what])
}
