package function

import (
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/inference"
)

// Inference returns the function for an exporter to read, with copies of its variables.
func (f *Function) Inference(name string, inputs, outputs []string) (*inference.Graph, error) {
	source := inference.Source{
		Trace: f.trace, Inputs: f.placeholders[:len(inputs)], Outputs: f.results[:f.outputs], Assigned: f.results[f.outputs:],
		InputNames: inputs, OutputNames: outputs, Variables: map[*graph.Node]inference.Variable{},
	}
	for _, a := range f.accesses {
		value, err := internals.Storage(a.Variable)
		if err != nil {
			return nil, err
		}
		source.Variables[a.First] = inference.Variable{Path: a.Variable.Path(), Value: value.Clone(), Trainable: a.Variable.Trainable()}
	}
	return inference.New(name, source), nil
}
