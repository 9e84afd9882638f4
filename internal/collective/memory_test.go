package collective

import (
	"strings"
	"sync"
	"testing"
)

// Tests of several workers count on this to find one that has left the others.
func TestWorkersThatMakeDifferentCallsFail(t *testing.T) {
	var running sync.WaitGroup
	for rank, world := range InMemory(2) {
		running.Go(func() {
			if err := world.SumInts(make([]int64, 1+rank)); err == nil || !strings.Contains(err.Error(), "worker 1 calls SumInts on 2") {
				t.Errorf("got %v", err)
			}
		})
	}
	running.Wait()
}
