package keras

import (
	"errors"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// GraphOptions are the options of [Model.Graph].
type GraphOptions struct {
	// Training asks for the whole training step in place of prediction.
	Training bool

	_ [0]func()
}

// Graph is a model's computation on one batch, for gorgonia's machines and its Graphviz output.
type Graph struct {
	Expr *gorgonia.ExprGraph
	// Inputs are the columns that are read, in the batch's order, then the variables. All hold copies
	// of their present values, so a machine can run the graph at once, and changes nothing in the model.
	Inputs gorgonia.Nodes
	// Outputs are the model's outputs when predicting, followed by the new values of the variables
	// that the computation assigns.
	Outputs gorgonia.Nodes

	_ struct{}
}

// Graph returns the gorgonia graph that the model compiles for batches of this one's shape.
func (m *Model) Graph(batch data.Batch, o GraphOptions) (_ *Graph, err error) {
	defer guard.Recover(&err)
	mode := predicting
	if o.Training {
		mode = training
	}
	j, err := m.newJob(mode, distribute.Strategy{}, nil)
	if err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := j.prepare(batch); err != nil {
		return nil, err
	}
	values, err := j.trace.function.Feeds(function.NewCPU(1), function.Step{}, slices.Clone(j.trace.feeds))
	if err != nil {
		return nil, err
	}
	var shapes []prim.Shape
	for _, feed := range values {
		shapes = append(shapes, feed.Shape())
	}
	g, states, err := j.trace.function.Bind(shapes)
	if err != nil {
		return nil, err
	}
	for _, state := range states {
		values = append(values, state.Array)
	}
	for i, in := range g.Inputs {
		err = errors.Join(err, gorgonia.UnsafeLet(in, graph.ToValue(values[i].Clone())))
	}
	return &Graph{Expr: g.Expr(), Inputs: g.Inputs, Outputs: g.Outputs}, err
}
