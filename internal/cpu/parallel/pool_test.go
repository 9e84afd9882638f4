package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/argali-ml/argali/internal/allocs"
)

// runCounted uses plain memory, so that the race detector checks what Run promises of tasks and workers.
func runCounted(t *testing.T, p *Pool, count int) {
	t.Helper()
	calls, busy := make([]int, count), make([]bool, p.Threads())
	p.Run(count, func(worker, task int) {
		if busy[worker] {
			t.Errorf("worker %d has two tasks at once", worker)
		}
		busy[worker] = true
		if task%5 == 0 {
			runtime.Gosched()
		}
		calls[task]++
		busy[worker] = false
	})
	for task, n := range calls {
		if n != 1 {
			t.Errorf("task %d of %d ran %d times", task, count, n)
		}
	}
}

// await fails the test unless the condition comes true. The limit only keeps a fault from hanging.
func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); runtime.Gosched() {
		if time.Since(start) > time.Minute {
			t.Errorf("gave up waiting for %s", what)
			return
		}
	}
}

// meet runs a job that can end only if every thread takes part.
func meet(t *testing.T, p *Pool) {
	t.Helper()
	var arrived atomic.Int64
	p.Run(p.Threads(), func(int, int) {
		arrived.Add(1)
		await(t, "all threads", func() bool { return arrived.Load() == int64(p.Threads()) })
	})
}

func TestEveryTaskRunsOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 5} {
		p := NewPool(threads)
		for round := range 500 {
			runCounted(t, p, round%23)
		}
	}
}

func TestDefaultThreads(t *testing.T) {
	if got := NewPool(0).Threads(); got != runtime.GOMAXPROCS(0) {
		t.Errorf("the pool has %d threads, not %d", got, runtime.GOMAXPROCS(0))
	}
}

func TestCallersShareAPool(t *testing.T) {
	p := NewPool(3)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 200 {
				runCounted(t, p, 7)
			}
		})
	}
	callers.Wait()
}

func TestJobThatStartsAsAHelperFallsAsleepGetsIt(t *testing.T) {
	p := NewPool(2)
	for round := 0; round < 2000 && !t.Failed(); round++ {
		meet(t, p)
		pause := spinFor + time.Duration(round-1000)*2*time.Nanosecond
		for start := time.Now(); time.Since(start) < pause; {
			continue
		}
	}
}

func TestHelpersSleepRetireAndReturn(t *testing.T) {
	p := NewPool(3)
	for _, state := range []int32{asleep, retired} {
		meet(t, p)
		for i := range p.helpers {
			await(t, "an idle helper", func() bool {
				now := p.helpers[i].state.Load()
				return now == state || now == retired
			})
		}
	}
	meet(t, p)
}

func TestSmallJobsLetTheOtherHelpersRest(t *testing.T) {
	p := NewPool(4)
	meet(t, p)
	await(t, "the helpers to rest", func() bool {
		runCounted(t, p, 2)
		return p.helpers[1].state.Load() != awake && p.helpers[2].state.Load() != awake
	})
}

func TestPanicReachesTheCaller(t *testing.T) {
	for _, threads := range []int{1, 3} {
		p := NewPool(threads)
		func() {
			defer func() {
				if r := recover(); r != "broken" {
					t.Errorf("recovered %v on %d threads", r, threads)
				}
			}()
			p.Run(9, func(int, int) { panic("broken") })
		}()
		runCounted(t, p, 9)
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	p, task := NewPool(3), func(int, int) {}
	if n := allocs.PerRun(200, func() { p.Run(8, task) }); n != 0 {
		t.Errorf("Run allocates %v times", n)
	}
}

func TestWorkspaceGrowsAndAligns(t *testing.T) {
	w := NewWorkspace(NewPool(2))
	w.Reserve(100, 3)
	w.Reserve(5, 70)
	if len(w.Shared()) != 100 || len(w.Local(0)) != 70 || len(w.Local(1)) != 70 || &w.Local(0)[0] == &w.Local(1)[0] {
		t.Errorf("reserved %d shared floats, and %d and %d local ones", len(w.Shared()), len(w.Local(0)), len(w.Local(1)))
	}
	for n := 1; n < 100; n++ {
		if memory := Aligned(n); len(memory) != n || uintptr(unsafe.Pointer(&memory[0]))%CacheLine != 0 {
			t.Errorf("Aligned(%d) gave %d floats at %p", n, len(memory), memory)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	p, task := NewPool(0), func(int, int) {}
	for b.Loop() {
		p.Run(p.Threads(), task)
	}
}
