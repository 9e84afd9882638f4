//go:build !gpu

package distribute

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda"
)

func TestWhatIsRefused(t *testing.T) {
	for strategy, want := range map[Strategy]string{
		OneDevice("gpu:0"):                             `"gpu:0" is not available: this build has no GPU back end; make one with tools/build-gpu`,
		OneDevice("GPU").WithPrecision(TF32):           "no GPU back end",
		OneDevice("gpu:-1"):                            `there is no device "gpu:-1"`,
		OneDevice("gpus"):                              "there is no device",
		OneDevice("cpu:1"):                             "there is no device",
		OneDevice("cpu:0").WithPrecision(TF32):         "tf32 needs a GPU",
		Strategy{}.WithPrecision(MixedBFloat16):        "mixed_bfloat16 needs a GPU",
		OneDevice("gpu:0").WithPrecision("mixed_half"): `float32, tf32 or mixed_bfloat16, not "mixed_half"`,
		Mirrored():                                    "no devices are named",
		Mirrored("cpu:0", "CPU"):                      `"CPU" is named twice`,
		Mirrored("cpu:0", "gpu:0"):                    "cannot share a batch",
		Mirrored("cpu:0", "cpu:1").WithProtocol(NCCL): "nccl needs GPUs",
		Mirrored("cpu:0").WithProtocol("gloo"):        `mpi or nccl, not "gloo"`,
		Mirrored("cpu:0").WithSharding(ShardFiles):    "for the multi-worker strategy",
		Strategy{}.WithProtocol(MPI):                  "needs no protocol",
		MultiWorker().WithSharding("auto"):            `rows, files or none, not "auto"`,
		MultiWorker().WithTimeout(-1):                 "at least 1s, but one is -1ns",
		MultiWorker().WithPatience(90):                "at least 1s, but one is 90ns",
		MultiWorker():                                 "go build -tags mpi",
		Strategy{}.WithThreads(-1):                    "threads must be",
	} {
		if err := strategy.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", strategy, err, want)
		}
	}
	for _, strategy := range []Strategy{{}, OneDevice("CPU"), Mirrored("cpu:1", "cpu:0"), OneDevice("cpu:0").WithPrecision(Float32).WithThreads(2)} {
		if err := strategy.Err(); err != nil {
			t.Errorf("%+v: %v", strategy, err)
		}
	}
}

func TestTheDefaultBuildListsTheProcessor(t *testing.T) {
	devices, err := Devices(), OneDevice("gpu:0").Err()
	if len(devices) != 1 || devices[0].Name != "cpu:0" || !errors.Is(err, cuda.ErrNotBuilt) {
		t.Errorf("got %v and %v", devices, err)
	}
}

func TestWorkersShareTheGPUsOfAMachine(t *testing.T) {
	gpus := []string{"gpu:0", "gpu:1", "gpu:2", "gpu:3"}
	if own, err := ownShare(gpus, collective.InMemory(2)[1]); !slices.Equal(own, gpus[2:]) {
		t.Errorf("got %v and %v", own, err)
	}
	if own, err := ownShare(gpus, collective.InMemory(3)[0]); err == nil {
		t.Errorf("got %v for one of three workers", own)
	}
}
