package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda"
)

func devicesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "devices",
		Short: "List the devices that a model can run on",
		Args:  takes,
		RunE: func(c *cobra.Command, _ []string) error {
			lines := []string{"DEVICE\tNAME\tMEMORY"}
			for _, d := range distribute.Devices() {
				memory := "unknown"
				if d.Bytes > 0 {
					memory = fmt.Sprintf("%.1f GiB", float64(d.Bytes)/(1<<30))
				}
				lines = append(lines, d.Name+"\t"+d.Description+"\t"+memory)
			}
			err := printDeviceTable(c, lines)
			if collective.Join == nil {
				c.PrintErrln("no other workers:", collective.ErrNotBuilt)
			}
			return err
		},
	}
}

// printDeviceTable aligns lines of tab-separated cells, and says why they name no GPU.
func printDeviceTable(c *cobra.Command, lines []string) error {
	table := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	err := table.Flush()
	if _, whyNoGPU := cuda.List(); whyNoGPU != nil {
		c.PrintErrln("no GPU:", whyNoGPU)
	}
	return err
}
