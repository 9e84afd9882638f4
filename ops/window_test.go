package ops_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// Package layers compares the convolutions and poolings with Keras. These are the cases that no layer reaches.

func checkSpatial(t *testing.T, y ops.Tensor, shape []int, want []float64) {
	t.Helper()
	out, err := function.Once(false, function.Step{}, nil, func(*engine.Call, []ops.Tensor) ([]ops.Tensor, error) { return []ops.Tensor{y}, nil })
	if err != nil {
		t.Fatal(err)
	}
	near := func(a float32, b float64) bool { return math.Abs(float64(a)-b) < 2e-5 }
	if got := prim.Values[float32](out[0]); !slices.Equal(out[0].Shape(), shape) || !slices.EqualFunc(got, want, near) {
		t.Errorf("got %v %v, want %v %v", out[0].Shape(), got, shape, want)
	}
}

func TestCausalDilatedPooling(t *testing.T) {
	x := ops.Reshape(ops.Vector(-1, -4, -3, -2, 5), 1, 5, 1)
	window := ops.Window{Strides: []int{1}, Dilations: []int{2}, Padding: "causal"}
	checkSpatial(t, ops.MaxPool(x, []int{2}, window), x.Shape(), []float64{-1, -4, -1, -2, 5})
	checkSpatial(t, ops.AveragePool(x, []int{2}, window), x.Shape(), []float64{-1, -4, -2, -3, 1})
}

func TestConvTakesFourSpatialAxes(t *testing.T) {
	x := ops.Reshape(ops.Arange(16), 1, 2, 2, 2, 2, 1)
	checkSpatial(t, ops.Conv(x, ops.Ones(2, 2, 1, 2, 1, 1), ops.Window{}), []int{1, 1, 1, 2, 1, 1}, []float64{52, 68})
}

func TestResizeMatchesKeras(t *testing.T) {
	text, err := os.ReadFile("testdata/resize.json")
	if err != nil {
		t.Fatal(err)
	}
	var records []struct {
		ops.Resampling
		Input, Shape []int
		Values       []float64
	}
	if err := json.Unmarshal(text, &records); err != nil || len(records) == 0 {
		t.Fatal("no records: ", err)
	}
	for _, r := range records {
		t.Run(r.Interpolation, func(t *testing.T) {
			wave := make([]float64, prim.Shape(r.Input).Size())
			for i := range wave {
				wave[i] = math.Sin(0.7*float64(i*i) + 1)
			}
			checkSpatial(t, ops.Resize(ops.Reshape(ops.Vector(wave...), r.Input...), r.Shape[1:3], r.Resampling), r.Shape, r.Values)
		})
	}
}

func TestSpatialMistakesAreNamed(t *testing.T) {
	x, kernel := ops.Zeros(1, 4, 3), ops.Zeros(2, 3, 3)
	for want, y := range map[string]ops.Tensor{
		"the same rank":            ops.Conv(x, ops.Zeros(3, 3), ops.Window{}),
		"a multiple of 2 channels": ops.Conv(x, ops.Zeros(2, 2, 3), ops.Window{}),
		"the strides must be":      ops.Conv(x, kernel, ops.Window{Strides: []int{1, 1}}),
		"the dilations must be":    ops.Conv(x, kernel, ops.Window{Dilations: []int{0}}),
		`not "full"`:               ops.Conv(x, kernel, ops.Window{Padding: "full"}),
		"zero Tensor":              ops.Conv(x, ops.Tensor{}, ops.Window{}),
		"needs 1 channels":         ops.DepthwiseConv(x, ops.Zeros(2, 1, 3), ops.Window{}),
		`not "causal"`:             ops.ConvTranspose(x, kernel, ops.Window{Padding: "causal"}),
		"the size of the window":   ops.MaxPool(x, nil, ops.Window{}),
		"needs a batch axis":       ops.AveragePool(ops.Zeros(3), []int{1}, ops.Window{}),
		`not "area"`:               ops.Resize(x, []int{2}, ops.Resampling{Interpolation: "area"}),
		"a positive length":        ops.AdaptiveMaxPool(x, []int{0}),
		"is empty":                 ops.AdaptiveAveragePool(ops.Zeros(1, 0, 1), []int{1}),
	} {
		if err := y.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
