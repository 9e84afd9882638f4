package cli

import (
	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/run"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of run files, for editors",
		Long: `It has every layer and other class that this program knows. Save it beside a run file, and make this that file's first line:

  # yaml-language-server: $schema=run.schema.json`,
		Example: "  argali schema > run.schema.json",
		Args:    takes,
		RunE: func(c *cobra.Command, _ []string) error {
			schema, err := run.Schema()
			if err == nil {
				_, err = c.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
