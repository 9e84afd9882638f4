// Package kerasdoor lets the packages above keras reach what it keeps from users. It is generic only because
// keras, which defines models and events, imports it.
package kerasdoor

import (
	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// Open returns the inside of package keras, given keras.Model and keras.Event.
func Open[Model, Event any]() Inside[Model, Event] { return wiring.Open[Inside[Model, Event]]() }

// Inside is what lies behind the door.
type Inside[Model, Event any] interface {
	// Batch returns the rows of the step that a TrainBatchEnd tells of.
	Batch(e *Event) data.Batch
	// UseAverages has the moving averages of an optimizer with UseEMA stand in for the weights: at TestBegin for
	// that evaluation, and at EpochEnd for the callbacks that follow.
	UseAverages(e *Event) error
	// HasTrainStep reports whether the model was compiled with a step of its own, which no file can hold.
	HasTrainStep(m *Model) bool
	// IsCompiled reports whether the model can be trained and evaluated.
	IsCompiled(m *Model) bool
	// LossTakes reports whether an output's loss takes logits, or probabilities. With most losses it is neither.
	LossTakes(m *Model, output int) (logits, probabilities bool)
	// Rewind has the model count its steps and its passes over data from 0 again.
	Rewind(m *Model)
	// SetStep sets the step that callbacks see, for a model whose weights were trained in another.
	SetStep(m *Model, step int64)
	// ColumnInput returns an input for a column of any name. Its layer gets a name that is not taken.
	ColumnInput(column string, typ prim.Type, taken []string) engine.Tensor
	// SourcesOf returns the inputs that x depends on.
	SourcesOf(x engine.Tensor) engine.Tensors
	// CutOff returns the part of a model that computes some of its tensors, with only the inputs that those need.
	CutOff(m *Model, outputs engine.Tensors) (*Model, error)
	// CheckpointWeights returns the values of the layers' variables in a checkpoint, by their paths. It needs none
	// of the layers' classes.
	CheckpointWeights(c *checkpoint.Checkpoint) (map[string]*engine.Array, error)
	// Inference returns the model's forward pass as exporters read it.
	Inference(m *Model) (g *inference.Graph, err error)
	// WeightPaths names the WeightsOf a model by their paths in that model, whichever others share them.
	WeightPaths(m *Model) []string
}
