package optimizers_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/optimize"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/optimizers"
	_ "github.com/argali-ml/argali/optimizers/schedules"
)

var (
	internals = enginedoor.Open()
	device    = function.NewCPU(1)
)

// The files in testdata come from tools/fixtures/optimizers.py.
type (
	array struct {
		Name, DType string
		Shape       []int
		Values      []float32
	}
	problem struct {
		Weights   []array
		Gradients [][][]float32
	}
	recording struct {
		Config         json.RawMessage
		Iterations     int64
		State          []array
		Weights, Final [][]float32
	}
)

func read[T any](name string) (content T) {
	kit.Must(0, json.Unmarshal(kit.Must(os.ReadFile("testdata/"+name)), &content))
	return content
}

// trainer applies gradients, which are its function's inputs, to weights.
type trainer struct {
	*function.Function
	state   *optimize.State
	weights []*engine.Variable
}

func newTrainer(o engine.Optimizer, start []array) trainer {
	var inputs []function.Input
	t := trainer{state: kit.Must(optimize.New(o))}
	t.weights = kit.Must(internals.Declare(nil, func(b *engine.Build) error {
		for _, w := range start {
			v := b.AddWeight(engine.Weight{Name: w.Name, Shape: w.Shape})
			copy(kit.Must(internals.Storage(v)).Floats(), w.Values)
			inputs = append(inputs, function.Input{Name: w.Name, Type: prim.Type{Shape: w.Shape}})
		}
		return nil
	}))
	t.Function = kit.Must(function.Trace(inputs, true, func(c *engine.Call, gradients []engine.Tensor) ([]engine.Tensor, error) {
		return nil, t.state.Apply(c, t.weights, gradients)
	}))
	return t
}

func (t trainer) step(gradients [][]float32) {
	var arrays []*prim.Array
	for i, g := range gradients {
		arrays = append(arrays, prim.Wrap(g, t.weights[i].Shape()))
	}
	kit.Must(t.Run(device, function.Step{}, arrays))
}

// compare allows a few roundings at the scale of the array, and one at that of a step, 0.1, since
// sums cancel. For a weight, whose start is given, it also allows a little of the distance that it moved.
func compare(t *testing.T, v *engine.Variable, want, start []float32) {
	t.Helper()
	got := kit.Must(internals.Storage(v))
	for i, w := range want {
		allowed := 1e-8 + 1e-6*float64(max(slices.Max(want), -slices.Min(want)))
		if start != nil {
			allowed += 2e-5 * math.Abs(float64(w-start[i]))
		}
		if !(math.Abs(got.Float64(i)-float64(w)) <= allowed) {
			t.Errorf("%s[%d] = %.8g, want %v", v.Path(), i, got.Float64(i), w)
		}
	}
}

func TestStepsMatchKeras(t *testing.T) {
	p := read[problem]("problem.json")
	for name, want := range read[map[string]recording]("keras.json") {
		t.Run(name, func(t *testing.T) {
			o, err := codec.DecodeAs[engine.Optimizer](nil, kit.Must(codec.ParseJSON(name, want.Config)))
			if err != nil {
				t.Fatal(err)
			}
			if name == "AdamW-exclude" {
				o.(*optimizers.AdamW).ExcludeFromWeightDecay = []string{"^bias$", "emb"}
			}
			run := newTrainer(o, p.Weights)
			for _, gradients := range p.Gradients {
				run.step(gradients)
			}
			for i, v := range run.weights {
				compare(t, v, want.Weights[i], p.Weights[i].Values)
			}
			if got := kit.Must(run.state.Iterations()); got != want.Iterations {
				t.Errorf("%d iterations, want %d", got, want.Iterations)
			}
			state := kit.Must(run.state.Variables(run.weights))
			if len(state) != len(want.State) {
				t.Fatalf("%d variables, want %d", len(state), len(want.State))
			}
			for i, v := range state {
				if w := want.State[i]; v.DType().String() != w.DType || !slices.Equal(v.Shape(), w.Shape) {
					t.Fatalf("%s is %v%v, want %s%v", v.Path(), v.DType(), v.Shape(), w.DType, w.Shape)
				}
				compare(t, v, want.State[i].Values, nil)
			}
			kit.Must(0, run.state.Finalize(run.weights))
			if want.Final == nil {
				want.Final = want.Weights
			}
			for i, v := range run.weights {
				compare(t, v, want.Final[i], p.Weights[i].Values)
			}
		})
	}
}

// The cases that are named after a class alone have Keras's defaults.
func TestZeroValuesAreKerasDefaults(t *testing.T) {
	recordings := read[map[string]recording]("keras.json")
	for _, class := range codec.Classes[engine.Optimizer]() {
		if class.Module == "" {
			continue
		}
		want := kit.Must(codec.ParseJSON(class.Name, recordings[class.Name].Config))
		config := want.At("config")
		config.Set("name", codec.Value{})
		config.Delete("loss_scale_factor")
		if class.Name == "Muon" { // Keras takes None, and saves it as []
			config.Set("exclude_layers", codec.Value{})
		}
		want.Set("config", config)
		o := kit.Must(codec.DecodeAs[engine.Optimizer](nil, codec.Str(strings.ToLower(class.Name))))
		if got := kit.Must(kit.Must(optimize.New(o)).Config()); !got.Equal(want) {
			t.Errorf("got  %s\nwant %s", got.JSON(), want.JSON())
		}
	}
}

func TestConfigKeepsWhatKerasSaved(t *testing.T) {
	for name, recorded := range read[map[string]recording]("keras.json") {
		saved := kit.Must(codec.ParseJSON(name, recorded.Config))
		got := kit.Must(kit.Must(optimize.New(kit.Must(codec.DecodeAs[engine.Optimizer](nil, saved)))).Config()).At("config")
		for _, f := range saved.At("config").Fields {
			off := func(v codec.Value) bool { return v.Kind == codec.Null || v.Equal(codec.Int(0)) }
			if ours := got.At(f.Key); !ours.Equal(f.Value) && (!off(ours) || !off(f.Value) || f.Key == "rms_rate") {
				t.Errorf("%s: %s is %s, want %s", name, f.Key, ours.JSON(), f.Value.JSON())
			}
		}
	}
}

// Each further weight must cost one kernel, which updates it and its slots in place.
func TestUpdateIsOnePassInPlace(t *testing.T) {
	kernels := func(o engine.Optimizer, weights int) []string {
		var start []array
		var shapes []prim.Shape
		for i := range weights {
			start, shapes = append(start, array{Name: fmt.Sprint(i), Shape: []int{8, 4}}), append(shapes, prim.Shape{8, 4})
		}
		g, states, err := newTrainer(o, start).Bind(shapes)
		kit.Must(0, err)
		return kit.Must(plan.Compile(g, states, parallel.NewPool(1))).Kernels()
	}
	for _, text := range []string{
		"adam", "adamw", "sgd", "rmsprop", "adadelta", "adagrad", "adamax", "nadam", "ftrl", "lion", "schedulefreeadamw",
		"SGD: {momentum: 0.9, nesterov: true}",
		"RMSprop: {momentum: 0.9, centered: true}",
		"Adam: {amsgrad: true, clipvalue: 1, use_ema: true, ema_overwrite_frequency: 5, gradient_accumulation_steps: 2}",
		"Adam: {learning_rate: {CosineDecay: {initial_learning_rate: 0.1, decay_steps: 9}}}",
	} {
		o := kit.Must(codec.DecodeAs[engine.Optimizer](nil, kit.Must(codec.ParseYAML("", []byte(text)))))
		one, four := kernels(o, 1), kernels(o, 4)
		// The last kernel may copy the step counter.
		if len(four) != len(one)+3 || slices.Contains(four[:len(four)-1], prim.Copy.Name()) {
			t.Errorf("%s: one weight takes %v, and four take %v", text, one, four)
		}
	}
}

// Keras divides by the rate here, and gives NaN.
func TestFtrlWaitsAtRateZero(t *testing.T) {
	p := read[problem]("problem.json")
	waiting, direct := newTrainer(&optimizers.Ftrl{Beta: 0.1}, p.Weights), newTrainer(&optimizers.Ftrl{Beta: 0.1}, p.Weights)
	kit.Must(0, waiting.state.SetLearningRate(0))
	waiting.step(p.Gradients[0])
	kit.Must(0, waiting.state.SetLearningRate(0.001))
	waiting.step(p.Gradients[1])
	direct.step(p.Gradients[1])
	for i, v := range waiting.weights {
		compare(t, v, kit.Must(internals.Storage(direct.weights[i])).Floats(), nil)
	}
}
