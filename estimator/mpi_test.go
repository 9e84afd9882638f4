//go:build mpi && linux

package estimator_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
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
	"github.com/argali-ml/argali/distribute/mpi"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/internal/openmpi/mpitest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

const (
	// roleVariable makes this test program a worker, a worker that may be killed, or a client.
	roleVariable = "ARGALI_TEST_ROLE"
	// pythonVariable names a Python that has TensorFlow.
	pythonVariable = "ARGALI_TEST_TENSORFLOW"
	jobSteps       = 32
)

var jobModel = &estimator.WideAndDeepClassifier{Wide: crossed, HiddenUnits: []int{8}, Dropout: 0.1}

func heldOut() batches { return customers(2, 45, "churn").Batch(20) }

func job(c estimator.RunConfig, hooks []keras.Callback) (*estimator.Result, error) {
	return kit.Must(estimator.New(jobModel, c)).TrainAndEvaluate(context.Background(),
		estimator.TrainSpec{Data: table("churn"), MaxSteps: jobSteps, Hooks: hooks},
		estimator.EvalSpec{Data: heldOut(), Exporters: []estimator.Exporter{&estimator.BestExporter{}}})
}

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	c := config("model")
	c.Strategy, c.Protocol, c.Progress = distribute.MultiWorker().WithThreads(1), distribute.MPI, nil
	var hooks []keras.Callback
	if role == "doomed" && os.Getenv("OMPI_COMM_WORLD_RANK") == "1" {
		hooks = atStep(18, func() error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	}
	if role == "client" {
		c.Cluster = &client.Cluster{Hosts: []string{"localhost:2"}, MPIRun: append([]string{"mpirun"}, mpitest.Options()...)}
	}
	r, err := job(c, hooks)
	if err := errors.Join(err, mpi.Finalize()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("finished:", r.Step, steps(r.History))
}

func start(t *testing.T, folder, role string) (string, error) {
	t.Helper()
	c := exec.CommandContext(t.Context(), kit.Must(os.Executable()))
	if role != "client" {
		c = mpitest.Command(t, 2, c.Args...)
	}
	c.Dir, c.Env = folder, append(os.Environ(), roleVariable+"="+role, "TMPDIR="+t.TempDir())
	output, err := c.CombinedOutput()
	return string(output), err
}

const finished = "finished: 32 [5 10 15 20 25 30 32]"

func TestMPIKilledAndRerun(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	model := filepath.Join(folder, "model")
	if output, err := start(t, folder, "doomed"); err == nil || !strings.HasSuffix(listing(model, "checkpoint-"), "checkpoint-000000015.keras") {
		t.Fatalf("the job was to die after step 18, but gave %v and\n%s", err, output)
	}
	output, err := start(t, folder, "worker")
	if err != nil || strings.Count(output, finished) != 2 || strings.Count(output, "after step 15 of 32") != 1 || strings.Count(output, "Evaluation at step 32") != 1 {
		t.Fatalf("the rerun gave %v and\n%s", err, output)
	}

	c := config(t.TempDir())
	alone := kit.Must(job(c, nil))
	kit.WantClose(t, "the weights of one undisturbed process", weights(open(jobModel, model)), weights(open(jobModel, c.ModelDir)), 1e-4)
	want(t, "best exports", listing(filepath.Join(model, "export", "best"), ""), listing(filepath.Join(c.ModelDir, "export", "best"), ""))

	t.Run("TensorFlow loads the best export", func(t *testing.T) {
		python := os.Getenv(pythonVariable)
		if python == "" {
			t.Skip(pythonVariable, "is not set")
		}
		rows := kit.Must(data.Collect(t.Context(), heldOut()))
		request := map[string][]string{"plan": kit.Must(keras.Values[string](rows.Get("plan")))}
		for i := range rows.Rows() {
			request["age in years"] = append(request["age in years"], fmt.Sprint(kit.Floats(rows.Get("age in years"))[i]))
			request["region"] = append(request["region"], fmt.Sprint(kit.Must(keras.Values[int32](rows.Get("region")))[i]))
		}
		ask := exec.CommandContext(t.Context(), python, "../tools/parity/ask_export.py", filepath.Join(model, "export", "best", filepath.Base(alone.Exports["best"])))
		ask.Stdin, ask.Stderr = bytes.NewReader(kit.Must(json.Marshal(request))), t.Output()
		var answer map[string][][]float32
		kit.Check(t, json.Unmarshal(kit.Must(ask.Output()), &answer))
		ours := kit.Must(open(estimator.FromSavedModel(alone.Exports["best"]), "").Predict(t.Context(), heldOut(), estimator.PredictOptions{}))
		kit.WantClose(t, "TensorFlow's probabilities", slices.Concat(answer["probabilities"]...), kit.Floats(ours.Get("probabilities")), 1e-4)
	})
}

func TestMPIStandaloneClient(t *testing.T) {
	t.Parallel()
	if output, err := start(t, t.TempDir(), "client"); err != nil || strings.Count(output, finished) != 1 || strings.Count(output, "Evaluation at step 32") != 1 {
		t.Fatalf("got %v and\n%s", err, output)
	}
}
