package layers_test

import (
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// sumCell adds up its inputs, from a learned start of 1. Its output, twice the sum, is not its state.
type sumCell struct {
	keras.Base
	start *keras.Variable
}

func (l *sumCell) Build(b *keras.Build) error {
	l.start = b.AddWeight(keras.Weight{Name: "start", Shape: []int{b.Input().Dim(-1)}, Initializer: &initializers.Ones{}})
	return nil
}

func (l *sumCell) InitialState(c *keras.Call, batch int) keras.Tensors {
	return keras.Tensors{ops.BroadcastTo(c.Read(l.start), batch, l.start.Shape()[0])}
}

func (l *sumCell) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	sum := ops.Add(c.Named("states")[0], x)
	return engine.Tuple(ops.Multiply(sum, 2), sum)
}

// steppedCell hides a built-in cell, so that an RNN has to call it step by step.
type steppedCell struct{ layers.StackedRNNCells }

// alwaysTraining applies a layer in training mode.
type alwaysTraining struct {
	keras.Base
	Layer keras.Layer
}

func (l *alwaysTraining) Build(b *keras.Build) error { b.AddLayer("layer", l.Layer); return nil }

func (l *alwaysTraining) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	return c.WithTraining(true).Apply(l.Layer, x)
}

func sequenceModel(t *testing.T, x keras.Tensor, outputs ...keras.Tensor) *keras.Model {
	t.Helper()
	model, err := keras.NewModel(keras.Tensors{x}, outputs)
	if err != nil {
		t.Fatal(err)
	}
	model.SetSeed(1)
	return model
}

// predictSequences runs one batch of the given shape, and returns the elements of each output.
func predictSequences(t *testing.T, model *keras.Model, values []float32, shape ...int) [][]float32 {
	t.Helper()
	outputs, err := model.Predict(t.Context(), sequenceBatch(t, values, shape...), keras.PredictOptions{Progress: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	results := make([][]float32, len(outputs))
	for i, out := range outputs {
		if results[i], err = keras.Values[float32](out); err != nil {
			t.Fatal(err)
		}
	}
	return results
}

func sequenceBatch(t *testing.T, values []float32, shape ...int) data.Dataset[data.Batch] {
	t.Helper()
	x, err := keras.NewArray(values, shape...)
	if err != nil {
		t.Fatal(err)
	}
	return data.FromColumns(data.Column{Name: "x", Values: x}).Batch(shape[0])
}

func wantSequence(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func randomSequence(n int) []float32 {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func TestBidirectionalIgnoresPaddingAtEitherEnd(t *testing.T) {
	for _, layer := range []keras.Layer{
		&layers.SimpleRNN{Units: 3}, &layers.LSTM{Units: 3}, &layers.GRU{Units: 3},
		&layers.RNN{Cell: &layers.StackedRNNCells{Cells: []layers.Cell{&layers.GRUCell{Units: 2}, &sumCell{}}}},
	} {
		x := keras.Input("x", keras.None)
		embedded := x.Apply(&layers.Embedding{InputDim: 3, OutputDim: 4, MaskZero: true})
		model := sequenceModel(t, x, embedded.Apply(&layers.Bidirectional{Layer: layer}))
		want := predictSequences(t, model, []float32{1, 2}, 1, 2)[0]
		wantSequence(t, "padded behind", predictSequences(t, model, []float32{1, 2, 0, 0}, 1, 4)[0], want)
		wantSequence(t, "padded in front", predictSequences(t, model, []float32{0, 0, 1, 2}, 1, 4)[0], want)
		// The backward layer has weights of its own, so it does not do on 2, 1 what the forward one does on 1, 2.
		if turned := predictSequences(t, model, []float32{2, 1}, 1, 2)[0]; slices.Equal(turned[len(turned)/2:], want[:len(want)/2]) {
			t.Errorf("%T: both directions give %v", layer, turned)
		}
	}
}

func TestRNNOverOwnCell(t *testing.T) {
	for name, test := range map[string]struct {
		layer *layers.RNN
		want  []float32
	}{
		"last":           {&layers.RNN{}, []float32{12}},
		"sequences":      {&layers.RNN{ReturnSequences: true}, []float32{0, 6, 6, 12, 12}},
		"backwards":      {&layers.RNN{ReturnSequences: true, GoBackwards: true}, []float32{0, 8, 8, 12, 12}},
		"zeroed":         {&layers.RNN{ReturnSequences: true, ZeroOutputForMask: true}, []float32{0, 6, 0, 12, 0}},
		"zeroed, masked": {&layers.RNN{ZeroOutputForMask: true}, []float32{0}},
	} {
		test.layer.Cell, test.layer.ReturnState = &sumCell{}, true
		x := keras.Input("x", keras.None, 1)
		got := predictSequences(t, sequenceModel(t, x, x.Apply(&layers.Masking{}).Apply(test.layer)), []float32{0, 2, 0, 3, 0}, 1, 5, 1)
		wantSequence(t, name, got[0], test.want)
		wantSequence(t, name+", state", got[1], []float32{6})
	}
}

func TestStackedCellsGiveTheSameStepByStepAndInEitherOrder(t *testing.T) {
	cells := []layers.Cell{&layers.LSTMCell{Units: 2}, &layers.GRUCell{Units: 3}, &layers.SimpleRNNCell{Units: 4}}
	x := keras.Input("x", 4, 2)
	over := func(cell layers.Cell) keras.Tensor {
		return x.Apply(&layers.RNN{Cell: cell, ReturnSequences: true, ReturnState: true})
	}
	model := sequenceModel(t, x, over(&layers.StackedRNNCells{Cells: cells}),
		over(&layers.StackedRNNCells{Cells: cells, ReverseStateOrder: true}), over(&steppedCell{layers.StackedRNNCells{Cells: cells}}))
	got := predictSequences(t, model, randomSequence(8), 1, 4, 2)
	for i, width := range []int{16, 2, 2, 3, 4} {
		if len(got[i]) != width {
			t.Errorf("result %d has %d elements, want %d", i, len(got[i]), width)
		}
		wantSequence(t, "reversed", got[5+[]int{0, 3, 4, 2, 1}[i]], got[i])
		wantSequence(t, "step by step", got[10+i], got[i])
	}
}

func TestStatefulLayersGoOnFromBatchToBatch(t *testing.T) {
	for _, layer := range []keras.Layer{&layers.LSTM{Units: 3, Stateful: true}, &layers.RNN{Cell: &sumCell{}, Stateful: true}} {
		x := keras.InputWith(keras.InputOptions{Name: "x", Shape: []int{keras.None, 1}, BatchSize: 2})
		model := sequenceModel(t, x, x.Apply(layer))
		whole := predictSequences(t, model, []float32{1, 2, 3, -1, 0, 2}, 2, 3, 1)[0]
		if err := model.ResetState(); err != nil {
			t.Fatal(err)
		}
		predictSequences(t, model, []float32{1, 2, -1, 0}, 2, 2, 1)
		for _, rows := range []int{1, 3} {
			_, err := model.Predict(t.Context(), sequenceBatch(t, make([]float32, rows), rows, 1, 1), keras.PredictOptions{Progress: io.Discard})
			if err == nil || !strings.Contains(err.Error(), "batches of 2 rows") {
				t.Errorf("a batch of %d gave the error %v", rows, err)
			}
		}
		wantSequence(t, "in two parts", predictSequences(t, model, []float32{3, 2}, 2, 1, 1)[0], whole)
		if all, trained := keras.WeightsOf(model), keras.TrainableWeightsOf(model); len(all) != len(trained) {
			t.Errorf("states are among the %d weights, of which %d are trained", len(all), len(trained))
		}
	}
}

func TestDropoutMasksLastForASequence(t *testing.T) {
	const rows, steps = 2000, 3
	ones, zeros := &initializers.Ones{}, &initializers.Zeros{}
	for name, test := range map[string]struct {
		layer         *layers.SimpleRNN
		kept, dropped []float32
	}{
		"input": {&layers.SimpleRNN{Dropout: 0.2, RecurrentInitializer: zeros}, []float32{1.25, 1.25, 1.25}, []float32{0, 0, 0}},
		"state": {&layers.SimpleRNN{RecurrentDropout: 0.2, RecurrentInitializer: ones}, []float32{1, 2.25, 3.8125}, []float32{1, 1, 1}},
	} {
		l := test.layer
		l.Units, l.Activation, l.KernelInitializer, l.ReturnSequences = 1, "linear", ones, true
		x := keras.Input("x", steps, 1)
		model := sequenceModel(t, x, x.Apply(&alwaysTraining{Layer: l}))
		dropped := 0
		for row := range slices.Chunk(predictSequences(t, model, slices.Repeat([]float32{1}, rows*steps), rows, steps, 1)[0], steps) {
			if slices.Equal(row, test.dropped) {
				dropped++
			} else if !slices.Equal(row, test.kept) {
				t.Fatalf("%s: a row is %v, but must be %v or %v", name, row, test.kept, test.dropped)
			}
		}
		if share := float64(dropped) / rows; math.Abs(share-0.2) > 0.03 {
			t.Errorf("%s: a share of %v was dropped, want 0.2", name, share)
		}
	}
}

func TestLSTMStartsWithAnOpenForgetGate(t *testing.T) {
	x := keras.Input("x", 3, 1)
	bias, err := keras.WeightsOf(sequenceModel(t, x, x.Apply(&layers.LSTM{Units: 2})))[2].Value()
	if err != nil {
		t.Fatal(err)
	}
	values, _ := keras.Values[float32](bias)
	wantSequence(t, "bias", values, []float32{0, 0, 1, 1, 0, 0, 0, 0})
}

func TestCausalAttentionDoesNotSeeTheFuture(t *testing.T) {
	for _, layer := range []keras.Layer{
		&layers.Attention{}, &layers.AdditiveAttention{}, &layers.MultiHeadAttention{NumHeads: 2, KeyDim: 3},
		&layers.GroupQueryAttention{HeadDim: 3, NumQueryHeads: 4, NumKeyValueHeads: 2},
	} {
		x := keras.Input("x", keras.None, 2)
		model := sequenceModel(t, x, x.Apply(layer, x, keras.Flag("use_causal_mask", true)))
		values := randomSequence(10)
		wantSequence(t, keras.NameOf(layer), predictSequences(t, model, values, 1, 5, 2)[0][:6], predictSequences(t, model, values[:6], 1, 3, 2)[0])
	}
}

func TestSequenceLayersRefuseMistakes(t *testing.T) {
	x, flat := keras.Input("x", 5, 4), keras.Input("flat", 4)
	lstm, heads := func() *layers.LSTM { return &layers.LSTM{Units: 3} }, func() keras.Layer { return &layers.MultiHeadAttention{NumHeads: 2, KeyDim: 3} }
	for want, result := range map[string]keras.Tensor{
		"(batch, time, features)":        flat.Apply(lstm()),
		"needs a fixed batch size":       x.Apply(&layers.GRU{Units: 3, Stateful: true}),
		"initial_state must be":          x.Apply(lstm(), keras.Named("initial_state", flat, flat)),
		"cell is required":               x.Apply(&layers.RNN{}),
		"cell 1 is nil":                  x.Apply(&layers.RNN{Cell: &layers.StackedRNNCells{Cells: []layers.Cell{&sumCell{}, nil}}}),
		"states must be":                 flat.Apply(&layers.GRUCell{Units: 3}),
		"needs a recurrent layer":        x.Apply(&layers.Bidirectional{Layer: &layers.Dense{Units: 1}}),
		"opposite ways":                  x.Apply(&layers.Bidirectional{Layer: lstm(), BackwardLayer: lstm()}),
		"states of both directions":      x.Apply(&layers.Bidirectional{Layer: lstm()}, keras.Named("initial_state", flat)),
		"3 more of known length":         x.Apply(&layers.ConvLSTM2D{Filters: 1, KernelSize: []int{1}}),
		"(batch, time, ...)":             flat.Apply(&layers.TimeDistributed{Layer: &layers.Dense{Units: 1}}),
		"takes a query, a value":         x.Apply(heads()),
		"differ only in steps":           x.Apply(&layers.Attention{}, keras.Input("v", 5, 3)),
		"the value and the key must":     x.Apply(heads(), x, keras.Input("k", 6, 4)),
		"attention_mask must broadcast":  x.Apply(heads(), x, keras.Named("attention_mask", x)),
		"value_mask must have":           x.Apply(heads(), x, keras.Named("value_mask", flat)),
		"attention_axes must be":         x.Apply(&layers.MultiHeadAttention{NumHeads: 1, KeyDim: 1, AttentionAxes: []int{2}}, x),
		"multiple of num_key_value_head": x.Apply(&layers.GroupQueryAttention{HeadDim: 1, NumQueryHeads: 3, NumKeyValueHeads: 2}, x),
	} {
		if err := result.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}
