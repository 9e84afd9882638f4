package keras_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"gorgonia.org/gorgonia"

	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

func predictorOf[In, Out any](t *testing.T, m *keras.Model) *keras.Predictor[In, Out] {
	t.Helper()
	p, err := keras.NewPredictor[In, Out](m, keras.PredictorOptions{Threads: 2, Calls: 3})
	kit.Check(t, err)
	return p
}

func stack(t *testing.T, input keras.Tensor, all ...keras.Layer) *keras.Model {
	t.Helper()
	m, err := keras.NewSequential(input, all...)
	kit.Check(t, err)
	m.SetSeed(1)
	return m
}

// randomRows returns rows of three numbers, and the same as one array.
func randomRows(count int) ([][]float32, *keras.Array) {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, 3*count)
	for i := range values {
		values[i] = random.Float32()
	}
	array, _ := keras.NewArray(values, count, 3)
	return slices.Collect(slices.Chunk(values, 3)), array
}

func smallMLP(t *testing.T) *keras.Model {
	t.Helper()
	return stack(t, keras.Input("x", 3), &layers.Dense{Units: 8, Activation: "tanh"}, &layers.BatchNormalization{}, &layers.Dropout{Rate: 0.5}, &layers.Dense{Units: 1})
}

func sameAnswers(got, want []float32) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 })
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// wantNoGrowth runs rounds, and compares the heap and the goroutines with those after the first.
func wantNoGrowth(t *testing.T, rounds int, round func(int)) {
	t.Helper()
	round(0)
	heap, goroutines := liveHeap(), runtime.NumGoroutine()
	for i := 1; i < rounds; i++ {
		round(i)
	}
	// The one helping thread comes and goes.
	if grown, more := liveHeap()-heap, runtime.NumGoroutine()-goroutines; grown > 256<<10 || more > 1 {
		t.Errorf("the heap grew by %d bytes, and the goroutines by %d", grown, more)
	}
	runtime.KeepAlive(round)
}

func TestTenThousandPredictionsAtAHundredBatchSizes(t *testing.T) {
	m := smallMLP(t)
	rows, array := randomRows(100)
	p, want := predictorOf[[]float32, float32](t, m), predictAll(t, m, array)
	wantNoGrowth(t, 100, func(int) {
		for size := 1; size <= 100; size++ {
			if got, err := p.PredictBatch(t.Context(), rows[:size]); err != nil || !sameAnswers(got, want[:size]) {
				t.Fatalf("%d rows gave %v, %v", size, got, err)
			}
		}
	})
}

func TestAPredictorStaysSmallOverManySequenceLengths(t *testing.T) {
	m := stack(t, keras.Input("x", keras.None, 1), &layers.GlobalAveragePooling1D{})
	p, ones := predictorOf[[]float32, float32](t, m), slices.Repeat([]float32{1}, 1000)
	wantNoGrowth(t, 10, func(round int) {
		for i := range 100 {
			if got, err := p.Predict(t.Context(), ones[:1000-100*round-i]); err != nil || math.Abs(float64(got-1)) > 1e-5 {
				t.Fatal(got, err)
			}
		}
	})
}

func TestAPredictorServesGoroutinesWhileItsModelChanges(t *testing.T) {
	m := smallMLP(t)
	rows, array := randomRows(40)
	p, want := predictorOf[[]float32, float32](t, m), predictAll(t, m, array)
	var callers sync.WaitGroup
	for first := range 8 {
		callers.Go(func() {
			for end := first + 1; end <= len(rows); end++ {
				if got, err := p.PredictBatch(t.Context(), rows[first:end]); err != nil || !sameAnswers(got, want[first:end]) {
					t.Errorf("rows %d to %d gave %v, %v", first, end, got, err)
				}
			}
		})
	}
	for _, v := range keras.WeightsOf(m) {
		value, err := v.Value()
		kit.Check(t, err)
		clear(kit.Floats(value))
		kit.Check(t, v.SetValue(value))
	}
	callers.Wait()
	if got, _ := p.PredictBatch(t.Context(), rows); !sameAnswers(got, want) || sameAnswers(predictAll(t, m, array), want) {
		t.Error("the model should have changed, and the predictor not")
	}
}

func TestAPredictorKeepsItsVocabulary(t *testing.T) {
	lookup := &layers.StringLookup{}
	kit.Check(t, lookup.Adapt(t.Context(), tableOf(tableColumn("x", "a", "a", "b"))))
	m := stack(t, keras.InputWith(keras.InputOptions{DType: keras.String}), lookup)
	before := predictorOf[string, int](t, m)
	kit.Check(t, lookup.Adapt(t.Context(), tableOf(tableColumn("x", "b", "b", "a"))))
	for p, want := range map[*keras.Predictor[string, int]][]int{before: {1, 2}, predictorOf[string, int](t, m): {2, 1}} {
		if got, err := p.PredictBatch(t.Context(), []string{"a", "b"}); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v, not %v", got, err, want)
		}
	}
}

func TestABadInputNamesItsFieldAndHidesItsValue(t *testing.T) {
	type order struct {
		Item  float64   `keras:"item"`
		Shop  string    `keras:"shop"`
		Sizes []float32 `keras:"sizes"`
		Sold  *int      `keras:"sold,target"`
	}
	item, shop := keras.InputWith(keras.InputOptions{Name: "item", DType: keras.Int32}), keras.InputWith(keras.InputOptions{Name: "shop", DType: keras.String})
	sizes := keras.Input("sizes", 2)
	m, err := keras.NewModel(keras.Tensors{item, shop, sizes}, keras.Tensors{keras.Apply(&layers.Concatenate{}, sizes,
		item.Apply(&layers.Embedding{InputDim: 5, OutputDim: 2}),
		shop.Apply(&layers.StringLookup{Vocabulary: []string{"north"}, NumOOVIndices: new(0)}).Apply(&layers.Embedding{InputDim: 1, OutputDim: 2}))})
	kit.Check(t, err)
	p, two := predictorOf[order, [6]float64](t, m), []float32{1, 2}
	for _, c := range []struct {
		field string
		bad   order
	}{
		{"item", order{Item: 4711, Shop: "north", Sizes: two}},
		{"item", order{Item: 4711.5, Shop: "north", Sizes: two}},
		{"item", order{Item: 4711e9, Shop: "north", Sizes: two}},
		{"shop", order{Shop: "4711", Sizes: two}},
		{"sizes", order{Shop: "north", Sizes: []float32{4711}}},
	} {
		for row := range 11 {
			rows := slices.Repeat([]order{{Shop: "north", Sizes: two}}, 11)
			rows[row] = c.bad
			_, err := p.PredictBatch(t.Context(), rows)
			bad, ok := errors.AsType[*keras.InputError](err)
			if !ok || bad.Field != c.field || bad.Row != row || strings.Contains(fmt.Sprintf("%v %#v", err, err), "4711") || errors.Unwrap(err) != nil {
				t.Fatalf("%v in row %d gave %v", c.bad, row, err)
			}
		}
	}
}

func TestOnlyIndependentRowsAreCut(t *testing.T) {
	numbers := func(f func(x keras.Tensor) keras.Tensor) *keras.Model { return stack(t, keras.Input("x", 3), plain(f)) }
	steps := func(all ...keras.Layer) *keras.Model { return stack(t, keras.Input("x", keras.None, 4), all...) }
	attend := &inline{call: func(_ *keras.Call, x keras.Tensor) keras.Tensor {
		return ops.Matmul(ops.Softmax(ops.Matmul(x, ops.Transpose(x)), -1), x)
	}}
	words := keras.Input("words", keras.None)
	embedded := words.Apply(&layers.Embedding{InputDim: 9, OutputDim: 4, MaskZero: true})
	for want, models := range map[bool][]*keras.Model{
		true: {
			smallMLP(t), smallCNN(1), steps(&layers.SimpleRNN{Units: 2}), steps(&layers.TimeDistributed{Layer: &layers.Dense{Units: 2}}),
			steps(&layers.Bidirectional{Layer: &layers.LSTM{Units: 2, ReturnSequences: true}}, &layers.LayerNormalization{}, &layers.GRU{Units: 2}),
			modelOf(words, keras.Apply(&layers.MultiHeadAttention{NumHeads: 2, KeyDim: 2}, embedded, embedded).Apply(&layers.GlobalAveragePooling1D{})),
		},
		false: {
			numbers(func(x keras.Tensor) keras.Tensor { return ops.Subtract(x, ops.Mean(x, 0)) }),
			numbers(func(x keras.Tensor) keras.Tensor { return ops.Softmax(x, 0) }),
			numbers(func(x keras.Tensor) keras.Tensor { return ops.Divide(x, ops.Cast(ops.Size(x, 0), keras.Float32)) }),
			numbers(func(x keras.Tensor) keras.Tensor {
				return ops.Gorgonia(func(x ...*gorgonia.Node) (*gorgonia.Node, error) {
					return gorgonia.Sub(x[0], gorgonia.Must(gorgonia.Mean(x[0])))
				}, x)
			}),
			stack(t, keras.Input("x", 3), attend),
			stack(t, keras.InputWith(keras.InputOptions{DType: keras.String}), &layers.TextVectorization{Vocabulary: []string{"a"}}),
		},
	} {
		for i, m := range models {
			p, err := keras.NewArrayPredictor(m, keras.PredictorOptions{})
			kit.Check(t, err)
			if p.RowsIndependent() != want {
				t.Errorf("the rows of model %d should be independent: %v", i, want)
			}
		}
	}
	rows, _ := randomRows(101)
	shares, err := predictorOf[[]float32, [3]float32](t, numbers(func(x keras.Tensor) keras.Tensor { return ops.Softmax(x, 0) })).PredictBatch(t.Context(), rows)
	kit.Check(t, err)
	var sum float32
	for _, share := range shares {
		sum += share[0]
	}
	if !sameAnswers([]float32{sum}, []float32{1}) {
		t.Errorf("the shares of one batch add up to %v", sum)
	}
}

func TestAPredictorPadsTextAsItsModelDoes(t *testing.T) {
	m := stack(t, keras.InputWith(keras.InputOptions{DType: keras.String}), &layers.TextVectorization{Vocabulary: []string{"a", "b"}})
	got, err := predictorOf[string, []int64](t, m).PredictBatch(t.Context(), []string{"b", "a b c", "a"})
	if want := "[[3 0 0] [2 3 1] [2 0 0]]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v, not %v", got, err, want)
	}
}

func TestImagesAsArraysAndFromAReader(t *testing.T) {
	m := stack(t, keras.Input("image", 2, 2, 1), &layers.Conv2D{Filters: 2, KernelSize: []int{2}}, &layers.Flatten{})
	loaded, err := keras.LoadFrom(bytes.NewReader(savedBytes(t, m)), keras.LoadOptions{})
	kit.Check(t, err)
	images, _ := keras.NewArray([]uint8{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, 3, 2, 2)
	want := predictAll(t, m, images)
	p, err := keras.NewArrayPredictor(loaded, keras.PredictorOptions{Chunk: 2})
	kit.Check(t, err)
	all, err := p.Predict(t.Context(), images)
	kit.Check(t, err)
	first, err := predictorOf[[2][2]uint8, *keras.Array](t, loaded).Predict(t.Context(), [2][2]uint8{{1, 2}, {3, 4}})
	kit.Check(t, err)
	if !sameAnswers(kit.Floats(all[0]), want) || !sameAnswers(kit.Floats(first), want[:2]) {
		t.Errorf("got %v and %v, not %v", kit.Floats(all[0]), kit.Floats(first), want)
	}
}

func TestWhatAPredictorRefuses(t *testing.T) {
	type misspelt struct {
		Value [3]float32 `keras:"valeu"`
	}
	m, none := stack(t, keras.Input("value", 3), &layers.Dense{Units: 2}), keras.PredictorOptions{}
	stateful := stack(t, keras.InputWith(keras.InputOptions{Shape: []int{2, 1}, BatchSize: 2}), &layers.LSTM{Units: 1, Stateful: true})
	lengths := predictorOf[[]float32, float32](t, stack(t, keras.Input("x", keras.None, 1), &layers.Conv1D{Filters: 1, KernelSize: []int{3}}, &layers.GlobalMaxPooling1D{}))
	targeted := stack(t, keras.Input("x", 3), &layers.Dense{Units: 3})
	kit.Check(t, targeted.SetTarget(keras.Target{Column: "value"}))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, err := range map[string]error{
		`did you mean "value"`:        second(keras.NewPredictor[[]float32, misspelt](targeted, none)),
		"no field with that tag":      second(keras.NewPredictor[misspelt, []float32](m, none)),
		"[4]float32 cannot hold":      second(keras.NewPredictor[[4]float32, []float32](m, none)),
		"rows float32 cannot hold":    second(keras.NewPredictor[[]float32, float32](m, none)),
		"rows []int cannot hold":      second(keras.NewPredictor[[]float32, []int](m, none)),
		"but the model's outputs are": second(keras.NewPredictor[[]float32, misspelt](m, none)),
		"stateful":                    second(keras.NewArrayPredictor(stateful, none)),
		"power of two":                second(keras.NewArrayPredictor(m, keras.PredictorOptions{Chunk: 3})),
		"was not made":                second(new(keras.ArrayPredictor).Predict(t.Context())),
		"row 2: has shape":            second(lengths.PredictBatch(t.Context(), [][]float32{{1, 2, 3}, {1, 2, 3}, {1, 2, 3, 4}})),
		`"x": the model cannot take`:  second(lengths.Predict(t.Context(), []float32{1})),
		"hold nothing":                second(lengths.Predict(t.Context(), nil)),
		"context canceled":            second(lengths.Predict(cancelled, []float32{1, 2, 3})),
		"the model: ":                 second(keras.LoadFrom(strings.NewReader("PK"), keras.LoadOptions{})),
	} {
		wantRefusal(t, err, want)
	}
}

func BenchmarkPredictorOneRow(b *testing.B) {
	x := keras.Input("x", 3)
	p, err := keras.NewPredictor[[3]float32, float32](modelOf(x, x.Apply(&layers.Dense{Units: 1})), keras.PredictorOptions{})
	b.ReportAllocs()
	for ctx := b.Context(); b.Loop() && err == nil; {
		_, err = p.Predict(ctx, [3]float32{1, 2, 3})
	}
	if err != nil {
		b.Fatal(err)
	}
}
