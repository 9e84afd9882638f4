//go:build mpi && linux

package openmpi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/openmpi/mpitest"
)

const (
	workers = 3
	// brief is a limit that a live worker keeps even on a very busy machine.
	brief = 4 * time.Second
)

// scenario is what each worker does, and what the job must then print. It fails unless that is "done".
type scenario struct {
	limits collective.Settings
	work   func(w collective.World) error
	want   string
}

// then has one worker do something before all sum.
func then(rank int, do func() error) func(collective.World) error {
	return func(w collective.World) error {
		if w.Rank() == rank {
			if err := do(); err != nil {
				return err
			}
		}
		return w.SumInts([]int64{1})
	}
}

func raise(s syscall.Signal) func() error {
	return func() error { return syscall.Kill(os.Getpid(), s) }
}

func sleep(d time.Duration) func() error {
	return func() error {
		time.Sleep(d)
		return nil
	}
}

var scenarios = map[string]scenario{
	"collectives":   {work: checkCollectives, want: "done"},
	"signals":       {work: checkSignals, want: "done"},
	"slow chief":    {collective.Settings{Timeout: brief}, then(0, sleep(2*brief)), "done"},
	"stopped":       {collective.Settings{Timeout: brief}, then(1, raise(syscall.SIGSTOP)), "argali: worker 1 (on HOST) has shown no sign of life for 4s"},
	"stopped chief": {collective.Settings{Timeout: brief}, then(0, raise(syscall.SIGSTOP)), "argali: worker 0 (the chief, on HOST) has shown no sign of life"},
	"hung":          {collective.Settings{Patience: brief}, then(2, sleep(time.Hour)), "argali: worker 2 (on HOST) is alive, but has kept the others waiting for 4s"},
	"killed":        {work: then(1, raise(syscall.SIGKILL)), want: "process rank 1 "},
	"fails early":   {work: then(1, func() error { return errors.New("no data") }), want: "argali: worker 1 (on HOST) has failed: no data"},
	"fails last": {want: "argali: worker 2 (on HOST) has failed: no room", work: func(w collective.World) error {
		return map[int]error{2: errors.New("no room")}[w.Rank()]
	}},
	"all fail": {want: "argali: bad file", work: func(collective.World) error { return errors.New("bad file") }},
	"aborts": {want: "argali: worker 1 (on HOST) has failed: broken", work: func(w collective.World) error {
		if w.Rank() == 1 {
			w.Abort(errors.New("broken"))
		}
		return w.SumInts([]int64{1})
	}},
}

func TestMain(m *testing.M) {
	if collective.Processes() == 0 {
		os.Exit(m.Run())
	}
	s := scenarios[os.Args[1]]
	w, err := Join(s.limits)
	if err == nil {
		err = Leave(s.work(w))
	}
	if err != nil {
		fmt.Println("argali:", err)
		os.Exit(1)
	}
	if w.Rank() == 0 {
		fmt.Println("done")
	}
}

func TestMPIJobs(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, err := mpitest.Command(t, workers, os.Args[0], name).CombinedOutput()
			text, want := string(output), strings.Replace(s.want, "HOST", host, 1)
			if (err == nil) != (want == "done") || !strings.Contains(text, want) || strings.Count(text, "argali:") != strings.Count(want, "argali:") {
				t.Errorf("got %v and\n%s\nwant %q, and no other blame", err, text, want)
			}
		})
	}
}

func checkCollectives(w collective.World) error {
	if index, count := w.Neighbours(); w.Size() != workers || index != w.Rank() || count != workers || w.Cores() < 1 {
		return fmt.Errorf("%d of %d, and %d of %d here, with %d cores", w.Rank(), w.Size(), index, count, w.Cores())
	}
	for _, length := range []int{0, 1, smallBytes / 4, smallBytes/4 + 1, pieceBytes/4 + 5} {
		floats, ints, data := make([]float32, length), make([]int64, length), make([]byte, 4*length)
		for i := range length {
			floats[i], ints[i], data[4*i+3] = float32(i%1000+w.Rank()), int64(i+w.Rank())<<33, byte(i+w.Rank())
		}
		if err := errors.Join(w.SumFloats(floats), w.SumInts(ints), w.Broadcast(data)); err != nil {
			return err
		}
		for i := range length {
			if floats[i] != float32(i%1000*3+3) || ints[i] != int64(3*i+3)<<33 || data[4*i+3] != byte(i) {
				return fmt.Errorf("element %d of %d is %v, %v and %v", i, length, floats[i], ints[i], data[4*i+3])
			}
		}
	}
	for _, unit := range []int{0, 1, 100_000} {
		part := func(rank int) []byte { return bytes.Repeat([]byte{byte('a' + rank)}, rank*unit) }
		all, err := w.AllGather(part(w.Rank()))
		if err != nil || !slices.EqualFunc(all, [][]byte{part(0), part(1), part(2)}, bytes.Equal) {
			return errors.Join(err, fmt.Errorf("gathering in units of %d gives other data", unit))
		}
	}
	// One attempt, since all workers must make the same calls.
	small, large := make([]int64, 6), make([]float32, 1<<14)
	var err error
	if count := testing.AllocsPerRun(50, func() { err = errors.Join(err, w.SumInts(small), w.SumFloats(large)) }); count > 0 {
		return fmt.Errorf("a step's sums allocate %v times", count)
	}
	return err
}

// checkSignals sees that Go has kept its handlers.
func checkSignals(collective.World) error {
	var nothing *scenario
	if guard.Run(func() error { return errors.New(nothing.want) }) == nil {
		return errors.New("a nil pointer gives no error")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := raise(syscall.SIGTERM)(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
