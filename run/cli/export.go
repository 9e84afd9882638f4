package cli

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/keras"
)

var exporters = map[string]func(model *keras.Model, path string) error{
	"onnx": func(model *keras.Model, path string) error {
		return export.ONNX(model, path, export.ONNXOptions{})
	},
	"safetensors": func(model *keras.Model, path string) error {
		return export.Safetensors(model, path, export.SafetensorsOptions{})
	},
	"saved_model": func(model *keras.Model, path string) error {
		return export.SavedModel(model, path, export.SavedModelOptions{})
	},
}

func exportCommand() *cobra.Command {
	var format, out string
	formats := strings.Join(slices.Sorted(maps.Keys(exporters)), ", ")
	c := &cobra.Command{
		Use:   "export MODEL",
		Short: "Write a model as ONNX, as a TensorFlow SavedModel, or its weights as safetensors",
		Long: `MODEL is a .keras file, a run's output folder, a checkpoint, or a folder of checkpoints, which stands for its newest.
If the format cannot express some layers, all of them are listed and nothing is written.`,
		Example:           "  argali export runs/fashion/model.keras --format onnx --out fashion.onnx",
		Args:              takes,
		ValidArgsFunction: inOrder(files(modelEnding)),
		RunE: func(c *cobra.Command, args []string) error {
			switch {
			case format == "":
				return misusef("--format must be given, as one of %s", formats)
			case exporters[format] == nil:
				return misusef("--format must be one of %s, not %q", formats, format)
			case out == "":
				return misusef("--out must name the file or folder to write")
			}
			if err := checkUnread(out, []string{args[0], checkpoint.ModelAt(args[0])}); err != nil {
				return err
			}
			model, err := loadLeniently(checkpoint.ModelAt(args[0]), func(why error) {
				if format == "saved_model" { // the only one that carries them
					c.PrintErrln("warning: the loss, the metrics and the optimizer are left out:", why)
				}
			})
			if err != nil {
				return err
			}
			if err := c.Context().Err(); err != nil {
				return err
			}
			return inNewFolders(out, func() error { return exporters[format](model, out) })
		},
	}
	c.Flags().StringVar(&format, "format", "", "the `format`, which is required: one of "+formats)
	c.Flags().StringVar(&out, "out", "", "the `path`, which is required, of the file to write or of a SavedModel's folder")
	completeFlag(c, "format", words(slices.Sorted(maps.Keys(exporters))...))
	completeFlag(c, "out", files())
	return c
}

// inNewFolders makes the folders above path only once write has missed them, so that a refusal leaves none behind.
func inNewFolders(path string, write func() error) error {
	if err := write(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o777); err != nil {
		return err
	}
	return write()
}
