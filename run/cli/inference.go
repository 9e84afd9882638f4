package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

const dataHelp = `DATA is a CSV, JSON Lines or TFRecord file; a text file with a text on each line; an image, or a folder
of images or texts; an .npz file with arrays named after the model's inputs and outputs, where x and y
stand for the only ones; an .npy file of inputs; or a run file, which stands for its validation rows.`

// inference is what evaluate and predict share: a model, data, and where to run.
type inference struct {
	batchSize, threads int
	devices            []string
	kind, precision    string
	set                []string
	table              tableFlags
	// targets is set if the rows must have the right answers.
	targets   bool
	signature feed.Signature
	strategy  distribute.Strategy
	// writes is set unless this is a worker other than the chief.
	writes bool
}

// attach gives a command the arguments MODEL.keras and DATA, and the flags that go with them.
func (in *inference) attach(c *cobra.Command) {
	c.Long, c.Args, c.ValidArgsFunction = dataHelp, takes, inOrder(files(modelEnding), dataFiles)
	c.Flags().IntVar(&in.batchSize, "batch-size", 32, "rows in a batch")
	c.Flags().StringSliceVar(&in.devices, "device", nil, "the `device` to run on, such as gpu:0, or several, as in gpu:0,gpu:1 (default cpu:0)")
	c.Flags().StringVar(&in.kind, "strategy", "", "the `strategy`: one_device, mirrored, or under mpirun multi_worker (default by the number of devices)")
	c.Flags().StringVar(&in.precision, "precision", "float32", "the `precision` of products on a GPU: float32, tf32 or mixed_bfloat16")
	c.Flags().IntVar(&in.threads, "threads", 0, "the most threads to compute with (default all cores)")
	completeFlag(c, "device", devices)
	completeFlag(c, "strategy", valuesOfKey("distribute.strategy"))
	completeFlag(c, "precision", valuesOfKey("distribute.precision"))
	addSetFlag(c, &in.set, "the run file in DATA or --like")
	in.table.addTo(c, in.targets)
}

// chooseStrategy also silences every worker but the chief.
func (in *inference) chooseStrategy(c *cobra.Command) error {
	switch processes := collective.Processes(); {
	case in.kind == "multi_worker":
		in.strategy = distribute.MultiWorker(in.devices...)
	case processes > 1:
		return misusef("mpirun has started %d processes, and each would do all the work; add --strategy multi_worker", processes)
	case in.kind == "mirrored" || in.kind == "" && len(in.devices) > 1:
		in.strategy = distribute.Mirrored(in.devices...)
	case in.kind != "" && in.kind != "one_device":
		return misusef("--strategy must be one_device, mirrored or multi_worker, not %q", in.kind)
	case len(in.devices) > 1:
		return misusef("--strategy one_device takes one device, not %d", len(in.devices))
	default:
		in.strategy = distribute.OneDevice(cmp.Or(in.devices...))
	}
	in.strategy = in.strategy.WithThreads(in.threads).WithPrecision(distribute.Precision(in.precision))
	worker, err := in.strategy.Worker()
	if err = cmp.Or(err, in.strategy.Err()); err != nil {
		return usageError{err}
	}
	if in.writes = worker.IsChief(); !in.writes {
		c.SetErr(io.Discard)
	}
	return nil
}

func (in *inference) open(c *cobra.Command, modelPath, dataPath string) (*keras.Model, fed, error) {
	if in.batchSize < 1 {
		return nil, fed{}, misusef("--batch-size must be at least 1, not %d", in.batchSize)
	}
	model, err := in.load(checkpoint.ModelAt(modelPath))
	if err != nil {
		return nil, fed{}, err
	}
	if in.signature, err = feed.Of(model, modelPath); err != nil {
		return nil, fed{}, err
	}
	opened, err := in.read(c, dataPath)
	if err == nil {
		opened.batches, err = in.conform(c, dataPath, opened.batches)
	}
	return model, opened, err
}

func (in *inference) load(path string) (*keras.Model, error) {
	if in.targets {
		return keras.Load(path, keras.LoadOptions{})
	}
	return loadLeniently(path, func(error) {})
}

// conform joins the columns that make up the model's only input. It tells of what may be a misreading.
func (in *inference) conform(c *cobra.Command, path string, all batches) (batches, error) {
	sig := &in.signature
	sample, err := feed.First(c.Context(), all)
	if err == nil {
		err = sig.CheckParts(c.Context(), all)
	}
	if err != nil {
		return all, inFile(path, err)
	}
	if parts, _ := sig.Parts(sample.Columns); len(parts) > 0 && len(sig.Columns) == 0 {
		c.PrintErrf("%s: the input %q is read from the columns %s, in this order\n", path, sig.Inputs[0].Name, feed.Listed(feed.Names(parts)))
	}
	if all, err = sig.Conform(all, sample); err != nil {
		return all, inFile(path, err)
	}
	warnings, err := sig.Unseen(c.Context(), all)
	for _, warning := range warnings {
		c.PrintErrf("%s: warning: %s\n", path, warning)
	}
	return all, err
}

// inFile names the file in an error that does not yet.
func inFile(path string, err error) error {
	if strings.HasPrefix(err.Error(), path) {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// blame names the file that a failure of Evaluate or Predict comes from.
func blame(err error, modelPath, dataPath string) error {
	if strings.HasPrefix(err.Error(), dataPath) {
		return err
	}
	if bad, ok := errors.AsType[*keras.DataError](err); ok {
		return fmt.Errorf("%s: %w", dataPath, bad.Err)
	}
	return fmt.Errorf("%s on %s: %w", modelPath, dataPath, err)
}
