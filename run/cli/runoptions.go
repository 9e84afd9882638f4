package cli

import (
	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/run"
)

// withRunOptions gives a command the argument RUN.yaml and --set, and makes do its work.
func withRunOptions(c *cobra.Command, do func(path string, options run.Options) error) *cobra.Command {
	var set []string
	addSetFlag(c, &set, "the run file")
	c.Args, c.ValidArgsFunction = takes, inOrder(files(endingsOf(runFile)...))
	c.RunE = func(_ *cobra.Command, args []string) error {
		return do(args[0], run.Options{Set: set, Progress: c.ErrOrStderr()})
	}
	return c
}

func addSetFlag(c *cobra.Command, set *[]string, file string) {
	c.Flags().StringArrayVar(set, "set", nil, "`KEY=VALUE` overrides a key of "+file+", as in fit.epochs=1; may be repeated")
	completeFlag(c, "set", overrides)
}

func errSetWithoutRunFile(path string) error {
	return misusef("--set is for run files, and %s is not named like one", path)
}
