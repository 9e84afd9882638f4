package keras

import (
	"cmp"
	"path"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/inference"
)

func (backstage) Inference(m *Model) (g *inference.Graph, err error) {
	err = m.whileIntact(func() error {
		if err := m.checkAdapted(); err != nil {
			return err
		}
		inputs := make([]function.Input, len(m.inputs))
		for i, in := range m.inputs {
			inputs[i] = function.Input{Name: in.name, Type: internals.Type(in.tensor)}
		}
		f, err := function.Trace(inputs, false, func(c *Call, values []Tensor) ([]Tensor, error) { return m.forward(c, values), nil })
		if err != nil {
			return err
		}
		g, err = f.Inference(cmp.Or(m.Name, "model"), m.InputNames(), m.OutputNames())
		return err
	})
	return g, err
}

func (backstage) WeightPaths(m *Model) []string {
	places := map[*Variable]string{}
	m.eachLayer(func(layer Layer, prefix string) {
		variables := internals.OwnVariables(layer)
		for i, name := range numbered(variables) {
			places[variables[i]] = path.Join(prefix, name)
		}
	})
	var paths []string
	for _, v := range WeightsOf(m) {
		paths = append(paths, places[v])
	}
	return paths
}
