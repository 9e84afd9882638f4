package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

func summaryCommand() *cobra.Command {
	c := &cobra.Command{Use: "summary MODEL.keras|RUN.yaml", Short: "List a model's layers, shapes and weights"}
	dot := addDotFlag(c)
	withRunOptions(c, func(path string, options run.Options) (err error) {
		var model *keras.Model
		switch {
		case isRunFile(path):
			model, err = run.Model(c.Context(), path, options)
		case len(options.Set) > 0:
			err = errSetWithoutRunFile(path)
		default:
			model, err = loadLeniently(checkpoint.ModelAt(path), func(error) {})
		}
		if err != nil {
			return err
		}
		return dot.describe(model, c.OutOrStdout())
	})
	c.ValidArgsFunction = inOrder(files(append(endingsOf(runFile), modelEnding)...))
	return c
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
	completeFlag(c, "dot", words(dotLayers, dotOps))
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
