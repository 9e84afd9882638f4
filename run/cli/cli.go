// Package cli is the argali command. A program gets all of it, with its own layers, by registering
// them and calling [Main].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/guard"
)

// The exit statuses.
const (
	succeeded   = 0
	failed      = 1
	misused     = 2
	interrupted = 130
)

// Main runs the command on the program's arguments, and exits. Ctrl-C or SIGTERM cancels the work,
// which saves any training; a second one ends the program at once.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(report(ctx, collective.Leave(execute(ctx, os.Args[1:], os.Stdout, os.Stderr)), os.Stderr))
}

// Run runs the command on args, which lack the program's name, and returns its exit status: 0, or 1
// for a failure, 2 for wrong arguments and 130 if ctx was cancelled.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return report(ctx, execute(ctx, args, stdout, stderr), stderr)
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	root := rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	return guard.Run(func() error { return root.ExecuteContext(ctx) })
}

// report prints the error, and returns the exit status.
func report(ctx context.Context, err error, stderr io.Writer) int {
	status := failed
	switch _, usage := errors.AsType[usageError](err); {
	case err == nil:
		return succeeded
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		err, status = explainInterrupt(err), interrupted
	case usage:
		status = misused
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		_, _ = fmt.Fprintf(stderr, "argali: %s\n", line)
	}
	return status
}

func explainInterrupt(err error) error {
	if saved, ok := errors.AsType[*checkpoint.InterruptedError](err); ok {
		return fmt.Errorf("interrupted; the same command carries on from %s", saved.Path)
	}
	return errors.New("interrupted; nothing was saved")
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func misusef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "argali",
		Short:         "Train, evaluate and run Keras models",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          refuseUnknownCommand,
		RunE:          func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	root.SetVersionTemplate("argali {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(trainCommand(), evaluateCommand(), predictCommand(), exportCommand(), serveCommand(), summaryCommand(), checkCommand(), devicesCommand(), kernelsCommand(), versionCommand())
	root.AddCommand(launchCommand(), schemaCommand(), workerCommand())
	return root
}

func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, c := range root.Commands() {
		if !c.Hidden {
			names = append(names, c.Name())
		}
	}
	return misusef("unknown command %q%s", args[0], codec.Suggest(args[0], names))
}

func explainFlagError(c *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	if misspelled := refuseUnknownCommand(c, c.Flags().Args()); misspelled != nil && !c.HasParent() {
		return misspelled
	}
	var names []string
	c.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return misusef("%w%s", err, codec.Suggest("--"+unknown.GetSpecifiedName(), names))
}

// takes requires the arguments that a command's Use line names.
func takes(c *cobra.Command, args []string) error {
	if want := strings.Fields(c.Use)[1:]; len(args) != len(want) {
		return misusef("wrong number of arguments, %d; usage: %s", len(args), c.UseLine())
	}
	return nil
}
