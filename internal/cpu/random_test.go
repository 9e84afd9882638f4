package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

const draws = 1 << 18

func draw(t *testing.T, seed, step int64, stream uint64) []float32 {
	t.Helper()
	return run(t, prim.Random{Shape: prim.Shape{draws}, Stream: stream}, vectorOf(seed, step, 0, 1)).Floats()
}

// expectUniformPairs applies the chi-squared test to a grid of 64 by 64 cells, at five deviations.
func expectUniformPairs(t *testing.T, name string, a, b []float32) {
	t.Helper()
	const side, cells = 64, 64 * 64
	counts, pairs := make([]float64, cells), min(len(a), len(b))
	for i := range pairs {
		counts[int(a[i]*side)*side+int(b[i]*side)]++
	}
	expected, statistic := float64(pairs)/cells, 0.0
	for _, n := range counts {
		statistic += (n - expected) * (n - expected) / expected
	}
	if math.Abs(statistic-(cells-1)) > 5*math.Sqrt(2*(cells-1)) {
		t.Errorf("%s: chi-squared is %.0f for %d degrees of freedom", name, statistic, cells-1)
	}
}

func TestRandomIsUniformAndIndependent(t *testing.T) {
	for n := range int64(3) {
		x := draw(t, n, n, uint64(n))
		if slices.Min(x) <= 0 || slices.Max(x) >= 1 {
			t.Errorf("values run from %v to %v", slices.Min(x), slices.Max(x))
		}
		for _, lag := range []int{1, 2, 8, 128, 4096, 1 << 17} {
			expectUniformPairs(t, "neighbours", x, x[lag:])
		}
		lowBits := make([]float32, draws)
		for i, v := range x {
			lowBits[i] = float32(math.Mod(float64(v)*(1<<17), 1))
		}
		expectUniformPairs(t, "low bits", x, lowBits)
		expectUniformPairs(t, "seeds", x, draw(t, n+1, n, uint64(n)))
		expectUniformPairs(t, "steps", x, draw(t, n, n+1, uint64(n)))
		expectUniformPairs(t, "streams", x, draw(t, n, n, uint64(n+1)))
		expectUniformPairs(t, "swapped seed and step", draw(t, n, n+1, 0), draw(t, n+1, n, 0))
	}
	// One place over many steps is what a unit under dropout sees.
	history := make([]float32, 1<<15)
	for step := range history {
		history[step] = run(t, prim.Random{}, vectorOf(7, int64(step), 0, 1)).Floats()[0]
	}
	expectUniformPairs(t, "successive steps", history, history[1:])
}

func TestRandomRowsAreTheSameOnAnyReplica(t *testing.T) {
	const width = 4099
	rows := func(first, count int) (prim.Op, []*prim.Array) {
		return prim.Random{Shape: prim.Shape{count, width}, Stream: 3, PerRow: true}, arrays(vectorOf(5, 9, int64(first), int64(count)))
	}
	// The second batch spans the index 2^32.
	for _, first := range []int{0, 1<<32/width - 4} {
		op, key := rows(first, 12)
		all := run(t, op, key...)
		for _, part := range [][2]int{{0, 12}, {0, 5}, {5, 7}, {11, 1}, {12, 0}} {
			op, key := rows(first+part[0], part[1])
			expect(t, op, key, 0, func(i int, _ []int) float64 { return get(all, part[0]*width+i) })
		}
	}
	first := draw(t, 5, 9, 3)
	same := func(i int, _ []int) float64 { return float64(first[i]) }
	expect(t, prim.Random{Shape: prim.Shape{9}, Stream: 3}, arrays(vectorOf[int64](5, 9, 4, 3)), 0, same)
	expect(t, prim.Random{Shape: prim.Shape{9}, Stream: 3, PerRow: true}, arrays(vectorOf[int64](5, 9, 4, 0)), 0, same)
}
