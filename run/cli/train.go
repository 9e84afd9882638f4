package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/cli/internal/curves"
)

func trainCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "train RUN.yaml",
		Short:   "Train the model of a run file, and save model.keras and history.json",
		Example: "  argali train configs/digits.yaml --set fit.epochs=3 --set output=runs/short",
	}
	profile := c.Flags().Bool("profile", false, "print the time of each layer and kernel, and the wait for data")
	return withRunOptions(c, func(path string, options run.Options) error {
		if *profile {
			options.Profile = &keras.Profile{}
		}
		result, err := run.File(c.Context(), path, options)
		// A run that is interrupted has shown where its time goes, too.
		if *profile && options.Profile.Steps > 0 {
			_, unprinted := fmt.Fprintln(c.OutOrStdout(), options.Profile)
			err = cmp.Or(err, unprinted)
		}
		if err != nil || result.ModelPath == "" {
			return err
		}
		return announce(c, result)
	})
}

func announce(c *cobra.Command, result *run.Result) error {
	drawCurves(c, result)
	_, err := fmt.Fprintf(c.OutOrStdout(), "Saved %s and %s\n", result.ModelPath, result.HistoryPath)
	return err
}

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
