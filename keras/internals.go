package keras

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

func init() { wiring.Offer[kerasdoor.Inside[Model, Event]](backstage{}) }

// backstage is the [kerasdoor.Inside], which describes each method.
type backstage struct{}

func (backstage) Batch(e *Event) data.Batch { return e.batch }

func (backstage) UseAverages(e *Event) error { return e.useAverages() }

func (backstage) HasTrainStep(m *Model) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.compiled != nil && m.compiled.options.TrainStep != nil
}

func (backstage) IsCompiled(m *Model) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.compiled != nil
}

func (backstage) LossTakes(m *Model, output int) (logits, probabilities bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.compiled == nil {
		return false, false
	}
	form := m.compiled.objective.Takes(output)
	return form.Logits, form.Probabilities
}

func (backstage) Rewind(m *Model) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.steps, m.epochs = 0, 0
}

func (backstage) SetStep(m *Model, step int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.steps = step
}

func (backstage) ColumnInput(column string, typ prim.Type, taken []string) Tensor {
	name := layerName(column)
	for slices.Contains(taken, name) {
		name += "_"
	}
	return internals.Source(&inputLayer{Name: name, column: column}, typ)
}

func (backstage) SourcesOf(x Tensor) Tensors { return sourcesOf(x) }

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
