package product

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func matMul(op prim.MatMul, batch prim.Shape, s sides) example {
	matrices := func(rows, columns int, transposed bool) (shape prim.Shape, rowStride, columnStride int) {
		if transposed {
			return slices.Concat(batch, prim.Shape{columns, rows}), 1, rows
		}
		return slices.Concat(batch, prim.Shape{rows, columns}), columns, 1
	}
	a, aRow, aColumn := matrices(s.rows, s.depth, op.TransposeA)
	b, bRow, bColumn := matrices(s.depth, s.columns, op.TransposeB)
	out, _, _ := matrices(s.rows, s.columns, false)
	return example{op: op, a: a, b: b, out: out, terms: func(term func(a, b, out int)) {
		for at := range out.Size() {
			entry, i, j := at/s.columns/s.rows, at/s.columns%s.rows, at%s.columns
			for p := range s.depth {
				term(entry*s.rows*s.depth+i*aRow+p*aColumn, entry*s.depth*s.columns+p*bRow+j*bColumn, at)
			}
		}
	}}
}

var transpositions = []prim.MatMul{{}, {TransposeA: true}, {TransposeB: true}, {TransposeA: true, TransposeB: true}}

func TestMatMulOfRandomShapes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	side := func() int { return oneOf(r, r.IntN(4), 1+r.IntN(20), 1+r.IntN(100), 8<<r.IntN(4)) }
	for range 400 {
		batch := oneOf(r, nil, nil, prim.Shape{r.IntN(4)}, prim.Shape{2, 3})
		matMul(oneOf(r, transpositions...), batch, sides{side(), side(), side()}).check(t, r)
	}
}

func TestMatMulAcrossBlocks(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 3))
	for _, size := range []sides{
		{1, 3300, 70}, {3, 210, 700}, {9, 32, 9001}, {20, 330, 650}, {128, 40, 400},
		{301, 70, 170}, {1000, 1, 90}, {2000, 9, 5}, {1, 1, 70000}, {2, 2000, 0}, {9, 1, 50000},
	} {
		for _, op := range transpositions {
			matMul(op, nil, size).check(t, r)
		}
	}
	matMul(prim.MatMul{}, prim.Shape{2}, sides{4, 10, 20000}).check(t, r)
	matMul(prim.MatMul{}, prim.Shape{3}, sides{43, 1, 300}).check(t, r)
	matMul(prim.MatMul{TransposeB: true}, prim.Shape{3}, sides{2, 43, 300}).check(t, r)
	matMul(prim.MatMul{}, prim.Shape{999}, sides{3, 4, 5}).check(t, r)
}

func TestMatMulWithOneMatrixForABatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 4))
	for _, op := range []prim.MatMul{{}, {TransposeB: true}} {
		e := matMul(op, nil, sides{30, 21, 17})
		e.a, e.out = prim.Shape{2, 3, 5, 17}, prim.Shape{2, 3, 5, 21}
		e.check(t, r)
	}
}
