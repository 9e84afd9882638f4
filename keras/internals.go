package keras

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// Internals is how packages such as estimator reach what users have no need of. Other modules cannot call it, and it
// is no part of the API.
func Internals(wiring.Key) backstage { return backstage{} }

type backstage struct{}

// Batch returns the rows of the step that a TrainBatchEnd tells of.
func (backstage) Batch(e *Event) data.Batch { return e.batch }

// ModelOf returns the model that a step trains.
func (backstage) ModelOf(s *Step) *Model { return s.model }

// HasTrainStep reports whether the model was compiled with a step of its own, which no file can hold.
func (backstage) HasTrainStep(m *Model) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.compiled != nil && m.compiled.options.TrainStep != nil
}

// IsCompiled reports whether the model can be trained and evaluated.
func (backstage) IsCompiled(m *Model) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.compiled != nil
}

// Rewind has the model count its steps and its passes over data from 0 again.
func (backstage) Rewind(m *Model) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.steps, m.epochs = 0, 0
}

// ColumnInput returns an input for a column of any name. Its layer gets a name that is not taken.
func (backstage) ColumnInput(column string, typ prim.Type, taken []string) Tensor {
	name := layerName(column)
	for slices.Contains(taken, name) {
		name += "_"
	}
	return internals.Source(&inputLayer{Name: name, column: column}, typ)
}

// SourcesOf returns the inputs that x depends on.
func (backstage) SourcesOf(x Tensor) Tensors { return sourcesOf(x) }

// CutOff returns the part of a model that computes some of its tensors, with only the inputs that those need.
func (backstage) CutOff(m *Model, outputs Tensors) (*Model, error) {
	for _, out := range outputs {
		if err := out.Err(); err != nil {
			return nil, err
		}
	}
	needed := map[*node]bool{}
	for _, tuple := range outputs {
		for _, out := range tuple.Unpack() {
			for _, in := range sourcesOf(out) {
				needed[outletOf(in).node] = true
			}
		}
	}
	return NewModel(slices.DeleteFunc(slices.Clone(m.Inputs()), func(in Tensor) bool { return !needed[outletOf(in).node] }), outputs)
}

// CheckpointWeights returns the values of the layers' variables in a checkpoint, by their paths. It needs none
// of the layers' classes.
func (backstage) CheckpointWeights(c *checkpoint.Checkpoint) (map[string]*Array, error) {
	values := map[string]*Array{}
	err := guard.Run(func() error {
		a, err := openArchive(c.Contents)
		if err != nil {
			return err
		}
		l := &weightLoad{}
		if l.root, err = a.weights(); err != nil {
			return err
		}
		for name, place := range c.Variables {
			d := l.dataset(place)
			if d == nil {
				return fmt.Errorf("%s is not in the checkpoint", name)
			}
			// Optimizers and metrics have a prefix, and what a layer carries from batch to batch is no weight.
			if strings.HasPrefix(name, optimizerPrefix) || strings.HasPrefix(name, metricPrefix) || path.Dir(place) == checkpointGroup {
				continue
			}
			for dtype, stored := range storedTypes {
				if stored == d.Type {
					array := prim.NewArray(dtype, d.Shape)
					copyDataset(array, d)
					values[name] = (*Array)(array)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, &fileError{c.Path, err}
	}
	return values, nil
}
