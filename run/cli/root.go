package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "argali",
		Short:             "Train, evaluate and run Keras models",
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		Args:              refuseUnknownCommand,
		PersistentPreRunE: refuseEmptyFlags,
		RunE:              func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v too
	root.SetVersionTemplate("argali {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	// Messages spell options as run files do, so flags may be spelled that way too.
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.AddCommand(
		trainCommand(), launchCommand(), workerCommand(), checkCommand(), summaryCommand(),
		evaluateCommand(), predictCommand(), exportCommand(), serveCommand(),
		devicesCommand(), kernelsCommand(), schemaCommand(), completionCommand(), versionCommand(),
	)
	for _, c := range root.Commands() {
		c.Long = strings.TrimSpace(c.Short + ".\n\n" + c.Long)
	}
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = refuseUnknownTopic
	}
	return root
}
