package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/cli/internal/curves"
)

const curvesFile = "curves.png"

// drawCurves leaves learning curves beside a saved model. They are a convenience, so a failure is only a warning.
func drawCurves(c *cobra.Command, result *run.Result) {
	if len(result.History.Epochs) == 0 {
		return // an estimator that has not evaluated
	}
	path := filepath.Join(filepath.Dir(result.ModelPath), curvesFile)
	history := curves.History{Epochs: result.History.Epochs, Validated: result.ValidatedEpochs, Metrics: result.History.Metrics}
	if err := atomicfile.Write(path, func(w io.Writer) error { return curves.Write(w, history) }); err != nil {
		c.PrintErrf("warning: the model is saved, but its learning curves were not drawn: %v\n", err)
		if old, err := os.Lstat(path); err == nil && old.Mode().IsRegular() {
			_ = os.Remove(path) // those of an earlier run would pass for this one's
		}
	}
}

// dotFlag is the value of --dot.
type dotFlag string

const (
	dotLayers = "layers"
	dotOps    = "ops"
)

func addDotFlag(c *cobra.Command) *dotFlag {
	var kind dotFlag
	c.Flags().VarPF(&kind, "dot", "", "draw the layers for Graphviz; --dot=ops draws the gorgonia graph").NoOptDefVal = dotLayers
	return &kind
}

func (f *dotFlag) String() string { return string(*f) }

func (f *dotFlag) Type() string { return "layers|ops" }

func (f *dotFlag) Set(kind string) error {
	if kind != dotLayers && kind != dotOps {
		return misusef("choose from %s and %s", dotLayers, dotOps)
	}
	*f = dotFlag(kind)
	return nil
}

// describe writes a model's table, or the drawing that the flag asks for.
func (f *dotFlag) describe(model *keras.Model, w io.Writer) error {
	switch *f {
	case dotLayers:
		return model.WriteDot(w)
	case dotOps:
		graph, err := model.Graph(blankRow(model), keras.GraphOptions{})
		if err != nil {
			return err
		}
		return graph.WriteDot(w)
	}
	return model.Summary(w)
}

// assumedSize stands for an unknown dimension, since a gorgonia graph has none. It is enough for the
// usual networks on images of any size.
const assumedSize = 224

// blankRow returns a batch of one row of zeros, or of as many as the model demands.
func blankRow(model *keras.Model) (batch data.Batch) {
	for i, in := range model.Inputs() {
		shape := prim.Shape(in.Shape())
		for axis, size := range shape {
			if size < 0 && axis == 0 {
				shape = shape.With(axis, 1)
			} else if size < 0 {
				shape = shape.With(axis, assumedSize)
			}
		}
		batch = batch.With(model.InputNames()[i], (*engine.Array)(prim.NewArray(in.DType(), shape)))
	}
	return batch
}
