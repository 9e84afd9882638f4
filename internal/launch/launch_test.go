package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/collective"
)

type reply struct {
	Loss      float64
	Bulk      []byte
	Arguments []string
}

func bulk() []byte { return bytes.Repeat([]byte("\x00\xff\r\n="), 20_000) }

func pretendWork(ctx context.Context, request string) (reply, error) {
	fmt.Fprintln(os.Stderr, "working")
	fmt.Print("unfinished")
	switch request {
	case "fail":
		return reply{}, errors.New("two\nlines")
	case "panic":
		panic("oh")
	case "wait":
		<-ctx.Done()
		return reply{}, &checkpoint.InterruptedError{Path: "out/7", Cause: ctx.Err()}
	case "leave":
		os.Exit(0)
	}
	if message, ok := strings.CutPrefix(request, "crash "); ok {
		fmt.Fprintf(os.Stderr, "------\n%s\n------\n", message)
		os.Exit(3)
	}
	return Do(ctx, Cluster{}, "nested", func(context.Context, string) (reply, error) { return reply{math.NaN(), bulk(), os.Args[2:]}, nil })
}

const pretendFlag = "--be-mpirun"

// TestMain lets this program stand in for mpirun and its only worker.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != pretendFlag {
		os.Exit(m.Run())
	}
	name, token, _ := strings.Cut(os.Args[slices.Index(os.Args, "-x")+1], "=")
	if err := os.Setenv(name, token); err != nil {
		panic(err)
	}
	collective.Join = func(collective.Settings) (collective.World, error) { return collective.InMemory(1)[0], nil }
	_, err := Do(context.Background(), Cluster{}, "", pretendWork)
	panic(fmt.Sprint("Do has returned in a worker: ", err))
}

func pretend(progress io.Writer) Cluster {
	return Cluster{Hosts: []string{"a", "b.example:3"}, Command: []string{"my $program", "-np", "a b;"}, MPIRun: []string{os.Args[0], pretendFlag}, Progress: progress}
}

func TestResultAndProgressComeBack(t *testing.T) {
	var progress strings.Builder
	got, err := Do(t.Context(), pretend(&progress), "", pretendWork)
	if err != nil || !math.IsNaN(got.Loss) || !bytes.Equal(got.Bulk, bulk()) {
		t.Fatalf("loss %v, %d bytes, %v", got.Loss, len(got.Bulk), err)
	}
	dir, _ := os.Getwd()
	if a := got.Arguments; !slices.Equal(a[:6], []string{"--host", "a:1,b.example:3", "-np", "4", "--wdir", dir}) || !slices.Equal(a[8:], pretend(nil).Command) {
		t.Errorf("mpirun got %q", a)
	}
	if shown := slices.Sorted(strings.Lines(progress.String())); !slices.Equal(shown, []string{"unfinished\n", "working\n"}) {
		t.Errorf("the progress is %q", shown)
	}
}

func TestFailuresComeBack(t *testing.T) {
	for request, want := range map[string]string{
		"fail":  "two\nlines",
		"panic": "oh",
		"leave": "ended with no result",
		"crash argali: worker 1 (on b) is stopped":                                                   "worker 1 (on b) is stopped",
		"crash mpirun noticed that process rank 2 with PID 0 on node b exited on signal 9 (Killed).": "worker 2 (on b) has died of signal 9 (Killed)",
		"crash ssh: no route": "exit status 3\nworking\nssh: no route",
	} {
		if _, err := Do(t.Context(), pretend(io.Discard), request, pretendWork); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", request, err, want)
		}
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestCancellingReachesTheChief(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Do(ctx, pretend(onWrite(cancel)), "wait", pretendWork)
	if saved, ok := errors.AsType[*checkpoint.InterruptedError](err); !ok || saved.Path != "out/7" || !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestAGarbledResultIsRefused(t *testing.T) {
	var sent bytes.Buffer
	if err := writeOutcome(&sent, "T:", outcome{Result: bulk()}); err != nil {
		t.Fatal(err)
	}
	l := newListener("T:", io.Discard)
	_, _ = l.stdout.Write(slices.Insert(sent.Bytes(), 5000, []byte("from another worker\n")...))
	if _, err := l.outcome(nil); err == nil || !strings.Contains(err.Error(), "garbled") {
		t.Error(err)
	}
}

// The client then stops waiting for mpirun, which may never end by itself.
func TestTheEndOfAJobIsHeard(t *testing.T) {
	for line, want := range map[string]bool{
		"MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD":      true,
		"a non-zero exit code. Per user-direction, the job has been aborted.": true,
		"argali: worker 1 (on b) has a warning":                               false,
	} {
		l, over := newListener("T:", io.Discard), false
		_, _ = fmt.Fprintln(&l.stderr, line)
		select {
		case <-l.over:
			over = true
		default:
		}
		if over != want {
			t.Errorf("%q: over is %v", line, over)
		}
	}
}

func TestRefusals(t *testing.T) {
	refused := func(want string, change func(*Cluster)) {
		t.Helper()
		c := pretend(io.Discard)
		change(&c)
		if _, err := Do(t.Context(), c, "", pretendWork); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", c, err, want)
		}
	}
	for _, host := range []string{"", "-v", "a b", "a;b", "$(a)", "a,b", "a:0", "a:", "a:1:2", "a\n", "+n1", "!^a"} {
		refused("is no host", func(c *Cluster) { c.Hosts = []string{"good", host} })
	}
	for _, argument := range []string{":", "--mca", "-mca", "--gmca", "-am", "--tune", "--prtemca", "--pmixmca"} {
		refused("would take for its own", func(c *Cluster) { c.Command = []string{"program", argument} })
	}
	var none context.Context
	if _, err := Do(none, pretend(io.Discard), "", pretendWork); err == nil || !strings.Contains(err.Error(), "nil context") {
		t.Errorf("got %v for no context", err)
	}
	refused("no hosts", func(c *Cluster) { c.Hosts = nil })
	refused("is no program", func(c *Cluster) { c.Command = []string{"--version"} })
	refused("-tags mpi", func(c *Cluster) { c.Command = nil })
	refused("needs Open MPI's mpirun", func(c *Cluster) { c.MPIRun = []string{t.TempDir() + "/absent"} })
	if _, err := Do(t.Context(), pretend(io.Discard), "", func(context.Context, string) (func(), error) { return nil, nil }); err == nil {
		t.Error("a function is taken for a result")
	}
}
