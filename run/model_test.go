package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/run"
)

// twins uses a node before it is described, and a shared layer for two outputs.
const twins = `model:
  inputs: {left: {shape: [4]}, right: {shape: [4]}}
  shared:
    tower: {Dense: {units: 2}}
  graph:
    same: {input: [a, b], layers: [Concatenate, {Dense: {units: 1}}]}
    a: {input: left, layer: tower}
    b: {input: right, layer: tower}
  outputs: [same, a, b]
`

const translator = `model:
  inputs: {source: {shape: [null, 2]}, target: {shape: [null, 2]}}
  graph:
    encoder: {input: source, layer: {LSTM: {units: 3, return_state: true}}}
    decoder:
      input: target
      layer: {LSTM: {units: 3}}
      with: {initial_state: [encoder.1, encoder.2]}
  outputs: decoder
`

func modelOf(t *testing.T, text string) *keras.Model {
	t.Helper()
	model, err := run.Model(t.Context(), write(t, "run.yaml", text), quiet())
	check(t, err)
	check(t, validate(withAllSections(text)))
	return model
}

// predict feeds each input of a model other values, in rows of the given shape.
func predict(t *testing.T, model *keras.Model, shape ...int) (outputs [][]float32) {
	t.Helper()
	var columns []data.Column
	for i, name := range model.InputNames() {
		values := slices.Clone(must(keras.Values[float32](features().Values)))
		for k := range values {
			values[k] -= float32(i)
		}
		columns = append(columns, data.Column{Name: name, Values: must(keras.NewArray(values, append([]int{rowCount}, shape...)...))})
	}
	arrays, err := model.Predict(t.Context(), data.FromColumns(columns...).Batch(rowCount), keras.PredictOptions{})
	check(t, err)
	for _, a := range arrays {
		outputs = append(outputs, must(keras.Values[float32](a)))
	}
	return outputs
}

// wantTwin requires that a run file's model computes what one wired in Go does.
func wantTwin(t *testing.T, got *keras.Model, inputs, outputs keras.Tensors, shape ...int) {
	t.Helper()
	want, err := keras.NewModel(inputs, outputs)
	check(t, err)
	want.SetSeed(0)
	if !slices.EqualFunc(predict(t, got, shape...), predict(t, want, shape...), slices.Equal) {
		t.Error("the model of the run file computes other values than the one in Go")
	}
}

func TestAGraphSharesLayersAndNamesOutputsAfterNodes(t *testing.T) {
	workspace(t)
	model := modelOf(t, twins)
	if got := model.OutputNames(); !slices.Equal(got, []string{"same", "a", "b"}) {
		t.Errorf("outputs are %q", got)
	}
	left, right, tower := keras.Input("left", 4), keras.Input("right", 4), &layers.Dense{Name: "tower", Units: 2}
	a, b := left.Apply(tower), right.Apply(tower)
	same := keras.Apply(&layers.Concatenate{}, a, b).Apply(&layers.Dense{Name: "same", Units: 1})
	wantTwin(t, model, keras.Tensors{left, right}, keras.Tensors{same, a, b}, 4)
}

func TestANodePicksOutputsForNamedArguments(t *testing.T) {
	workspace(t)
	source, target := keras.Input("source", keras.None, 2), keras.Input("target", keras.None, 2)
	states := source.Apply(&layers.LSTM{Name: "encoder", Units: 3, ReturnState: true}).Unpack()[1:]
	decoded := target.Apply(&layers.LSTM{Name: "decoder", Units: 3}, keras.Named("initial_state", states...))
	wantTwin(t, modelOf(t, translator), keras.Tensors{source, target}, keras.Tensors{decoded}, 2, 2)
}

func TestAMistakeInAGraphIsRefusedAtItsLine(t *testing.T) {
	workspace(t)
	for _, c := range []struct{ text, old, mistake, want string }{
		{twins, "input: left", "input: lefd", `run.yaml:7: graph.a.input: there is no input or node "lefd"; did you mean "left"?`},
		{twins, "input: left", "inputs: left", `run.yaml:7: graph.a: unknown key "inputs"; did you mean "input"?`},
		{twins, "input: left, ", "", "run.yaml:7: graph.a needs an input"},
		{twins, "input: left", "input: same", `run.yaml:7: graph.a.input: "same" would be computed from itself`},
		{twins, "left, layer: tower", "left, layer: towr", `run.yaml:7: unknown layer "towr"; did you mean "tower"?`},
		{twins, "left, layer: tower", "left", "run.yaml:7: graph.a needs either a layer or a list of layers"},
		{twins, "right: {shape: [4]}", "right: {shape: [5]}", `run.yaml:8: Dense "tower"`},
		{twins, "[same, a, b]", "[a, b]", `run.yaml:6: nothing uses "same"`},
		{twins, "[same, a, b]", "[sane]", `run.yaml:9: outputs: …did you mean "same"?`},
		{twins, "  outputs: [same, a, b]", "", "run.yaml:1: a graph needs outputs"},
		{twins, "input: right", "input: left", `run.yaml:2: nothing uses "right"`},
		{twins, "  graph:", "    spare: Flatten\n  graph:", `run.yaml:5: the shared layer "spare" is never used`},
		{twins, "  outputs:", "    left: {input: a, layer: Flatten}\n  outputs:", `run.yaml:9: the name "left" is taken`},
		{translator, "encoder.2", "encoder.3", `run.yaml:8: …count from 0 to 2`},
		{translator, "initial_state", "initial_stat", `run.yaml:7: …"initial_stat"`},
		{translator, "encoder.2]", "encoder.2], fast: true", `run.yaml:7: …"fast"`},
		{translator, "layer: {LSTM: {units: 3, return_state: true}}", "layers: [{LSTM: {units: 3, return_state: true}}, Flatten]", "run.yaml:4: …3 outputs"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := run.Model(t.Context(), write(t, "run.yaml", strings.Replace(c.text, c.old, c.mistake, 1)), quiet())
			wantLines(t, err, c.want)
		})
	}
}

func TestASavedModelIsALayerThatCanBeFrozen(t *testing.T) {
	workspace(t)
	saved := weightsOf(t, must(train(t, plain).Model.Layer("hidden")))
	for _, trainable := range []bool{false, true} {
		base := fmt.Sprintf("{name: base, from: out/model.keras, outputs: hidden, trainable: %v}", trainable)
		model := train(t, plain, "model.layers.0="+base, "output=tuned").Model
		if kept := slices.Equal(weightsOf(t, must(model.Layer("base"))), saved); kept == trainable {
			t.Errorf("trainable is %v, and that the weights stayed is %v", trainable, kept)
		}
	}
}

func TestANestedModelTakesItsInputFromItsPlace(t *testing.T) {
	workspace(t)
	model := train(t, plain, "model.layers.1={name: block, layers: [{Dense: {units: 5}}, ReLU]}").Model
	if got := len(weightsOf(t, must(model.Layer("block")))); got != 8*5+5 {
		t.Errorf("the block has %d weights", got)
	}
}
