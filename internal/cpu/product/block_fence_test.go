//go:build linux || darwin

package product

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Each operand is cut to the last float that the block may touch, and put against a fence.
func TestEveryTileStaysWithinItsOperands(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 3))
	regions := make([][]float32, 5)
	for i := range regions {
		regions[i] = fenced(t).Floats()
	}
	for rows := 1; rows <= tileHeight+1; rows++ {
		for columns := 1; columns <= 5*panelWidth; columns++ {
			for variant := range 4 {
				want, atEnd := randomBlock(r, rows, columns, variant%2 == 1), variant/2
				trim(&want)
				got := want
				for i, operand := range []*[]float32{&got.a, &got.b, &got.c, &got.bias, &got.gate} {
					if *operand != nil {
						start := atEnd * (len(regions[i]) - len(*operand))
						*operand = append(regions[i][start:start], *operand...)
					}
				}
				got.run()
				want.runPortable()
				if !slices.Equal(got.c, want.c) {
					t.Fatalf("got\n%+v\nwant\n%+v", got, want)
				}
			}
		}
	}
}

// trim drops the floats of a random block's operands that come after the last one in use.
func trim(k *block) {
	k.c = k.c[:slices.Max(k.cRows)+k.columns]
	if k.gate != nil {
		k.gate = k.gate[:len(k.c)]
	}
	depth := len(k.aColumns)
	if depth == 0 {
		k.a, k.b = nil, nil
		return
	}
	endOfA := slices.Max(k.aRows) + slices.Max(k.aColumns) + 1
	if k.lanes {
		endOfA += k.columns - 1
	}
	k.a, k.b = k.a[:endOfA], k.b[:k.startOfB(k.columns-1)+(depth-1)*k.bStride+1]
}
