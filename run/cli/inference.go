package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

const dataHelp = `DATA is an .npz file with arrays named after the model's inputs and outputs; x and y stand for the
only ones. It may also be an .npy file of inputs, or a run file, which stands for its validation rows.`

// inference is what evaluate and predict share: a model, data, and where to run.
type inference struct {
	batchSize, threads int
	device             string
}

func (in *inference) addFlags(c *cobra.Command) {
	c.Flags().IntVar(&in.batchSize, "batch-size", 32, "rows in a batch")
	c.Flags().StringVar(&in.device, "device", "cpu:0", "the device to run on")
	c.Flags().IntVar(&in.threads, "threads", 0, "the most threads to compute with (default all cores)")
}

func (in *inference) strategy() distribute.Strategy {
	return distribute.OneDevice(in.device).WithThreads(in.threads)
}

func (in *inference) open(c *cobra.Command, modelPath, dataPath string) (model *keras.Model, batches data.Dataset[data.Batch], err error) {
	if in.batchSize < 1 {
		return nil, batches, misusef("--batch-size must be at least 1, not %d", in.batchSize)
	}
	if err := in.strategy().Err(); err != nil {
		return nil, batches, usageError{err}
	}
	model, modelErr := keras.Load(modelPath, keras.LoadOptions{})
	rows, dataErr := openRows(c, dataPath)
	return model, rows.Batch(in.batchSize), errors.Join(modelErr, dataErr)
}

func openRows(c *cobra.Command, path string) (rows data.Dataset[data.Example], err error) {
	switch ending := extension(path); {
	case isRunFile(path):
		return run.ValidationRows(c.Context(), path, run.Options{Progress: c.ErrOrStderr()})
	case ending == ".csv" || ending == ".tsv":
		return rows, fmt.Errorf("%s: tables cannot be read; the data must be an .npz file, an .npy file or a run file", path)
	case ending == ".npy":
		rows = data.NPY(path, "", data.FileOptions{})
	default:
		rows = data.NPZ(path, data.FileOptions{})
	}
	if n, known := rows.Len(); rows.Err() == nil && known && n == 0 {
		return rows, fmt.Errorf("%s has no rows", path)
	}
	return rows, rows.Err()
}

// blame names the file that a failure of Evaluate or Predict comes from.
func blame(err error, modelPath, dataPath string) error {
	if bad, ok := errors.AsType[*keras.DataError](err); ok {
		return fmt.Errorf("%s: %w", dataPath, bad.Err)
	}
	return fmt.Errorf("%s on %s: %w", modelPath, dataPath, err)
}
