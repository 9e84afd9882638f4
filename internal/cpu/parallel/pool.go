// Package parallel spreads a kernel's tasks over threads, with no allocation and little latency.
package parallel

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// spinFor bridges the gaps within and between steps, after which a wake-up would cost more.
	spinFor = 500 * time.Microsecond
	// retireAfter ends idle goroutines, so that a Pool needs no Close.
	retireAfter = 200 * time.Millisecond
)

// Task does one part of a job. worker, below the pool's Threads, is the caller's alone during the
// call and so may index scratch memory. Which worker gets which task varies from run to run, so
// results must depend on the task number only.
type Task func(worker, task int)

// Pool runs one job at a time on the calling goroutine and its helpers.
type Pool struct {
	helpers []helper
	busy    sync.Mutex
	task    Task
	shares  []share
	failure atomic.Pointer[string]

	// Helpers watch job and the caller watches unfinished, so each has a cache line to itself.
	_          [CacheLine]byte
	job        atomic.Uint64
	_          [CacheLine]byte
	unfinished atomic.Int64
	_          [CacheLine]byte
}

// A job's word has its number in the high half, and in the low one how many workers it wants.
func workersOf(job uint64) int { return int(uint32(job)) }

// share is a range of tasks, with its start in the low half of the word and its end in the high.
// Its worker takes them from the front, so that from step to step it meets the same data in its cache.
// Others who have run out take from the back.
type share struct {
	tasks atomic.Uint64
	_     [CacheLine - 8]byte
}

func (s *share) take(own bool) (task int, ok bool) {
	for {
		word := s.tasks.Load()
		start, end := uint32(word), uint32(word>>32)
		switch {
		case start == end:
			return 0, false
		case own && s.tasks.CompareAndSwap(word, word+1):
			return int(start), true
		case !own && s.tasks.CompareAndSwap(word, word-1<<32):
			return int(end - 1), true
		}
	}
}

const (
	retired int32 = iota
	awake
	asleep
)

type helper struct {
	state atomic.Int32
	wake  chan struct{}
}

// NewPool returns a pool of the given number of threads, the caller's included. With 0 it has as
// many as Go may use, which respects a container's CPU limit.
func NewPool(threads int) *Pool {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	p := &Pool{helpers: make([]helper, threads-1), shares: make([]share, threads)}
	for i := range p.helpers {
		p.helpers[i].wake = make(chan struct{}, 1)
	}
	return p
}

// Threads returns the number of workers.
func (p *Pool) Threads() int { return len(p.helpers) + 1 }

// Run calls task for each number below count and returns when all have ended. A task must not call
// Run. If the pool is serving another goroutine, the caller does all the work as worker 0.
func (p *Pool) Run(count int, task Task) {
	if count <= 1 || len(p.helpers) == 0 || !p.busy.TryLock() {
		for i := range count {
			task(0, i)
		}
		return
	}
	defer p.busy.Unlock()
	p.task = task
	p.unfinished.Store(int64(count))
	workers := min(count, len(p.shares))
	for i := range workers {
		edge := func(i int) uint64 { return uint64(count) * uint64(i) / uint64(workers) }
		p.shares[i].tasks.Store(edge(i+1)<<32 | edge(i))
	}
	p.job.Store((p.job.Load()>>32+1)<<32 | uint64(workers))
	for i := range workers - 1 {
		p.rouse(i)
	}
	p.work(0, workers)
	for spins := 1; p.unfinished.Load() > 0; spins++ {
		if spins%4096 == 0 {
			runtime.Gosched()
		}
	}
	p.task = nil
	if failure := p.failure.Swap(nil); failure != nil {
		panic(*failure)
	}
}

// rouse makes sure that helper i runs, once: a helper may wake itself between the two looks at its state.
func (p *Pool) rouse(i int) {
	h := &p.helpers[i]
	if h.state.Load() == awake {
		return
	}
	switch h.state.Swap(awake) {
	case asleep:
		h.wake <- struct{}{}
	case retired:
		go p.help(i)
	}
}

// work takes tasks until none is left.
func (p *Pool) work(worker, workers int) {
	var done int64
	for i := range workers {
		for from := &p.shares[(worker+i)%workers]; ; done++ {
			task, ok := from.take(i == 0)
			if !ok {
				break
			}
			p.do(worker, task)
		}
	}
	if done > 0 {
		p.unfinished.Add(-done)
	}
}

// do hands a task's panic to the goroutine that called Run, where it can be recovered.
func (p *Pool) do(worker, task int) {
	defer func() {
		if r := recover(); r != nil {
			p.failure.Store(new(fmt.Sprint(r)))
		}
	}()
	p.task(worker, task)
}

// help is a helper's life. Jobs with too few tasks for it do not keep it awake.
func (p *Pool) help(i int) {
	h := &p.helpers[i]
	idle := time.NewTimer(retireAfter)
	defer idle.Stop()
	var last uint64
	wanted := func() bool {
		job := p.job.Load()
		return job != last && workersOf(job) > i+1
	}
	for {
		for spinUntil(wanted) {
			if last = p.job.Load(); workersOf(last) > i+1 {
				p.work(i+1, workersOf(last))
			}
		}
		h.state.Store(asleep)
		// A job that started just now took this helper for awake, and will not wake it.
		if wanted() && h.state.CompareAndSwap(asleep, awake) {
			continue
		}
		idle.Reset(retireAfter)
		select {
		case <-h.wake:
		case <-idle.C:
			if h.state.CompareAndSwap(asleep, retired) {
				return
			}
			<-h.wake
		}
	}
}

// spinUntil reports whether the condition comes true within spinFor.
func spinUntil(condition func() bool) bool {
	for start := time.Now(); time.Since(start) < spinFor; {
		for range 256 {
			if condition() {
				return true
			}
		}
	}
	return false
}
