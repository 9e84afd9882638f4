package layers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/layers"
)

func TestNormalization(t *testing.T) {
	x, err := engine.NewArray([]float32{1, 2, 3, 4}, 1, 2, 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		layer layers.Normalization
		want  []float32
		err   string
	}{
		{layer: layers.Normalization{Axis: []int{2, 1}}, want: []float32{1, 2, 3, 4}},
		{layer: layers.Normalization{Axis: []int{}, Mean: []float64{1}, Variance: []float64{4}}, want: []float32{0, 0.5, 1, 1.5}},
		{layer: layers.Normalization{Mean: []float64{1, 2}, Variance: []float64{4, 16}}, want: []float32{0, 0, 1, 0.5}},
		{layer: layers.Normalization{Axis: []int{1}, Mean: []float64{1, 2}, Variance: []float64{4, 16}, Invert: true}, want: []float32{3, 5, 14, 18}},
		{layer: layers.Normalization{Mean: []float64{1}}, err: "together"},
		{layer: layers.Normalization{Mean: []float64{1, 2, 3}, Variance: []float64{1, 2, 3}}, err: "have 3 numbers"},
	} {
		fresh := func() keras.Layer { return new(c.layer) }
		out, err := function.Once(false, function.Step{}, []*prim.Array{(*prim.Array)(x)}, func(call *keras.Call, in []keras.Tensor) ([]keras.Tensor, error) {
			return []keras.Tensor{call.Apply(fresh(), in[0])}, nil
		})
		switch {
		case c.err != "" && err != nil && strings.Contains(err.Error(), c.err):
		case c.err != "" || err != nil:
			t.Errorf("got the error %v, want %q", err, c.err)
		case !slices.Equal(prim.Values[float32](out[0]), c.want):
			t.Errorf("got %v, want %v", prim.Values[float32](out[0]), c.want)
		case c.layer.Adapted():
			kerastest.Layer(t, kerastest.Case{New: fresh, Inputs: []keras.InputOptions{{Shape: []int{2, 2}}}, Mask: kerastest.KeepsMask})
		}
	}
}
