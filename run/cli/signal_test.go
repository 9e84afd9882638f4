//go:build unix

package cli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/cli"
)

// orderVariable makes the test binary the command. It holds what a cue does, and at which step.
const orderVariable = "ARGALI_TEST_ORDER"

func TestMain(m *testing.M) {
	must(0, keras.Register(&cue{}))
	if os.Getenv(orderVariable) != "" {
		cli.Main()
	}
	os.Exit(m.Run())
}

// cue tells the test when training has reached a step, and keeps the run from ending before the test has acted.
type cue struct{ told bool }

// leeway is the number of steps that a run may take while the test is about to kill it.
const leeway = 25

func (c *cue) On(e *keras.Event) error {
	order, number, _ := strings.Cut(os.Getenv(orderVariable), " ")
	if order == "" || e.Kind != keras.TrainBatchEnd {
		return nil
	}
	past := int(e.Step()) - must(strconv.Atoi(number))
	switch {
	case past < 0:
	case order == "fill":
		return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096})
	case !c.told && order == "signal":
		c.told = true
		arrived := make(chan os.Signal, 1)
		signal.Notify(arrived, os.Interrupt, syscall.SIGTERM)
		fmt.Println("now")
		<-arrived
	case !c.told:
		c.told = true
		fmt.Println("now")
	case order == "signal":
		time.Sleep(100 * time.Millisecond)
	}
	if order == "kill" && past >= leeway || order == "hang" && past >= 0 {
		time.Sleep(time.Hour)
	}
	return nil
}

const (
	longRun = `seed: 3
model:
  inputs: {image: {shape: [8, 8, 1]}}
  layers:
    - Rescaling: {scale: 0.0625}
    - RandomTranslation: {height_factor: 0.1, width_factor: 0.1}
    - Flatten
    - Dense: {units: 16, activation: relu}
    - BatchNormalization
    - Dropout: {rate: 0.2}
    - Dense: {units: 10, activation: softmax}
compile:
  optimizer: {Adam: {learning_rate: {CosineDecay: {initial_learning_rate: 0.01, decay_steps: 1000}}}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data: {train: {dataset: digits}, split: 0.2}
fit:
  epochs: 50
  callbacks:
    - EarlyStopping: {patience: 4, min_delta: 0.2, restore_best_weights: true}
    - CSVLogger
    - cue
`
	withBackup    = longRun + "    - BackupAndRestore: {save_freq: 20}\n"
	stepsPerEpoch = 45
)

// unbroken moves into a new folder with run.yaml, trains it into "unbroken", and returns its number of steps.
func unbroken(t *testing.T, text string) int {
	t.Helper()
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("run.yaml", []byte(text), 0o666))
	succeed(t, "train run.yaml --set output=unbroken")
	var history map[string][]float64
	check(t, json.Unmarshal(must(os.ReadFile("unbroken/history.json")), &history))
	epochs := len(history["loss"])
	if epochs < 5 || epochs == 50 {
		t.Fatalf("EarlyStopping should end the run after a while, but it took %d epochs", epochs)
	}
	return epochs * stepsPerEpoch
}

// trainUntil runs the command in a process of its own, calls act when that has reached a step, and returns how it ended.
func trainUntil(t *testing.T, order string, step int, act func(*os.Process)) (ended *os.ProcessState, stderr string) {
	t.Helper()
	var said strings.Builder
	c := exec.CommandContext(t.Context(), must(os.Executable()), "train", "run.yaml", "--set", "output=out")
	c.Env, c.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s %d", orderVariable, order, step)), &said
	stdout := must(c.StdoutPipe())
	check(t, c.Start())
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line == "now\n" {
		act(c.Process)
	}
	_ = c.Wait()
	return c.ProcessState, said.String()
}

// wantSameEnd lets the run in "out" finish, and holds all that it leaves against "unbroken".
func wantSameEnd(t *testing.T) {
	t.Helper()
	status, _, stderr := argali(t.Context(), "train run.yaml --set output=out")
	if status != 0 || !strings.Contains(stderr, "Resuming from") || strings.Contains(stderr, "Epoch 1/") {
		t.Fatalf("status %d: %s", status, stderr)
	}
	var left [2]string
	for i, folder := range []string{"out", "unbroken"} {
		check(t, must(keras.Load(folder+"/model.keras", keras.LoadOptions{})).SaveWeights(folder+"/all.weights.h5"))
		for _, entry := range must(os.ReadDir(folder)) {
			if left[i] += entry.Name(); slices.Contains([]string{".h5", ".json", ".csv"}, filepath.Ext(entry.Name())) {
				left[i] += string(must(os.ReadFile(filepath.Join(folder, entry.Name()))))
			}
		}
	}
	if left[0] != left[1] {
		t.Errorf("the weights, the optimizer, the history, the log or the list of files differ:\n%s", stderr)
	}
}

func TestTwentyKillsChangeNoBit(t *testing.T) {
	const kills = 20
	span := (unbroken(t, withBackup) - leeway) / kills
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range kills {
		step := 1 + i*span + rng.IntN(span)
		if i%3 == 0 {
			step = max(step/20, 1) * 20 // as a checkpoint is about to be saved
		}
		ended, stderr := trainUntil(t, "kill", step, func(p *os.Process) {
			time.Sleep(time.Duration(rng.IntN(2000)) * time.Microsecond)
			check(t, p.Kill())
		})
		if ended.Exited() || strings.Contains(stderr, "damaged") {
			t.Fatalf("at step %d: %v: %s", step, ended, stderr)
		}
	}
	wantSameEnd(t)
}

func TestASignalSavesAndTheSameCommandCarriesOn(t *testing.T) {
	unbroken(t, longRun)
	for i, sent := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		ended, stderr := trainUntil(t, "signal", 30+40*i, func(p *os.Process) {
			if status, _, stderr := argali(t.Context(), "train run.yaml --set output=out"); status != 1 || !strings.Contains(stderr, "another run is writing") {
				t.Errorf("a second run ends with status %d: %s", status, stderr)
			}
			check(t, p.Signal(sent))
		})
		if ended.ExitCode() != 130 || !strings.Contains(stderr, "the same command carries on from out/interrupted/checkpoint-") {
			t.Fatalf("%v: %v: %s", sent, ended, stderr)
		}
	}
	succeed(t, "evaluate out/interrupted run.yaml")

	// A step that never ends does not hold up a second signal.
	ended, stderr := trainUntil(t, "hang", 1, func(p *os.Process) {
		go func() {
			for p.Signal(syscall.SIGTERM) == nil {
				time.Sleep(10 * time.Millisecond)
			}
		}()
	})
	if ended.Exited() {
		t.Errorf("%v: %s", ended, stderr)
	}
	wantSameEnd(t)
}

func TestAFullDiskIsAClearErrorAndLosesNothing(t *testing.T) {
	unbroken(t, withBackup)
	ended, stderr := trainUntil(t, "fill", 70, nil)
	if want := "cannot save a checkpoint: write out/backup/checkpoint-000000080.keras: file too large; " +
		"out/backup/checkpoint-000000060.keras is whole"; ended.ExitCode() != 1 || !strings.Contains(stderr, want) {
		t.Fatalf("%v: %s", ended, stderr)
	}
	wantSameEnd(t)
}
