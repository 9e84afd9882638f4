package run_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/internal/rundoor"
)

// table is a sound run file for the data that tableWorkspace makes. Tests count its lines.
const table = `model:
  layers:
    - FeatureSpace
    - Dense: {units: 3, activation: softmax}
data:
  train:
    csv: {path: rows.csv, target: kind}
output: out
`

// tableWorkspace moves into a new folder with rows.csv, whose column n counts from 0 and whose kinds come in turn.
func tableWorkspace(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	text := "n,twice,owner,kind\n"
	for i := range rowCount {
		text += fmt.Sprintf("%d,%d,o%d,%s\n", i, 2*i, i/6, []string{"pear", "apple", "fig"}[i/20])
	}
	write(t, "rows.csv", text)
}

func validationRows(t *testing.T, text string, set ...string) data.Batch {
	t.Helper()
	held, err := rundoor.Open[run.Options]().Validation(t.Context(), write(t, "run.yaml", text), 7, quiet(set...))
	check(t, err)
	return must(data.Collect(t.Context(), held.Batches))
}

func TestATableNeedsOnlyLayersAndData(t *testing.T) {
	tableWorkspace(t)
	var said strings.Builder
	result, err := run.File(t.Context(), write(t, "run.yaml", table), run.Options{Progress: &said})
	check(t, err)
	saved := must(keras.Load(result.ModelPath, keras.LoadOptions{}))
	if target := saved.Targets()[0]; target.Column != "kind" || !slices.Equal(target.Classes, []string{"apple", "fig", "pear"}) {
		t.Errorf("the target is %+v", target)
	}
	if !slices.Equal(saved.InputNames(), []string{"n", "twice", "owner"}) || len(result.History.Metrics["accuracy"]) != 1 {
		t.Errorf("the inputs are %q, and the history is %v", saved.InputNames(), result.History.Metrics)
	}
	if !strings.Contains(said.String(), "{optimizer: adam, loss: sparse_categorical_crossentropy, metrics: [accuracy]}") {
		t.Errorf("it says %q", said.String())
	}
	// A saved model brings its target and the types of its columns.
	write(t, "more.csv", "kind,owner,twice,n\nfig,7,1,NA\n")
	train(t, "model: {from: out/model.keras}\ndata: {train: {csv: more.csv}}\nfit: {class_weight: {fig: 2}}")
}

func TestTwoSpellingsOfAValueAreWarnedOf(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "sex,kind\nmale,a\nmale,b\nMale.,c\n")
	var said strings.Builder
	check(t, run.Check(t.Context(), write(t, "run.yaml", table), run.Options{Progress: &said}))
	if !strings.Contains(said.String(), `run.yaml:6: warning: column "sex" has both "male" and "Male."`) {
		t.Errorf("it says %q", said.String())
	}
}

func TestTheImpliedLoss(t *testing.T) {
	tableWorkspace(t)
	for _, c := range []struct{ last, source, want string }{
		{"{units: 3}", "target: kind", "SparseCategoricalCrossentropy: {from_logits: true}"},
		{"{units: 1, activation: sigmoid}", "target: kind, take: 40", "loss: binary_crossentropy"},
		{"{units: 1}", "target: kind, skip: 20", "BinaryCrossentropy: {from_logits: true}"},
		{"{units: 1}", "target: twice", "loss: mse, metrics: [mae]"},
	} {
		var said strings.Builder
		text := strings.NewReplacer("{units: 3, activation: softmax}", c.last, "target: kind", c.source).Replace(table)
		_, err := run.File(t.Context(), write(t, "run.yaml", text), run.Options{Progress: &said})
		if check(t, err); !strings.Contains(said.String(), c.want) {
			t.Errorf("%s on %s: it says %q", c.last, c.source, said.String())
		}
	}
}

func TestLayersAdaptToTheTrainingRowsWhereTheyStand(t *testing.T) {
	tableWorkspace(t)
	const rest = "\ndata: {train: {csv: {path: rows.csv, target: twice, select: [n]}}}\nfit: {validation_split: 0.5}"
	const moments, tripled = "{Normalization: {name: moments}}", "{Rescaling: {scale: 3}}"
	// The training rows have n from 0 to 29.
	for model, mean := range map[string]float32{
		"{layers: [" + moments + "]}":                                                                  14.5,
		"{layers: [" + tripled + ", " + moments + "]}":                                                 43.5,
		"{layers: [" + tripled + ", {layers: [" + tripled + ", " + moments + "]}]}":                    130.5,
		"{graph: {a: {input: n, layers: [" + tripled + ", " + moments + ", ReLU]}}, outputs: [a]}":     43.5,
		"{inputs: {v: {shape: [1]}}, graph: {a: {input: v, layer: " + moments + "}}, outputs: [a]}":    14.5,
		"{layers: [{Dense: {units: 1, kernel_initializer: ones, trainable: false}}, " + moments + "]}": 14.5,
	} {
		weights := weightsOf(t, must(run.Model(t.Context(), write(t, "run.yaml", "model: "+model+rest), quiet())))
		if !slices.Contains(weights, mean) {
			t.Errorf("%s has the weights %v, without the mean %v", model, weights, mean)
		}
	}
	drawnEarly := "model: {layers: [{Dense: {units: 2}}, Normalization, {Dense: {units: 1}}]}" + rest
	if !slices.Equal(weightsOf(t, train(t, drawnEarly).Model), weightsOf(t, train(t, drawnEarly).Model)) {
		t.Error("two runs differ")
	}
	_, err := run.Model(t.Context(), write(t, "run.yaml", "model: {inputs: {v: {shape: [1]}}, layers: [{Normalization: {mean: 1, variance: 2}}]}"), quiet())
	check(t, err)
}

func TestAGraphTakesColumnsByName(t *testing.T) {
	tableWorkspace(t)
	write(t, "sub/owners.txt", "o1\no2\n")
	model, err := run.File(t.Context(), write(t, "sub/run.yaml", `model:
  graph:
    rest: {layer: FeatureSpace}
    who: {input: owner, layer: {StringLookup: {output_mode: multi_hot, vocabulary: owners.txt}}}
    both: {input: [rest, who], layer: Concatenate}
    kind: {input: both, layer: {Dense: {units: 3, activation: softmax}}}
    twice: {input: both, layer: {Dense: {units: 1}}}
  outputs: [kind, twice]
data: {train: {csv: ../rows.csv}, split: 0.2}`), quiet())
	check(t, err)
	if inputs := model.Model.InputNames(); !slices.Equal(inputs, []string{"n", "owner"}) || model.Model.OutputOf("both").Dim(-1) != 1+3 {
		t.Errorf("the inputs are %q, and they give %v", inputs, model.Model.OutputOf("both"))
	}
	if logged := model.History.Metrics; logged["val_kind_accuracy"] == nil || logged["val_twice_mae"] == nil {
		t.Errorf("the history is %v", logged)
	}
}

func countsOf(values *keras.Array) map[string]int {
	counts := map[string]int{}
	for _, value := range must(keras.Values[string](values)) {
		counts[value]++
	}
	return counts
}

func TestSplitsOfATable(t *testing.T) {
	tableWorkspace(t)
	kept := validationRows(t, table, "data.split=0.25")
	if got := countsOf(kept.Get("kind")); !maps.Equal(got, map[string]int{"apple": 5, "fig": 5, "pear": 5}) {
		t.Errorf("holds out %v", got)
	}
	streamed := validationRows(t, table, "data.split=0.25", "data.cache=false")
	if !slices.Equal(must(keras.Values[float32](kept.Get("n"))), must(keras.Values[float32](streamed.Get("n")))) {
		t.Error("other rows are held out of a file that streams")
	}
	const byOwner = "data.split={fraction: 0.3, by: Owner}"
	if got := countsOf(validationRows(t, table, byOwner).Get("owner")); !slices.Equal(slices.Collect(maps.Values(got)), []int{6, 6, 6}) {
		t.Errorf("holds out %v", got)
	}
	if inputs := train(t, table, byOwner, "data.cache=false", "data.shuffle_buffer=8").Model.InputNames(); slices.Contains(inputs, "owner") {
		t.Errorf("the inputs are %q", inputs)
	}
	var said strings.Builder
	check(t, run.Check(t.Context(), "run.yaml", run.Options{Set: []string{"fit.validation_split=0.4"}, Progress: &said}))
	if !strings.Contains(said.String(), `no training row of class "fig"`) {
		t.Errorf("it says %q", said.String())
	}
}

func TestAValidationFileHasTheTypesOfTheTrainingFile(t *testing.T) {
	tableWorkspace(t)
	write(t, "test.csv", "KIND;Owner;extra;twice;N\nfig;7;x;NA;1,5\n")
	held := validationRows(t, table, "data.validation={csv: test.csv}")
	if countsOf(held.Get("owner"))["7"] != 1 || must(keras.Values[float32](held.Get("n")))[0] != 1.5 || held.Get("extra") != nil {
		t.Errorf("got %v", held.Columns)
	}
	train(t, table, "data.validation={csv: test.csv}")
}

func TestWindowsOfTheTwoPartsShareNoRow(t *testing.T) {
	tableWorkspace(t)
	const series = `model: {layers: [Flatten, {Normalization: {axis: null}}, {Dense: {units: 1}}]}
data: {train: {timeseries: {path: rows.csv, target: n, select: [n], sequence_length: 3, sampling_rate: 2, horizon: 6}}, split: 0.2}`
	held := validationRows(t, series)
	x, y := must(keras.Values[float32](held.Get("x"))), must(keras.Values[float32](held.Get("y")))
	if !slices.Equal(x[:3], []float32{40, 42, 44}) || y[0] != 50 || y[len(y)-1] != rowCount-1 {
		t.Errorf("holds out %v with the targets %v", x, y)
	}
	// The last training window starts at 29 and has the target 39, so the windows' mean is 14.5 + 2.
	if mean := weightsOf(t, must(run.Model(t.Context(), "run.yaml", quiet())))[0]; math.Abs(float64(mean)-16.5) > 1e-5 {
		t.Errorf("the training windows have the mean %v", mean)
	}
	train(t, series)
}

func TestListsOfDifferentLengthsArePadded(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.jsonl", `{"ids": [1, 2, 3], "mood": "up"}`+"\n"+`{"ids": [4], "mood": "down"}`)
	const text = `model: {layers: [{Embedding: {input_dim: 5, output_dim: 2, mask_zero: true}}, GlobalAveragePooling1D, {Dense: {units: 2}}]}
data: {train: {jsonl: {path: rows.jsonl, target: mood}}}`
	wantLines(t, run.Check(t.Context(), write(t, "run.yaml", text), quiet()), "run.yaml:2: …data.padding")
	if input := train(t, text, "data.padding={ids: {}}").Model.Inputs()[0]; input.Dim(1) > 0 {
		t.Errorf("the input is %v", input)
	}
}

func TestANamedDatasetOfTexts(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, part := range []string{"train", "test"} {
		write(t, "aclImdb/"+part+"/pos/1_9.txt", "fine")
		write(t, "aclImdb/"+part+"/neg/1_2.txt", "dull")
	}
	result := train(t, `model: {layers: [{TextVectorization: {output_mode: multi_hot}}, {Dense: {units: 1, activation: sigmoid}}]}
data: {train: {dataset: {name: imdb, dir: .}}, validation: {dataset: {name: imdb, dir: .}}}`)
	if logged := result.History.Metrics; len(logged["val_accuracy"]) != 1 {
		t.Errorf("the history is %v", logged)
	}
}

func TestTFRecordsTrainAsTheTableDoes(t *testing.T) {
	tableWorkspace(t)
	check(t, data.WriteTFRecord(t.Context(), "rows.tfrecord", data.CSV[data.Example]("rows.csv", data.CSVOptions{})))
	want := train(t, table, "data.train.csv.select=[n, owner, twice]", "data.validation={csv: rows.csv}").History.Metrics
	got := train(t, table, "data.train={tfrecord: {path: rows.tfrecord, target: kind}}", "data.validation={tfrecord: rows.tfrecord}").History.Metrics
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMistakeWithATableIsRefusedAtItsLine(t *testing.T) {
	tableWorkspace(t)
	write(t, "new.csv", "n,twice,owner,kind\n1,2,o1,plum\n")
	write(t, "gap.csv", "a,b,kind\n1,2,x\n3,,y\n5,6,z\n")
	const last, space = "{units: 3, activation: softmax}", "- FeatureSpace"
	for _, c := range []struct {
		edits []string
		want  string
	}{
		{[]string{"units: 3", "units: 4"}, "run.yaml:4: …3 classes…3 units"},
		{[]string{"softmax", "relu"}, "run.yaml: the file needs a compile section…softmax"},
		{[]string{last, "{units: 1}\ncompile: {loss: categorical_crossentropy}", "kind}", "kind, take: 40}"}, "run.yaml:5: …one unit"},
		{[]string{"kind}", "knd}"}, `run.yaml:6: …"knd"`},
		{[]string{", target: kind", ""}, "run.yaml:6: …no target…key target"},
		{[]string{"kind}", "n}"}, "run.yaml:6: …label 59…read them as text"},
		{[]string{space, "- Flatten"}, `run.yaml:1: column "owner" holds text…FeatureSpace`},
		{[]string{space, "- Flatten", "rows.csv", "gap.csv"}, `run.yaml:6: …"b" has no value in row 2`},
		{[]string{space, "- FeatureSpace: {exclude: [ownr]}"}, `run.yaml:3: …did you mean "owner"?`},
		{[]string{last, last + "\n    " + space}, "run.yaml:5: FeatureSpace…must come first"},
		{[]string{space, space + "\n    - RepeatVector: {n: 2}\n    - TimeDistributed: {layer: Normalization}"}, "run.yaml:5: …never adapted"},
		{[]string{"output:", "  validation: {csv: new.csv}\noutput:"}, `run.yaml:8: data.validation: …"plum"`},
		{[]string{"output:", "  split: {fraction: 0.2, by: ownr}\noutput:"}, `run.yaml:8: data.split.by: …did you mean "owner"?`},
		{[]string{"output:", "fit: {class_weight: {aple: 2}}\noutput:"}, `run.yaml:8: fit.class_weight: …did you mean "apple"?`},
	} {
		t.Run(c.want, func(t *testing.T) {
			wantLines(t, run.Check(t.Context(), write(t, "run.yaml", strings.NewReplacer(c.edits...).Replace(table)), quiet()), c.want)
		})
	}
}
