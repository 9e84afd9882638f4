//go:build mpi && linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/internal/openmpi/mpitest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

// The rows divide evenly neither into batches nor among workers.
const runFile = `seed: 3
model:
  inputs: {x: {shape: [6]}}
  layers:
    - Dense: {units: 512, activation: tanh}
    - BatchNormalization: {synchronized: true}
    - Dropout: {rate: 0.2}
    - Dense: {name: y, units: 2}
compile: {optimizer: {SGD: {learning_rate: 0.001, momentum: 0.9}}, loss: mse}
data: {train: {npz: rows.npz}, validation: {npz: rows.npz}}
fit: {epochs: 4, batch_size: 8, callbacks: [{BackupAndRestore: {save_freq: 3}}, Mishap]}
output: out
`

const (
	// roleVariable makes this test program the command, or a client of its own.
	roleVariable = "ARGALI_TEST_ROLE"
	// mishapVariable holds a worker's number and a signal's.
	mishapVariable = "ARGALI_TEST_MISHAP"
	several        = "--set=distribute={strategy: multi_worker, timeout: 5s}"
	tolerance      = 1e-4
)

// Mishap has one worker signal itself in the middle of the third epoch.
type Mishap struct{}

func (*Mishap) On(e *keras.Event) error {
	var rank string
	var signal syscall.Signal
	if n, _ := fmt.Sscan(os.Getenv(mishapVariable), &rank, &signal); n == 2 && rank == os.Getenv("OMPI_COMM_WORLD_RANK") &&
		e.Kind == keras.TrainBatchEnd && e.Epoch == 2 && e.Batch == 2 {
		return syscall.Kill(os.Getpid(), signal)
	}
	return nil
}

func TestMain(m *testing.M) {
	if err := keras.Register(&Mishap{}); err != nil {
		panic(err)
	}
	switch os.Getenv(roleVariable) {
	case "command":
		main()
	case "client":
		fmt.Println(launchSelf())
	default:
		os.Exit(m.Run())
	}
}

// folder holds a run file and its data.
type folder struct {
	*testing.T
	path    string
	setting []string
}

func newFolder(t *testing.T) folder {
	t.Helper()
	f := folder{T: t, path: filepath.Join(t.TempDir(), "a b; $(c) 'd")}
	kit.Check(t, os.Mkdir(f.path, 0o777))
	kit.Check(t, os.WriteFile(f.file("run.yaml"), []byte(runFile), 0o666))
	kit.Check(t, data.WriteNPZ(f.file("rows.npz"), data.Column{Name: "x", Values: kit.Normal(1, 33, 6)}, data.Column{Name: "y", Values: kit.Normal(2, 33, 2)}))
	return f
}

func (f folder) file(name string) string { return filepath.Join(f.path, name) }

func (f folder) with(rank int, signal syscall.Signal) folder {
	f.setting = []string{fmt.Sprintf("%s=%d %d", mishapVariable, rank, signal)}
	return f
}

var program = kit.Must(os.Executable())

// command is argali under mpirun, or by itself with no workers.
func (f folder) command(workers int, arguments ...string) *exec.Cmd {
	c := exec.CommandContext(f.Context(), program, arguments...)
	if workers > 0 {
		c = mpitest.Command(f.T, workers, c.Args...)
	}
	c.Dir, c.Env = f.path, slices.Concat(os.Environ(), []string{roleVariable + "=command", "TMPDIR=" + f.TempDir()}, f.setting)
	return c
}

func (f folder) succeed(workers int, arguments ...string) string {
	f.Helper()
	output, err := f.command(workers, arguments...).CombinedOutput()
	if err != nil {
		f.Fatalf("%q: %v\n%s", arguments, err, output)
	}
	return string(output)
}

func (f folder) fail(want string, workers int, arguments ...string) {
	f.Helper()
	if output, err := f.command(workers, arguments...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		f.Fatalf("%q: got %v and\n%s\nwant a failure with %q", arguments, err, output, want)
	}
}

func weightsIn(path string) []float32 {
	return kit.Weights(keras.WeightsOf(kit.Must(keras.Load(path, keras.LoadOptions{}))))
}

// wantTrained requires the weights of one process that was never disturbed.
func (f folder) wantTrained() {
	f.Helper()
	alone := kit.Must(run.File(f.Context(), newFolder(f.T).file("run.yaml"), run.Options{Set: []string{"output=" + f.TempDir()}, Progress: io.Discard}))
	kit.WantClose(f, "weights", weightsIn(f.file("out/model.keras")), weightsIn(alone.ModelPath), tolerance)
}

func TestMPITrainsAsOneProcessDoes(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	output := f.succeed(2, "train", "run.yaml", several, "--set=distribute.devices=[cpu:0, cpu:1]")
	if f.wantTrained(); strings.Count(output, "Epoch 4/4") != 1 || strings.Count(output, "Saved") != 1 {
		t.Errorf("not the chief alone has spoken:\n%s", output)
	}
	const model, shared = "out/model.keras", "--strategy=multi_worker"
	var got, want float64
	kit.Must(fmt.Sscanf(f.succeed(3, "evaluate", model, "rows.npz", shared), "loss: %g\n", &got))
	kit.Must(fmt.Sscanf(f.succeed(0, "evaluate", model, "rows.npz"), "loss: %g\n", &want))
	kit.WantClose(t, "loss", []float64{got}, []float64{want}, tolerance)
	if rows := f.succeed(2, "predict", model, "rows.npz", shared); strings.Count(rows, "\n") != 1+33 {
		t.Errorf("the predictions are\n%s", rows)
	}
}

func TestMPIShardsByFile(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	for name, rows := range map[string]string{"a.csv": "1,1\n1,2\n1,3\n1,4\n1,5\n", "b.csv": "1,6\n"} {
		kit.Check(t, os.WriteFile(f.file(name), []byte("x,y\n"+rows), 0o666))
	}
	kit.Check(t, os.WriteFile(f.file("run.yaml"), []byte(`model: {layers: [{Dense: {units: 1, kernel_initializer: zeros}}]}
compile: {optimizer: {SGD: {learning_rate: 1e-12}}, loss: mae}
data: {train: {csv: {path: "*.csv", target: y}}}
fit: {epochs: 2, batch_size: 2}
distribute: {strategy: multi_worker, sharding: files}`), 0o666))
	// The files give three batches and one, where their rows together would make three.
	if output := f.succeed(2, "train", "run.yaml"); strings.Count(output, " - 4 steps - ") != 2 || strings.Count(output, "loss: 3.5000") != 2 {
		t.Error(output)
	}
	f.fail("once their rows are split", 0, "check", "run.yaml", "--set=data.split=0.5")
}

func TestMPIResumesWithOtherWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		workers, victim, later int
		signal                 syscall.Signal
		want                   string
	}{
		"killed":        {2, 1, 3, syscall.SIGKILL, "process rank 1 "},
		"stopped":       {3, 2, 2, syscall.SIGSTOP, "argali: worker 2 (on "},
		"stopped chief": {2, 0, 1, syscall.SIGSTOP, "argali: worker 0 (the chief, on "},
		"terminated":    {2, 1, 3, syscall.SIGTERM, "carries on from"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, long := newFolder(t), c.signal == syscall.SIGTERM
			first := []string{"train", "run.yaml", several}
			if long { // that signal takes its time to arrive
				first = append(first, "--set=fit.epochs=1000000")
			}
			if f.with(c.victim, c.signal).fail(c.want, c.workers, first...); long {
				return
			}
			// Only the chief needs to see the checkpoints.
			others := []string{":", "-np", fmt.Sprint(c.later - 1), "--wdir", newFolder(t).path, program, "train", "run.yaml", several}
			if c.later == 1 {
				others = nil
			}
			if output := f.succeed(1, slices.Concat(first, others)...); strings.Contains(output, "Epoch 1/4") || !strings.Contains(output, "Epoch 4/4") {
				t.Errorf("it has not resumed:\n%s", output)
			}
			f.wantTrained()
		})
	}
}

func TestMPIRefusesAtTheStart(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	train := []string{"train", "run.yaml", several}
	beside := func(options ...string) []string {
		return slices.Concat(train, []string{":", "-np", "1"}, options, []string{program}, train)
	}
	f.fail("this process is no worker", 0, train...)
	f.fail("each would train alone", 2, "train", "run.yaml")
	f.fail("model.layers.0.Dense.units is 512 for the chief, but 8 for worker 1", 1, append(beside(), "--set=model.layers.0.Dense.units=8")...)
	bare := newFolder(t)
	kit.Check(t, os.Remove(bare.file("rows.npz")))
	f.fail("worker 1 cannot start: run.yaml:10", 1, beside("--wdir", bare.path)...)
	if _, err := os.Stat(f.file("out")); err == nil {
		t.Error("a refused run has left its folder")
	}
	f.succeed(0, "check", "run.yaml", several)
}

// launch returns the arguments of a client whose workers have the data, and nothing else of the client's.
func (f folder) launch(remote folder) []string {
	kit.Check(f, errors.Join(os.Remove(f.file("rows.npz")), os.Remove(remote.file("run.yaml"))))
	arguments := []string{"launch", "run.yaml", "--hosts=localhost:2", "--dir", remote.path}
	for _, option := range mpitest.Options() {
		arguments = append(arguments, "--mpirun-arg="+option)
	}
	return arguments
}

func TestMPIClient(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	launch := f.launch(newFolder(t))
	f.with(1, syscall.SIGKILL).fail("argali: worker 1 (on ", 0, launch...)
	if output := f.succeed(0, launch...); strings.Contains(output, "Epoch 1/4") || !strings.Contains(output, "Epoch 4/4") {
		t.Errorf("the client has not shown a resumed run:\n%s", output)
	}
	f.wantTrained()
	for _, name := range []string{"history.json", "resolved.yaml", "curves.png"} {
		kit.Must(os.Stat(f.file("out/" + name)))
	}
}

func TestMPIClientCancels(t *testing.T) {
	t.Parallel()
	f, remote := newFolder(t), newFolder(t)
	client := f.command(0, append(f.launch(remote), "--set=fit.epochs=1000000")...)
	progress := bufio.NewScanner(kit.Must(client.StderrPipe()))
	kit.Check(t, client.Start())
	last := ""
	for progress.Scan() {
		if last = progress.Text(); strings.HasPrefix(last, "Epoch 2/") {
			kit.Check(t, client.Process.Signal(os.Interrupt))
		}
	}
	saved, carries := strings.CutPrefix(last, "argali: interrupted; the same command carries on from ")
	if err := client.Wait(); client.ProcessState.ExitCode() != 130 || !carries {
		t.Fatalf("%v, and last %q", err, last)
	}
	kit.Must(os.Stat(remote.file(saved)))
}

// launchSelf is a program that is its own client.
func launchSelf() string {
	cluster := client.Cluster{Hosts: []string{"localhost:2"}, MPIRun: append([]string{"mpirun"}, mpitest.Options()...), Progress: io.Discard}
	work := func(context.Context) ([]int, error) {
		worker, err := distribute.MultiWorker().Worker()
		return []int{worker.Index, worker.Count}, err
	}
	place, err := client.Launch(context.Background(), cluster, work)
	_, again := client.Launch(context.Background(), cluster, work)
	return fmt.Sprint(place, err, again)
}

func TestMPIClientFromGo(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.setting = []string{roleVariable + "=client"}
	if output := f.succeed(0); !strings.HasPrefix(output, "[0 2] <nil> this program has launched itself before") {
		t.Error(output)
	}
}
