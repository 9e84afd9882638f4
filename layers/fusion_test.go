package layers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// choosyCPU runs fused primitives or not, and notes the kernels of its last program.
type choosyCPU struct {
	function.CPU
	fuses   bool
	kernels []string
}

func (c *choosyCPU) Fuses(prim.Fused) bool { return c.fuses }

func (c *choosyCPU) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	p, err := c.CPU.Compile(g, states)
	if err == nil {
		c.kernels = p.(*plan.Program).Kernels()
	}
	return p, err
}

// fusionCase applies a layer to random inputs, of which the first is masked at random if masked is set.
type fusionCase struct {
	layer  engine.Layer
	shapes [][]int
	masked bool
	named  func(in engine.Tensors) []engine.Argument
	// twice differentiates the gradients again.
	twice bool
}

func (f fusionCase) body(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
	args := []engine.Argument{in[0]}
	if f.masked {
		args[0] = in[0].WithMask(ops.Greater(ops.Index(in[0], -1, 0), -0.5))
	}
	if f.named != nil {
		args = append(args, f.named(in)...)
	}
	outputs, sources := c.Apply(f.layer, args...).Unpack(), slices.Clone(in)
	for _, v := range enginedoor.Open().Variables(f.layer) {
		if v.Trainable() {
			sources = append(sources, c.Read(v))
		} else {
			outputs = append(outputs, ops.StopGradient(c.Read(v)))
		}
	}
	differentiate := func(ys engine.Tensors) engine.Tensors {
		loss := ops.Scalar(0.0)
		for _, y := range ys {
			loss = ops.Add(loss, ops.Sum(ops.Sin(y)))
		}
		return ops.Gradients(loss, sources...)
	}
	gradients := differentiate(outputs)
	if f.twice {
		gradients = differentiate(gradients)
	}
	return slices.Concat(outputs, gradients), nil
}

// check compares outputs, statistics and gradients, with and without fused kernels, and returns those that ran.
func (f fusionCase) check(t *testing.T, seed uint64) []string {
	t.Helper()
	var (
		inputs []function.Input
		arrays []*prim.Array
	)
	for i, shape := range f.shapes {
		arrays = append(arrays, (*prim.Array)(kit.Normal(seed+uint64(i), shape...)))
		inputs = append(inputs, function.Input{Name: "x", Type: prim.Type{DType: prim.Float32, Shape: prim.Shape(shape).With(0, prim.Unknown)}})
	}
	traced := kit.Must(function.Trace(inputs, true, f.body))
	run := func(device *choosyCPU) (results [][]float32) {
		for i, v := range traced.Variables() {
			value := kit.Normal(seed+uint64(10+i), v.Shape()...)
			for at := range kit.Floats(value) {
				kit.Floats(value)[at] /= float32(math.Sqrt(float64(v.Shape()[0] + 3)))
			}
			kit.Check(t, v.SetValue(value))
		}
		for _, out := range kit.Must(traced.Run(device, function.Step{Seed: 1}, arrays)) {
			results = append(results, slices.Clone(out.Floats()))
		}
		return results
	}
	want := run(&choosyCPU{CPU: function.NewCPU(1)})
	var device *choosyCPU
	for _, threads := range []int{1, 3, 64} {
		device = &choosyCPU{CPU: function.NewCPU(threads), fuses: true}
		for i, got := range run(device) {
			scale := float32(1)
			for _, v := range want[i] {
				scale = max(scale, v, -v)
			}
			for at := range got {
				if !(math.Abs(float64(got[at]-want[i][at])) <= 5e-5*float64(scale)) {
					t.Fatalf("%T of %v on %d threads: element %d of result %d is %v, but %v without fusion", f.layer, f.shapes, threads, at, i, got[at], want[i][at])
				}
			}
		}
	}
	return device.kernels
}

func wantKernels(t *testing.T, kernels []string, names ...string) {
	t.Helper()
	for _, name := range names {
		if !slices.Contains(kernels, name) {
			t.Errorf("%s is not among the kernels %v", name, kernels)
		}
	}
}

func TestFusedRecurrenceIsThePlainOne(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	coin := func() bool { return r.IntN(2) == 0 }
	for round := range 24 {
		batch, steps, units := 1+r.IntN(14), 1+r.IntN(6), 1+r.IntN(40)
		switch round / 2 {
		case 0:
			batch = 110
		case 1:
			batch, units = 8, 250 // the threads share the units
		}
		f := fusionCase{shapes: [][]int{{batch, steps, 5}}, masked: coin()}
		name, states, dropout := "LSTM", 2, float64(r.IntN(2))/4
		f.layer = &layers.LSTM{Units: units, ReturnSequences: coin(), ReturnState: coin(), GoBackwards: coin(), UseBias: new(coin()), Dropout: dropout}
		if round%2 == 1 {
			name, states = "GRU", 1
			f.layer = &layers.GRU{Units: units, ReturnSequences: coin(), ReturnState: coin(), GoBackwards: coin(), UseBias: new(coin()), Dropout: dropout}
		}
		if !f.masked {
			f.shapes = append(f.shapes, slices.Repeat([][]int{{batch, units}}, states)...)
			f.named = func(in engine.Tensors) []engine.Argument {
				return []engine.Argument{engine.Named("initial_state", in[1:]...)}
			}
		}
		wantKernels(t, f.check(t, uint64(round)), name, name+"Gradient")
	}
}

func TestFusedAttentionIsThePlainOne(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 24 {
		batch, queries, keys, causal := 1+r.IntN(3), 1+r.IntN(110), 1+r.IntN(70), r.IntN(3) == 0
		if round == 0 {
			keys = 350
		}
		f := fusionCase{shapes: [][]int{{batch, queries, 6}, {batch, keys, 7}}, masked: r.IntN(2) == 0}
		hides := r.IntN(2) == 0
		f.named = func(in engine.Tensors) []engine.Argument {
			if hides {
				in[1] = in[1].WithMask(ops.Greater(ops.Index(in[1], -1, 0), 0.0))
			}
			return []engine.Argument{engine.Named("value", in[1]), engine.Flag("use_causal_mask", causal)}
		}
		dropout := float64(r.IntN(2)) / 4
		f.layer = &layers.MultiHeadAttention{NumHeads: 1 + r.IntN(3), KeyDim: 1 + r.IntN(20), ValueDim: 1 + r.IntN(20), Dropout: dropout}
		if round%3 == 1 {
			f.layer = &layers.GroupQueryAttention{NumQueryHeads: 6, NumKeyValueHeads: 1 + r.IntN(3), HeadDim: 1 + r.IntN(20), Dropout: dropout}
		}
		wantKernels(t, f.check(t, uint64(round)), "Attention", "AttentionGradient")
	}
}

func TestFusedNormalizationIsThePlainOne(t *testing.T) {
	for i, shape := range [][]int{{5, 3}, {1, 4}, {7, 9, 16}, {3, 11, 13, 37}, {6, 1500}, {2, 300, 130}} {
		for _, affine := range []bool{true, false} {
			f := fusionCase{shapes: [][]int{shape}, layer: &layers.BatchNormalization{Center: &affine, Scale: &affine, Momentum: new(0.5)}}
			wantKernels(t, f.check(t, uint64(i)), "Moments", "CenteredSums")
			f.layer = &layers.LayerNormalization{Center: &affine, Scale: &affine}
			wantKernels(t, f.check(t, uint64(i)), "LayerNorm", "LayerNormGradient")
		}
		f := fusionCase{shapes: [][]int{shape}, layer: &layers.Activation{Activation: "gelu"}}
		wantKernels(t, f.check(t, uint64(i)), "Gelu", "GeluGradient")
	}
}

func TestFusedMomentsOfDataFarFromZero(t *testing.T) {
	x := kit.Normal(1, 4096, 3)
	for i := range kit.Floats(x) {
		kit.Floats(x)[i] += 10_000
	}
	y := kit.Must(function.Once(true, function.Step{}, []*prim.Array{(*prim.Array)(x)}, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		return engine.Tensors{ops.Mean(ops.Square(c.Apply(&layers.BatchNormalization{}, in[0])), 0)}, nil
	}))
	kit.WantClose(t, "variances", y[0].Floats(), []float32{0.999, 0.999, 0.999}, 1e-4)
}

func TestSecondDerivativesPassThroughFusedLayers(t *testing.T) {
	for _, layer := range []engine.Layer{
		&layers.LSTM{Units: 3}, &layers.LayerNormalization{}, &layers.BatchNormalization{}, &layers.Activation{Activation: "gelu"},
	} {
		t.Run(fmt.Sprintf("%T", layer), func(t *testing.T) { fusionCase{layer: layer, shapes: [][]int{{3, 4, 5}}, twice: true}.check(t, 1) })
	}
}

// normalizedCell is a user's cell with a fused layer inside.
type normalizedCell struct {
	engine.Base
	Name      string
	Trainable *bool
	norm      *layers.LayerNormalization
}

func (l *normalizedCell) Build(b *engine.Build) error {
	l.norm = &layers.LayerNormalization{}
	b.AddLayer("norm", l.norm)
	return enginedoor.Open().Build(l.norm, b.Input())
}

func (*normalizedCell) InitialState(_ *engine.Call, batch int) engine.Tensors {
	return engine.Tensors{ops.Zeros(batch, 5)}
}

func (l *normalizedCell) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	state := c.Apply(l.norm, ops.Add(x, c.Named("states")[0]))
	return engine.Tuple(state, state)
}

func TestFusionInsideAScan(t *testing.T) {
	fusionCase{layer: &layers.RNN{Cell: &normalizedCell{}, ReturnSequences: true}, shapes: [][]int{{3, 4, 5}}}.check(t, 1)
}
