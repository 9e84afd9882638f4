package product

import "testing"

func TestLargeProductsUseEveryThreadAndSmallOnesUseOne(t *testing.T) {
	tasks := func(size sides, threads int) int {
		parts := matrixWorkload(size, 1).divide(threads).parts
		return parts.rows * parts.columns * parts.depth
	}
	for _, threads := range []int{2, 8, 64} {
		for _, size := range []sides{{784, 512, 128}, {128, 512, 784}, {9, 32, 86528}, {1, 4096, 4096}, {50000, 10, 64}} {
			if got := tasks(size, threads); got < threads*7/8 || got < 2 {
				t.Errorf("%+v makes %d tasks for %d threads", size, got, threads)
			}
		}
		if got := tasks(sides{32, 32, 32}, threads); got != 1 {
			t.Errorf("a small product makes %d tasks for %d threads, want 1", got, threads)
		}
	}
}
