package keras_test

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

var missing = math.NaN()

func tableColumn[T float64 | int | string](name string, values ...T) data.Column {
	return data.Column{Name: name, Values: kit.Must(keras.NewArray(values))}
}

func tableOf(columns ...data.Column) data.Dataset[data.Batch] {
	return data.FromColumns(columns...).Batch(3)
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func spaceFrom(yaml string) (*keras.FeatureSpace, error) {
	space := &keras.FeatureSpace{}
	return space, new(codec.Decoder).Decode(kit.Must(codec.ParseYAML("", []byte(yaml))), space)
}

func wantVectors(t *testing.T, space *keras.FeatureSpace, rows data.Dataset[data.Batch], want ...float32) {
	t.Helper()
	m := kit.Must(keras.NewSequential(space.Output(), &layers.Identity{}))
	for _, m := range []*keras.Model{m, reloaded(t, reloaded(t, m))} {
		got := kit.Must(keras.Values[float32](kit.Must(m.Predict(t.Context(), rows, keras.PredictOptions{}))[0]))
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 }) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestFeatureSpaceByDefault(t *testing.T) {
	space := &keras.FeatureSpace{}
	_, err := keras.NewModel(space.Inputs(), keras.Tensors{space.Output()})
	wantRefusal(t, err, "FeatureSpace has never been adapted")
	train := tableOf(tableColumn("km/h", 1, missing, 5, missing), tableColumn("km h", "b", "", "a", "a"), tableColumn("dense", 7, 7, 7, 7),
		tableColumn("y", 1, 2, 3, 4), tableColumn("sample_weight", 1, 1, 1, 1))
	noError(t, space.Adapt(t.Context(), train))
	wantVectors(t, space, tableOf(tableColumn("dense", 7, 8, missing), tableColumn("km h", "a", "new", ""), tableColumn("km/h", 7, missing, 1)),
		2, 0, 0, 1, 0, 0,
		0, 1, 1, 0, 0, 0,
		-1, 0, 0, 0, 0, 1)
	m := kit.Must(keras.NewModel(space.Inputs(), keras.Tensors{space.Output().Apply(&layers.Dense{Units: 1})}))
	if got := m.InputNames(); !slices.Equal(got, []string{"km/h", "km h", "dense"}) {
		t.Errorf("got the inputs %q", got)
	}
	wantRefusal(t, space.Adapt(t.Context(), train), "wired already")
}

func TestFeatureSpaceKinds(t *testing.T) {
	numbers, fresh := tableColumn("x", 2, 2, missing, 8), tableColumn("x", 8, missing, 3)
	words, others := tableColumn("x", "a", "a", "b", "c"), tableColumn("x", "A", "B", "a")
	for _, c := range []struct {
		feature     string
		train, rows data.Column
		want        []float32
	}{
		{"float", numbers, fresh, []float32{8, 4, 3}},
		{"{float_rescaled: {scale: 0.5, offset: 1}}", numbers, fresh, []float32{5, 3, 2.5}},
		{"{float_discretized: {bin_boundaries: [3.5]}}", numbers, fresh, []float32{0, 1, 0, 1, 1, 0}},
		{"{kind: float_discretized, num_bins: 2}", tableColumn("x", 1, 2, 3, 4, missing), tableColumn("x", 1.9, 2), []float32{1, 0, 0, 1}},
		{"integer_categorical", numbers, fresh, []float32{0, 0, 1, 1, 0, 0, 1, 0, 0}},
		{"integer_categorical", tableColumn("x", 1<<40), tableColumn("x", 1<<40, 1<<40+1), []float32{0, 1, 1, 0}},
		{"{max_tokens: 2}", words, others, []float32{1, 0, 1, 0, 0, 1}},
		// Keras's documentation of Hashing has the bins of A and B.
		{"{string_hashed: {num_bins: 3}}", words, tableColumn("x", "A", "B"), []float32{0, 1, 0, 1, 0, 0}},
		{"{integer_hashed: {num_bins: 1}}", numbers, fresh, []float32{1, 1, 1}},
	} {
		t.Run(c.feature, func(t *testing.T) {
			space := kit.Must(spaceFrom("features: {x: " + c.feature + "}"))
			noError(t, space.Adapt(t.Context(), tableOf(c.train)))
			wantVectors(t, space, tableOf(c.rows), c.want...)
		})
	}
}

func TestFeatureSpaceRefusals(t *testing.T) {
	rows := tableOf(tableColumn("age", 1.5, 2), tableColumn("town", "a", "b"), tableColumn("none", missing, missing))
	for yaml, words := range map[string]string{
		"features: {agee: float}":                          `did you mean "age"`,
		"features: {age: floats}":                          "floats",
		"features: {age: string_hashed}":                   "needs text",
		"features: {age: integer_categorical}":             `column "age", row 1: got 1.5`,
		"features: {age: {float: {num_bins: 3}}}":          "float takes no num_bins",
		"features: {none: integer_categorical}":            "only missing values",
		"exclude: [age, town, none]":                       "no columns",
		"crosses: [[age, town]]":                           `"age" is float_normalized`,
		"{exclude: [town], features: {town: {scale: 2.}}}": "both a feature and excluded",
	} {
		space, err := spaceFrom(yaml)
		if err == nil {
			err = space.Adapt(t.Context(), rows)
		}
		wantRefusal(t, err, words)
	}
}

// A linear model can learn this only from the cross.
func exclusiveOr() data.Dataset[data.Batch] {
	answer := tableColumn("answer", "same", "other", "other", "same")
	answer.Target = true
	return data.FromColumns(tableColumn("a", "p", "p", "q", "q"), tableColumn("b", "p", "q", "p", "q"), answer).Batch(4)
}

func TestTextTargetsSuitEachLoss(t *testing.T) {
	for _, c := range []struct {
		head layers.Dense
		loss keras.Loss
	}{
		{layers.Dense{Units: 1, Activation: "sigmoid"}, &losses.BinaryCrossentropy{}},
		{layers.Dense{Units: 1}, &losses.BinaryCrossentropy{FromLogits: true}},
		{layers.Dense{Units: 2, Activation: "softmax"}, &losses.SparseCategoricalCrossentropy{}},
		{layers.Dense{Units: 2, Activation: "softmax"}, &losses.CategoricalCrossentropy{}},
	} {
		rows, space := exclusiveOr(), &keras.FeatureSpace{Crosses: []keras.Cross{{FeatureNames: []string{"a", "b", "a"}, CrossingDim: 100}}}
		noError(t, space.Adapt(t.Context(), rows))
		m := kit.Must(keras.NewSequential(space.Output(), &c.head))
		m.SetSeed(1)
		noError(t, m.Compile(keras.CompileOptions{Loss: c.loss, Optimizer: &optimizers.Adam{LearningRate: 0.1}}))
		options := keras.FitOptions{Epochs: 30, Progress: io.Discard, ClassWeight: map[int]float64{1: 2}}
		wantRefusal(t, m.Check(t.Context(), rows, options), "FindTarget")
		noError(t, m.SetTarget(kit.Must(keras.FindTarget(t.Context(), rows, ""))))
		kit.Must(m.Fit(t.Context(), rows, options))

		m = reloaded(t, m)
		target := m.Targets()[0]
		names := kit.Must(target.Classify(kit.Must(m.Predict(t.Context(), rows, keras.PredictOptions{}))[0]))
		if target.Column != "answer" || !slices.Equal(target.Classes, []string{"other", "same"}) || strings.Join(names, " ") != "same other other same" {
			t.Errorf("%T: got %v and %q", c.loss, target, names)
		}
		_, err := m.Evaluate(t.Context(), tableOf(tableColumn("a", "p"), tableColumn("b", "p"), tableColumn("answer", "Same")), keras.EvaluateOptions{})
		wantRefusal(t, err, `column "answer" holds "Same", which is none of the model's classes, ["other" "same"]`)
		if _, ok := errors.AsType[*keras.DataError](err); !ok {
			t.Errorf("%v is no DataError", err)
		}
	}
}

func TestTargetRefusals(t *testing.T) {
	m := kit.Must(keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 3}))
	wantRefusal(t, m.SetTarget(keras.Target{Column: "kind", Classes: []string{"a", "b"}}), "need 2 units, or 1 with a sigmoid")
	wantRefusal(t, m.SetTarget(keras.Target{Column: "kind", Classes: []string{"a", "b", "c", "d"}}), `the 4 classes of "kind" need 4 units`)
	wantRefusal(t, m.SetTarget(keras.Target{Classes: []string{"a", "b", "a"}}), "twice")
	wantRefusal(t, m.SetTarget(keras.Target{Output: "dens"}), `did you mean "dense"`)
	wantRefusal(t, m.SetTarget(keras.Target{Column: "x"}), "also an input")
	_, err := keras.FindTarget(t.Context(), tableOf(tableColumn("y", "a", "")), "")
	wantRefusal(t, err, "empty class name")
	_, err = keras.Target{Classes: []string{"a", "b"}}.Classify(kit.Must(keras.NewArray([]float64{0, missing}, 1, 2)))
	wantRefusal(t, err, "NaN")
	if target := kit.Must(keras.FindTarget(t.Context(), tableOf(tableColumn("price", 1.5)), "price")); target.Column != "price" || target.Classes != nil {
		t.Errorf("got %v for numbers", target)
	}
}

func TestClassifyKnowsOfLogitsWithoutTheLoss(t *testing.T) {
	m := kit.Must(keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 1}))
	noError(t, errors.Join(m.SetTarget(keras.Target{Classes: []string{"no", "yes"}}), m.Compile(keras.CompileOptions{Loss: &losses.Hinge{}})))
	target := kit.Must(loadBytes(savedBytes(t, m), keras.LoadOptions{SkipCompile: true})).Targets()[0]
	if got := kit.Must(target.Classify(kit.Must(keras.NewArray([]float64{-0.2, 0.2})))); !slices.Equal(got, []string{"no", "yes"}) {
		t.Errorf("got %q", got)
	}
}

func TestAdaptToATensor(t *testing.T) {
	rows := tableOf(tableColumn("age", 1, 3, 1, 3), tableColumn("town", "a", "b", "c", "d"))
	normalization := &layers.Normalization{}
	wantRefusal(t, normalization.Adapt(t.Context(), rows), `the data has ["age" "town"]; keras.Adapt`)
	noError(t, keras.Adapt(t.Context(), normalization, keras.Input("age", 1).Apply(&layers.Rescaling{Scale: 10}), rows))
	m := kit.Must(keras.NewSequential(keras.Input("x", 1), normalization))
	if got := predictAll(t, m, kit.Must(keras.NewArray([]float32{50}, 1, 1))); got[0] != 3 {
		t.Errorf("got %v, want 3", got)
	}
}

func TestDamagedVocabulariesAreRefused(t *testing.T) {
	lookup := &layers.IntegerLookup{}
	noError(t, lookup.Adapt(t.Context(), tableOf(tableColumn("x", 5, 6))))
	members, name := membersOf(savedBytes(t, kit.Must(keras.NewSequential(keras.Input("x", 1), lookup)))), "assets/layers/integer_lookup/vocabulary.txt"
	if members[name] != "-1\n6\n5" {
		t.Fatalf("got the asset %q", members[name])
	}
	for contents, words := range map[string]string{"": "0 lines for 3 ids", "-1\n6": "2 lines for 3 ids", "-1\n6\n6": "6 twice", "-1\n6\nx": "not a whole number"} {
		members[name] = contents
		_, err := loadBytes(zipOf(members), keras.LoadOptions{})
		wantRefusal(t, err, words)
	}
	delete(members, name)
	_, err := loadBytes(zipOf(members), keras.LoadOptions{})
	wantRefusal(t, err, "no vocabulary")
}
