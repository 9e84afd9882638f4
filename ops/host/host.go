// Package host holds rare ops that only the processor computes. In a model on a GPU, their operands
// are copied to the host and their results back. They cannot be exported, and work only inside a
// layer's Call or in a session's graph.
package host

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/hostop"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

var internals = enginedoor.Open()

// Bitcast reads the bytes of x, in the machine's order, as numbers of another dtype. A narrower one adds a
// last axis for the parts of each element, and a wider one uses up such an axis. No gradient flows through it.
func Bitcast(x ops.Tensor, dtype engine.DType) ops.Tensor {
	return internals.Apply(hostop.Bitcast{To: dtype}, ops.StopGradient(x))
}

// SetDifference returns the members of each set of a that the set of b in its place lacks.
//
// The sets lie along the last axes, and the other axes agree. They hold int32, int64, uint8 or strings, in any
// order and with any repeats. The members of a result ascend, and are followed by zeros or empty strings
// up to the length of the longest. sizes, of int32, tells how many each has.
func SetDifference(a, b ops.Tensor) (members, sizes ops.Tensor) {
	return combine(hostop.Difference, a, b)
}

// SetIntersection is [SetDifference] for the members that both sets have.
func SetIntersection(a, b ops.Tensor) (members, sizes ops.Tensor) {
	return combine(hostop.Intersection, a, b)
}

// SetUnion is [SetDifference] for the members that either set has.
func SetUnion(a, b ops.Tensor) (members, sizes ops.Tensor) { return combine(hostop.Union, a, b) }

func combine(op hostop.SetOp, a, b ops.Tensor) (members, sizes ops.Tensor) {
	if members = internals.Apply(op, a, b); members.Err() != nil {
		return members, members
	}
	return members, internals.Apply(hostop.SetSize{Of: op}, a, b)
}

// Triangle says how [TriangularSolve] reads its matrix.
type Triangle struct {
	// Upper reads the diagonal and what lies above it. By default that is what lies below.
	Upper bool
	// Adjoint solves with the transpose of the triangle.
	Adjoint bool

	_ [0]func()
}

// TriangularSolve returns the x for which Matmul(a, x) is b. The last two axes hold the matrices, and
// those before them broadcast. A zero on the diagonal gives infinities or NaNs. It has first
// derivatives, but no second ones.
func TriangularSolve(a, b ops.Tensor, t Triangle) ops.Tensor {
	a, b = ops.Cast(a, engine.Float32), ops.Cast(b, engine.Float32)
	if a.Rank() >= 2 && b.Rank() >= 2 && !slices.Equal(leading(a), leading(b)) {
		// The sum tells the common shape, even where that is not known yet.
		common := ops.Add(ops.Sum(a, -2, -1), ops.Sum(b, -2, -1))
		if err := common.Err(); err != nil {
			return engine.Errorf("TriangularSolve: %w", err)
		}
		a, b = repeated(a, common.Shape()), repeated(b, common.Shape())
	}
	return internals.Apply(hostop.TriangularSolve{Upper: t.Upper, Adjoint: t.Adjoint}, a, b)
}

func leading(matrices ops.Tensor) prim.Shape { return matrices.Shape()[:matrices.Rank()-2] }

func repeated(matrices ops.Tensor, batch []int) ops.Tensor {
	return ops.BroadcastTo(matrices, append(batch, matrices.Dim(-2), matrices.Dim(-1))...)
}
