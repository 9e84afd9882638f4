package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/run"
)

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
