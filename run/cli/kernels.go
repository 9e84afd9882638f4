package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/session"
)

func kernelsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "kernels [OP]...",
		Short:             "List the devices and dtypes that each op type, or those named, can run on",
		ValidArgsFunction: opTypes,
		RunE: func(c *cobra.Command, ops []string) error {
			var kernels []session.Kernel
			if len(ops) == 0 {
				kernels = session.Kernels()
			}
			for _, op := range ops {
				found, err := session.KernelsFor(op)
				if err != nil {
					return usageError{err}
				}
				kernels = append(kernels, found...)
			}
			lines := []string{"OP\tDEVICE\tDTYPES"}
			for _, k := range kernels {
				lines = append(lines, k.Op+"\t"+k.Device+"\t"+strings.Trim(fmt.Sprintf("%v", k.DTypes), "[]"))
			}
			return printDeviceTable(c, lines)
		},
	}
}
