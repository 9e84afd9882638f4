package openmpi

import (
	"fmt"
	"sync"
	"time"

	"github.com/argali-ml/argali/internal/collective"
)

// beat is what a worker tells the next in the ring, a few times a second, whatever else it is doing.
type beat struct {
	entered int64 // exchanges, including one that has not ended
	state   state
}

type state int64

const (
	working state = iota
	waiting       // in an exchange
	leaving
)

// watch judges the worker before this one in a ring. Wherever some workers wait and others do not come, one of
// the first kind follows one of the second. So a culprit is found, with no chief and one message a worker.
type watch struct {
	rank  int
	hosts []string // by rank

	mutex       sync.Mutex
	limits      collective.Settings
	own, before beat
	// These count only time in which this process ran, so one that was itself stopped blames nobody.
	silence, waited time.Duration
	cause           error // of leaving
}

func (w *watch) previous() int { return (w.rank + len(w.hosts) - 1) % len(w.hosts) }

func (w *watch) next() int { return (w.rank + 1) % len(w.hosts) }

func (w *watch) name(rank int) string {
	if rank == 0 {
		return fmt.Sprintf("worker 0 (the chief, on %s)", w.hosts[0])
	}
	return fmt.Sprintf("worker %d (on %s)", rank, w.hosts[rank])
}

func (w *watch) failure(rank int, cause string) error {
	return fmt.Errorf("%s has failed: %s", w.name(rank), cause)
}

func (w *watch) locked(do func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	do()
}

func (w *watch) limit(limits collective.Settings) { w.locked(func() { w.limits = limits }) }

func (w *watch) enter() { w.locked(func() { w.own, w.waited = beat{w.own.entered + 1, waiting}, 0 }) }

func (w *watch) exit() { w.locked(func() { w.own.state = working }) }

func (w *watch) leave(cause error) { w.locked(func() { w.own.state, w.cause = leaving, cause }) }

func (w *watch) hear(b beat) { w.locked(func() { w.before, w.silence = b, 0 }) }

// judge lets time pass, and returns why the job must end, or nil.
func (w *watch) judge(passed time.Duration) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.silence, w.waited = w.silence+passed, w.waited+passed
	switch limits := w.limits; {
	case w.silence > limits.Timeout:
		return fmt.Errorf("%s has shown no sign of life for %v, which is the timeout: it is stopped, dead or cut off", w.name(w.previous()), limits.Timeout)
	case w.own.state == leaving && w.before.entered > w.own.entered && w.cause != nil:
		return w.failure(w.rank, w.cause.Error())
	case w.own.state == leaving && w.before.entered > w.own.entered:
		return fmt.Errorf("%s has finished, but others still wait for it: all workers must make the same calls", w.name(w.rank))
	case w.own.state != waiting || w.waited <= limits.Patience:
		return nil
	case w.before.state == working && w.before.entered < w.own.entered:
		return fmt.Errorf("%s is alive, but has kept the others waiting for %v, which is the patience", w.name(w.previous()), limits.Patience)
	case w.waited > limits.Patience+limits.Timeout:
		return fmt.Errorf("no worker is late, but an exchange has not ended in %v: the network fails, or the workers make different calls", limits.Patience+limits.Timeout)
	}
	return nil
}
