package layers

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// spatialWave is the formula of tools/fixtures/spatial.py.
func spatialWave(shape prim.Shape, phase int) *prim.Array {
	a := prim.NewArray(prim.Float32, shape)
	for i := range shape.Size() {
		prim.Values[float32](a)[i] = float32(math.Sin(0.7*float64(i*i) + float64(phase)))
	}
	return a
}

// spatialTrial is a layer that was traced for inputs of some shape, with waves for weights.
type spatialTrial struct {
	function *function.Function
	output   engine.Tensor
	weights  []*engine.Variable
}

func traceSpatial(layer engine.Layer, shape ...int) (trial spatialTrial, err error) {
	inputs := []function.Input{{Name: "x", Type: prim.Type{DType: prim.Float32, Shape: shape}}}
	trial.function, err = function.Trace(inputs, false, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		trial.output = c.Apply(layer, in[0])
		return []engine.Tensor{trial.output}, nil
	})
	trial.weights = enginedoor.Open().Variables(layer)
	for i, v := range trial.weights {
		err = cmp.Or(err, v.SetValue((*engine.Array)(spatialWave(v.Shape(), 2+i))))
	}
	return trial, err
}

func (s spatialTrial) run(t *testing.T, x *prim.Array) *prim.Array {
	t.Helper()
	out, err := s.function.Run(function.NewCPU(1), function.Step{}, []*prim.Array{x})
	if err != nil {
		t.Fatal(err)
	}
	return out[0]
}

func checkSpatialValues(t *testing.T, got *prim.Array, shape []int, want []float64) {
	t.Helper()
	near := func(a float32, b float64) bool { return math.Abs(float64(a)-b) < 2e-5 }
	if values := prim.Values[float32](got); !slices.Equal(got.Shape(), shape) || !slices.EqualFunc(values, want, near) {
		t.Errorf("got %v %v, want %v %v", got.Shape(), values, shape, want)
	}
}

func decodeSpatial(text string) (engine.Layer, error) {
	v, err := codec.ParseYAML("", []byte(text))
	if err != nil {
		return nil, err
	}
	return codec.DecodeAs[engine.Layer](nil, v)
}

type spatialRecord struct {
	Layer        engine.Layer
	Input, Shape []int
	Weights      [][]string
	Values       []float64
}

func TestSpatialLayersMatchKeras(t *testing.T) {
	text, err := os.ReadFile("testdata/spatial.json")
	if err != nil {
		t.Fatal(err)
	}
	records, err := codec.ParseJSON("spatial.json", text)
	if err != nil || len(records.Items) == 0 {
		t.Fatal("no records: ", err)
	}
	for _, item := range records.Items {
		t.Run(string(item.At("layer").JSON()), func(t *testing.T) {
			r, err := codec.DecodeAs[spatialRecord](nil, item)
			if err != nil {
				t.Fatal(err)
			}
			// Each pass knows one more kind of dimension: at first only what the weights depend on.
			vague := slices.Repeat([]int{prim.Unknown}, len(r.Input))
			if channels := len(r.Input) - 1; len(r.Weights) > 0 {
				if format, _ := codec.FieldOf[string](r.Layer, "DataFormat"); format == "channels_first" {
					channels = 1
				}
				vague[channels] = r.Input[channels]
			}
			var trial spatialTrial
			for _, shape := range [][]int{vague, r.Input, prim.Shape(r.Input).With(0, prim.Unknown)} {
				if trial, err = traceSpatial(r.Layer, shape...); err != nil {
					t.Fatal(err)
				}
				checkSpatialValues(t, trial.run(t, spatialWave(r.Input, 1)), r.Shape, r.Values)
			}
			if got := trial.output.Shape()[1:]; !slices.Equal(got, r.Shape[1:]) {
				t.Errorf("traced a row of shape %v, want %v", got, r.Shape[1:])
			}
			checkSpatialValues(t, trial.run(t, spatialWave(prim.Shape(r.Input).With(0, 0), 1)), prim.Shape(r.Shape).With(0, 0), nil)
			var weights [][]string
			for _, v := range trial.weights {
				weights = append(weights, []string{v.Name(), strings.ReplaceAll(fmt.Sprint(v.Shape()), " ", ", ")})
			}
			if !slices.EqualFunc(weights, r.Weights, slices.Equal) {
				t.Errorf("has the weights %v, Keras %v", weights, r.Weights)
			}
		})
	}
}

func TestSpatialMistakesAreNamed(t *testing.T) {
	image := []int{-1, 4, 5, 3}
	for _, c := range []struct {
		layer string
		shape []int
		want  string
	}{
		{"Conv2D: {filters: 2, kernel_size: 3}", []int{-1, 4, 5}, "(batch, height, width, channels), but got float32(None, 4, 5)"},
		{"Conv2D: {filters: 2, kernel_size: 3}", []int{-1, 4, 5, -1}, "known number of channels"},
		{"Conv2D: {filters: 2, kernel_size: 5}", image, "a window of 5 does not fit into axis 1"},
		{"Conv2D: {filters: 2, kernel_size: [1, 2, 3]}", image, "kernel_size must be one number or 2, not [1 2 3]"},
		{"Conv2D: {filters: 2, kernel_size: 1, groups: 2}", image, "the 3 channels"},
		{"Conv2D: {filters: 2, kernel_size: 1, padding: causal}", image, "only Conv1D"},
		{"Conv2D: {filters: 2, kernel_size: 1, strides: 2, dilation_rate: 2}", image, "cannot both"},
		{"Conv2D: {filters: 2, kernel_size: 1, lora_rank: 2}", image, "lora_rank"},
		{"Conv2DTranspose: {filters: 2, kernel_size: 1, strides: 2, output_padding: 2}", image, "less than the strides [2 2]"},
		{"Conv2DTranspose: {filters: 2, kernel_size: 1, output_padding: [0, 0, 0]}", image, "not [0 0 0]"},
		{"MaxPooling1D: {data_format: channels_first}", image, "(batch, channels, steps)"},
		{"MaxPooling2D: {strides: [1, 1, 1]}", image, "strides must be"},
		{"AveragePooling2D: {pool_size: 5}", image, "AveragePool: a window of 5"},
		{"GlobalMaxPooling3D", image, "(batch, depth, height, width, channels)"},
		{"AdaptiveMaxPooling2D: {output_size: [1, 2, 3]}", image, "output_size must be"},
		{"UpSampling2D: {interpolation: area}", image, "area"},
		{"Cropping2D: {cropping: [2, 0]}", image, "leaves nothing of axis 1"},
		{"Cropping2D: {cropping: [[1, 2]]}", image, "a pair for each"},
		{"Cropping2D: {cropping: [[1, 2, 3], 1]}", image, "a pair for each"},
		{"ZeroPadding2D: {padding: [1, 2, 3]}", image, "not [1 2 3]"},
		{"ZeroPadding2D: {padding: [[0, -1], 1]}", image, "at least 0"},
		{"Reshape: {target_shape: [7, -1]}", image, "60 elements, which do not fill target_shape [7 -1]"},
		{"Reshape: {target_shape: [0, -1]}", image, "do not fill"},
		{"Reshape: {target_shape: [-1, -1]}", image, "only one"},
		{"Permute: {dims: [1, 3, 3]}", image, "from 1 to 3 once"},
		{"Permute: {dims: [2, 1]}", image, "from 1 to 3 once"},
		{"RepeatVector: {n: 2}", image, "(batch, features)"},
		{"LocallyConnected2D: {filters: 1, kernel_size: 2, padding: same}", image, "needs implementation 2"},
		{"LocallyConnected2D: {filters: 1, kernel_size: 2}", []int{-1, -1, 5, 3}, "known length"},
	} {
		layer, err := decodeSpatial(c.layer)
		if err == nil {
			_, err = traceSpatial(layer, c.shape...)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.layer, err, c.want)
		}
	}
}

func TestSharedSpatialLayerRefusesOtherShapes(t *testing.T) {
	for _, c := range []struct {
		layer  engine.Layer
		second []int
	}{
		// Twice the channels would pass for a grouped convolution.
		{&Conv1D{Filters: 2, KernelSize: []int{2}}, []int{1, 5, 6}},
		{&LocallyConnected1D{Filters: 2, KernelSize: []int{2}}, []int{1, 6, 3}},
	} {
		if _, err := traceSpatial(c.layer, 1, 5, 3); err != nil {
			t.Fatal(err)
		}
		if _, err := traceSpatial(c.layer, c.second...); err == nil || !strings.Contains(err.Error(), "was built for") {
			t.Errorf("%T on %v: got %v", c.layer, c.second, err)
		}
	}
}

func TestMarginsAreWrittenAsKerasReadsThem(t *testing.T) {
	for want, m := range map[string]Margins{"0": {0}, "[1,2]": {1, 2}, "[[1,2],[3,4]]": {1, 2, 3, 4}} {
		config, err := new(codec.Encoder).Encode(&ZeroPadding2D{Padding: m})
		if got := string(config.At("padding").JSON()); err != nil || got != want {
			t.Errorf("%v: got %s, %v; want %s", m, got, err, want)
		}
	}
}

func TestGlobalAveragePoolingLeavesMaskedStepsOut(t *testing.T) {
	nan := float32(math.NaN())
	x, err := engine.NewArray([]float32{3, 5, nan, -1, -1, -1, -1, -1}, 2, 4, 1)
	if err != nil {
		t.Fatal(err)
	}
	out, err := function.Once(false, function.Step{}, []*prim.Array{(*prim.Array)(x)}, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		masked := in[0].WithMask(ops.Greater(ops.Squeeze(in[0], -1), 0))
		return []engine.Tensor{c.Apply(&GlobalAveragePooling1D{}, masked)}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	checkSpatialValues(t, out[0], []int{2, 1}, []float64{4, 0})
}
