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

	"github.com/argali-ml/argali/internal/checkpoint"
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
// for a failure, 2 for wrong arguments and 130 if ctx was cancelled. A nil writer stands for the program's own.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if stderr == nil {
		stderr = os.Stderr
	}
	if ctx == nil {
		_, _ = fmt.Fprintln(stderr, "argali: got a nil context")
		return failed
	}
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
