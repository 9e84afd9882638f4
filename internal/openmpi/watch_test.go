package openmpi

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/argali-ml/argali/internal/collective"
)

// ring is the watches of a job, on a clock of its own.
type ring []*watch

func newRing() (r ring) {
	for rank := range 4 {
		r = append(r, &watch{rank: rank, hosts: []string{"a", "a", "b", "b"}, limits: collective.Settings{Timeout: time.Minute, Patience: time.Hour}})
	}
	return r
}

// enter has all workers but one start an exchange.
func (r ring) enter(absent int) {
	for rank, w := range r {
		if rank != absent {
			w.enter()
		}
	}
}

// pass returns the first verdicts within d, in which one worker may be stopped, and when they fell.
func (r ring) pass(d time.Duration, stopped int) (string, time.Duration) {
	for now := time.Second; now <= d; now += time.Second {
		var verdicts []error
		for rank, w := range r {
			if rank != stopped {
				r[w.next()].hear(w.own)
			}
		}
		for rank, w := range r {
			if rank != stopped {
				verdicts = append(verdicts, w.judge(time.Second))
			}
		}
		if err := errors.Join(verdicts...); err != nil {
			return err.Error(), now
		}
	}
	return "", d
}

const nobody = -1

func TestWatchNamesTheCulpritAlone(t *testing.T) {
	for culprit, name := range []string{"worker 0 (the chief, on a)", "worker 1 (on a)", "worker 2 (on b)", "worker 3 (on b)"} {
		want := func(r ring, stopped int, text string, after time.Duration) {
			t.Helper()
			got, when := r.pass(3*time.Hour, stopped)
			if !strings.HasPrefix(got, name+" "+text) || strings.Contains(got, "\n") || when != after+time.Second {
				t.Errorf("after %v: %q; want, after %v: %s %s", when, got, after, name, text)
			}
		}
		r := newRing()
		want(r, culprit, "has shown no sign of life for 1m0s", time.Minute)

		r = newRing()
		r.enter(nobody)
		want(r, culprit, "has shown no sign of life for 1m0s", time.Minute)

		r = newRing()
		r.enter(culprit)
		want(r, nobody, "is alive, but has kept the others waiting for 1h0m0s", time.Hour)

		r = newRing()
		r.enter(culprit)
		r[culprit].leave(nil)
		want(r, nobody, "has finished, but others still wait", 0)

		r = newRing()
		r.enter(culprit)
		r[culprit].leave(errors.New("the disk is full"))
		want(r, nobody, "has failed: the disk is full", 0)
	}
}

func TestWatchBearsWithASlowChief(t *testing.T) {
	r := newRing()
	for range 3 {
		r.enter(0)
		if verdict, _ := r.pass(50*time.Minute, nobody); verdict != "" {
			t.Fatal(verdict)
		}
		r[0].enter()
		for _, w := range r {
			w.exit()
		}
	}
	// Once the others have finished, it may take any time.
	for _, w := range r[1:] {
		w.leave(nil)
	}
	if verdict, _ := r.pass(5*time.Hour, nobody); verdict != "" {
		t.Error(verdict)
	}
}

func TestWatchEndsAnExchangeThatAllAreIn(t *testing.T) {
	r := newRing()
	r.enter(nobody)
	if verdict, when := r.pass(3*time.Hour, nobody); !strings.HasPrefix(verdict, "no worker is late") || when > time.Hour+time.Minute+time.Second {
		t.Errorf("after %v: %q", when, verdict)
	}
}

func TestWorkersShareTheirMachine(t *testing.T) {
	all, left, right := []int{0, 1, 2, 3, 4, 5, 6, 7}, []int{0, 1, 2, 3}, []int{4, 5, 6, 7}
	for name, c := range map[string]struct {
		seats   []seat
		threads int
		want    place
	}{
		"unbound":          {[]seat{{"a", all}, {"b", all}, {"a", all}}, 8, place{index: 1, count: 2, cores: 4}},
		"bound apart":      {[]seat{{"a", left}, {"b", left}, {"a", right}}, 4, place{index: 1, count: 2, cores: 4}},
		"bound to sockets": {[]seat{{"a", left}, {"a", right}, {"a", left}, {"a", right}}, 4, place{index: 2, count: 4, cores: 2}},
		"too many":         {[]seat{{"a", nil}, {"a", nil}, {"a", nil}}, 2, place{index: 2, count: 3, cores: 1}},
	} {
		if got := placeOf(2, c.seats, c.threads); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestJoinRefuses(t *testing.T) {
	t.Setenv("OMPI_COMM_WORLD_SIZE", "")
	t.Setenv("PMIX_RANK", "")
	if _, err := Join(collective.Settings{}); err == nil || !strings.Contains(err.Error(), "mpirun -np 2") {
		t.Errorf("without mpirun: %v", err)
	}
	if _, err := Join(collective.Settings{Timeout: 60}); err == nil || !strings.Contains(err.Error(), "at least 1s, but one is 60ns") {
		t.Errorf("a timeout with no unit: %v", err)
	}
	if cause := errors.New("own"); !errors.Is(Leave(cause), cause) || Leave(nil) != nil {
		t.Error("a process that is no worker does not keep its own result")
	}
}
