package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/launch"
	"github.com/argali-ml/argali/run"
)

func launchCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "launch RUN.yaml",
		Short:   "Train on other machines through mpirun, follow the progress and fetch the model",
		Example: "  argali launch run.yaml --hosts node1:2,node2:2",
	}
	hosts := c.Flags().StringSlice("hosts", nil, "the `machines`, each with a worker or as in node1:4 with several; the first has the chief")
	program := c.Flags().String("program", "", "the `path` of argali on the hosts, built with the tag mpi (default that of this one)")
	dir := c.Flags().String("dir", "", "the working `directory` on the hosts (default this one)")
	options := c.Flags().StringArray("mpirun-arg", nil, "an `argument` for mpirun; may be repeated")
	completeFlag(c, "program", files())
	completeFlag(c, "dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	return withRunOptions(c, func(path string, runOptions run.Options) (err error) {
		if len(*hosts) == 0 {
			return misusef("--hosts must name the machines, as in node1,node2 or localhost:2")
		}
		if *program == "" {
			if collective.Join == nil {
				return fmt.Errorf("the workers need a build with MPI, which --program may name: %w", collective.ErrNotBuilt)
			}
			if *program, err = os.Executable(); err != nil {
				return err
			}
		}
		cluster := client.Cluster{Hosts: *hosts, Command: []string{*program, "worker"}, Dir: *dir, MPIRun: append([]string{"mpirun"}, *options...)}
		result, err := run.Launch(c.Context(), path, cluster, runOptions)
		if err != nil {
			return err
		}
		return announce(c, result)
	})
}

func workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "worker",
		Short:  "Serve the client that has started this process",
		Hidden: true,
		Args:   takes,
		RunE: func(c *cobra.Command, _ []string) error {
			if !launch.IsWorker() {
				return misusef(`"argali launch" starts workers; under mpirun use "argali train"`)
			}
			_, err := run.Launch(c.Context(), "", client.Cluster{}, run.Options{})
			return err
		},
	}
}
