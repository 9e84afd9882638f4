package keras_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// inline is a user's layer whose Call is a function.
type inline struct {
	keras.Base
	call func(c *keras.Call, x keras.Tensor) keras.Tensor
}

func (l *inline) Call(c *keras.Call, x keras.Tensor) keras.Tensor { return l.call(c, x) }

func plain(f func(x keras.Tensor) keras.Tensor) keras.Layer {
	return &inline{call: func(_ *keras.Call, x keras.Tensor) keras.Tensor { return f(x) }}
}

func predictAll(t *testing.T, m *keras.Model, x *keras.Array) []float32 {
	t.Helper()
	outputs, err := m.Predict(t.Context(), data.FromArrays(x, nil).Batch(4), keras.PredictOptions{})
	kit.Check(t, err)
	return kit.Floats(outputs[0])
}

func TestAWiringMistakeComesOutOfNewModel(t *testing.T) {
	x, ids := keras.Input("x", 4), keras.Input("ids", 5)
	masked := ids.Apply(&layers.Embedding{InputDim: 9, OutputDim: 2, MaskZero: true})
	built := &layers.Dense{Units: 2}
	x.Apply(built)
	copied := *built
	edited := &layers.Dense{Units: 2}
	x.Apply(edited)
	edited.Units = 3
	for want, y := range map[string]keras.Tensor{
		`Conv2D "eyes"`:                        x.Apply(&layers.Conv2D{Name: "eyes", Filters: 2, KernelSize: []int{3}}),
		"Dense: units":                         x.Apply(&layers.Dense{}),
		"built for a last axis of length 4":    ids.Apply(built),
		"takes one input, but got 2":           keras.Apply(&layers.Dense{Units: 1}, x, x),
		`takes no argument "state"`:            x.Apply(&layers.Dense{Units: 1}, keras.Named("state", x)),
		"a nil layer":                          x.Apply((*layers.Dense)(nil)),
		"copy of a built layer":                x.Apply(&copied),
		"Units was edited":                     x.Apply(edited),
		"do not broadcast":                     ops.Add(x, ids),
		"needs to know":                        keras.Input("any", keras.None).Apply(&layers.PReLU{}),
		"positive or None":                     keras.Input("empty", 0),
		"index out of range":                   x.Apply(plain(func(x keras.Tensor) keras.Tensor { return ops.Zeros(x.Shape()[5]) })),
		"cannot multiply":                      x.Apply(plain(func(x keras.Tensor) keras.Tensor { return ops.Zeros(ops.Matmul(x, ops.Ones(3, 3)).Shape()[1]) })),
		"use c.Apply":                          x.Apply(plain(func(x keras.Tensor) keras.Tensor { return x.Apply(built) })),
		"did not declare":                      x.Apply(&inline{call: func(c *keras.Call, x keras.Tensor) keras.Tensor { return c.Apply(built, x) }}),
		"mask of shape (None, 5) does not fit": masked.Apply(plain(func(x keras.Tensor) keras.Tensor { return ops.Mean(x, 1) })),
	} {
		_, err := keras.NewModel(keras.Tensors{x, ids}, keras.Tensors{y.Apply(&layers.Dense{Units: 1})})
		kit.WantError(t, err, want, "model_test.go:")
	}
	_, err := keras.NewModel(keras.Tensors{x}, keras.Tensors{masked})
	kit.WantError(t, err, `depend on the input "ids"`)
	_, err = keras.NewSequential(x, &layers.Dense{Name: "a", Units: 1}, &layers.Dense{Name: "a", Units: 1})
	kit.WantError(t, err, `two layers are named "a"`)
}

func TestAUsersLayerKeepsTheMask(t *testing.T) {
	inner := kit.Must(keras.NewSequential(keras.Input("ids", keras.None),
		&layers.Embedding{InputDim: 9, OutputDim: 2, MaskZero: true}, plain(ops.Tanh)))
	m := kit.Must(keras.NewSequential(keras.Input("ids", keras.None), inner, &layers.GlobalAveragePooling1D{}))
	padded := predictAll(t, m, kit.Must(keras.NewArray([]int32{3, 5, 0, 0}, 1, 4)))
	kit.WantClose(t, "the padded sequence's output", padded, predictAll(t, m, kit.Must(keras.NewArray([]int32{3, 5}, 1, 2))), 1e-7)
}

func TestModelsCutFromAModelShareItsLayers(t *testing.T) {
	m := kit.Must(keras.NewSequential(keras.Input("x", 3), &layers.Dense{Units: 4, Activation: "tanh"}, &layers.Dense{Units: 2}))
	middle := keras.Tensors{m.OutputOf("dense")}
	front, back := kit.Must(keras.NewModel(m.Inputs(), middle)), kit.Must(keras.NewModel(middle, m.Outputs()))
	x := kit.Normal(1, 5, 3)
	features := kit.Must(keras.NewArray(predictAll(t, front, x), 5, 4))
	kit.WantClose(t, "the two halves", predictAll(t, back, features), predictAll(t, m, x), 1e-6)
	if names := back.OutputNames(); !slices.Equal(names, []string{"dense_1"}) {
		t.Errorf("the second half's output is %q", names)
	}
	kit.WantError(t, m.OutputOf("dense1").Err(), `did you mean "dense_1"`)
}

func TestWeightsDependOnTheSeedAndThePathAlone(t *testing.T) {
	draw := func(seed int64, before ...keras.Layer) []float32 {
		head := &layers.Dense{Name: "head", Units: 3}
		m := kit.Must(keras.NewSequential(keras.Input("x", 3), append(before, head)...))
		m.SetSeed(seed)
		return kit.Weights(keras.WeightsOf(head))
	}
	if want := draw(1); !slices.Equal(draw(1, &layers.Dense{Units: 3}), want) || slices.Equal(draw(2), want) {
		t.Error("a layer's weights must change with the seed, and not with the other layers")
	}
}

func TestSummary(t *testing.T) {
	a, b := keras.Input("a", 64), keras.Input("b", 64)
	tower := &layers.Dense{Units: 32, Trainable: new(false)}
	same := keras.Apply(&layers.Concatenate{}, a.Apply(tower), b.Apply(tower)).Apply(&layers.Dense{Name: "same", Units: 1})
	var text strings.Builder
	kit.Check(t, kit.Must(keras.NewModel(keras.Tensors{a, b}, keras.Tensors{same})).Summary(&text))
	want := `Model: "functional"

Layer (type)                Output shape   Params   Connected to
a (InputLayer)              (None, 64)     0        -
b (InputLayer)              (None, 64)     0        -
dense (Dense)               (None, 32)     2,080    a, b
concatenate (Concatenate)   (None, 64)     0        dense, dense
same (Dense)                (None, 1)      65       concatenate

Total params: 2,145
Trainable params: 65
Non-trainable params: 2,080
`
	if text.String() != want {
		t.Errorf("got\n%s", &text)
	}
}

func TestMetadataTravelsWithTheModel(t *testing.T) {
	m, path := gain(1), filepath.Join(t.TempDir(), "model.keras")
	m.Metadata = map[string]string{"trained on": "März \"2026\"\n", "1": "", "class_name": "null"}
	kit.Check(t, m.Save(path))
	kit.Check(t, kit.Must(keras.Load(path, keras.LoadOptions{})).Save(path))
	if got := kit.Must(keras.Load(path, keras.LoadOptions{})).Metadata; !maps.Equal(got, m.Metadata) {
		t.Errorf("got %q", got)
	}
}
