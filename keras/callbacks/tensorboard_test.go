package callbacks_test

import (
	"image"
	"image/color"
	"image/png"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/tfevents/eventtest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// boardFit trains for 3 epochs of 2 steps.
func boardFit(t *testing.T, model *keras.Model, output string, watchers ...keras.Callback) (*keras.History, error) {
	t.Helper()
	return model.Fit(t.Context(), debugRows(1, 2, 3), keras.FitOptions{
		Epochs: 3, Validation: debugRows(3, 2, 1), Callbacks: watchers, Output: output, Progress: io.Discard,
	})
}

func boardRuns(t *testing.T, output string) (train, validation *eventtest.Run) {
	t.Helper()
	return eventtest.Read(t, filepath.Join(output, "logs", "train")), eventtest.Read(t, filepath.Join(output, "logs", "validation"))
}

func TestTensorBoardHasTheTagsOfKeras(t *testing.T) {
	output := t.TempDir()
	board := &callbacks.TensorBoard{HistogramFreq: 2, WriteImages: true, WriteStepsPerSecond: true, UpdateFreq: 3}
	history := kit.Must(boardFit(t, debugModel(t, &optimizers.SGD{LearningRate: 0.0625}), output, board))
	train, validation := boardRuns(t, output)
	epochs, even := []int64{0, 1, 2}, []int64{0, 2}
	for run, want := range map[*eventtest.Run]map[string][]int64{
		train: {
			"keras": {0}, "epoch_loss": epochs, "epoch_learning_rate": epochs, "epoch_steps_per_second": epochs,
			"batch_loss": {3, 6}, "batch_steps_per_second": {3, 6},
			"first/kernel/histogram": even, "first/kernel/image": even, "first/bias/histogram": even, "first/bias/image": even,
			"last/kernel/histogram": even, "last/kernel/image": even, "last/bias/histogram": even,
		},
		validation: {"epoch_loss": epochs, "evaluation_loss_vs_iterations": {2, 4, 6}},
	} {
		for _, tag := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(run.Series))) {
			if !slices.Equal(run.Steps(tag), want[tag]) {
				t.Errorf("%s has the steps %v, want %v", tag, run.Steps(tag), want[tag])
			}
		}
	}
	kit.WantClose(t, "loss", train.Scalars("epoch_loss"), history.Metrics["loss"], 1e-6)
	kit.WantClose(t, "val_loss", validation.Scalars("epoch_loss"), history.Metrics["val_loss"], 1e-6)
	kit.WantClose(t, "evaluation", validation.Scalars("evaluation_loss_vs_iterations"), history.Metrics["val_loss"], 1e-6)
	kit.WantClose(t, "rate", train.Scalars("epoch_learning_rate"), []float64{0.0625, 0.0625, 0.0625}, 0)
	if len(history.Metrics) != 2 {
		t.Errorf("the history has gained entries: %v", history.Metrics)
	}
}

func TestTensorBoardInEvaluate(t *testing.T) {
	model, folder := debugModel(t, debugStill()), t.TempDir()
	options := keras.EvaluateOptions{Callbacks: []keras.Callback{&callbacks.TensorBoard{LogDir: folder}}}
	logs := kit.Must(model.Evaluate(t.Context(), debugRows(1, 1, 1), options))
	run := eventtest.Read(t, filepath.Join(folder, "validation"))
	kit.WantClose(t, "loss", run.Scalars("evaluation_loss_vs_iterations"), []float64{logs["loss"]}, 1e-6)
	if run.Starts != 0 {
		t.Error("an evaluation makes TensorBoard forget the earlier ones")
	}
}

func TestTheGraphIsGroupedByLayer(t *testing.T) {
	inner := kit.Must(keras.NewSequential(keras.Input("inner", 3), &layers.Reshape{TargetShape: []int{3, 1}}, &layers.SimpleRNN{Name: "rnn", Units: 2}))
	inner.Name = "block"
	output := t.TempDir()
	model := debugModel(t, debugStill(), debugLambda("^a:0", ops.Tanh), debugLambda("_a_0", ops.Tanh), &layers.Dropout{Rate: 0.5}, inner)
	kit.Must(boardFit(t, model, output, &callbacks.TensorBoard{}))
	train, _ := boardRuns(t, output)
	for name, want := range map[string]eventtest.Node{
		"x": {Op: "Placeholder"}, "first/kernel": {Op: "Variable"}, "first/MatMul": {Op: "MatMul", Inputs: []string{"x", "first/kernel"}},
		"_a_0/Tanh_1": {Op: "Tanh", Inputs: []string{"_a_0/Tanh"}}, "dropout/Random": {Op: "Random"},
	} {
		if got := train.Nodes[name]; got.Op != want.Op || !slices.Equal(got.Inputs, want.Inputs) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	for name, node := range train.Nodes {
		group, _, _ := strings.Cut(name, "/")
		if !slices.Contains([]string{"x", "first", "_a_0", "dropout", "block", "last"}, group) {
			t.Errorf("%s is in no layer", name)
		}
		for _, input := range node.Inputs {
			if train.Nodes[input].Op == "" {
				t.Errorf("%s reads %s, which is missing", name, input)
			}
		}
	}
	if train.Nodes["block/rnn/Scan"].Op == "" {
		t.Errorf("the nested loop is not among %v", slices.Sorted(maps.Keys(train.Nodes)))
	}

	kit.Must(boardFit(t, model, output, &callbacks.TensorBoard{WriteGraph: new(false)}))
	if train, _ = boardRuns(t, output); train.Files != 2 || train.Graphs != 1 || train.Starts != 1 {
		t.Errorf("after a further Fit with no graph there are %d files, %d graphs and %d starts", train.Files, train.Graphs, train.Starts)
	}
}

func TestAKernelIsAGridOfItsFilters(t *testing.T) {
	conv := &layers.Conv2D{Name: "conv", Filters: 3, KernelSize: []int{2}, Padding: "same", Trainable: new(false)}
	model := debugModel(t, debugStill(), &layers.Reshape{TargetShape: []int{3, 1, 1}}, conv, &layers.Flatten{})
	kernel := []float32{0, 10, 20, 1, 11, 21, 2, 12, 22, 3, 13, 255} // the tens count the filters
	kit.Check(t, keras.WeightsOf(conv)[0].SetValue(kit.Must(keras.NewArray(kernel, 2, 2, 1, 3))))
	output := t.TempDir()
	kit.Must(boardFit(t, model, output, &callbacks.TensorBoard{HistogramFreq: 5, WriteImages: true}))
	train, _ := boardRuns(t, output)
	picture := kit.Must(png.Decode(strings.NewReader(train.Series["conv/kernel/image"][0].Strings[2])))
	for at, want := range map[image.Point]uint8{{1, 0}: 1, {0, 1}: 2, {3, 0}: 10, {4, 1}: 13, {0, 3}: 20, {1, 4}: 255} {
		if got := color.GrayModel.Convert(picture.At(at.X, at.Y)); got != (color.Gray{Y: want}) {
			t.Errorf("the pixel %v is %v, want %d", at, got, want)
		}
	}
}

func TestTensorBoardsArguments(t *testing.T) {
	decode := func(text string) (keras.Callback, error) {
		return codec.DecodeAs[keras.Callback](new(codec.Decoder), kit.Must(codec.ParseYAML("run.yaml", []byte("TensorBoard: "+text))))
	}
	for text, want := range map[string]int{"epoch": 0, "batch": 1, "50": 50} {
		if board := kit.Must(decode("{profile_batch: 0, update_freq: " + text + "}")).(*callbacks.TensorBoard); int(board.UpdateFreq) != want {
			t.Errorf("update_freq %s is %v", text, board.UpdateFreq)
		}
	}
	for _, refused := range []string{"profile_batch: 2", "embeddings_freq: 1", "embeddings_metadata: words.tsv", "update_freq: step", "histogram_freq: -1"} {
		_, err := decode("{" + refused + "}")
		kit.WantError(t, err, strings.Split(refused, ":")[0])
	}
	_, err := boardFit(t, debugModel(t, debugStill()), t.TempDir(), &callbacks.TensorBoard{WriteImages: true})
	kit.WantError(t, err, "write_images needs histogram_freq")
	file := filepath.Join(t.TempDir(), "file")
	kit.Check(t, os.WriteFile(file, nil, 0o666))
	_, err = boardFit(t, debugModel(t, debugStill()), file, &callbacks.TensorBoard{})
	kit.WantError(t, err, file, "not a folder")
}

// boardCrash fails a Fit after a step, with points in the logs that no checkpoint covers.
type boardCrash int64

func (c boardCrash) On(e *keras.Event) error {
	if e.Kind == keras.TrainBatchEnd && e.Step() == int64(c) {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func TestTensorBoardHasEachPointOnceAfterAResume(t *testing.T) {
	// logged returns the logs after an attempt for each crash, and one that succeeds.
	logged := func(saveFreq callbacks.Frequency, crashes ...boardCrash) (train, validation *eventtest.Run) {
		output := t.TempDir()
		for _, crash := range append(crashes, 0) {
			board, backup := &callbacks.TensorBoard{HistogramFreq: 1, UpdateFreq: 1}, &callbacks.BackupAndRestore{SaveFreq: saveFreq}
			if _, err := boardFit(t, debugModel(t, &optimizers.Adam{}), output, board, crash, backup); (err == nil) != (crash == 0) {
				t.Fatalf("the crash at step %d gave %v", crash, err)
			}
		}
		return boardRuns(t, output)
	}
	wantTrain, wantValidation := logged(callbacks.EachEpoch)
	for saveFreq, crashes := range map[callbacks.Frequency][]boardCrash{callbacks.EachEpoch: {4, 3, 6}, 1: {2, 3, 5}, 3: {6, 5}} {
		if train, validation := logged(saveFreq, crashes...); !reflect.DeepEqual(train, wantTrain) || !reflect.DeepEqual(validation, wantValidation) {
			t.Errorf("saved each %d and crashed at %v: batch_loss is at %v and val_loss at %v, in %d and %d files",
				saveFreq, crashes, train.Steps("batch_loss"), validation.Steps("epoch_loss"), train.Files, validation.Files)
		}
	}
}
