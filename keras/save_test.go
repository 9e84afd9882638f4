package keras_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

func savedBytes(tb testing.TB, m *keras.Model) []byte {
	tb.Helper()
	var file bytes.Buffer
	n, err := m.WriteTo(&file)
	if kit.Check(tb, err); n != int64(file.Len()) {
		tb.Fatalf("WriteTo counted %d of %d bytes", n, file.Len())
	}
	return file.Bytes()
}

func reloaded(t *testing.T, m *keras.Model) *keras.Model {
	t.Helper()
	loaded, err := loadBytes(savedBytes(t, m), keras.LoadOptions{})
	kit.Check(t, err)
	return loaded
}

func wantSameWeights(t *testing.T, got, want *keras.Model) {
	t.Helper()
	if !slices.Equal(kit.Weights(keras.WeightsOf(got)), kit.Weights(keras.WeightsOf(want))) {
		t.Error("the weights differ")
	}
}

// withAdam compiles m, and returns batches for it.
func withAdam(t *testing.T, m *keras.Model) data.Dataset[data.Batch] {
	t.Helper()
	m.SetSeed(1)
	kit.Check(t, m.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{}, Loss: &losses.MeanSquaredError{}}))
	rows := func(seed uint64, port keras.Tensor) *keras.Array {
		return kit.Normal(seed, append([]int{6}, port.Shape()[1:]...)...)
	}
	return data.FromArrays(rows(1, m.Inputs()[0]), rows(2, m.Outputs()[0])).Batch(4)
}

func trainAnEpoch(t *testing.T, batches data.Dataset[data.Batch], models ...*keras.Model) {
	t.Helper()
	for _, m := range models {
		kit.Must(m.Fit(t.Context(), batches, keras.FitOptions{Progress: new(bytes.Buffer)}))
	}
}

func modelOf(x, y keras.Tensor) *keras.Model {
	return kit.Must(keras.NewModel(keras.Tensors{x}, keras.Tensors{y}))
}

func twoDense(units int) *keras.Model {
	return kit.Must(keras.NewSequential(keras.Input("x", 3), &layers.Dense{Units: 3}, &layers.Dense{Units: units}))
}

var wirings = map[string]func() *keras.Model{
	"sequential": func() *keras.Model { return twoDense(2) },
	"shared across models": func() *keras.Model {
		x, a, shared := keras.Input("x", 3), keras.Input("a", 3), &layers.Dense{Units: 3}
		inner := modelOf(a, a.Apply(shared).Apply(twoDense(3)))
		return modelOf(x, x.Apply(shared).Apply(inner).Apply(kit.Must(keras.NewSequential(a, shared))).Apply(inner))
	},
	"masked branches": func() *keras.Model {
		x, pool := keras.Input("x", 2, 3), &layers.GlobalAveragePooling1D{}
		masked := x.Apply(&layers.Dense{Units: 3}).Apply(&layers.Masking{}).Apply(&layers.GRU{Units: 3})
		return modelOf(x, keras.Apply(&layers.Add{}, x.Apply(&layers.Dense{Units: 3}).Apply(&layers.Dense{Units: 3}).Apply(pool), masked))
	},
	"ops and named arguments": func() *keras.Model {
		x := keras.Input("x", 2, 3)
		y := keras.Apply(&layers.GRU{Units: 3, ReturnSequences: true}, ops.Flip(x, 1), keras.Named("initial_state", ops.Index(x, 1, -1)))
		y = keras.Apply(&layers.MultiHeadAttention{NumHeads: 1, KeyDim: 2}, y, x, keras.Flag("use_causal_mask", true))
		return modelOf(x, ops.Subtract(1, ops.Concatenate(-1, y, ops.Multiply(y, ops.Vector(1.0, 2, 3)))))
	},
	"frozen in part": func() *keras.Model {
		base := twoDense(3)
		m := kit.Must(keras.NewSequential(keras.Input("x", 2, 3), &layers.TimeDistributed{Layer: base}, &layers.Dense{Units: 1}))
		keras.SetTrainable(base.Layers()[0], false)
		return m
	},
}

func TestSavedModelsTrainOnAlike(t *testing.T) {
	for name, build := range wirings {
		t.Run(name, func(t *testing.T) {
			m := build()
			batches := withAdam(t, m)
			for range 2 { // before the first step, and after it
				loaded := reloaded(t, m)
				trainAnEpoch(t, batches, m, loaded)
				wantSameWeights(t, loaded, m)
			}
		})
	}
}

func TestFromConfigInvertsConfig(t *testing.T) {
	for name, build := range wirings {
		config := kit.Must(build().Config())
		again, err := keras.FromConfig(config)
		if kit.Check(t, err); !reflect.DeepEqual(kit.Must(again.Config()), config) {
			t.Errorf("%s: the config changed from\n%v\nto\n%v", name, config, kit.Must(again.Config()))
		}
	}
	if config := kit.Must(keras.ConfigOf(&layers.Dense{Units: 3})); config["units"] != 3 || config["use_bias"] != true {
		t.Errorf("got %v", config)
	}
}

func TestALayerInsideAndOutsideAModelStaysOne(t *testing.T) {
	x, a, shared := keras.Input("x", 10), keras.Input("a", 10), &layers.Dense{Units: 10}
	m := modelOf(x, x.Apply(modelOf(a, a.Apply(shared))).Apply(shared))
	batches := withAdam(t, m)
	trainAnEpoch(t, batches, m)
	loaded := reloaded(t, m)
	if n := len(kit.Weights(keras.WeightsOf(loaded))); n != 110 {
		t.Errorf("got %d parameters", n)
	}
	trainAnEpoch(t, batches, m, loaded)
	wantSameWeights(t, loaded, m)
}

func TestTrainingResumesWithTheSameRandomNumbers(t *testing.T) {
	m, batches := smallCNN(3), brightRows(24).Shuffle(24).Batch(8)
	trainAnEpoch(t, batches, m)
	kit.Check(t, m.SetLearningRate(0.005))
	loaded := reloaded(t, m)
	trainAnEpoch(t, batches, m, loaded)
	wantSameWeights(t, loaded, m)
}

func TestAFailedSaveKeepsTheOldFile(t *testing.T) {
	folder := t.TempDir()
	path, m := filepath.Join(folder, "model.keras"), twoDense(2)
	kit.Check(t, m.Save(path))
	before := kit.Must(os.ReadFile(path))

	unregistered := kit.Must(keras.NewSequential(keras.Input("x", 3), plain(ops.Tanh)))
	kit.WantError(t, unregistered.Save(path), path, "not registered")
	kit.WantError(t, m.SaveWeights(path), path, "a whole model")
	kit.WantError(t, m.Save(filepath.Join(folder, "model.h5")), "SaveWeights")
	kit.WantError(t, m.Save(filepath.Join(folder, "model.ONNX")), "export.ONNX")
	m.Layers()[0].(*layers.Dense).Units = 5
	kit.WantError(t, m.Save(path), path, "Units was edited")
	kit.WantError(t, m.SaveWeights(filepath.Join(folder, "model.weights.h5")), "Units was edited")
	kit.WantError(t, new(keras.Model).Save(path), "not made by")
	if !bytes.Equal(kit.Must(os.ReadFile(path)), before) || len(kit.Must(os.ReadDir(folder))) != 1 {
		t.Error("the folder changed")
	}
}

// fullDisk takes so many bytes.
type fullDisk int

var errFullDisk = errors.New("no space left")

func (d *fullDisk) Write(p []byte) (int, error) {
	if *d -= fullDisk(len(p)); *d < 0 {
		return 0, errFullDisk
	}
	return len(p), nil
}

func TestAFullDiskIsReported(t *testing.T) {
	m := smallCNN(1)
	for room := len(savedBytes(t, m)) - 1; room > 0; room /= 2 {
		if _, err := m.WriteTo(new(fullDisk(room))); !errors.Is(err, errFullDisk) {
			t.Errorf("with room for %d bytes: got %v", room, err)
		}
	}
}

func TestLoadWeights(t *testing.T) {
	m := twoDense(2)
	batches := withAdam(t, m)
	for name, save := range map[string]func(string) error{"m.weights.h5": m.SaveWeights, "m.keras": m.Save} {
		path := filepath.Join(t.TempDir(), name)
		trainAnEpoch(t, batches, m)
		kit.Check(t, save(path))

		bare, compiled := twoDense(2), twoDense(2)
		withAdam(t, compiled)
		trainAnEpoch(t, batches, compiled)
		kit.Check(t, errors.Join(bare.LoadWeights(path), compiled.LoadWeights(path)))
		wantSameWeights(t, bare, m)
		trainAnEpoch(t, batches, m, compiled)
		wantSameWeights(t, compiled, m)

		wider := twoDense(4)
		before := kit.Weights(keras.WeightsOf(wider))
		kit.WantError(t, wider.LoadWeights(path), path, "dense_1/kernel is float32(3, 4)", "float32(3, 2)", "dense_1/bias")
		if !slices.Equal(kit.Weights(keras.WeightsOf(wider)), before) {
			t.Error("a failed load changed weights")
		}
		kit.WantError(t, kit.Must(keras.NewSequential(keras.Input("x", 3), &layers.Dense{Units: 3})).LoadWeights(path),
			"layers/dense_1/vars/0", "belongs to no variable")
		kit.WantError(t, kit.Must(keras.NewSequential(keras.Input("x", 3), twoDense(2))).LoadWeights(path), "dense/kernel is missing")
	}
}

// secretive has an argument that it does not export, and a field that Build sets.
type secretive struct {
	keras.Base
	factor float64
	note   string `keras:"-"`
	width  int
}

func (s *secretive) Build(b *keras.Build) error { s.width = b.Input().Dim(-1); return nil }

func (s *secretive) Call(_ *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Multiply(x, s.factor+float64(s.width+len(s.note)))
}

type secretiveLoss struct{ factor float64 }

func (s *secretiveLoss) Loss(o *keras.Outcome) keras.Tensor {
	return ops.Multiply(o.Predictions, s.factor)
}

func TestSavingRefusesToLoseAnUnexportedArgument(t *testing.T) {
	kit.Check(t, keras.Register(&secretive{}, &secretiveLoss{}))
	path := filepath.Join(t.TempDir(), "model.keras")
	m := kit.Must(keras.NewSequential(keras.Input("x", 3), &secretive{factor: 2}))
	kit.WantError(t, m.Save(path), "field factor of keras_test.secretive ", "not exported")

	m = kit.Must(keras.NewSequential(keras.Input("x", 3), &secretive{note: "tagged"}))
	kit.Check(t, m.Save(path))
	kit.Check(t, m.Compile(keras.CompileOptions{Loss: &secretiveLoss{factor: 2}}))
	kit.WantError(t, m.Save(path), "field factor of keras_test.secretiveLoss", "not exported")
}
