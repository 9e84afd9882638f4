package run_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/internal/rundoor"
)

type callback func(*keras.Event) error

func (f callback) On(e *keras.Event) error { return f(e) }

// stopAfter is a callback that run files can name.
type stopAfter struct{ Epochs int }

func (s *stopAfter) On(e *keras.Event) error {
	if e.Kind == keras.EpochEnd && e.Epoch+1 == s.Epochs {
		e.StopTraining()
	}
	return nil
}

func init() { codec.MustRegister[keras.Callback](&stopAfter{}, codec.Class{Name: "StopAfter"}) }

func TestDigitsReach97Percent(t *testing.T) {
	result, err := run.File(t.Context(), "../configs/digits.yaml", quiet("output="+t.TempDir()))
	check(t, err)
	if accuracy := result.History.Metrics["val_accuracy"]; accuracy[len(accuracy)-1] < 0.97 {
		t.Errorf("val_accuracy is %v", accuracy)
	}
}

func TestEveryConfigIsSound(t *testing.T) {
	// The named datasets are downloads, so a few blank images stand in for them.
	dir := t.TempDir()
	images, labels := must(keras.NewArray(make([]uint8, 2*28*28), 2, 28, 28)), must(keras.NewArray([]uint8{0, 9}))
	check(t, data.WriteNPZ(filepath.Join(dir, "mnist.npz"),
		data.Column{Name: "x_train", Values: images}, data.Column{Name: "y_train", Values: labels},
		data.Column{Name: "x_test", Values: images}, data.Column{Name: "y_test", Values: labels}))
	// So do a few rows for the public files.
	const person = "39, a, 1, b, 13, c, d, e, f, g, 0, 0, 40, h, "
	standIn := func(name, text string) string { return write(t, filepath.Join(dir, name), text) }
	standIns := map[string][]string{
		"penguins.yaml": {"data.train.csv.path=" + standIn("penguins", "species,mass\n"+strings.Repeat("a,1\nb,NA\nc,3\n", 5))},
		"adult.yaml": {
			"data.train.csv.path=" + standIn("census", person+"<=50K\n"+person+">50K\n"),
			"data.validation.csv.path=" + standIn("test", "|remark\n"+person+">50K.\n"),
		},
		"rt_polarity.yaml": {
			"data.train.text.files.positive=" + standIn("pos", strings.Repeat("fine\n", 10)),
			"data.train.text.files.negative=" + standIn("neg", strings.Repeat("dull\n", 10)),
		},
	}
	standIns["adult_trees.yaml"] = standIns["adult.yaml"]
	standIns["adult_wide_and_deep.yaml"] = []string{"data.train.csv.path=" + standIn("more", strings.Repeat(person+"<=50K\n"+person+">50K\n", 10))}
	base := must(keras.NewSequential(keras.Input("image", 28, 28, 1), &layers.Flatten{}))
	check(t, base.Save(filepath.Join(dir, "base.keras")))
	standIns["digits_transfer.yaml"] = []string{"model.layers.2.from=" + filepath.Join(dir, "base.keras")}
	standIns["penguins_mass.yaml"] = []string{"data.train.csv.path=" + standIn("mass", "flipper_length_mm,body_mass_g\n"+strings.Repeat("181,3750.5\nNA,NA\n", 10))}
	// This build has no MPI. .ci/examples trains the file as it is.
	standIns["fashion_mnist_workers.yaml"] = []string{"distribute.strategy=one_device"}
	paths := must(filepath.Glob("../configs/*.yaml"))
	if len(paths) == 0 {
		t.Fatal("there are no configs")
	}
	for _, path := range paths {
		options := quiet(append(standIns[filepath.Base(path)], "output="+dir)...)
		if strings.Contains(path, "mnist") {
			options.Set = append(options.Set, "data.train.dataset.dir="+dir, "data.validation.dataset.dir="+dir)
		}
		check(t, run.Check(t.Context(), path, options))
	}
}

func TestARunFileTrainsAsTheSameProgramDoes(t *testing.T) {
	workspace(t)
	got := train(t, plain, "seed=3", `fit={epochs: 3, initial_epoch: 1, batch_size: 7, steps_per_epoch: 5, class_weight: {"1": 4}}`)

	want := must(keras.NewSequential(keras.Input("features", 4), &layers.Dense{Name: "hidden", Units: 8, Activation: "relu"},
		&layers.Dropout{Rate: 0.2}, &layers.Dense{Name: "kind", Units: 3, Activation: "softmax"}))
	want.SetSeed(3)
	check(t, want.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{LearningRate: 0.0005}, Loss: &losses.SparseCategoricalCrossentropy{}}))
	batches := data.NPZ("rows.npz", data.FileOptions{}).Shuffle(math.MaxInt).Batch(7)
	_, err := want.Fit(t.Context(), batches, keras.FitOptions{
		Epochs: 3, InitialEpoch: 1, StepsPerEpoch: 5, ClassWeight: map[int]float64{1: 4}, Progress: quiet().Progress,
	})
	check(t, err)
	if !slices.Equal(weightsOf(t, must(keras.Load(got.ModelPath, keras.LoadOptions{}))), weightsOf(t, want)) {
		t.Error("the saved weights are not those of the program")
	}
}

func TestARunRepeatsUnlessItsSeedChanges(t *testing.T) {
	workspace(t)
	first := weightsOf(t, train(t, plain).Model)
	for set, same := range map[string]bool{"seed=0": true, "fit.batch_size=32": true, "fit.shuffle=true": true, "seed=1": false, "fit.shuffle=false": false} {
		if slices.Equal(weightsOf(t, train(t, plain, set).Model), first) != same {
			t.Errorf("with %s, equal weights should be %v", set, same)
		}
	}
}

func TestASavedModelCarriesOn(t *testing.T) {
	workspace(t)
	whole := weightsOf(t, train(t, plain, "seed=5", "fit.epochs=4").Model)
	train(t, plain, "seed=5", "output=half")
	const resumed = "model: {from: half/model.keras}\ndata: {train: {npz: rows.npz}}\nfit: {epochs: 2}\n"
	for set, same := range map[string]bool{
		"output=out": true,
		"seed=6":     false,
		"compile={optimizer: {Adam: {learning_rate: 5e-4}}, loss: sparse_categorical_crossentropy}": false,
	} {
		if slices.Equal(weightsOf(t, train(t, resumed, set).Model), whole) != same {
			t.Errorf("with %s, weights equal to those of one long run should be %v", set, same)
		}
	}
}

// heldOut returns the positions of the validation rows, and how many each class has.
func heldOut(t *testing.T, options run.Options) (positions []int, counts map[int32]int) {
	t.Helper()
	held, err := rundoor.Open[run.Options]().Validation(t.Context(), write(t, "run.yaml", plain), 5, options)
	check(t, err)
	counts = map[int32]int{}
	for row, err := range data.Unbatch(held.Batches).All(t.Context()) {
		check(t, err)
		position := int(math.Round(float64(must(keras.Values[float32](row.Get("x")))[0]) * rowCount))
		positions = append(positions, position)
		counts[sortedLabels()[position]]++
	}
	return positions, counts
}

func TestSplitHoldsOutTheSameShareOfEachClass(t *testing.T) {
	workspace(t)
	oneHot := make([]float32, rowCount*3)
	for i, label := range sortedLabels() {
		oneHot[i*3+int(label)] = 1
	}
	check(t, data.WriteNPZ("hot.npz", features(), data.Column{Name: "kind", Values: must(keras.NewArray(oneHot, rowCount, 3))}))
	for _, file := range []string{"rows.npz", "hot.npz"} {
		var earlier []int
		for _, seed := range []string{"1", "2", "3", "4"} {
			positions, counts := heldOut(t, quiet("data.split=0.2", "data.train.npz="+file, "seed="+seed))
			if !maps.Equal(counts, map[int32]int{0: 6, 1: 4, 2: 2}) || slices.Equal(positions, earlier) {
				t.Errorf("%s with seed %s holds out the rows %v, of the classes %v", file, seed, positions, counts)
			}
			earlier = positions
		}
	}
}

func TestValidationSplitTakesTheTailAndWarnsOfMissingClasses(t *testing.T) {
	workspace(t)
	var said strings.Builder
	// Keras trains on floor(60 × 0.81) = 48 rows, where rounding would give 49.
	positions, _ := heldOut(t, quiet("fit.validation_split=0.19"))
	if len(positions) != 12 || positions[0] != 48 {
		t.Errorf("holds out %v", positions)
	}
	check(t, run.Check(t.Context(), "run.yaml", run.Options{Set: []string{"fit.validation_split=0.19"}, Progress: &said}))
	wantLines(t, errors.New(strings.TrimSpace(said.String())), "warning: …no training row of class 2", "warning: …no validation row of class 0:")
}

func TestValidationArguments(t *testing.T) {
	workspace(t)
	batches := 0
	options := quiet("data.validation={npz: rows.npz}",
		"fit={epochs: 9, validation_freq: 2, validation_batch_size: 5, validation_steps: 7, callbacks: [{StopAfter: {epochs: 4}}]}")
	options.Callbacks = []keras.Callback{callback(func(e *keras.Event) error {
		if e.Kind == keras.TestBatchEnd {
			batches++
		}
		return nil
	})}
	result, err := run.File(t.Context(), write(t, "run.yaml", plain), options)
	check(t, err)
	if logged := result.History.Metrics; len(logged["loss"]) != 4 || len(logged["val_loss"]) != 2 || batches != 2*7 {
		t.Errorf("%d validation batches gave %v", batches, logged)
	}
}

func TestSourcesAreRelativeToTheFileAndAgree(t *testing.T) {
	workspace(t)
	want := weightsOf(t, train(t, plain).Model)
	x, y := features().Values, labelColumn(sortedLabels()).Values
	for name, values := range map[string]*keras.Array{"x": x, "y": y} {
		var file bytes.Buffer
		check(t, npy.Write(&file, (*prim.Array)(values)))
		write(t, "sub/"+name+".npy", file.String())
	}
	write(t, "sub/x.idx", string(must(binary.Append([]byte{0, 0, 0x0d, 2, 0, 0, 0, rowCount, 0, 0, 0, 4}, binary.BigEndian, must(keras.Values[float32](x))))))
	write(t, "sub/y.idx", string(must(binary.Append([]byte{0, 0, 0x0c, 1, 0, 0, 0, rowCount}, binary.BigEndian, sortedLabels()))))
	for _, source := range []string{"npz: ../rows.npz", "npz: {path: ../rows.npz}", "npy: {x: x.npy, y: y.npy}", "idx: {images: x.idx, labels: y.idx}"} {
		text := strings.NewReplacer("npz: rows.npz", source, "output: out\n", "").Replace(plain)
		result, err := run.File(t.Context(), write(t, "sub/mine.yaml", text), quiet())
		check(t, err)
		if !slices.Equal(weightsOf(t, result.Model), want) || result.ModelPath != filepath.Join("runs", "mine", "model.keras") {
			t.Errorf("%s gives other weights, or the wrong path %s", source, result.ModelPath)
		}
	}
	check(t, run.Check(t.Context(), "sub/mine.yaml", quiet("data.train={npz: rows.npz}")))
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	workspace(t)
	want := weightsOf(t, train(t, plain).Model)
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	for name, text := range map[string]string{
		"CRLF":   windows,
		"BOM":    "\ufeff" + windows,
		"UTF-16": string(must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+windows))))),
		"JSON":   strings.ReplaceAll(string(must(codec.ParseYAML("", []byte(plain))).JSON()), ",", ",\n\t"),
	} {
		if !slices.Equal(weightsOf(t, train(t, text).Model), want) {
			t.Errorf("%s gives other weights", name)
		}
	}
}

func TestACancelledRunLeavesEarlierOutputAlone(t *testing.T) {
	workspace(t)
	earlier := train(t, plain)
	contents := func() string {
		return string(must(os.ReadFile(earlier.ModelPath))) + string(must(os.ReadFile(earlier.HistoryPath)))
	}
	before := contents()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := quiet("seed=9")
	options.Callbacks = []keras.Callback{callback(func(e *keras.Event) error {
		if e.Kind == keras.EpochEnd {
			cancel()
		}
		return nil
	})}
	if _, err := run.File(ctx, "run.yaml", options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	check(t, os.RemoveAll("out/interrupted"))
	if contents() != before || len(must(os.ReadDir("out"))) != 3 {
		t.Error("the output folder changed")
	}
}

func TestVerbose(t *testing.T) {
	workspace(t)
	for level, lines := range map[string]int{"0": 0, "1": 2, "2": 2, "auto": 2} {
		var said strings.Builder
		_, err := run.File(t.Context(), write(t, "run.yaml", plain), run.Options{Set: []string{"fit.verbose=" + level}, Progress: &said})
		check(t, err)
		if strings.Count(said.String(), "\n") != lines {
			t.Errorf("verbose %s prints %q", level, said.String())
		}
	}
}

func TestLabelsThatASigmoidCannotReachGetAWarning(t *testing.T) {
	workspace(t)
	text := strings.NewReplacer("units: 3, activation: softmax", "units: 1, activation: sigmoid", "sparse_categorical", "binary").Replace(plain)
	var said strings.Builder
	check(t, run.Check(t.Context(), write(t, "run.yaml", text), run.Options{Progress: &said}))
	wantLines(t, errors.New(strings.TrimSpace(said.String())), "run.yaml:12: warning: …label 2…sigmoid")
}
