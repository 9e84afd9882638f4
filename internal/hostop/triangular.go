package hostop

import (
	"fmt"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/argali-ml/argali/internal/prim"
)

// TriangularSolve of a and b is the x for which a x = b. Both are stacks of matrices with the same leading
// axes. Only one triangle of a is read, and with Adjoint that is transposed.
type TriangularSolve struct{ Upper, Adjoint bool }

func (TriangularSolve) Name() string { return "TriangularSolve" }

func (TriangularSolve) Infer(in []prim.Type) (prim.Type, error) {
	a, b := in[0].Shape, in[1].Shape
	if in[0].DType != prim.Float32 || in[1].DType != prim.Float32 {
		return prim.Type{}, fmt.Errorf("needs float32, not %v and %v", in[0].DType, in[1].DType)
	}
	rows := len(a) - 2
	if rows < 0 || !a.Fits(a.With(rows, a[rows+1])) || !b.Fits(a.With(rows+1, prim.Unknown)) {
		return prim.Type{}, fmt.Errorf("needs square matrices, and right-hand sides with as many rows, not shapes %v and %v", a, b)
	}
	return in[1], nil
}

func (op TriangularSolve) Run(in []*prim.Array, out *prim.Array) error {
	out.CopyFrom(in[1])
	if out.Size() == 0 {
		return nil
	}
	side, transpose := blas.Lower, blas.NoTrans
	if op.Upper {
		side = blas.Upper
	}
	if op.Adjoint {
		transpose = blas.Trans
	}
	for i := range matrices(out) {
		a := matrixOf(in[0], i)
		triangle := blas32.Triangular{Uplo: side, Diag: blas.NonUnit, N: a.Rows, Stride: a.Stride, Data: a.Data}
		blas32.Trsm(blas.Left, transpose, 1, triangle, matrixOf(out, i))
	}
	return nil
}

func (op TriangularSolve) Gradient(operand int) prim.Op { return triangularGradient{op, operand} }

func matrices(stack *prim.Array) int { return stack.Shape()[:len(stack.Shape())-2].Size() }

func matrixOf(stack *prim.Array, index int) blas32.General {
	shape := stack.Shape()
	rows, columns := shape[len(shape)-2], shape[len(shape)-1]
	return blas32.General{Rows: rows, Cols: columns, Stride: columns, Data: stack.Floats()[index*rows*columns:][:rows*columns]}
}

// triangularGradient of a, b and the gradient of x is that of one operand.
type triangularGradient struct {
	solve   TriangularSolve
	operand int
}

func (triangularGradient) Name() string { return "TriangularSolveGradient" }

func (op triangularGradient) Infer(in []prim.Type) (prim.Type, error) { return in[op.operand], nil }

func (op triangularGradient) Run(in []*prim.Array, out *prim.Array) error {
	a, b, seed := in[0], in[1], in[2]
	transposed := TriangularSolve{Upper: op.solve.Upper, Adjoint: !op.solve.Adjoint}
	if op.operand == 1 {
		return transposed.Run([]*prim.Array{a, seed}, out)
	}
	if clear(out.Floats()); b.Size() == 0 {
		return nil
	}
	// That of a is -dB xᵀ, or its transpose for the adjoint, within the triangle that is read.
	left, right := prim.NewArray(prim.Float32, b.Shape()), prim.NewArray(prim.Float32, b.Shape())
	if err := transposed.Run([]*prim.Array{a, seed}, left); err != nil {
		return err
	}
	if err := op.solve.Run(in, right); err != nil {
		return err
	}
	if op.solve.Adjoint {
		left, right = right, left
	}
	for i := range matrices(out) {
		m := matrixOf(out, i)
		blas32.Gemm(blas.NoTrans, blas.Trans, -1, matrixOf(left, i), matrixOf(right, i), 0, m)
		for r := range m.Rows {
			if row := m.Data[r*m.Stride:][:m.Cols]; op.solve.Upper {
				clear(row[:r])
			} else {
				clear(row[r+1:])
			}
		}
	}
	return nil
}
