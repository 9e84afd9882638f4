//go:build gpu && double

package session_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/cuda/double"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/ops/host"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/session"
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

func TestGPUPlacementChangesNoResult(t *testing.T) {
	want, _ := trainScattered(t, 1, session.Config{GPUs: new(0)}, "cpu")
	got, used := trainScattered(t, 1, session.Config{GPUs: new(2)}, "cpu:0", "gpu:0", "gpu:1")
	kit.WantClose(t, "results", got, want, 1e-4)
	if len(used) != 3 {
		t.Errorf("ran on %v", used)
	}
}

func TestGPUComputesWhatIsPlacedOnIt(t *testing.T) {
	g := session.NewGraph()
	var product tensor
	g.Device("gpu:1", func() {
		m := ops.Constant(kit.Must(engine.NewArray([]float32{1, 2, 3, 4}, 2, 2)))
		product = ops.Matmul(m, m)
	})
	s := open(t, g, session.Config{GPUs: new(2)})
	first, second := double.Device(0).Get("products"), double.Device(1).Get("products")
	for range 3 { // the third would replay a captured graph
		var m session.RunMetadata
		kit.WantClose(t, "product", floats(t, s, session.RunOptions{Metadata: &m}, product), []float32{7, 10, 15, 22}, 0)
		if len(m.Nodes) != 1 || m.Nodes[0].Device != "gpu:1" || m.Nodes[0].Time <= 0 || m.Nodes[0].Outputs[0].Allocator != "gpu:1/arena" {
			t.Errorf("got %+v", m.Nodes)
		}
	}
	if first, second = double.Device(0).Get("products")-first, double.Device(1).Get("products")-second; first != 0 || second != 3 {
		t.Errorf("gpu:0 did %d products, and gpu:1 did %d", first, second)
	}
}

func TestGPUKeepsVariables(t *testing.T) {
	g := session.NewGraph()
	w := g.Variable(engine.Weight{Name: "w", Shape: []int{1000}})
	train := session.RunOptions{Updates: updates{g.Minimize(&optimizers.SGD{LearningRate: 0.25}, ops.Square(g.Read(w)), w)}}
	var onHost tensor
	g.Device("cpu:0", func() { onHost = ops.Multiply(g.Read(w), 8) })
	s, start := open(t, g, session.Config{GPUs: new(1)}), kit.Weights([]*engine.Variable{w})
	floats(t, s, train)
	moved := func() int64 { return double.Device(0).Get("bytes up") + double.Device(0).Get("bytes down") }
	before := moved()
	floats(t, s, train)
	floats(t, s, train)
	if bytes := moved() - before; bytes >= 4000 {
		t.Errorf("two steps moved %d bytes", bytes)
	}
	kit.WantClose(t, "thrice halved, on the processor", floats(t, s, session.RunOptions{}, onHost), start, 1e-6)
}

func TestGPURefusesHostOps(t *testing.T) {
	g := session.NewGraph()
	x := g.Placeholder("x", engine.Float32, 1)
	var bits tensor
	g.Device("gpu:0", func() { bits = ops.Cast(host.Bitcast(ops.Negative(x), engine.Uint32), engine.Float32) })
	o := session.RunOptions{Feeds: feeds{"x": vector(0)}}
	_, err := open(t, g, session.Config{}).Run(t.Context(), o, bits)
	kit.WantError(t, err, "asks for gpu:0", "Bitcast: cpu (")

	var log strings.Builder
	kit.WantClose(t, "the sign bit", floats(t, open(t, g, session.Config{AllowSoftPlacement: true, LogPlacement: &log}), o, bits), []float32{1 << 31}, 0)
	if !strings.Contains(log.String(), "(Neg): gpu:0") || !strings.Contains(log.String(), "(Bitcast): cpu:0") {
		t.Error(log.String())
	}
}

func TestGPUMemoryLimit(t *testing.T) {
	const limit, side = 1 << 18, 64
	g := session.NewGraph()
	x := g.Placeholder("x", engine.Float32, -1, side)
	y := ops.Matmul(x, g.Read(g.Variable(engine.Weight{Name: "w", Shape: []int{side, side}})))
	huge := g.Read(g.Variable(engine.Weight{Name: "huge", Shape: []int{side, limit / side}}))
	rows := func(n int) session.RunOptions { return session.RunOptions{Feeds: feeds{"x": kit.Normal(1, n, side)}} }
	s := open(t, g, session.Config{GPUs: new(1), GPUMemoryLimit: limit})
	floats(t, s, rows(1), y) // cuBLAS takes its workspace, which is the process's
	before := double.Device(0).Get("allocated")
	for _, n := range []int{300, 301, 302} { // each fits alone
		floats(t, s, rows(n), y)
		if taken := double.Device(0).Get("allocated") - before; taken > limit {
			t.Errorf("%d rows: %d bytes are taken", n, taken)
		}
	}
	_, err := s.Run(t.Context(), rows(600), y)
	kit.WantError(t, err, "gpu:0 needs at least", "GPUMemoryLimit is 262144")
	_, err = s.Run(t.Context(), rows(1), ops.Matmul(x, huge))
	kit.WantError(t, err, "gpu:0 needs at least")
	floats(t, s, rows(300), y)

	_, err = session.New(g, session.Config{GPUMemoryLimit: 1 << 40})
	kit.WantError(t, err, "gpu:0 has only")
}

func TestGPUKernels(t *testing.T) {
	for op, want := range map[string]string{
		"Conv": "[float32]", "Concat": "[float32 int32 int64 uint8 bool]", "Scan": "[float32 int32 int64 uint8 bool]", "Lower": "", "LSTM": "", "TriangularSolve": "",
	} {
		kernels, got := kit.Must(session.KernelsFor(op)), ""
		if at := slices.IndexFunc(kernels, func(k session.Kernel) bool { return k.Device == "gpu" }); at >= 0 {
			got = fmt.Sprintf("%v", kernels[at].DTypes)
		}
		if got != want {
			t.Errorf("%s: the GPU has %q, want %q", op, got, want)
		}
	}
}

// A model has no placement: its GPU hands such ops to the host by itself.
func TestGPUProgramsPassBitPatternsThroughTheHost(t *testing.T) {
	x := (*prim.Array)(vector(1, 2))
	w := session.NewGraph().Variable(engine.Weight{Name: "w", Shape: []int{2}})
	kit.Check(t, w.SetValue(vector(3, 3)))
	f := kit.Must(function.Trace([]function.Input{{Name: "x", Type: x.Type()}}, false, func(c *engine.Call, in []tensor) ([]tensor, error) {
		bits := host.Bitcast(ops.Multiply(in[0], c.Read(w)), engine.Uint32)
		return []tensor{ops.Add(host.Bitcast(ops.Flip(bits, 0), engine.Float32), 1)}, nil
	}))
	out := kit.Must(f.Run(kit.Must(cuda.Open(0, cuda.Float32)), function.Step{}, []*prim.Array{x}))
	kit.WantClose(t, "result", out[0].Floats(), []float32{7, 4}, 0)
}
