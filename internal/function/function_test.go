package function

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// positives keeps the elements above 0.
type positives struct{}

func (positives) Name() string { return "Positives" }

func (positives) Infer([]prim.Type) (prim.Type, error) {
	return prim.Type{Shape: prim.Shape{prim.Unknown}}, nil
}

func (positives) Compute(in []*prim.Array) (*prim.Array, error) {
	kept := slices.DeleteFunc(slices.Clone(in[0].Floats()), func(v float32) bool { return v <= 0 })
	return prim.Wrap(kept, prim.Shape{len(kept)}), nil
}

var vector = []Input{{"x", prim.Type{Shape: prim.Shape{prim.Unknown}}}}

func TestShapesThatDependOnData(t *testing.T) {
	var calls *engine.Variable
	_, _ = internals.Declare(nil, func(b *engine.Build) error {
		calls = b.AddWeight(engine.Weight{Name: "calls", Trainable: new(false)})
		return nil
	})
	f, err := Trace(vector, false, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		c.Assign(calls, ops.Add(c.Read(calls), 1))
		above := internals.Apply(positives{}, ops.Subtract(in[0], c.Read(calls)))
		return []engine.Tensor{internals.Apply(positives{}, ops.Subtract(above, ops.Mean(above)))}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	device := NewCPU(1)
	for _, want := range [][]float32{{1.5, 6.5}, {5}, {2.5}} {
		got, err := f.Run(device, Step{}, []*prim.Array{prim.Wrap([]float32{1, 2, 3, 8, 13}, prim.Shape{5})})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(got[0].Floats(), want) {
			t.Errorf("got %v, want %v", got[0].Floats(), want)
		}
	}
}

func TestTheCacheOfProgramsIsBounded(t *testing.T) {
	f, err := Trace(vector, false, func(_ *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		return []engine.Tensor{ops.Size(in[0])}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	device := NewCPU(1)
	for i := range 6 * maxPrograms {
		size := i % (2 * maxPrograms)
		got, err := f.Run(device, Step{}, []*prim.Array{prim.NewArray(prim.Float32, prim.Shape{size})})
		if err != nil || int(got[0].Float64(0)) != size || len(f.programs) > maxPrograms {
			t.Fatalf("size %d: %v, with %d programs", size, err, len(f.programs))
		}
	}
}
