package initializers_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
)

func parse(text string) (engine.Initializer, error) {
	tree, err := codec.ParseYAML("", []byte(text))
	if err != nil {
		return nil, err
	}
	return codec.DecodeAs[engine.Initializer](nil, tree)
}

func tryDraw(text string, modelSeed uint64, shape ...int) ([]float32, error) {
	initializer, err := parse(text)
	if err != nil {
		return nil, err
	}
	// Through Keras's form and back, so that each test also holds for a saved model.
	saved, err := new(codec.Encoder).Object(initializer)
	if err != nil {
		return nil, err
	}
	if initializer, err = parse(string(saved.JSON())); err != nil {
		return nil, err
	}
	d := &engine.Draw{Shape: shape, Values: make([]float32, prim.Shape(shape).Size()), Rand: rand.New(rand.NewPCG(modelSeed, 1))}
	return d.Values, initializer.Initialize(d)
}

func draw(t *testing.T, text string, modelSeed uint64, shape ...int) []float32 {
	t.Helper()
	values, err := tryDraw(text, modelSeed, shape...)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return values
}

func TestDistributions(t *testing.T) {
	// The furthest that a value lies from the mean, in deviations of the result.
	const uniform, truncated, unbounded = 1.7320508, 2.2736945, 0
	dense, conv := []int{100, 400}, []int{3, 5, 20, 140}
	for _, test := range []struct {
		text                  string
		shape                 []int
		mean, variance, reach float64
	}{
		{"uniform", dense, 0, 0.1 * 0.1 / 12, uniform},
		{"RandomUniform: {minval: 0, maxval: 6}", dense, 3, 3, uniform},
		{"normal", dense, 0, 0.05 * 0.05, unbounded},
		{"random_normal: {mean: 2, stddev: 3}", dense, 2, 9, unbounded},
		{"truncated_normal", dense, 0, 0.05 * 0.05 * 0.77374, truncated},
		{"glorot_uniform", dense, 0, 2. / 500, uniform},
		{"glorot_uniform", conv, 0, 2. / (300 + 2100), uniform},
		{"glorot_uniform", []int{40000}, 0, 1. / 40000, uniform},
		{"glorot_normal", dense, 0, 2. / 500, truncated},
		{"he_uniform", conv, 0, 2. / 300, uniform},
		{"he_normal", dense, 0, 2. / 100, truncated},
		{"lecun_uniform", dense, 0, 1. / 100, uniform},
		{"lecun_normal", conv, 0, 1. / 300, truncated},
		{"variance_scaling", dense, 0, 1. / 100, truncated},
		{"VarianceScaling: {scale: 3, mode: fan_out, distribution: untruncated_normal}", conv, 0, 3. / 2100, unbounded},
		{"GlorotUniform: {input_axes: [0], output_axes: [1, -1]}", conv, 0, 2. / (3 + 700), uniform},
	} {
		values := draw(t, test.text, 1, test.shape...)
		var mean, variance, reach float64
		for _, value := range values {
			z := (float64(value) - test.mean) / math.Sqrt(test.variance)
			mean, variance, reach = mean+z/float64(len(values)), variance+z*z/float64(len(values)), max(reach, math.Abs(z))
		}
		reaches := reach > 3.5
		if test.reach != unbounded {
			reaches = reach > 0.99*test.reach && reach < 1.0001*test.reach
		}
		if math.Abs(mean) > 0.02 || math.Abs(variance-1) > 0.03 || !reaches {
			t.Errorf("%s on %v: standardized, the mean is %.3f, the variance %.3f and the reach %.3f", test.text, test.shape, mean, variance, reach)
		}
	}
}

func TestSeedOutranksTheModels(t *testing.T) {
	seeded := 0
	for _, class := range codec.Classes[engine.Initializer]() {
		if _, random := codec.FieldOf[*int64](class.New(), "Seed"); !random {
			continue
		}
		seeded++
		same := func(a string, seedA uint64, b string, seedB uint64) bool {
			return slices.Equal(draw(t, class.Name+a, seedA, 4, 4), draw(t, class.Name+b, seedB, 4, 4))
		}
		if !same("", 1, "", 1) || same("", 1, "", 2) || !same(": {seed: 0}", 1, ": {seed: 0}", 2) || same(": {seed: 0}", 1, ": {seed: 1}", 1) {
			t.Errorf("%s must follow its own seed, and the model's only without one", class.Name)
		}
	}
	if seeded != 11 {
		t.Errorf("%d initializers have a seed, want 11", seeded)
	}
}

func TestOrthogonal(t *testing.T) {
	for _, shape := range [][]int{{30, 30}, {5, 20}, {20, 5}, {2, 3, 4}, {1, 1}} {
		values, columns := draw(t, "orthogonal: {gain: 2}", 1, shape...), shape[len(shape)-1]
		rows := len(values) / columns
		at := func(vector, i int) float32 {
			if rows < columns {
				return values[vector*columns+i]
			}
			return values[i*columns+vector]
		}
		for a := range min(rows, columns) {
			for b := range a + 1 {
				var dot, want float32
				for i := range max(rows, columns) {
					dot += at(a, i) * at(b, i)
				}
				if a == b {
					want = 4
				}
				if math.Abs(float64(dot-want)) > 1e-5 {
					t.Fatalf("%v: vectors %d and %d have the product %v, want %v", shape, a, b, dot, want)
				}
			}
		}
	}
}

func TestFixedValues(t *testing.T) {
	for _, test := range []struct {
		text  string
		shape []int
		want  []float32
	}{
		{"zeros", []int{2}, []float32{0, 0}},
		{"one", []int{2}, []float32{1, 1}},
		{"constant: {value: -1.5}", []int{2}, []float32{-1.5, -1.5}},
		{"constant: {value: [1, 2, 3]}", []int{2, 3}, []float32{1, 2, 3, 1, 2, 3}},
		{"constant: {value: {class_name: __numpy__, config: {value: [[1], [2]], dtype: float64}}}", []int{2, 3}, []float32{1, 1, 1, 2, 2, 2}},
		{"identity: {gain: 3}", []int{2, 3}, []float32{3, 0, 0, 0, 3, 0}},
		{"stft: {window: null, side: imag}", []int{3, 1, 3}, []float32{0, 0, 0, 0, -1, 0, 0, 0, 0}},
		{"stft: {periodic: true, scaling: spectrum}", []int{4, 1, 2}, []float32{0, 0, 0.25, -0.25, 0.5, 0.5, 0.25, -0.25}},
		{"stft", []int{4, 1, 2}, []float32{0, 0, 0.70710678, -0.70710678, 0.70710678, 0.70710678, 0, 0}},
	} {
		got := draw(t, test.text, 1, test.shape...)
		if !slices.EqualFunc(got, test.want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 }) {
			t.Errorf("%s: got %v, want %v", test.text, got, test.want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"he_normel":                        `did you mean "he_normal"`,
		"identity":                         "needs a matrix",
		"orthogonal":                       "at least two axes",
		"stft":                             "needs a weight of shape",
		"uniform: {minval: 1}":             "is above maxval",
		"normal: {stddev: -1}":             "at least 0",
		"variance_scaling: {mode: fan}":    "fan_in",
		"he_normal: {input_axes: [0]}":     "given together",
		"constant: {value: [1, 2]}":        "does not fit",
		"constant: {value: [[1, 2], [1]]}": "one length",
		"constant: {value: [a, b, c]}":     "needs a number",
		"he_normal: {input_axes: [0], output_axes: [1]}": "has no axis 1",
	} {
		if _, err := tryDraw(text, 1, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
	array, _ := engine.NewArray([]float32{1})
	if err := (&initializers.Constant{Value: 2, Array: array}).Initialize(&engine.Draw{}); err == nil {
		t.Error("Value and Array together were accepted")
	}
}
