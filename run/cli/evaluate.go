package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/results"
)

func evaluateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "evaluate MODEL.keras DATA",
		Short:   "Print a model's loss and metrics on some data",
		Example: "  argali evaluate runs/penguins/model.keras test.csv --json",
	}
	in := inference{targets: true}
	in.attach(c)
	asJSON := c.Flags().Bool("json", false, "print one JSON object, as Keras's evaluate(return_dict=True)")
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := in.chooseStrategy(c); err != nil {
			return err
		}
		model, fed, err := in.open(c, args[0], args[1])
		if err != nil {
			return err
		}
		logs, err := model.Evaluate(c.Context(), fed.batches, keras.EvaluateOptions{Strategy: in.strategy, Progress: c.ErrOrStderr()})
		if err != nil {
			return blame(err, args[0], args[1])
		}
		if !in.writes {
			return nil
		}
		if *asJSON {
			_, err = c.OutOrStdout().Write(results.LogsJSON(logs))
			return err
		}
		var lines strings.Builder
		for _, key := range results.SortedKeys(logs) {
			fmt.Fprintf(&lines, "%s: %.6g\n", key, logs[key])
		}
		_, err = io.WriteString(c.OutOrStdout(), lines.String())
		return err
	}
	return c
}
