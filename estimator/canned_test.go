package estimator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/internal/format/tfevents/eventtest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/optimizers"
)

var (
	regions = keras.FeatureSpace{Features: map[string]keras.Feature{"region": {Kind: "integer_categorical"}}}
	crossed = keras.FeatureSpace{
		Features: map[string]keras.Feature{"region": {Kind: "integer_categorical"}, "age in years": {Kind: "float_discretized", NumBins: 8}},
		Crosses:  []keras.Cross{{FeatureNames: []string{"plan", "region"}}},
	}
)

func table(target string) batches {
	return customers(1, 600, target).Shuffle(600).Batch(60)
}

func TestCannedModelsLearn(t *testing.T) {
	linear := estimator.LinearClassifier{Features: regions}
	dnn := estimator.DNNClassifier{Features: regions, HiddenUnits: []int{16, 8}, Dropout: 0.05, Optimizer: &optimizers.Adagrad{LearningRate: 0.2}}
	both := estimator.WideAndDeepClassifier{Wide: crossed, Deep: regions, HiddenUnits: []int{16}}
	normalized := both
	normalized.BatchNorm = true
	trees := estimator.BoostedTreesClassifier{Categorical: []string{"region"}, MaxLeaves: 6, MinLeafRows: 5}
	for _, c := range []struct {
		model  estimator.Model
		target string
	}{
		{&linear, "churn"}, {&dnn, "tier"}, {&normalized, "churn"}, {&trees, "churn"}, {&trees, "tier"},
		{new(estimator.LinearRegressor(linear)), "spend"}, {new(estimator.DNNRegressor(dnn)), "spend"},
		{new(estimator.WideAndDeepRegressor(both)), "spend"}, {new(estimator.BoostedTreesRegressor(trees)), "spend"},
	} {
		t.Run(fmt.Sprintf("%T %s", c.model, c.target), func(t *testing.T) {
			settings := config(t.TempDir())
			settings.CheckpointSteps, settings.SummarySteps = 0, 0
			test := customers(2, 200, c.target).Batch(64)
			e := kit.Must(estimator.New(c.model, settings))
			r := kit.Must(e.TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: table(c.target), MaxSteps: 200},
				estimator.EvalSpec{Data: test, Exporters: []estimator.Exporter{&estimator.LatestExporter{}}}))
			// The targets' own deviation is about 15,000, and the largest class has 60% of the rows.
			if c.target == "spend" && r.Logs["rmse"] > 4000 || c.target != "spend" && r.Logs["accuracy"] < 0.87 {
				t.Errorf("it has not learned: %v", r.Logs)
			}

			// The logs are those of the predictions, and the export's Keras file predicts the same.
			got, answers := kit.Must(e.Predict(t.Context(), test, estimator.PredictOptions{})), kit.Must(data.Collect(t.Context(), test)).Get(c.target)
			name, score := "accuracy", 0.0
			switch c.target {
			case "churn":
				score = shareEqual(kit.Must(keras.Values[string](got.Get("classes"))), kit.Must(keras.Values[string](answers)))
			case "tier":
				score = shareEqual(kit.Must(keras.Values[int32](got.Get("class_ids"))), kit.Must(keras.Values[int32](answers)))
			default:
				name = "mae"
				for i, y := range kit.Floats(answers) {
					score += math.Abs(float64(y-kit.Floats(got.Get("predictions"))[i])) / 200
				}
			}
			kit.WantClose(t, name, []float64{score / r.Logs[name]}, []float64{1}, 1e-4)
			loaded := kit.Must(keras.Load(r.Exports["latest"], keras.LoadOptions{}))
			outputs := kit.Must(loaded.Predict(t.Context(), test, keras.PredictOptions{Progress: io.Discard}))
			kit.WantClose(t, "the export", kit.Floats(outputs[0]), kit.Floats(got.Columns[0].Values), 1e-5)
			saved := kit.Must(open(estimator.FromSavedModel(r.Exports["latest"]), "").Evaluate(t.Context(), estimator.EvalSpec{Data: test}))
			kit.WantClose(t, "the export's loss", []float64{saved.Logs["loss"] / r.Logs["loss"]}, []float64{1}, 1e-5)
		})
	}
}

func shareEqual[T comparable](a, b []T) (share float64) {
	for i := range a {
		if a[i] == b[i] {
			share += 1 / float64(len(a))
		}
	}
	return share
}

func TestWideAndDeepResumesAndKeepsItsFeatures(t *testing.T) {
	model, folder := estimator.WideAndDeepClassifier{Wide: crossed, HiddenUnits: []int{4}}, t.TempDir()
	whole := train(t, open(&model, t.TempDir()), table("churn"), 13)
	train(t, open(&model, folder), table("churn"), 6)
	e := train(t, open(&model, folder), table("churn"), 13)
	kit.WantClose(t, "resumed weights", weights(e), weights(whole), 0)

	// Other rows would give other vocabularies and moments.
	features := func() []float32 {
		m := kit.Must(e.KerasModel())
		encoder := kit.Must(keras.NewModel(m.Inputs(), keras.Tensors{m.OutputOf("wide_features"), m.OutputOf("deep_features")}))
		rows := data.Map(customers(3, 20, "churn").Batch(20), func(b data.Batch) (data.Batch, error) {
			return b.With(encoder.InputNames()[0], b.Get("age in years")), nil
		})
		outputs := kit.Must(encoder.Predict(t.Context(), rows, keras.PredictOptions{Progress: io.Discard}))
		return slices.Concat(kit.Floats(outputs[0]), kit.Floats(outputs[1]))
	}
	before := features()
	train(t, e, customers(9, 12, "churn").Batch(4), 15)
	kit.WantClose(t, "features after other data", features(), before, 0)

	for phrase, changed := range map[string]estimator.Model{
		`FeatureSpace "wide_features" differs`: &estimator.WideAndDeepClassifier{Wide: regions, HiddenUnits: []int{4}},
		"optimizer of the wide part differs":   &estimator.WideAndDeepClassifier{Wide: crossed, HiddenUnits: []int{4}, WideOptimizer: &optimizers.Ftrl{}},
		"hidden_0/kernel":                      &estimator.WideAndDeepClassifier{Wide: crossed, HiddenUnits: []int{5}},
		"a classifier and a regressor":         new(estimator.WideAndDeepRegressor(model)),
		"not boosted trees":                    &estimator.BoostedTreesClassifier{},
	} {
		kit.WantError(t, errorOf(open(changed, folder).Train(t.Context(), estimator.TrainSpec{Data: table("churn"), MaxSteps: 20})), phrase)
	}

	// A warm start brings the vocabularies that its weights were trained with.
	c := config(t.TempDir())
	c.WarmStart.From = folder
	frozen := &estimator.LinearClassifier{Features: crossed, Optimizer: &optimizers.SGD{LearningRate: 1e-20}}
	linear := train(t, kit.Must(estimator.New(frozen, c)), customers(8, 10, "churn").Batch(5), 1)
	kernel := func(e *estimator.Estimator) []float32 {
		return kit.Weights(keras.WeightsOf(kit.Must(kit.Must(e.KerasModel()).Layer("linear"))))
	}
	kit.WantClose(t, "the wide part alone", kernel(linear), kernel(e), 1e-9)
}

func TestTreesResume(t *testing.T) {
	model, rows := &estimator.BoostedTreesClassifier{MaxLeaves: 4}, table("tier")
	file := func(folder string) string {
		return string(kit.Must(os.ReadFile(filepath.Join(folder, "checkpoint-000000012.trees"))))
	}
	whole, folder := t.TempDir(), t.TempDir()
	train(t, open(model, whole), rows, 12)
	train(t, open(model, folder), rows, 7)
	kit.Check(t, os.Truncate(filepath.Join(folder, "checkpoint-000000007.trees"), 200))
	ctx, cancel := context.WithCancel(t.Context())
	c := config(folder)
	c.KeepCheckpoints, c.Strategy = 2, distribute.Strategy{}.WithThreads(3)
	c.Progress = writerFunc(func(line []byte) {
		if string(line[:7]) == "Step 10" {
			cancel()
		}
	})
	e := kit.Must(estimator.New(model, c))
	if step, err := e.Train(ctx, estimator.TrainSpec{Data: rows, MaxSteps: 12}); step != 10 || !errors.Is(err, context.Canceled) {
		t.Fatalf("an interrupt gave step %d and %v", step, err)
	}
	train(t, e, rows, 12)
	want(t, "files", listing(folder, "checkpoint-"), "checkpoint-000000007.trees.damaged checkpoint-000000010.trees checkpoint-000000012.trees")
	warm := config(t.TempDir())
	warm.WarmStart.From = filepath.Join(whole, "checkpoint-000000005.trees")
	train(t, kit.Must(estimator.New(model, warm)), rows, 12)
	if file(folder) != file(whole) || file(warm.ModelDir) != file(whole) {
		t.Error("the trees differ from those of one unbroken call")
	}
	events := eventtest.Read(t, filepath.Join(whole, "train"))
	want(t, "summaries", events.Steps("loss"), "[4 8 12]")
	kit.WantClose(t, "the training loss", events.Scalars("loss")[2:], []float64{kit.Must(e.Evaluate(t.Context(), estimator.EvalSpec{Data: rows})).Logs["loss"]}, 1e-5)
	for evaluation, err := range e.Follow(t.Context(), estimator.EvalSpec{Data: rows}, estimator.FollowOptions{MaxSteps: 12}) {
		want(t, "following", []any{evaluation.Step, err}, "[12 <nil>]")
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestTreesExplainThemselves(t *testing.T) {
	// The target is 10 in one colour and 1 more with a flag, and the rows that say otherwise weigh nothing.
	var colours []string
	var flags []bool
	var noise, y, weights []float32
	for i := range 240 {
		colours, flags, noise = append(colours, []string{"red", "green", "blue"}[i%3]), append(flags, i%2 == 0), append(noise, 7, 7)
		y, weights = append(y, float32(10*(i%3%2)+(i+1)%2)), append(weights, 1)
		if i >= 180 {
			y[i], weights[i] = -500, 0
		}
	}
	rows := data.FromColumns(column("colour", colours), column("flag", flags), column("noise", noise, 240, 2), column("y", y), column("sample_weight", weights)).Batch(100)
	e := train(t, open(&estimator.BoostedTreesRegressor{LearningRate: 1}, t.TempDir()), rows, 1)
	importances := kit.Must(e.FeatureImportances())
	const byColour, byFlag = 100 * 2.0 / 9, 0.25 // the two variances
	kit.WantClose(t, "importances", []float64{importances["colour"], importances["flag"], importances["noise"]},
		[]float64{byColour / (byColour + byFlag), byFlag / (byColour + byFlag), 0}, 1e-6)

	probes := data.FromColumns(column("colour", []string{"green", "green", "red", "blue", "mauve", ""}),
		column("flag", []bool{true, false, true, true, false, false}), column("noise", make([]float32, 12), 6, 2)).Batch(4)
	got := kit.Must(e.Predict(t.Context(), probes, estimator.PredictOptions{LeafIndices: true}))
	kit.WantClose(t, "predictions", kit.Floats(got.Get("predictions")), []float32{11, 10, 1, 1, 0, 0}, 1e-5)
	want(t, "leaves", []any{got.Get("leaf_indices").Shape(), kit.Must(keras.Values[int32](got.Get("leaf_indices")))}, "[[6 1] [1 0 3 3 2 2]]")
	model := kit.Must(e.KerasModel())
	kit.WantClose(t, "as a Keras model", kit.Floats(kit.Must(model.Predict(t.Context(), probes, keras.PredictOptions{Progress: io.Discard}))[0]), []float32{11, 10, 1, 1, 0, 0}, 1e-5)
	kit.Check(t, export.ONNX(model, filepath.Join(t.TempDir(), "trees.onnx"), export.ONNXOptions{}))

	// The splits by the flag gain 7.5 and 15.
	for cost, leaves := range map[float64]int32{7: 4, 8: 3, 16: 2} {
		for _, mode := range []string{"pre", "post"} {
			pruned := train(t, open(&estimator.BoostedTreesRegressor{PruningMode: mode, TreeComplexity: cost}, t.TempDir()), rows, 1)
			got := kit.Must(pruned.Predict(t.Context(), rows, estimator.PredictOptions{LeafIndices: true})).Get("leaf_indices")
			want(t, fmt.Sprint(mode, cost), slices.Max(kit.Must(keras.Values[int32](got)))+1, fmt.Sprint(leaves))
		}
	}
	kit.WantError(t, errorOf(e.Predict(t.Context(), points(1), estimator.PredictOptions{})), `no column "colour"`)
}

func TestAColumnMayHaveAnyName(t *testing.T) {
	names := []string{"a b", "a_b", "linear", "hidden_0", "predictions", "boosted_trees", "deep_features", "argali_scores"}
	columns := []data.Column{column("y", []float32{1, 2, 4})}
	for _, name := range names {
		columns = append(columns, column(name, []float32{3, 1, 2}))
	}
	rows := data.FromColumns(columns...).Batch(3)
	for _, model := range []estimator.Model{&estimator.WideAndDeepRegressor{HiddenUnits: []int{2}}, &estimator.BoostedTreesRegressor{}} {
		e := train(t, open(model, t.TempDir()), rows, 1)
		r := kit.Must(e.TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: rows, MaxSteps: 2}, estimator.EvalSpec{Data: rows, Exporters: []estimator.Exporter{&estimator.LatestExporter{}}}))
		exported := kit.Must(keras.Load(r.Exports["latest"], keras.LoadOptions{}))
		want(t, "inputs", slices.Sorted(slices.Values(exported.InputNames())), fmt.Sprint(slices.Sorted(slices.Values(names))))
		kit.WantClose(t, "predictions", kit.Floats(kit.Must(e.Predict(t.Context(), rows, estimator.PredictOptions{})).Get("predictions")),
			kit.Floats(kit.Must(exported.Predict(t.Context(), rows, keras.PredictOptions{Progress: io.Discard}))[0]), 1e-5)
	}
}

func TestCannedModelsRefuse(t *testing.T) {
	nan := float32(math.NaN())
	with := func(y data.Column, others ...data.Column) batches {
		return data.FromColumns(append(others, column("x", []float32{1, 2, 3}), y)...).Batch(2)
	}
	labels := column("y", []int32{0, 1, 1})
	for phrase, c := range map[string]struct {
		model estimator.Model
		rows  batches
	}{
		"needs a classifier":             {&estimator.LinearRegressor{}, table("churn")},
		"amounts need a regressor":       {&estimator.LinearClassifier{}, with(column("y", []float32{0, 1, 1.5}))},
		"up to 2024, but only 2":         {&estimator.LinearClassifier{}, with(column("y", []int32{1999, 2024, 2024}))},
		"the label -1":                   {&estimator.BoostedTreesClassifier{}, with(column("y", []int32{0, 1, -1}))},
		`column "y", row 3: got NaN`:     {&estimator.BoostedTreesRegressor{}, with(column("y", []float32{0, 1, nan}))},
		`"sample_weight", row 2: got -1`: {&estimator.BoostedTreesClassifier{}, with(labels, column("sample_weight", []float32{1, -1, 1}))},
		`no column "plam"`:               {&estimator.BoostedTreesClassifier{Exclude: []string{"plam"}}, table("churn")},
		"whole number":                   {&estimator.BoostedTreesClassifier{Categorical: []string{"age in years"}}, table("churn")},
		"only missing values":            {&estimator.BoostedTreesClassifier{}, with(labels, column("text", []string{"", "", ""}))},
		"weighs nothing":                 {&estimator.BoostedTreesClassifier{}, with(labels, column("y_sample_weight", []float32{1, 2, 1}))},
		"trees predict one":              {&estimator.BoostedTreesRegressor{}, with(column("y", make([]float32, 6), 3, 2))},
	} {
		kit.WantError(t, errorOf(open(c.model, t.TempDir()).Train(t.Context(), estimator.TrainSpec{Data: c.rows, MaxSteps: 1})), phrase)
	}
	kit.WantError(t, errorOf(estimator.New(&estimator.BoostedTreesClassifier{PruningMode: "post"}, config("x"))), "tree_complexity above 0")
	kit.WantError(t, errorOf(estimator.New(&estimator.BoostedTreesClassifier{TreeComplexity: 1}, config("x"))), "pre or post")
	kit.WantError(t, errorOf(estimator.New(&estimator.BoostedTreesClassifier{MaxBins: 256}, config("x"))), "max_bins")
	kit.WantError(t, errorOf(estimator.New(&estimator.BoostedTreesClassifier{}, estimator.RunConfig{ModelDir: "x", Strategy: distribute.Mirrored("cpu:0", "cpu:1")})), "only choose the threads")
}

func TestAFaultInTheFeaturesIsNotBlamedOnALayer(t *testing.T) {
	rows := data.FromColumns(column("x", []float32{1, float32(math.Inf(1))}), column("y", []int32{0, 1})).Batch(2)
	for _, model := range []estimator.Model{&estimator.LinearClassifier{}, &estimator.DNNClassifier{HiddenUnits: []int{2}}} {
		_, err := open(model, t.TempDir()).Train(t.Context(), estimator.TrainSpec{Data: rows, MaxSteps: 1})
		want(t, "error", err, `adapting FeatureSpace: column "x", row 2: got +Inf, but needs a finite number`)
	}
}

func TestTwoClassesRefuseAThird(t *testing.T) {
	labelled := func(labels ...int32) batches {
		return data.FromColumns(column("x", []float32{1, 2, 3}), column("y", labels)).Batch(3)
	}
	for _, model := range []estimator.Model{&estimator.LinearClassifier{}, &estimator.BoostedTreesClassifier{}} {
		e := train(t, open(model, t.TempDir()), labelled(0, 1, 1), 1)
		kit.WantError(t, errorOf(e.Evaluate(t.Context(), estimator.EvalSpec{Data: labelled(0, 1, 2)})), `"y" has the label 2`)
		kit.WantError(t, errorOf(e.Train(t.Context(), estimator.TrainSpec{Data: labelled(0, 1, 2), MaxSteps: 2})), `column "y"`, " 2, but")
		train(t, e, labelled(1, 0, 0), 2)
	}
}

func TestARegressorTakesTinyTargets(t *testing.T) {
	rows := data.FromColumns(column("x", []float32{1, 2, 3}), column("y", []float32{1e-21, 2e-21, 3e-21})).Batch(3)
	train(t, open(&estimator.DNNRegressor{HiddenUnits: []int{2}}, t.TempDir()), rows, 2)
}
