package layers_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/layers/regularizers"
)

func sequenceInputs(shapes ...[]int) []keras.InputOptions {
	inputs := make([]keras.InputOptions, len(shapes))
	for i, shape := range shapes {
		inputs[i].Shape = shape
	}
	return inputs
}

// restNamed passes all inputs but the first under a name.
func restNamed(name string) func(keras.Layer, keras.Tensors) keras.Tensor {
	return func(layer keras.Layer, inputs keras.Tensors) keras.Tensor {
		return inputs[0].Apply(layer, keras.Named(name, inputs[1:]...))
	}
}

func stackOfCells(reverse bool) *layers.StackedRNNCells {
	return &layers.StackedRNNCells{Cells: []layers.Cell{&layers.LSTMCell{Units: 2}, &layers.GRUCell{Units: 3}}, ReverseStateOrder: reverse}
}

func TestRecurrentLayersConform(t *testing.T) {
	steps, two, three := []int{4, 3}, []int{2}, []int{3}
	for name, test := range map[string]struct {
		new    func() keras.Layer
		inputs [][]int
		shapes [][]int
	}{
		"SimpleRNN": {func() keras.Layer { return &layers.SimpleRNN{Units: 2, GoBackwards: true} }, [][]int{steps}, [][]int{two}},
		"LSTM": {func() keras.Layer {
			return &layers.LSTM{Units: 2, ReturnSequences: true, ReturnState: true, Dropout: 0.2, RecurrentDropout: 0.2}
		}, [][]int{steps}, [][]int{{4, 2}, two, two}},
		"GRU":                {func() keras.Layer { return &layers.GRU{Units: 2, Dropout: 0.2} }, [][]int{steps}, [][]int{two}},
		"GRU, initial state": {func() keras.Layer { return &layers.GRU{Units: 2, ResetAfter: new(false)} }, [][]int{steps, two}, [][]int{two}},
		"RNN, stack": {func() keras.Layer {
			return &layers.RNN{Cell: stackOfCells(true), ReturnState: true}
		}, [][]int{steps, three, two, two}, [][]int{three, three, two, two}},
		"ConvLSTM1D": {func() keras.Layer {
			return &layers.ConvLSTM1D{Filters: 2, KernelSize: two, DataFormat: "channels_first", ReturnSequences: true}
		}, [][]int{{3, 1, 4}}, [][]int{{3, 2, 3}}},
		"ConvLSTM2D": {func() keras.Layer {
			return &layers.ConvLSTM2D{Filters: 1, KernelSize: two, Padding: "same", Dropout: 0.2, RecurrentDropout: 0.2}
		}, [][]int{{3, 2, 3, 2}}, [][]int{{2, 3, 1}}},
		"ConvLSTM3D": {func() keras.Layer {
			return &layers.ConvLSTM3D{Filters: 1, KernelSize: []int{1, 2, 1}, Strides: two}
		}, [][]int{{3, 3, 2, 2, 1}}, [][]int{{2, 1, 1, 1}}},
		"Bidirectional": {func() keras.Layer {
			return &layers.Bidirectional{Layer: &layers.GRU{Units: 2, ReturnSequences: true, ActivityRegularizer: &regularizers.L2{}}}
		}, [][]int{steps}, [][]int{{4, 4}}},
		"Bidirectional, unmerged": {func() keras.Layer {
			return &layers.Bidirectional{Layer: &layers.RNN{Cell: stackOfCells(false)}, MergeMode: "none"}
		}, [][]int{steps}, [][]int{three, three}},
		"TimeDistributed": {func() keras.Layer {
			return &layers.TimeDistributed{Layer: &layers.GRU{Units: 2}}
		}, [][]int{{3, 2, 2}}, [][]int{{3, 2}}},
		"TimeDistributed, stepwise": {func() keras.Layer {
			return &layers.TimeDistributed{Layer: &layers.Dense{Units: 2, ActivityRegularizer: &regularizers.L2{}}}
		}, [][]int{steps}, [][]int{{4, 2}}},
	} {
		t.Run(name, func(t *testing.T) {
			c := kerastest.Case{
				New: test.new, Inputs: sequenceInputs(test.inputs...), Apply: restNamed("initial_state"), Shapes: test.shapes,
				Mask: kerastest.DropsMask, IgnoresMaskedSteps: len(test.inputs) == 1,
			}
			if len(test.shapes[0]) > 1 && test.shapes[0][0] == test.inputs[0][0] {
				c.Mask = kerastest.KeepsMask
			}
			kerastest.Layer(t, c)
		})
	}
}

func TestCellsConform(t *testing.T) {
	x, two, three := []int{4}, []int{2}, []int{3}
	for name, c := range map[string]kerastest.Case{
		"SimpleRNNCell":   {New: func() keras.Layer { return &layers.SimpleRNNCell{Units: 2} }, Inputs: sequenceInputs(x, two)},
		"LSTMCell":        {New: func() keras.Layer { return &layers.LSTMCell{Units: 2, Dropout: 0.2} }, Inputs: sequenceInputs(x, two, two)},
		"GRUCell":         {New: func() keras.Layer { return &layers.GRUCell{Units: 2} }, Inputs: sequenceInputs(x, two)},
		"StackedRNNCells": {New: func() keras.Layer { return stackOfCells(false) }, Inputs: sequenceInputs(x, two, two, three)},
	} {
		c.Apply = restNamed("states")
		t.Run(name, func(t *testing.T) { kerastest.Layer(t, c) })
	}
}

func TestAttentionLayersConform(t *testing.T) {
	for name, create := range map[string]func() keras.Layer{
		"Attention":         func() keras.Layer { return &layers.Attention{UseScale: true, Dropout: 0.2} },
		"Attention, concat": func() keras.Layer { return &layers.Attention{ScoreMode: "concat"} },
		"AdditiveAttention": func() keras.Layer { return &layers.AdditiveAttention{} },
		"MultiHeadAttention": func() keras.Layer {
			return &layers.MultiHeadAttention{NumHeads: 2, KeyDim: 3, ValueDim: 1, UseGate: true, Dropout: 0.2}
		},
		"GroupQueryAttention": func() keras.Layer {
			return &layers.GroupQueryAttention{HeadDim: 2, NumQueryHeads: 4, NumKeyValueHeads: 2}
		},
	} {
		t.Run(name, func(t *testing.T) {
			kerastest.Layer(t, kerastest.Case{
				New: create, Inputs: sequenceInputs([]int{3, 2}, []int{4, 2}), Shapes: [][]int{{3, 2}},
				Mask: kerastest.KeepsMask, IgnoresMaskedSteps: true,
			})
		})
	}
}

// Keras walks named arguments in alphabetical order, which decides where each layer's weights are in a file.
func TestAttentionByNameKeepsKerasOrderOfLayers(t *testing.T) {
	from := func(layer string) string {
		return `{"class_name": "__keras_tensor__", "config": {"keras_history": ["` + layer + `", 0, 0]}}`
	}
	dense := func(name string) string {
		return `{"class_name": "Dense", "config": {"name": "` + name + `", "units": 2}, "inbound_nodes": [{"args": [` + from("x") + `]}]},`
	}
	var config map[string]any
	err := json.Unmarshal([]byte(`{"input_layers": ["x", 0, 0], "output_layers": ["attention", 0, 0], "layers": [
		{"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [null, 3, 2]}},`+dense("q")+dense("v")+dense("k")+`
		{"class_name": "MultiHeadAttention", "config": {"name": "attention", "num_heads": 1, "key_dim": 2}, "inbound_nodes": [
			{"args": [], "kwargs": {"query": `+from("q")+`, "value": `+from("v")+`, "key": `+from("k")+`}}]}]}`), &config)
	if err != nil {
		t.Fatal(err)
	}
	model, err := keras.FromConfig(config)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "again.keras")
	if err := model.Save(path); err != nil {
		t.Fatal(err)
	}
	if model, err = keras.Load(path, keras.LoadOptions{}); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, layer := range model.Layers() {
		names = append(names, keras.NameOf(layer))
	}
	if want := []string{"k", "q", "v", "attention"}; !slices.Equal(names, want) {
		t.Errorf("the layers are %v, want %v", names, want)
	}
}

func TestStackedAttentionSpellsOutItsMasksForKeras(t *testing.T) {
	ids := keras.Input("x", keras.None)
	x := ids.Apply(&layers.Embedding{InputDim: 6, OutputDim: 4, MaskZero: true})
	for range 2 {
		x = keras.Apply(&layers.Add{}, x, x.Apply(&layers.MultiHeadAttention{NumHeads: 2, KeyDim: 3}, x))
	}
	model := sequenceModel(t, ids, x.Apply(&layers.GlobalAveragePooling1D{}))
	wantSequence(t, "padded", predictSequences(t, model, []float32{3, 5, 0, 0}, 1, 4)[0], predictSequences(t, model, []float32{3, 5}, 1, 2)[0])
	config, err := model.Config()
	if n := strings.Count(fmt.Sprint(config), "attention_mask"); err != nil || n != 2 {
		t.Errorf("the config has %d attention masks, want 2; the error is %v", n, err)
	}
}
