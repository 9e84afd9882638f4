package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

// withRunOptions gives a command --set, and makes do its work.
func withRunOptions(c *cobra.Command, do func(path string, options run.Options) error) *cobra.Command {
	set := c.Flags().StringArray("set", nil, "override a key of the run file, as in fit.epochs=1; may be repeated")
	c.Args = takes
	c.RunE = func(_ *cobra.Command, args []string) error {
		return do(args[0], run.Options{Set: *set, Progress: c.ErrOrStderr()})
	}
	return c
}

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

func checkCommand() *cobra.Command {
	c := &cobra.Command{Use: "check RUN.yaml", Short: "Find every problem in a run file and its data, without training"}
	return withRunOptions(c, func(path string, options run.Options) error {
		if err := run.Check(c.Context(), path, options); err != nil {
			return err
		}
		_, err := fmt.Fprintf(c.OutOrStdout(), "%s: ready to train\n", path)
		return err
	})
}

func summaryCommand() *cobra.Command {
	c := &cobra.Command{Use: "summary MODEL.keras|RUN.yaml", Short: "List a model's layers, shapes and weights"}
	dot := addDotFlag(c)
	return withRunOptions(c, func(path string, options run.Options) (err error) {
		var model *keras.Model
		switch {
		case isRunFile(path):
			model, err = run.Model(c.Context(), path, options)
		case len(options.Set) > 0:
			err = misusef("--set is for run files, and %s is not named like one", path)
		default:
			model, err = keras.Load(path, keras.LoadOptions{})
		}
		if err != nil {
			return err
		}
		return dot.describe(model, c.OutOrStdout())
	})
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func isRunFile(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension(path))
}
