package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes,
		RunE: func(c *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(c.OutOrStdout(), "argali", version())
			return err
		},
	}
}

// version is that of Argali's module, also in a program that only imports it.
func version() string {
	const path = "github.com/argali-ml/argali"
	var found string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == path {
				found = module.Version
			}
		}
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(found, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
