package layers_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

func basicDecode[I any](text string) (decoded I, err error) {
	tree, err := codec.ParseYAML("", []byte(text))
	if err != nil {
		return decoded, err
	}
	return codec.DecodeAs[I](nil, tree)
}

// basicEvaluate returns f(x), and the gradient of its sum.
func basicEvaluate(training bool, x *prim.Array, f func(c *keras.Call, x keras.Tensor) keras.Tensor) (y, gradient []float32, err error) {
	out, err := function.Once(training, function.Step{Seed: 1}, []*prim.Array{x}, func(c *keras.Call, in []keras.Tensor) ([]keras.Tensor, error) {
		y := f(c, in[0])
		return []keras.Tensor{y, ops.Gradients(y, in[0])[0]}, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return out[0].Floats(), out[1].Floats(), nil
}

func basicApply(t *testing.T, layer keras.Layer, training bool, x []float32, shape ...int) (y, gradient []float32) {
	t.Helper()
	y, gradient, err := basicEvaluate(training, prim.Wrap(x, shape), func(c *keras.Call, x keras.Tensor) keras.Tensor { return c.Apply(layer, x) })
	if err != nil {
		t.Fatal(err)
	}
	return y, gradient
}

func basicNear(got, want []float32) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-5*(1+math.Abs(float64(b))) })
}

func basicNormals(count int, mean float32) []float32 {
	r, values := rand.New(rand.NewPCG(1, 1)), make([]float32, count)
	for i := range values {
		values[i] = mean + float32(r.NormFloat64())
	}
	return values
}

func TestActivationsStayFinite(t *testing.T) {
	x := []float32{-1e30, -1e4, -100, -1e-30, 0, 1e-30, 100, 1e4, 1e30}
	for name := range strings.FieldsSeq(strings.Replace(basicActivations, "exponential", "", 1)) {
		y, gradient := basicApply(t, &layers.Activation{Activation: layers.ActivationName(name)}, false, x, 1, len(x))
		if slices.ContainsFunc(slices.Concat(y, gradient), func(v float32) bool { return v-v != 0 }) {
			t.Errorf("%s gives %v, with the gradient %v", name, y, gradient)
		}
	}
}

// Keras 3.15.1 infers a wrong shape for glu, and its sparsemax on JAX does not add up to 1.
func TestActivationsByDefinition(t *testing.T) {
	for _, test := range []struct {
		name    layers.ActivationName
		x, want []float32
	}{
		{"glu", []float32{2, 3, 0, 100}, []float32{1, 3}},
		{"sparsemax", []float32{0.5, -1, 0.9, 0.2}, []float32{0.3, 0, 0.7, 0}},
		{"sparsemax", []float32{1000, 1000, 999.5, 0}, []float32{0.5, 0.5, 0, 0}},
		{"sparsemax", []float32{0.1, 0.2, 0.3, 0}, []float32{0.2, 0.3, 0.4, 0.1}},
		{"sparsemax", []float32{5, 0, 0, 0}, []float32{1, 0, 0, 0}},
	} {
		if got, _ := basicApply(t, &layers.Activation{Activation: test.name}, false, test.x, 1, 4); !basicNear(got, test.want) {
			t.Errorf("%s of %v is %v, want %v", test.name, test.x, got, test.want)
		}
	}
}

func TestActivationsInFiles(t *testing.T) {
	for text, want := range map[string]string{
		"null": "linear",
		"{module: keras.activations, class_name: function, config: gelu}":                   "gelu",
		"{module: keras.layers, class_name: LeakyReLU, config: {negative_slope: 0.1}}":      "leaky_relu(0.1)",
		"{module: keras.layers, class_name: ReLU, config: {max_value: 6}}":                  "relu6",
		"{module: keras.layers, class_name: PReLU, config: {}}":                             "a PReLU layer that no name stands for",
		"{module: builtins, class_name: function, config: relu, registered_name: function}": "never run",
		"{class_name: __lambda__, config: {value: [x]}}":                                    "never run",
		"rellu": `did you mean "relu"`, "leaky_relu(x)": "unknown activation", "threshold": "needs arguments", "3": "must be a name",
	} {
		layer, err := basicDecode[keras.Layer]("Dense: {units: 1, activation: " + text + "}")
		if err == nil && string(layer.(*layers.Dense).Activation) != want || err != nil && (!strings.Contains(want, " ") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %+v, %v; want %q", text, layer, err, want)
		}
	}
}

func TestNoiseStatistics(t *testing.T) {
	const rows, steps, channels = 200, 10, 50
	for _, test := range []struct {
		layer                 keras.Layer
		mean, variance, zeros float64
	}{
		// The input is normal with a variance of 1, around the mean that the layer must keep.
		{&layers.Dropout{Rate: 0.2}, 2, 5/0.8 - 4, 0.2},
		{&layers.SpatialDropout1D{Rate: 0.2}, 2, 5/0.8 - 4, 0.2},
		{&layers.GaussianNoise{Stddev: 0.5}, 2, 1.25, 0},
		{&layers.GaussianDropout{Rate: 0.2}, 2, 5*1.25 - 4, 0},
		{&layers.AlphaDropout{Rate: 0.3}, 0, 1, 0},
	} {
		x := basicNormals(rows*steps*channels, float32(test.mean))
		if y, _ := basicApply(t, test.layer, false, x, rows, steps, channels); !slices.Equal(x, y) {
			t.Errorf("%T changes its input outside training", test.layer)
		}
		y, _ := basicApply(t, test.layer, true, x, rows, steps, channels)
		var mean, variance, zeros float64
		for _, v := range y {
			offset, share := float64(v)-test.mean, 1/float64(len(y))
			if mean, variance = mean+offset*share, variance+offset*offset*share; v == 0 {
				zeros += share
			}
		}
		if math.Abs(mean) > 0.03 || math.Abs(variance/test.variance-1) > 0.03 || math.Abs(zeros-test.zeros) > 0.012 || slices.Equal(x, y) {
			t.Errorf("%T: the mean is off by %.3f, the variance is %.3f and the share of zeros %.3f", test.layer, mean, variance, zeros)
		}
	}
}

func TestSpatialDropoutDropsWholeChannels(t *testing.T) {
	for format, channelOf := range map[string]func(at int) int{
		"channels_last": func(at int) int { return at/64*4 + at%4 }, "channels_first": func(at int) int { return at / 16 },
	} {
		y, gradient := basicApply(t, &layers.SpatialDropout2D{Rate: 0.5, DataFormat: format}, true, slices.Repeat([]float32{1}, 8*64), 8, 4, 4, 4)
		seen := map[int]float32{}
		for at, v := range y {
			if before, ok := seen[channelOf(at)]; ok && before != v || v != 0 && v != 2 || gradient[at] != v {
				t.Fatalf("%s: element %d is %v, with the gradient %v", format, at, v, gradient[at])
			}
			seen[channelOf(at)] = v
		}
		if slices.Equal(y[:4*64], y[4*64:]) {
			t.Errorf("%s: rows lose the same channels", format)
		}
	}
}

func basicWeights(t *testing.T, layer keras.Layer) (values []float32) {
	t.Helper()
	for _, v := range keras.WeightsOf(layer) {
		a, err := v.Value()
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, (*prim.Array)(a).Floats()...)
	}
	return values
}

func TestFrozenBatchNormalizationChangesNothing(t *testing.T) {
	norm := &layers.BatchNormalization{Trainable: new(false)}
	model, err := keras.NewSequential(keras.Input("x", 2), norm, &layers.Dense{Units: 2})
	if err != nil {
		t.Fatal(err)
	}
	if err := model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{}, Loss: &losses.MeanSquaredError{}}); err != nil {
		t.Fatal(err)
	}
	values := basicNormals(32, 100)
	x, first := (*keras.Array)(prim.Wrap(values, []int{16, 2})), basicWeights(t, norm)
	if y, _ := basicApply(t, norm, true, values, 16, 2); y[0] < 90 {
		t.Errorf("frozen, it gives %v for %v, so it uses the moments of the batch", y[0], values[0])
	}
	for _, trainable := range []bool{false, true} {
		keras.SetTrainable(norm, trainable)
		if _, err := model.Fit(t.Context(), data.FromArrays(x, x).Batch(8), keras.FitOptions{Epochs: 2, Progress: io.Discard}); err != nil {
			t.Fatal(err)
		}
		for i, value := range basicWeights(t, norm) {
			if changed := value != first[i]; changed != trainable {
				t.Errorf("trainable %v: element %d of the weights went from %v to %v", trainable, i, first[i], value)
			}
		}
	}
}

func TestBatchNormalizationLeavesOutMaskedSteps(t *testing.T) {
	for _, test := range []struct{ x, want []float32 }{
		{[]float32{1001, 1003, 0, 0}, []float32{1, 0, 1002, 1}},
		{[]float32{0, 0, 0, 0}, []float32{1, 0, 0, 0}},
	} {
		norm := &layers.BatchNormalization{Momentum: new(0.0)}
		_, _, err := basicEvaluate(true, prim.Wrap(test.x, []int{1, 4, 1}), func(c *keras.Call, x keras.Tensor) keras.Tensor {
			return c.Apply(norm, c.Apply(&layers.Masking{}, x))
		})
		if got := basicWeights(t, norm); err != nil || !basicNear(got, test.want) {
			t.Errorf("%v: the weights are %v, want %v (%v)", test.x, got, test.want, err)
		}
	}
}

func TestSpectralNormalizationFindsTheGreatestSingularValue(t *testing.T) {
	for kernel, want := range map[string][]float32{"[[0, 4], [-2, 0], [0, 3]]": {0, 0.8, -0.4, 0, 0, 0.6}, "0": {0, 0, 0, 0, 0, 0}} {
		layer, err := basicDecode[keras.Layer](fmt.Sprintf(
			"SpectralNormalization: {power_iterations: 20, layer: {Dense: {units: 2, kernel_initializer: {constant: {value: %s}}}}}", kernel))
		if err != nil {
			t.Fatal(err)
		}
		for _, training := range []bool{true, false} {
			if got, _ := basicApply(t, layer, training, []float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3); !basicNear(got, want) {
				t.Errorf("training %v: %s became %v, want %v", training, kernel, got, want)
			}
		}
	}
}

func TestUnitNormalizationOfZeros(t *testing.T) {
	y, gradient := basicApply(t, &layers.UnitNormalization{}, true, []float32{0, 0, 3, 4}, 2, 2)
	if !basicNear(y, []float32{0, 0, 0.6, 0.8}) || gradient[0]-gradient[0] != 0 {
		t.Errorf("got %v, with the gradient %v", y, gradient)
	}
}

func TestEmbeddingNamesABadID(t *testing.T) {
	for _, id := range []float32{999, 5, -3, 1.5, float32(math.NaN())} {
		_, _, err := basicEvaluate(false, prim.Wrap([]float32{4, id}, []int{1, 2}), func(c *keras.Call, x keras.Tensor) keras.Tensor {
			return c.Apply(&layers.Embedding{Name: "words", InputDim: 5, OutputDim: 2}, x)
		})
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint("id is ", id)) || !strings.Contains(err.Error(), "words") {
			t.Errorf("%v: got %v", id, err)
		}
	}
}

func TestPenaltiesAndConstraints(t *testing.T) {
	// The columns of the matrix have the norms 5 and 0.5, and the cosine -0.8.
	w := prim.Wrap([]float32{3, 0, -4, 0.5}, []int{2, 2})
	for text, want := range map[string][]float32{
		"l1": {0.075}, "l2": {0.2525}, "l1_l2": {0}, "L1L2: {l1: 2, l2: 4}": {116}, "orthogonal_regularizer: {factor: 1, mode: columns}": {0.8},
		"non_neg": {3, 0, 0, 0.5}, "max_norm": {1.2, 0, -1.6, 0.5}, "unit_norm": {0.6, 0, -0.8, 1},
		"min_max_norm: {min_value: 1, max_value: 3, rate: 0.5}": {2.4, 0, -3.2, 0.75},
		"unit_norm: {axis: null}":                               {0.597022, 0, -0.796030, 0.099504},
	} {
		got, _, err := basicEvaluate(false, w, func(_ *keras.Call, w keras.Tensor) keras.Tensor {
			if regularizer, err := basicDecode[keras.Regularizer](text); err == nil {
				return regularizer.Penalty(w)
			}
			constraint, err := basicDecode[keras.Constraint](text)
			if err != nil {
				return engine.Errorf("%w", err)
			}
			return constraint.Constrain(w)
		})
		if err != nil || !basicNear(got, want) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestBasicLayersRefuse(t *testing.T) {
	type shapes = [][]int
	one, two := shapes{{5, 4}}, shapes{{5, 4}, {3, 2}}
	for _, test := range []struct {
		text   string
		inputs shapes
		want   string
	}{
		{"Lambda: {function: {class_name: __lambda__}}", one, "never run"},
		{"Activation: {activation: glu}", shapes{{3}}, "even length"},
		{"Rescaling", one, "scale is required"},
		{"Rescaling: {scale: [1, 2]}", one, "values for 2 channels"},
		{"Dropout: {rate: 1.5}", one, "at most 1"},
		{"Dropout: {rate: 0.5, noise_shape: [null, 2, 4]}", one, "does not broadcast"},
		{"SpatialDropout2D: {rate: 0.5}", one, "4 axes"},
		{"PReLU", shapes{{keras.None, 4}}, "shared_axes"},
		{"Softmax: {axis: 3}", one, "has no axis 3"},
		{"BatchNormalization: {renorm_clipping: {rmax: 2}}", one, "needs renorm"},
		{"LayerNormalization: {axis: [2, -1]}", one, "named twice"},
		{"GroupNormalization", one, "must divide the 4 channels"},
		{"SpectralNormalization: {layer: ReLU}", one, "has neither"},
		{"Embedding: {input_dim: 3, output_dim: 2, lora_rank: 2}", one, "lora_rank"},
		{"EinsumDense: {equation: 'ab,bc->ac', output_shape: 2}", one, "does not name the axes"},
		{"EinsumDense: {equation: 'abc,cd->abd', output_shape: 2}", one, "output_shape of 2 axes"},
		{"EinsumDense: {equation: 'abc,cd->abd', output_shape: [6, 2]}", one, "but of 6 in output_shape"},
		{"EinsumDense: {equation: 'abc,cd->abd', output_shape: [5, 2], bias_axes: c}", one, "letters of the result"},
		{"EinsumDense: {equation: 'abc,cz->ab', output_shape: [5]}", one, "axis 'z'"},
		{"Subtract", one, "takes two inputs"},
		{"Add", two, "(None, 3, 2)"},
		{"Concatenate", two, "(None, 3, 2)"},
		{"Dot: {axes: 1}", two, "differ in length"},
		{"Dot: {axes: [0, 1]}", two, "batch axis"},
	} {
		layer, err := basicDecode[keras.Layer](test.text)
		if err == nil {
			var inputs keras.Tensors
			for _, shape := range test.inputs {
				inputs = append(inputs, keras.Input("", shape...))
			}
			err = keras.Apply(layer, inputs).Err()
		}
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.text, err, test.want)
		}
	}
	if err := keras.Input("", 4).Apply(&layers.Dense{Units: 1, Activation: "sofmax"}).Err(); err == nil || !strings.Contains(err.Error(), `"softmax"`) {
		t.Errorf("got %v, want the nearest activation", err)
	}
}

// An axis of length 1 would broadcast to the weights in silence.
func TestBasicLayersRefuseAnotherWidth(t *testing.T) {
	for _, layer := range []keras.Layer{
		&layers.Dense{Units: 2}, &layers.EinsumDense{Equation: "ab,bc->ac", OutputShape: []int{2}}, &layers.PReLU{},
		&layers.BatchNormalization{}, &layers.LayerNormalization{}, &layers.GroupNormalization{Groups: 1}, &layers.RMSNormalization{},
	} {
		if first, second := keras.Input("", 4).Apply(layer), keras.Input("", 1).Apply(layer); first.Err() != nil || second.Err() == nil {
			t.Errorf("%T gave %v, then %v", layer, first, second)
		}
	}
}
