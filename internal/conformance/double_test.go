//go:build gpu && double

package conformance

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/cuda/double"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

// TestMain also fails on a fault whose error the back end dropped.
func TestMain(m *testing.M) {
	status, err := 0, double.Check()
	if err == nil {
		status, err = m.Run(), double.Check()
	}
	if err != nil {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

// counted returns what f adds to the counters of gpu:0.
func counted(f func()) map[string]int64 {
	const device = double.Device(0)
	added := map[string]int64{}
	for _, name := range []string{"bytes up", "bytes down", "waits", "captures", "graph launches", "submissions", "kernels", "products", "convolutions", "nondeterministic"} {
		added[name] = -device.Get(name)
	}
	f()
	for name := range added {
		added[name] += device.Get(name)
	}
	return added
}

func TestFitStaysOnTheDevice(t *testing.T) {
	const steps = 20
	model := newModel(t)
	fit(t, model, onGPU, 1)
	epochOf := func(steps int) map[string]int64 {
		return counted(func() {
			kit.Must(model.Fit(t.Context(), images(-1), keras.FitOptions{StepsPerEpoch: steps, Strategy: onGPU, Progress: io.Discard}))
		})
	}
	short, got := epochOf(1), epochOf(1+steps)
	if moved, size := short["bytes up"]+short["bytes down"], 4*int64(len(weights(newModel(t)))); moved > size/4 {
		t.Errorf("a Fit of one step moved %d bytes, where the weights have %d", moved, size)
	}
	// What is left is the cost of the steps alone. Beside its batch, each takes a key, and some padding.
	for name := range got {
		got[name] -= short[name]
	}
	for name, most := range map[string]int64{
		"bytes up": steps * (batchSize*imageBytes + 1024), "bytes down": steps * 64, "waits": 0, "captures": 0,
		"submissions": 4 * steps, "nondeterministic": 0,
	} {
		if got[name] > most {
			t.Errorf("%s: %d in %d steps, want at most %d", name, got[name], steps, most)
		}
	}
	for name, least := range map[string]int64{"bytes up": steps * batchSize * imageBytes, "graph launches": steps, "kernels": steps, "products": 6 * steps, "convolutions": 2 * steps} {
		if got[name] < least {
			t.Errorf("%s: %d in %d steps, want at least %d", name, got[name], steps, least)
		}
	}
	var read []float32
	if got := counted(func() { read = weights(model) })["bytes down"]; got < 4*int64(len(read)) {
		t.Errorf("reading %d weights brought down %d bytes", len(read), got)
	}
	if got := counted(func() { weights(model) })["bytes down"]; got != 0 {
		t.Errorf("reading the weights again brought down %d bytes", got)
	}
}

func TestRunningOutOfMemory(t *testing.T) {
	// Device 2 is this test's alone, so nothing else is freed on it meanwhile.
	const device, free = double.Device(2), 3 << 20
	r := newTrial(t, open(t, int(device), cuda.Float32), 60)
	r.want(apply(prim.Neg, r.floats(4)))
	r.check(0)
	before := device.Get("allocated")
	restore := device.Set("memory", before+free)
	defer restore()

	wide := newTrial(t, r.device, 61)
	wide.want(total(apply(prim.Softmax{}, apply(prim.Add, wide.floats(2048, 1), wide.floats(2048)))))
	_, err := r.device.Compile(kit.Must(wide.trace.Bind(wide.inputs, []prim.Shape{{2048, 1}, {2048}}, wide.outputs)), nil)
	kit.WantError(t, err, "gpu:2", "memory")
	if !regexp.MustCompile(`\b(16|32)(\.\d+)? MiB.*\b[23](\.\d+)? MiB`).MatchString(fmt.Sprint(err)) {
		t.Errorf("%q does not say how much was needed and how much was free", err)
	}
	r.check(0)
	if left := device.Get("allocated") - before; left != 0 {
		t.Errorf("%d bytes stay allocated after a failed program and a closed one", left)
	}

	model, strategy := newModel(t), distribute.OneDevice("gpu:2")
	_, err = model.Fit(t.Context(), images(-1), keras.FitOptions{Strategy: strategy, Progress: io.Discard})
	kit.WantError(t, err, "gpu:2", "memory")
	restore()
	twin := newModel(t)
	fit(t, model, strategy, 1)
	fit(t, twin, onCPU, 1)
	kit.WantClose(t, "weights once there is room", weights(model), weights(twin), graphTolerance)
}

// Device 1 is of another architecture, and device 3 takes only PTX.
func TestOtherDevices(t *testing.T) {
	twin, moved := newModel(t), newModel(t)
	if idle := counted(func() {
		for _, name := range []string{"gpu:1", "gpu:3", "gpu:1"} {
			fit(t, moved, distribute.OneDevice(name), 1)
			fit(t, twin, onCPU, 1)
		}
	}); idle["kernels"] != 0 {
		t.Errorf("gpu:0 ran %d kernels of a model on other devices", idle["kernels"])
	}
	kit.WantClose(t, "weights of a model that moved", weights(moved), weights(twin), graphTolerance)

	var all sync.WaitGroup
	for _, name := range []string{"gpu:0", "gpu:0", "gpu:1"} {
		model := newModel(t)
		all.Go(func() {
			if _, err := model.Fit(t.Context(), images(-1), keras.FitOptions{Epochs: 3, Strategy: distribute.OneDevice(name), Progress: io.Discard}); err != nil {
				t.Error(err)
			}
			runtime.GC() // which frees programs while others run
			kit.WantClose(t, "weights of a model beside others on "+name, weights(model), weights(twin), graphTolerance)
		})
	}
	all.Wait()
}

func TestConvolutionsThatCuDNNRefuses(t *testing.T) {
	defer double.Device(1).Set("refuse convolutions", 1)()
	r := newTrial(t, open(t, 1, cuda.Float32), 62)
	r.addConvolutions(30)
	r.checkRuns(2, sumTolerance)
}

// The double rounds wherever the libraries may, so this shows that an option reaches them.
func TestReducedPrecisionIsUsed(t *testing.T) {
	for _, c := range reduced {
		r := newTrial(t, open(t, 0, c.precision), 63)
		window := prim.Window{Size: []int{3, 3}, Strides: []int{1, 1}, Dilations: []int{1, 1}, Same: true}
		r.want(apply(prim.MatMul{}, r.floats(32, 32), r.floats(32, 32)), apply(prim.Conv{Window: window, Groups: 1}, r.floats(2, 6, 6, 8), r.floats(3, 3, 8, 8)))
		p := r.compile()
		p.expect(c.tolerance)
		for i, want := range interpret(p.plain, r.values) {
			if differ(p.program.Output(i), want, c.tolerance/64) == "" {
				t.Errorf("%s: %s is more precise than the format", c.name, describe(r.outputs[i]))
			}
		}
		kit.Check(t, p.program.Close())
	}
}

// The driver is there, but finds no GPU. It looks only once, so this needs a process of its own.
func TestAMachineWithNoGPU(t *testing.T) {
	if os.Getenv("CUDA_DOUBLE_DEVICES") == "0" {
		model := newModel(t)
		_, err := model.Fit(t.Context(), images(-1), keras.FitOptions{Strategy: onGPU, Progress: io.Discard})
		kit.WantError(t, err, "gpu:0", "nvidia-smi")
		fit(t, model, onCPU, 1)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "CUDA_DOUBLE_DEVICES=0")
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
