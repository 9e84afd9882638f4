package applications

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// networks and the formulas below mirror tools/fixtures/applications.py.
var networks = map[string]Options{
	"MobileNetV2":      {},
	"MobileNetV2-wide": {Alpha: 1.4, IncludeTop: new(false)},
	"MobileNetV2-slim": {Alpha: 0.35, InputShape: []int{33, 40, 3}, Classes: 7, ClassifierActivation: "linear"},
	"MobileNetV2-max":  {Alpha: 0.75, IncludeTop: new(false), Pooling: "max"},
	"ResNet50":         {},
	"ResNet50-avg":     {IncludeTop: new(false), Pooling: "avg"},
	"ResNet50-max":     {IncludeTop: new(false), Pooling: "max", InputShape: []int{32, 64, 1}},
}

type recorded struct {
	Name, Digest string
	Parameters   int
	Image        []int
	Predictions  []float64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func records(t *testing.T) (all map[string]recorded) {
	t.Helper()
	if err := json.Unmarshal(must(os.ReadFile("testdata/keras.json")), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func family(name string) (build func(Options) (*keras.Model, error), preprocess func(keras.Tensor) keras.Tensor) {
	if strings.HasPrefix(name, "ResNet50") {
		return ResNet50, PreprocessResNet50
	}
	return MobileNetV2, PreprocessMobileNetV2
}

// noise returns offset + scale * values between -1 and 1.
func noise(shape prim.Shape, stream int, scale, offset float32) *keras.Array {
	values := make([]float32, shape.Size())
	for i := range values {
		index := uint32(i + 7919*stream)
		values[i] = (float32(index*index*2654435761>>8)/(1<<23)-1)*scale + offset
	}
	return must(keras.NewArray(values, shape...))
}

func setWeights(t *testing.T, model *keras.Model) {
	t.Helper()
	for i, v := range keras.WeightsOf(model) {
		shape, scale, offset := prim.Shape(v.Shape()), 0.1, float32(0)
		switch name := v.Name(); {
		case name == "kernel" && strings.Contains(v.Path(), "depthwise"):
			scale = math.Sqrt(4 / float64(shape[:2].Size()))
		case name == "kernel":
			scale = math.Sqrt(4 / float64(shape[:len(shape)-1].Size()))
		case name == "gamma" || name == "moving_variance":
			offset = 1
		}
		if err := v.SetValue(noise(shape, 1+i, float32(scale), offset)); err != nil {
			t.Fatal(err)
		}
	}
}

func checkPredictions(t *testing.T, model *keras.Model, preprocess func(keras.Tensor) keras.Tensor, want recorded) {
	t.Helper()
	image := (*prim.Array)(noise(append(prim.Shape{1}, want.Image...), 0, 127.5, 127.5))
	out := must(function.Once(false, function.Step{}, []*prim.Array{image}, func(c *engine.Call, in []keras.Tensor) ([]keras.Tensor, error) {
		return []keras.Tensor{c.Apply(model, preprocess(in[0]))}, nil
	}))
	got := prim.Values[float32](out[0])[:len(want.Predictions)]
	var difference, norm float64
	for i, y := range want.Predictions {
		difference, norm = math.Hypot(difference, float64(got[i])-y), math.Hypot(norm, y)
	}
	if !(difference < 1e-4*norm) {
		t.Errorf("predicts %v, Keras %v", got, want.Predictions)
	}
}

func TestNetworksMatchKeras(t *testing.T) {
	all := records(t)
	for name, options := range networks {
		t.Run(name, func(t *testing.T) {
			build, preprocess := family(name)
			model, want := must(build(options)), all[name]
			parameters := 0
			for _, v := range keras.WeightsOf(model) {
				parameters += prim.Shape(v.Shape()).Size()
			}
			if model.Name != want.Name || parameters != want.Parameters {
				t.Errorf("%s has %d parameters; in Keras %s has %d", model.Name, parameters, want.Name, want.Parameters)
			}
			var listing []byte
			for _, layer := range model.Layers() {
				shape := model.OutputOf(keras.NameOf(layer)).Shape()
				for axis, n := range shape {
					shape[axis] = max(n, keras.None)
				}
				listing = fmt.Appendln(listing, keras.NameOf(layer), shape)
			}
			if digest := fmt.Sprintf("%.8x", sha256.Sum256(listing)); digest != want.Digest {
				t.Errorf("the names, the order or the shapes of the layers differ from Keras's:\n%s", listing)
			}
			if want.Image != nil {
				setWeights(t, model)
				checkPredictions(t, model, preprocess, want)
			}
		})
	}
}

func TestWeightsComeFromAFile(t *testing.T) {
	const name = "MobileNetV2-slim"
	options := networks[name]
	source := must(MobileNetV2(options))
	setWeights(t, source)
	options.Weights = filepath.Join(t.TempDir(), "slim.weights.h5")
	if err := source.SaveWeights(options.Weights); err != nil {
		t.Fatal(err)
	}
	checkPredictions(t, must(MobileNetV2(options)), PreprocessMobileNetV2, records(t)[name])

	options.Alpha = 0.5
	if _, err := MobileNetV2(options); err == nil {
		t.Error("the weights of a narrower network were accepted")
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		"at least 32":           {InputShape: []int{28, 28, 1}},
		"number of channels":    {InputShape: []int{64, 64}},
		"set include_top":       {Pooling: "avg"},
		"pooling must be":       {Pooling: "mean", IncludeTop: new(false)},
		"describe the top":      {Classes: 10, IncludeTop: new(false)},
		"classes must be":       {Classes: -1},
		"nothing is downloaded": {Weights: "imagenet"},
		"absent.weights.h5":     {Weights: "absent.weights.h5"},
		"alpha":                 {Alpha: -1},
		"sofmax":                {ClassifierActivation: "sofmax"},
	} {
		for _, build := range []func(Options) (*keras.Model, error){MobileNetV2, ResNet50} {
			if _, err := build(options); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	}
	if err := PreprocessResNet50(keras.Input("grey", 32, 32, 1)).Err(); err == nil {
		t.Error("one channel was taken for three")
	}
}
