package layers_test

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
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

func textRows(texts ...string) data.Dataset[data.Batch] {
	return columnOf(kit.Must(keras.NewArray(texts)), 100)
}

func numberRows(numbers ...float32) data.Dataset[data.Batch] {
	return columnOf(kit.Must(keras.NewArray(numbers)), 2)
}

func textInput() keras.Tensor {
	return keras.InputWith(keras.InputOptions{Name: "x", Shape: []int{1}, DType: keras.String})
}

func columnArray[T float64 | string](values ...T) *keras.Array {
	return kit.Must(keras.NewArray(values, -1, 1))
}

func wantComplaint(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func adaptTo(t *testing.T, layer keras.Adapter, batches data.Dataset[data.Batch]) {
	t.Helper()
	if err := layer.Adapt(t.Context(), batches); err != nil {
		t.Fatal(err)
	}
}

func TestAdaptNamesAValueThatItCannotLearnFrom(t *testing.T) {
	for _, layer := range []keras.Adapter{&layers.Normalization{}, &layers.Discretization{NumBins: 2}, &layers.IntegerLookup{}} {
		wantComplaint(t, layer.Adapt(t.Context(), numberRows(1, 2, 3, float32(math.NaN()))), `column "x", row 4: got NaN`)
		wantComplaint(t, layer.Adapt(t.Context(), numberRows(float32(math.Inf(1)))), "row 1: got +Inf")
		wantComplaint(t, layer.Adapt(t.Context(), textRows("a")), "holds text")
		wantComplaint(t, layer.Adapt(t.Context(), numberRows(1).Take(0)), "no rows")
		wantComplaint(t, layer.Adapt(t.Context(), numberRows(1).RepeatForever()), "never ends")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := layer.Adapt(ctx, numberRows(1, 2)); !errors.Is(err, context.Canceled) || layer.Adapted() {
			t.Errorf("%T: got %v, and Adapted is %v", layer, err, layer.Adapted())
		}
	}
	wantComplaint(t, (&layers.IntegerLookup{}).Adapt(t.Context(), numberRows(1, 2.5)), "row 2: got 2.5")
	wantComplaint(t, (&layers.StringLookup{Vocabulary: []string{"a"}}).Adapt(t.Context(), textRows("b")), "was given its vocabulary")
}

func TestAdaptBeforeAndAfterAModelHasRun(t *testing.T) {
	for _, c := range []struct {
		layer               keras.Adapter
		input               keras.Tensor
		first, second, rows data.Dataset[data.Batch]
		before, after       float64
	}{
		{&layers.Normalization{}, keras.Input("x", 1), numberRows(0, 2), numberRows(-2, 2), numberRows(5), 4, 2.5},
		{&layers.Discretization{NumBins: 2}, keras.Input("x", 1), numberRows(0, 2), numberRows(8, 9), numberRows(5), 1, 0},
		{&layers.IntegerLookup{}, keras.Input("x", 1), numberRows(5), numberRows(5, 6), numberRows(5), 1, 2},
		{&layers.StringLookup{}, textInput(), textRows("a"), textRows("a", "b"), textRows("a"), 1, 2},
		{&layers.TextVectorization{}, textInput(), textRows("a"), textRows("a b"), textRows("A!"), 2, 3},
	} {
		m := kit.Must(keras.NewSequential(c.input, kit.Must(keras.NewSequential(c.input, c.layer))))
		_, err := m.Predict(t.Context(), c.rows, keras.PredictOptions{})
		wantComplaint(t, err, "has never been adapted; call its Adapt")
		_, err = m.WriteTo(io.Discard)
		wantComplaint(t, err, "has never been adapted")

		adaptTo(t, c.layer, c.first)
		wantElements(t, outputOf(t, m, c.rows), columnArray(c.before))
		loaded := savedAndLoaded(t, m)
		adaptTo(t, c.layer, c.second)
		wantElements(t, outputOf(t, m, c.rows), columnArray(c.after))

		wantElements(t, outputOf(t, loaded, c.rows), columnArray(c.before))
		path := filepath.Join(t.TempDir(), "second.keras")
		if _, inConfig := c.layer.(*layers.Discretization); inConfig {
			adaptTo(t, loaded.Layers()[0].(*keras.Model).Layers()[0].(keras.Adapter), c.second)
		} else if err := errors.Join(m.Save(path), loaded.LoadWeights(path)); err != nil {
			t.Fatal(err)
		}
		wantElements(t, outputOf(t, loaded, c.rows), columnArray(c.after))
	}
}

func TestAVocabularyThatFixesAShapeComesFirst(t *testing.T) {
	_, err := keras.NewSequential(textInput(), &layers.StringLookup{OutputMode: "one_hot"})
	wantComplaint(t, err, "call Adapt before the layer is wired")

	lookup := &layers.StringLookup{OutputMode: "one_hot"}
	adaptTo(t, lookup, textRows("a"))
	kit.Must(keras.NewSequential(textInput(), lookup))
	wantComplaint(t, lookup.Adapt(t.Context(), textRows("b", "c")), "would have 3 ids, but the layer is wired with 2")
	if got := lookup.Tokens(); !slices.Equal(got, []string{"[UNK]", "a"}) {
		t.Errorf("a failed Adapt left %q", got)
	}

	padded := &layers.TextVectorization{MaxTokens: 4, PadToMaxTokens: true, OutputMode: "count"}
	m := kit.Must(keras.NewSequential(textInput(), padded))
	adaptTo(t, padded, textRows("a a b"))
	wantElements(t, outputOf(t, m, textRows("a c a")), kit.Must(keras.NewArray([]float32{1, 2, 0, 0}, 1, 4)))
}

func TestAVocabularyOutlivesItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "words.txt")
	if err := os.WriteFile(path, []byte("\ufeffred\r\ngrün\r\nlight blue\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	m := kit.Must(keras.NewSequential(textInput(), &layers.StringLookup{VocabularyFile: path}))
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		wantElements(t, outputOf(t, m, textRows("light blue", "red", "pink", "grün")), columnArray[float64](3, 1, 0, 2))
		m = savedAndLoaded(t, m)
	}
	config := kit.Must(m.Config())
	config["layers"].([]any)[1].(map[string]any)["config"].(map[string]any)["vocabulary"] = path
	_, err := keras.FromConfig(config)
	wantComplaint(t, err, "a model must hold its own")
}

func TestAVocabularyKeepsAnyCharacters(t *testing.T) {
	pieces := []string{"", "a", "\n", "\r", "\r\n", " ", "\x00", "\u2028", "\u0085", `"`, `\`, "\ufeff", "é", "\xff"}
	r := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		words := make([]string, 1+r.IntN(3))
		for i := range words {
			words[i] = pieces[r.IntN(len(pieces))] + pieces[r.IntN(len(pieces))]
		}
		adapted := &layers.StringLookup{OutputMode: "tf_idf", NumOOVIndices: new(r.IntN(3))}
		adaptTo(t, adapted, textRows(words...))
		given := &layers.StringLookup{Vocabulary: slices.Compact(slices.Sorted(slices.Values(words)))}
		for _, lookup := range []*layers.StringLookup{adapted, given} {
			m := kit.Must(keras.NewSequential(textInput(), lookup))
			loaded := savedAndLoaded(t, savedAndLoaded(t, m))
			if got := loaded.Layers()[0].(*layers.StringLookup).Tokens(); !slices.Equal(got, lookup.Tokens()) {
				t.Fatalf("got %q, want %q", got, lookup.Tokens())
			}
			wantElements(t, outputOf(t, loaded, textRows(words...)), outputOf(t, m, textRows(words...)))
		}
	}
}

func TestLookupsRefuseWhatTheyCannotHonour(t *testing.T) {
	words := []string{"a", "b"}
	for complaint, layer := range map[string]keras.Layer{
		`has "a" twice`:             &layers.StringLookup{Vocabulary: []string{"a", "a"}},
		"stands for the mask":       &layers.StringLookup{Vocabulary: words, MaskToken: new("b")},
		"but max_tokens is 2":       &layers.StringLookup{Vocabulary: words, MaxTokens: 2},
		"needs max_tokens":          &layers.StringLookup{PadToMaxTokens: true},
		"invert needs":              &layers.StringLookup{Invert: true, OutputMode: "count"},
		"needs idf_weights":         &layers.StringLookup{Vocabulary: words, OutputMode: "tf_idf"},
		"nowhere.txt":               &layers.StringLookup{VocabularyFile: "nowhere.txt"},
		"salt needs":                &layers.IntegerLookup{Salt: []int{1}},
		"one number or two":         &layers.Hashing{NumBins: 2, Salt: []int{1, 2, 3}},
		"needs the output mode int": &layers.TextVectorization{Vocabulary: words, OutputMode: "count", OutputSequenceLength: 2},
		"rising order":              &layers.Discretization{BinBoundaries: []float64{2, 1}},
		"string":                    &layers.CategoryEncoding{NumTokens: 2},
	} {
		_, err := keras.NewSequential(textInput(), layer)
		wantComplaint(t, err, complaint)
	}
	strict := kit.Must(keras.NewSequential(textInput(), &layers.StringLookup{Vocabulary: words, NumOOVIndices: new(0)}))
	_, err := strict.Predict(t.Context(), textRows("a", "c"), keras.PredictOptions{})
	wantComplaint(t, err, `"c" is not in the vocabulary`)
	encoding := kit.Must(keras.NewSequential(keras.Input("x", 1), &layers.CategoryEncoding{NumTokens: 3}))
	_, err = encoding.Predict(t.Context(), numberRows(1, 3), keras.PredictOptions{})
	wantComplaint(t, err, "id is 3")
}

func TestCategoryEncodingWeighsCounts(t *testing.T) {
	x := keras.Input("x", 3)
	counts := x.Apply(&layers.CategoryEncoding{NumTokens: 3, OutputMode: "count"}, keras.Named("count_weights", ops.Add(x, 0.5)))
	m := savedAndLoaded(t, kit.Must(keras.NewModel(keras.Tensors{x}, keras.Tensors{counts})))
	ids := kit.Must(keras.NewArray([]float32{2, 0, 2}, 1, 3))
	wantElements(t, outputOf(t, m, columnOf(ids, 1)), kit.Must(keras.NewArray([]float32{0.5, 0, 5}, 1, 3)))
}

func TestDiscretizationOfALongSortedStream(t *testing.T) {
	const rows = 2_500_000
	values := make([]float32, rows)
	for i := range values {
		values[i] = float32(i) / rows
	}
	bins := &layers.Discretization{NumBins: 4}
	adaptTo(t, bins, columnOf(kit.Must(keras.NewArray(values)), 4096))
	if got := bins.Boundaries(); !slices.EqualFunc(got, []float64{0.25, 0.5, 0.75}, func(a, b float64) bool { return math.Abs(a-b) < 0.01 }) {
		t.Errorf("got the quartiles %v", got)
	}
}

func TestStringOps(t *testing.T) {
	for separator, want := range map[string][]string{"": {"été", "<1>,,b", "x", ""}, ",": {"été \t<1>", "", "b", "x", "", ""}} {
		m := kit.Must(keras.NewSequential(keras.InputWith(keras.InputOptions{DType: keras.String}), &layers.Lambda{Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor {
			return ops.StringSplit(ops.RegexReplace(ops.StringLower(x), `#(\d)`, "<${1}>"), separator)
		}}))
		wantElements(t, outputOf(t, m, textRows("ÉTÉ \t#1,,B", "x")), kit.Must(keras.NewArray(want, 2, -1)))
	}
	wantComplaint(t, ops.RegexReplace(ops.Scalar("a"), "(", "").Err(), "missing closing )")
	wantComplaint(t, ops.StringLower(ops.Scalar(1)).Err(), "needs strings")
}
