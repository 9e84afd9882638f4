package run_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

func TestTheImpliedLossLooksThroughLayersThatKeepProbabilities(t *testing.T) {
	workspace(t)
	zeros := func(name string, shape ...int) data.Column {
		size := 1
		for _, n := range shape {
			size *= n
		}
		return data.Column{Name: name, Values: must(keras.NewArray(make([]float32, size), shape...))}
	}
	const softmax, sigmoid = "{Dense: {units: 3, activation: softmax}}", "{Dense: {units: 3, activation: sigmoid}}"
	for _, c := range []struct {
		head, last string
		target     []int
		loss       string
	}{
		{softmax, "Average", []int{4, 2}, "sparse_categorical_crossentropy"},
		{"{TimeDistributed: {layer: " + softmax + "}}", "Average", []int{4, 2, 3}, "categorical_crossentropy"},
		{"{TimeDistributed: {layer: {SpectralNormalization: {layer: " + sigmoid + "}}}}", "Maximum", []int{4, 2, 3}, "binary_crossentropy"},
		{softmax, "Average, {TimeDistributed: {layer: {Dropout: {rate: 0.1}}}}, {Activation: {activation: linear}}", []int{4, 2, 3}, "categorical_crossentropy"},
		{softmax, "{Concatenate: {axis: 1}}, {layers: [GlobalAveragePooling1D]}", []int{4, 3}, "categorical_crossentropy"},
		{sigmoid, "Concatenate, GlobalMaxPooling1D", []int{4, 6}, "binary_crossentropy"},
		{softmax, "Add", []int{4, 2, 3}, "mse"},
		{softmax, "Average, {TimeDistributed: {layer: {Dense: {units: 3}}}}", []int{4, 2, 3}, "mse"},
		{"{Dense: {units: 3}}", "Average", []int{4, 2}, "{SparseCategoricalCrossentropy: {from_logits: true}}"},
	} {
		check(t, data.WriteNPZ("steps.npz", zeros("x", 4, 2, 5), zeros("y", c.target...)))
		write(t, "run.yaml", fmt.Sprintf(`model:
  graph: {one: {input: x, layer: %s}, two: {input: x, layer: %[1]s}, both: {input: [one, two], layers: [%s]}}
  outputs: [both]
data: {train: {npz: steps.npz}}`, c.head, c.last))
		var notes strings.Builder
		if err := run.Check(t.Context(), "run.yaml", run.Options{Progress: &notes}); err != nil || !strings.Contains(notes.String(), "loss: "+c.loss+",") {
			t.Errorf("%s and %s: want the loss %s, got %v and %s", c.head, c.last, c.loss, err, &notes)
		}
	}
}
