package keras_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// fromKeras holds the files of tools/fixtures/files.py.
const fromKeras = "testdata/files/"

func loadBytes(file []byte, options keras.LoadOptions) (*keras.Model, error) {
	options.FS = fstest.MapFS{"m.keras": {Data: file}}
	return keras.Load("m.keras", options)
}

func membersOf(file []byte) map[string]string {
	archive, members := kit.Must(zip.NewReader(bytes.NewReader(file), int64(len(file)))), map[string]string{}
	for _, f := range archive.File {
		members[f.Name] = string(kit.Must(fs.ReadFile(archive, f.Name)))
	}
	return members
}

func zipOf(members map[string]string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range members {
		kit.Must(kit.Must(archive.Create(name)).Write([]byte(content)))
	}
	kit.Must(0, archive.Close())
	return file.Bytes()
}

// edited returns a file in one of whose members a text is replaced.
func edited(t *testing.T, file []byte, member, old, replacement string) []byte {
	t.Helper()
	members := membersOf(file)
	if !strings.Contains(members[member], old) {
		t.Fatalf("%s has no %s: %s", member, old, members[member])
	}
	members[member] = strings.Replace(members[member], old, replacement, 1)
	return zipOf(members)
}

func wantKerasPredictions(t *testing.T, m *keras.Model, name string) {
	t.Helper()
	batches := data.NPZ(fromKeras+name+".npz", data.FileOptions{}).Batch(2)
	want := kit.Must(data.Collect(t.Context(), batches))
	inputs := data.FromColumns(data.Column{Name: "x", Values: want.Get("x")}).Batch(2)
	for i, got := range kit.Must(m.Predict(t.Context(), inputs, keras.PredictOptions{})) {
		output := m.OutputNames()[i]
		if !reflect.DeepEqual(got.Shape(), want.Get(output).Shape()) {
			t.Errorf("%s: %s is %v, but %v in Keras", name, output, got, want.Get(output))
			continue
		}
		kit.WantClose(t, name+": "+output, kit.Floats(got), kit.Floats(want.Get(output)), 1e-5)
	}
}

func TestKerasFilesPredictAsThere(t *testing.T) {
	for _, name := range []string{"ops", "nested_sharing", "masked_branches", "float16", "bfloat16", "float64"} {
		m, err := keras.Load(fromKeras+name+".keras", keras.LoadOptions{})
		kit.Check(t, err)
		wantKerasPredictions(t, m, name)
		again := reloaded(t, m)
		if wantKerasPredictions(t, again, name); !reflect.DeepEqual(kit.Must(again.Config()), kit.Must(m.Config())) {
			t.Errorf("%s: saving changed the config", name)
		}
	}
}

func TestWeightsFitATwinWiredWithoutMaskNodes(t *testing.T) {
	x, pool := keras.Input("x", 3, 4), func(x keras.Tensor) keras.Tensor { return x.Apply(&layers.GlobalAveragePooling1D{}) }
	masked := pool(x.Apply(&layers.Dense{Units: 4}).Apply(&layers.Masking{}))
	m := modelOf(x, keras.Apply(&layers.Concatenate{}, pool(x.Apply(&layers.Dense{Units: 4}).Apply(&layers.Dense{Units: 4})), masked))
	kit.Check(t, m.LoadWeights(fromKeras+"masked_branches.keras"))
	wantKerasPredictions(t, m, "masked_branches")
}

func TestAnOptimizerForOtherWeightsStartsAfreshWithAWarning(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	m := kit.Must(keras.Load(fromKeras+"frozen_after_training.keras", keras.LoadOptions{}))
	wantKerasPredictions(t, m, "frozen_after_training")
	if len(keras.TrainableWeightsOf(m)) != 2 || !strings.Contains(log.String(), "starts afresh") {
		t.Errorf("%d weights are trainable, and the log is %q", len(keras.TrainableWeightsOf(m)), &log)
	}
}

// rebate stands for a Python class of another name, and has neither Name nor Trainable.
type rebate struct {
	keras.Base
	Rate   float64
	offset *keras.Variable
}

func (l *rebate) Build(b *keras.Build) error {
	l.offset = b.AddWeight(keras.Weight{Name: "offset", Shape: []int{b.Input().Dim(-1)}, Initializer: neverDrawn{}})
	return nil
}

func (l *rebate) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Add(ops.Multiply(x, l.Rate), c.Read(l.offset))
}

type neverDrawn struct{}

func (neverDrawn) Initialize(*engine.Draw) error { return errors.New("loading drew a weight") }

func TestReplacementsAndRegisteredClasses(t *testing.T) {
	var m *keras.Model
	for _, name := range []string{"Discount", "Shop>Discount"} {
		replacements := map[string]func() any{name: func() any { return &rebate{} }}
		m = kit.Must(keras.Load(fromKeras+"custom.keras", keras.LoadOptions{Replacements: replacements}))
		wantKerasPredictions(t, m, "custom")
	}
	kit.Check(t, keras.Register(&rebate{}, &rebate{}))
	keras.SetTrainable(m.Layers()[0], false)
	again := reloaded(t, m)
	wantKerasPredictions(t, again, "custom")
	if first := again.Layers()[0]; keras.IsTrainable(first) || keras.NameOf(first) != keras.NameOf(m.Layers()[0]) {
		t.Errorf("the layer came back as %q, trainable: %v", keras.NameOf(first), keras.IsTrainable(first))
	}
	kit.WantError(t, keras.Register(3), "cannot register int")
	kit.WantError(t, keras.RegisterWith(&rebate{}, keras.RegisterOptions{Name: "Dense"}), `"Dense" belongs to`)
}

func TestAllThatIsUnsupportedIsListedAtOnce(t *testing.T) {
	_, err := keras.Load(fromKeras+"unsupported.keras", keras.LoadOptions{})
	kit.WantError(t, err, "unsupported.keras", "lora_rank", "Shop>Discount", "(Sort)", "Lambda", `"reflect"`, "regret", "Replacements", "SkipCompile")
	if _, err = keras.Load(fromKeras+"unsupported.keras", keras.LoadOptions{SkipCompile: true}); strings.Contains(err.Error(), "regret") {
		t.Errorf("got %v", err)
	}
}

func TestBadFilesGetOneLine(t *testing.T) {
	x := keras.Input("x", 3)
	m := modelOf(x, x.Apply(&layers.Dense{Units: 3}))
	withAdam(t, m)
	good := savedBytes(t, m)
	flipped, weightless := bytes.Clone(good), membersOf(good)
	flipped[len(good)-1000] ^= 1
	delete(weightless, "model.weights.h5")
	config := func(old, replacement string) []byte { return edited(t, good, "config.json", old, replacement) }
	files := fstest.MapFS{"SavedModel/saved_model.pb": {}, "folder/other": {}}
	for phrase, file := range map[string][]byte{
		"is empty": {}, "neither a ZIP": []byte("a,b\n"), "truncated": good[:len(good)/2], "checksum": flipped,
		"has no config.json": zipOf(map[string]string{"x.npy": ""}), "has no model.weights.h5": zipOf(weightless),
		"legacy .h5":                 kit.Must(os.ReadFile(fromKeras + "legacy.h5")),
		"LoadWeights":                []byte(membersOf(good)["model.weights.h5"]),
		"Keras 2.15.1":               edited(t, good, "metadata.json", "3.15", "2.15"),
		"newer Argali":               edited(t, good, "metadata.json", `"format":1`, `"format":2`),
		"config.json is damaged":     config("{", "["),
		"subclassed Python model":    config(`"class_name":"Functional"`, `"class_name":"Mine"`),
		"depends on its own output":  config(`"keras_history":["x"`, `"keras_history":["dense"`),
		"which the model does not":   config(`"keras_history":["x"`, `"keras_history":["z"`),
		"optimizer has 8 variables":  config(`"amsgrad":false`, `"amsgrad":true`),
		"batch_shape must have 1 to": config(`"batch_shape":[null,3]`, `"batch_shape":[`+strings.Repeat("1,", 40)+`3]`),
	} {
		files[fmt.Sprint(len(files), ".keras")] = &fstest.MapFile{Data: file, Sys: phrase}
	}
	phrases := map[string]string{"SavedModel": "TensorFlow SavedModel", "folder": "is a folder", "missing.keras": "not exist"}
	for name, file := range files {
		if phrase, ok := file.Sys.(string); ok {
			phrases[name] = phrase
		}
	}
	for name, phrase := range phrases {
		_, err := keras.Load(name, keras.LoadOptions{FS: files})
		if kit.WantError(t, err, name+": ", phrase); strings.Contains(err.Error(), "\n") {
			t.Errorf("got several lines: %v", err)
		}
	}
	if _, err := keras.Load(fromKeras+"missing.keras", keras.LoadOptions{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func storedLayer(class string, config map[string]any) map[string]any {
	return map[string]any{"class_name": class, "config": config}
}

func TestASequentialFindsItsInputShape(t *testing.T) {
	inner := storedLayer("Sequential", map[string]any{"layers": []any{storedLayer("Dense", map[string]any{"units": 2})}})
	config := map[string]any{"layers": []any{storedLayer("Dense", map[string]any{"units": 5}), inner}}
	_, err := keras.FromConfig(config)
	kit.WantError(t, err, "no input shape")
	config["build_input_shape"] = []any{nil, 3}
	if n := len(kit.Weights(keras.WeightsOf(kit.Must(keras.FromConfig(config))))); n != 4*5+6*2 {
		t.Errorf("got %d parameters", n)
	}
}

var (
	jsonValue   = regexp.MustCompile(`[:\[,] ?(-?\d[\d.e-]*|null|true|false|\{\}|\[[^][{]*\]|"[^"]*"[],}])`)
	otherValues = []string{
		"0", "-1", "1", "2", "-2", "33", "65536", "2147483648", "9223372036854775807", "-9223372036854775808", "0.5", "NaN",
		"null", "true", "false", "[]", "{}", `""`, `"x"`, `"string"`, `"int32"`, "[[1]]", "[0]", "[null]", "[-1,-1]", `["x",0,0]`,
	}
)

// withOtherValue replaces one of the simple values of a config. Any numbers will do to choose them.
func withOtherValue(config string, which, other int) string {
	places := jsonValue.FindAllStringSubmatchIndex(config, -1)
	place := places[which%len(places)]
	start, end := place[2], place[3]
	if config[start] == '"' {
		end--
	}
	return config[:start] + otherValues[other%len(otherValues)] + config[end:]
}

func TestDamagedConfigsDoNotPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(wirings)) {
		members := membersOf(savedBytes(t, wirings[name]()))
		for range 60 {
			config := withOtherValue(members["config.json"], random.IntN(1<<20), random.IntN(1<<20))
			wantSafeLoad(t, fileOf(config, "model.weights.h5", members["model.weights.h5"]))
		}
	}
}
