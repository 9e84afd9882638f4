package openmpi

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"
)

const (
	// A worker polls for spinFor, within which those that keep step arrive. Then it naps, each time for a
	// share of what it has waited, so that it oversleeps by little.
	spinFor    = 300 * time.Microsecond
	napShare   = 16
	longestNap = 2 * time.Millisecond

	// smallBytes is the most that is summed by MPI's background all-reduce. The blocking one has better algorithms
	// for large arrays, but spins while it waits, so it is called once all workers have arrived.
	smallBytes = 8 << 10
	// pieceBytes keeps counts within an int, and lets the heartbeats pass a long transfer on a slow network.
	pieceBytes = 16 << 20
)

// world implements [collective.World].
type world struct {
	rank  int
	place place
	watch *watch
	heart *heart

	turn    sync.Mutex // for what follows
	mpi     caller
	pending request
	err     error
}

func (w *world) Rank() int { return w.rank }

func (w *world) Size() int { return len(w.watch.hosts) }

func (w *world) Neighbours() (index, count int) { return w.place.index, w.place.count }

func (w *world) Cores() int { return w.place.cores }

func (w *world) Abort(cause error) { w.heart.abort(w.watch.failure(w.rank, cause.Error())) }

func (w *world) SumFloats(values []float32) error { return sum(w, values, w.mpi.float32) }

func (w *world) SumInts(values []int64) error { return sum(w, values, w.mpi.int64) }

func sum[T float32 | int64](w *world, values []T, datatype uintptr) error {
	mpi, width := &w.mpi, int(unsafe.Sizeof(T(0)))
	if len(values)*width > smallBytes {
		return inPieces(w, values, func(start, count uintptr) error {
			return mpi.call(mpi.allReduce, inPlace, start, count, datatype, mpi.sum, mpi.everyone)
		})
	}
	return w.exchange(func() error {
		if len(values) == 0 {
			return nil
		}
		return w.await(mpi.call(mpi.startAllReduce, inPlace, lendAll(mpi, values), uintptr(len(values)), datatype, mpi.sum, mpi.everyone, w.pending.address()))
	})
}

func (w *world) Broadcast(data []byte) error {
	mpi := &w.mpi
	return inPieces(w, data, func(start, count uintptr) error {
		return mpi.call(mpi.broadcast, start, count, mpi.byte, 0, mpi.everyone)
	})
}

// inPieces waits for all workers, and then makes a blocking call for each piece of the values.
func inPieces[T float32 | int64 | byte](w *world, values []T, call func(start, count uintptr) error) error {
	return w.exchange(func() error {
		err := w.await(w.mpi.call(w.mpi.startBarrier, w.mpi.everyone, w.pending.address()))
		for rest := values; len(rest) > 0 && err == nil; {
			count := min(len(rest), pieceBytes/int(unsafe.Sizeof(T(0))))
			err, rest = call(lendAll(&w.mpi, rest), uintptr(count)), rest[count:]
		}
		return err
	})
}

func (w *world) AllGather(data []byte) (all [][]byte, err error) {
	err = w.exchange(func() (err error) {
		all, err = w.gather(w.mpi.everyone, w.Size(), data)
		return err
	})
	return all, err
}

func (w *world) gather(group uintptr, size int, data []byte) ([][]byte, error) {
	mpi, own, lengths := &w.mpi, new(int64(len(data))), make([]int64, size)
	if err := w.await(mpi.call(mpi.startAllGather, lend(mpi, own), 1, mpi.int64, lendAll(mpi, lengths), 1, mpi.int64, group, w.pending.address())); err != nil {
		return nil, err
	}
	counts, starts, total := make([]int32, size), make([]int32, size), int64(0)
	for rank, length := range lengths {
		counts[rank], starts[rank], total = int32(length), int32(total), total+length
	}
	if total > math.MaxInt32 {
		return nil, fmt.Errorf("the workers would exchange %d bytes at once, but MPI takes at most 2 GiB; use smaller batches", total)
	}
	joined := make([]byte, total+1) // which has an address even if all are empty
	copy(joined[starts[w.rank]:], data)
	err := mpi.call(mpi.allGatherV, inPlace, 0, mpi.byte, lendAll(mpi, joined), lendAll(mpi, counts), lendAll(mpi, starts), mpi.byte, group)
	all := make([][]byte, size)
	for rank := range all {
		all[rank] = slices.Clip(joined[starts[rank]:][:counts[rank]])
	}
	return all, err
}

// exchange makes one collective call under the watchdog's eye.
func (w *world) exchange(do func() error) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	if w.err != nil {
		return w.err
	}
	w.watch.enter()
	defer w.watch.exit()
	// After a failure MPI may still use the memory.
	if w.err = do(); w.err == nil {
		w.mpi.reclaim()
	}
	return w.err
}

// await waits for the pending request, unless starting it has failed.
func (w *world) await(started error) error {
	if started != nil {
		return started
	}
	for start := time.Now(); ; {
		if ended, err := w.mpi.ended(&w.pending); ended || err != nil {
			return err
		}
		// mpirun binds a worker to one core unless told otherwise, and Go then runs one goroutine at a time.
		if w.place.hasOneThread {
			runtime.Gosched()
		}
		if waited := time.Since(start); waited > spinFor {
			nap(min(waited/napShare, longestNap))
		}
	}
}
