package product

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// smallIntegers returns values whose sums are exact, however they are ordered and rounded.
func smallIntegers(r *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(r.IntN(15) - 7)
	}
	return values
}

func randomBlock(r *rand.Rand, rows, columns int, lanes bool) block {
	// A deep block has the time to prefetch as it goes.
	depth := r.IntN(11) + oneOf(r, 0, 0, 0, 0, 0, 0, 0, 92)
	k := block{
		a: smallIntegers(r, 4*rows+depth+columns), aRows: scaled(r.Perm(rows), 0, 4), aColumns: r.Perm(depth),
		columns: columns, bStride: columns + r.IntN(3), bPanel: panelWidth,
		accumulate: oneOf(r, true, false), relu: oneOf(r, true, false), lanes: lanes, ceiling: oneOf[float32](r, 0, 6),
	}
	if oneOf(r, true, false) {
		k.bStride, k.bPanel = panelWidth, depth*panelWidth
	}
	if step := oneOf(r, 0, 1, panelWidth); step > 0 && k.bStride == panelWidth {
		k.aStep, k.aColumns, k.a = step, multiples(depth, step), smallIntegers(r, 4*rows+depth*step+columns)
	}
	k.aStride = r.IntN(1 << 20)
	k.b = smallIntegers(r, depth*roundUp(columns+2, panelWidth))
	k.c = smallIntegers(r, (rows+1)*(columns+3))
	k.bias, k.gate = oneOf(r, nil, smallIntegers(r, columns)), oneOf(r, nil, smallIntegers(r, len(k.c)))
	stride := columns + 3
	if k.accumulate && !k.relu && k.gate == nil {
		stride = 1 + r.IntN(stride)
	}
	k.cRows = scaled(r.Perm(rows), 0, stride)
	return k
}

func TestEveryTileMatchesThePortableKernel(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 1))
	for rows := range 2*tileHeight + 3 {
		for columns := 1; columns <= 8*panelWidth; columns++ {
			for _, lanes := range []bool{false, true, false, true} {
				got := randomBlock(r, rows, columns, lanes)
				want := got
				want.c = slices.Clone(got.c)
				got.run()
				want.runPortable()
				if !slices.Equal(got.c, want.c) {
					t.Fatalf("got\n%+v\nwant\n%+v", got, want)
				}
			}
		}
	}
}

func TestPackingPutsEveryElementInItsPanel(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 2))
	const stride = 53
	src := random(r, stride*stride)
	for name, c := range map[string]struct {
		pack                    func(dst, src []float32, panel, stride, depth, columns int)
		rowStride, columnStride int
	}{
		"packRows": {packRows, stride, 1}, "packRowsPortable": {packRowsPortable, stride, 1},
		"packColumns": {packColumns, 1, stride}, "packColumnsPortable": {packColumnsPortable, 1, stride},
	} {
		for depth := 1; depth < 20; depth++ {
			for columns := 1; columns < stride; columns++ {
				panel := (depth + 1) * panelWidth
				dst := slices.Repeat([]float32{7}, (ceilDiv(columns, panelWidth)+1)*panel)
				c.pack(dst, src, panel, stride, depth, columns)
				for at, got := range dst {
					p, j, want := at%panel/panelWidth, at/panel*panelWidth+at%panelWidth, float32(7)
					if p < depth && j < columns {
						want = src[p*c.rowStride+j*c.columnStride]
					} else if p < depth && j < roundUp(columns, panelWidth) {
						continue // The rest of the last panel is never read.
					}
					if got != want {
						t.Fatalf("%s of %d by %d: row %d, column %d is %v, want %v", name, depth, columns, p, j, got, want)
					}
				}
			}
		}
	}
}

func TestDotsMatchThePortableKernel(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for depth := 1; depth < 40; depth++ {
		stride := depth + r.IntN(3)
		matrix, vector := smallIntegers(r, vectorWidth*stride), smallIntegers(r, depth)
		got := [vectorWidth]float32(smallIntegers(r, vectorWidth))
		want := got
		addDots(&got, matrix, vector, stride)
		addDotsPortable(&want, matrix, vector, stride)
		if got != want {
			t.Fatalf("at depth %d got %v, want %v", depth, got, want)
		}
	}
}
