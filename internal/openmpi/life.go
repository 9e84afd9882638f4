package openmpi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/argali-ml/argali/internal/collective"
)

const (
	beatInterval = 200 * time.Millisecond
	// abortGrace is how long MPI gets to end the job before this process exits, which mpirun notices too.
	abortGrace = 2 * time.Second
)

// heart is the thread that starts MPI, sends and receives the beats, and ends MPI, as the same thread must.
type heart struct {
	mpi caller
	// group has all workers, and keeps the beats and the farewell apart from the exchanges.
	group              uintptr
	sent, received     beat
	sending, receiving request

	stop     chan struct{}
	stopped  chan error
	aborting sync.Once
}

func start(limits collective.Settings) (*world, error) {
	w := &world{heart: &heart{stop: make(chan struct{}), stopped: make(chan error, 1)}}
	started := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		err := open(w.initialize)
		if err == nil {
			w.watch.limit(limits)
			go w.heart.guard(w.watch)
		}
		if started <- err; err == nil {
			w.heart.stopped <- w.heart.run(w.watch)
		}
	}()
	select {
	case err := <-started:
		if err != nil {
			return nil, err
		}
		return w, nil
	case <-time.After(limits.Patience):
		return nil, fmt.Errorf("not all workers have joined the job within %v, which is the patience", limits.Patience)
	}
}

func (w *world) initialize(l *library) error {
	w.mpi.library, w.heart.mpi.library = l, l
	mpi, level, rank, size := &w.mpi, new(int32), new(int32), new(int32)
	if err := mpi.call(l.initThread, 0, 0, threadMultiple, lend(mpi, level)); err != nil {
		return err
	}
	if *level != threadMultiple {
		return errors.New("this Open MPI lacks MPI_THREAD_MULTIPLE, which the watchdog needs")
	}
	err := errors.Join(mpi.call(l.setErrorHandler, l.everyone, l.returnErrors), mpi.call(l.duplicate, l.everyone, lend(mpi, &w.heart.group)),
		mpi.call(l.rank, l.everyone, lend(mpi, rank)), mpi.call(l.size, l.everyone, lend(mpi, size)))
	if err != nil {
		return err
	}
	w.rank = int(*rank)
	seats, err := w.gatherSeats(int(*size))
	if err != nil {
		return err
	}
	w.place, w.watch = placeOf(w.rank, seats, runtime.GOMAXPROCS(0)), &watch{rank: w.rank}
	for _, s := range seats {
		w.watch.hosts = append(w.watch.hosts, s.Host)
	}
	return nil
}

func (w *world) gatherSeats(size int) ([]seat, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	own, err := json.Marshal(seat{host, allowedCores()})
	if err != nil {
		return nil, err
	}
	all, err := w.gather(w.mpi.everyone, size, own)
	seats := make([]seat, len(all))
	for rank, text := range all {
		err = cmp.Or(err, json.Unmarshal(text, &seats[rank]))
	}
	return seats, err
}

// run beats until it is stopped, and then ends MPI.
func (h *heart) run(w *watch) error {
	mpi, ticker := &h.mpi, time.NewTicker(beatInterval)
	defer ticker.Stop()
	for err := errors.Join(h.listen(w), h.send(w)); ; err = h.pulse(w) {
		if err != nil {
			h.abort(fmt.Errorf("%s has lost touch with its neighbours: %w", w.name(w.rank), err))
		}
		select {
		case <-ticker.C:
		case <-h.stop:
			return errors.Join(mpi.call(mpi.cancel, h.receiving.address()), mpi.call(mpi.freeRequest, h.receiving.address()),
				mpi.call(mpi.freeRequest, h.sending.address()), mpi.call(mpi.finalize))
		}
	}
}

// pulse takes the beats that have come, and sends one unless the last is still on its way.
func (h *heart) pulse(w *watch) error {
	for {
		if heard, err := h.mpi.ended(&h.receiving); err != nil {
			return err
		} else if !heard {
			break
		}
		w.hear(h.received)
		if err := h.listen(w); err != nil {
			return err
		}
	}
	if gone, err := h.mpi.ended(&h.sending); !gone || err != nil {
		return err
	}
	return h.send(w)
}

func (h *heart) listen(w *watch) error {
	return h.post(h.mpi.startReceive, &h.received, w.previous(), &h.receiving)
}

func (h *heart) send(w *watch) error {
	w.locked(func() { h.sent = w.own })
	return h.post(h.mpi.startSend, &h.sent, w.next(), &h.sending)
}

func (h *heart) post(f function, b *beat, peer int, r *request) error {
	const tag = 0
	return h.mpi.call(f, uintptr(unsafe.Pointer(b)), unsafe.Sizeof(*b), h.mpi.byte, uintptr(peer), tag, h.group, r.address())
}

// guard makes no call of MPI until it has a verdict, since a stopped worker may hold up any.
func (h *heart) guard(w *watch) {
	ticker := time.NewTicker(beatInterval) // which drops the ticks that this process sleeps through
	defer ticker.Stop()
	for {
		select {
		case <-h.stop:
			return
		case <-ticker.C:
			if verdict := w.judge(beatInterval); verdict != nil {
				h.abort(verdict)
			}
		}
	}
}

// abort says why the job ends, and does not return.
func (h *heart) abort(cause error) {
	h.aborting.Do(func() {
		fmt.Fprintf(os.Stderr, "argali: %s\n", strings.ReplaceAll(cause.Error(), "\n", "\nargali: "))
		go invoke(h.mpi.abort.address, []uintptr{h.mpi.everyone, 1})
		time.Sleep(abortGrace)
		os.Exit(1)
	})
}

// leave waits for as long as the others are alive and need nothing of this worker: a chief may have much to save.
func (w *world) leave(cause error) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	if w.err != nil {
		w.Abort(cmp.Or(cause, w.err))
	}
	w.err = errLeft
	w.watch.leave(cause)
	var text []byte
	if cause != nil {
		text = []byte(cmp.Or(cause.Error(), "an error with no text"))
	}
	causes, err := w.gather(w.heart.group, w.Size(), text)
	if err != nil {
		w.Abort(cmp.Or(cause, err))
	}
	if err := w.finalize(); err != nil {
		return errors.Join(cause, err)
	}
	if w.rank != 0 {
		return nil
	}
	for rank, text := range causes {
		if cause == nil && len(text) > 0 {
			cause = w.watch.failure(rank, string(text))
		}
	}
	return cause
}

func (w *world) finalize() error {
	var timeout time.Duration
	w.watch.locked(func() { timeout = w.watch.limits.Timeout })
	close(w.heart.stop)
	select {
	case err := <-w.heart.stopped:
		return err
	case <-time.After(timeout):
		return fmt.Errorf("all workers have finished, but MPI has not shut down within %v, which is the timeout", timeout)
	}
}
